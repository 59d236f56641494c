"""LJSpeech's layout, which many trainers read: wavs/ and metadata.csv."""

from preprocess.export.cells import as_cell
from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists


class LjSpeech(TextLists):
    """The third column is the spoken text. The second is the speaker if there are several, or the written text."""

    spells_numbers = True

    def line(self, clip: IndexRow) -> str:
        if len(self.clips.speakers) > 1:
            second = self.speaker(clip.fields)
        else:
            written = str(clip.fields.get("raw_text") or clip.fields["text"])
            second = as_cell(written, is_english=self.speller.is_english(clip.fields))
        return f"{clip.name}|{second}|{self.text(clip.fields)}"

    def how_to_train(self) -> str:
        return (
            "Give that folder to a trainer that reads LJSpeech. For Piper or XTTS, export.format=piper or coqui keeps "
            "to the trainer's limits and gives its command."
        )


FORMAT = LjSpeech
