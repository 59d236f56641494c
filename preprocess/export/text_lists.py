"""What the formats share that are one list of audio and text, all of which a trainer trains on."""

import posixpath
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, ClassVar

from preprocess.corpus.opening.ours import ALL_EXPORTED_CLIPS
from preprocess.export.cells import as_cell
from preprocess.export.format import IndexFiles, IndexRow, LooseAudio, Sounds
from preprocess.store.format.info import to_json_line
from preprocess.util.wording import counted

_READ_BACK = ("id", "speaker", "text", "raw_text", "language", "split")


class TextLists(LooseAudio):
    """``training_list`` has only the training clips. splits/ has a list for each split, and one of every clip."""

    training_list: ClassVar[str] = "metadata.csv"
    header: ClassVar[str | None] = None
    spells_numbers: ClassVar[bool] = False

    audio_choices = ("wav",)
    has_fields = False
    needs_text = needs_one_rate = True

    @abstractmethod
    def line(self, clip: IndexRow) -> str:
        """A clip's line in a list, without the line break."""

    @abstractmethod
    def how_to_train(self) -> str:
        """What the export ends with."""

    def text(self, fields: Mapping[str, Any]) -> str:
        """It is safe between two "|"."""
        text = self.speller.spelled(fields) if self.spells_numbers else fields["text"]
        return as_cell(text, is_english=self.speller.is_english(fields))

    @property
    def training_path(self) -> str:
        return f"{self.root}/{self.training_list}"

    @property
    def validation_path(self) -> str:
        """A small set may have no clip in valid, and trainers do not start without a list."""
        return f"{self.root}/{self._list_of('valid')}" if "valid" in self.clips.splits else self.training_path

    def _list_of(self, split: str) -> str:
        return f"splits/{split}{posixpath.splitext(self.training_list)[1]}"

    def index_files(self, sounds: Sounds) -> IndexFiles:
        if "train" in sounds:
            yield self.training_list, self._lines(self.listed("train", sounds["train"]))
        for split in sounds:
            yield self._list_of(split), self._lines(self.listed(split, sounds[split]))
        yield list_of_all(self, sounds)
        if self.spells_numbers:
            self._mention_digits(_every_clip(self, sounds))

    def _lines(self, clips: Iterable[IndexRow]) -> Iterator[bytes]:
        lines = chain([self.header] if self.header else [], map(self.line, clips))
        return (f"{line}\n".encode() for line in lines)

    def _mention_digits(self, clips: Iterable[IndexRow]) -> None:
        written = (clip for clip in clips if re.search(r"\d", clip.fields["text"]))
        if left := [clip.name for clip in written if re.search(r"\d", self.text(clip.fields))]:
            remedy = "Spell them out in the corpus, or if it states no language, run its recipe with one: language=de."
            self.cautions.append(
                f"Numbers could not be spelled out in {counted(len(left), 'text')}, such as that of {min(left)}. "
                f"{self.speller.missing_extra or remedy}"
            )

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        if "train" in parts:
            return self.how_to_train()
        return f"It has no training clip, and so no {self.training_list}. Its lists are in {self.root}/splits"


def list_of_all(form: LooseAudio, sounds: Sounds) -> tuple[str, Iterable[bytes]]:
    """The file by which the export is a corpus again."""
    return ALL_EXPORTED_CLIPS, map(_row, _every_clip(form, sounds))


def _every_clip(form: LooseAudio, sounds: Sounds) -> Iterator[IndexRow]:
    return chain.from_iterable(form.listed(split, sounds[split]) for split in sounds)


def _row(clip: IndexRow) -> bytes:
    fields = {name: clip.fields[name] for name in _READ_BACK if name in clip.fields}
    return to_json_line({"audio": f"../{clip.file}"} | fields)
