"""GPT-SoVITS's list of path|speaker|language|text. It spells out numbers itself."""

from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists
from preprocess.text.language import base_language


class GptSovits(TextLists):
    training_list = "train.list"
    sample_rate = 32000
    min_seconds, max_seconds = 0.6, 54.0
    languages = ("en", "ja", "ko", "yue", "zh")
    needs_a_disk = True
    misread_in_a_path = r"[\n\r|\\]"

    def line(self, clip: IndexRow) -> str:
        language = base_language(self.speller.language_of(clip.fields))
        return f"{clip.path}|{self.speaker(clip.fields)}|{language}|{self.text(clip.fields)}"

    def how_to_train(self) -> str:
        return (
            "In GPT-SoVITS's folder, run python webui.py. On its tab 1A, leave the audio folder empty, and give this "
            f"as the text labelling file:\n  {self.training_path}"
        )


FORMAT = GptSovits
