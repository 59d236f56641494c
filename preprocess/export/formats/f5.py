"""What F5-TTS's prepare_csv_wavs.py reads: wavs/ and a metadata.csv with a header and absolute paths."""

from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists


class F5(TextLists):
    header = "audio_file|text"
    needs_a_disk = True
    min_seconds, max_seconds = 0.3, 30.0  # its dataset passes over the others

    def line(self, clip: IndexRow) -> str:
        path = '"' + clip.path.replace('"', '""') + '"' if "|" in clip.path else clip.path
        return f"{path}|{self.text(clip.fields)}"

    def how_to_train(self) -> str:
        return f"Give F5-TTS's prepare_csv_wavs.py the file {self.training_path}"


FORMAT = F5
