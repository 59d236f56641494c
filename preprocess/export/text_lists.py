"""What the formats share that are one list of audio and text, all of which a trainer trains on."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from preprocess.corpus.opening.ours import ALL_EXPORTED_CLIPS
from preprocess.export.cells import as_cell
from preprocess.export.clips import ExportedClips
from preprocess.export.format import IndexRow, LooseAudio
from preprocess.export.spelling import Speller
from preprocess.store.format.info import to_json_line

_READ_BACK = ("id", "speaker", "text", "raw_text", "language", "split")


class TextLists(LooseAudio):
    """metadata.csv has only the training clips, and splits/ has a list for each split, and one of every clip."""

    audio_choices = ("wav",)
    has_fields = False
    needs_text = needs_one_rate = True

    def __init__(self, clips: ExportedClips, root: str) -> None:
        super().__init__(clips, root)
        self.speller = Speller(clips)

    @abstractmethod
    def lines(self, clips: Iterable[IndexRow]) -> Iterator[bytes]: ...

    @abstractmethod
    def how_to_train(self) -> str: ...

    def cell(self, clip: IndexRow, text: str) -> str:
        return as_cell(text, is_english=self.speller.is_english(clip.fields))

    def index_files(self, sounds: Mapping[str, Sequence[Sequence[int]]]) -> Iterator[tuple[str, Iterable[bytes]]]:
        if "train" in sounds:
            yield "metadata.csv", self.lines(self.listed("train", sounds["train"]))
        for split in sounds:
            yield f"splits/{split}.csv", self.lines(self.listed(split, sounds[split]))
        every_clip = chain.from_iterable(self.listed(split, sounds[split]) for split in sounds)
        yield ALL_EXPORTED_CLIPS, map(_row, every_clip)

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        if "train" in parts:
            return self.how_to_train()
        return f"It has no training clip, and so no metadata.csv. Its lists are in {self.root}/splits"


def _row(clip: IndexRow) -> bytes:
    fields = {name: clip.fields[name] for name in _READ_BACK if name in clip.fields}
    return to_json_line({"audio": f"../wavs/{clip.name}.wav"} | fields)
