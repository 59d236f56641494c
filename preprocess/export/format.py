"""What a format that can be exported provides. Most of it is a table of what its reader takes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from preprocess.export.cells import as_cell, one_line
from preprocess.export.clips import ExportedClip, ExportedClips
from preprocess.export.spelling import Speller
from preprocess.util.hashing import hash_number
from preprocess.util.wording import some_of

Sounds = Mapping[str, Sequence[Sequence[int]]]  # each split's rates, lengths and channels, clip by clip
IndexFiles = Iterator[tuple[str, Iterable[bytes]]]  # each file's name and content
Show = Callable[[str, float, float], None]  # a count in words, the share that is done, and the hours written
_ROOM = 0.5  # seconds that a cut stays below the limit, for the silence that a stage may add
_FAST_SPEECH = 20  # characters a second


class IndexRow(NamedTuple):
    """A clip as an index file lists it, once its audio is written."""

    name: str
    file: str  # from the export's folder
    path: str  # absolute, or an address
    fields: dict[str, Any]
    sample_rate: int
    num_samples: int
    channels: int


class ExportFormat(ABC):
    """Each split's clips are written in parts, and then come the index files. ``root`` is where they will all be."""

    default_audio: ClassVar[str] = "wav"
    audio_choices: ClassVar[tuple[str, ...]] = ("wav", "flac")
    encoding: ClassVar[str | None] = None  # the only one that its reader takes
    sample_rate: ClassVar[int | None] = None  # at which its trainer works
    rate_choices: ClassVar[tuple[int, ...]] = ()  # if it takes no others
    needs_one_rate: ClassVar[bool] = False  # its reader may not look at a file's own
    takes_channels: ClassVar[bool] = False
    has_features: ClassVar[bool] = False
    has_fields: ClassVar[bool] = True
    clips_in_part: ClassVar[int | None] = None
    needs_a_disk: ClassVar[bool] = False  # its reader opens no address
    misread_in_a_path: ClassVar[str] = r"[\n\r]"  # a pattern of what its reader takes for something else

    # A clip that breaks one of these is left out.
    needs_text: ClassVar[bool] = False
    min_seconds: ClassVar[float] = 0.0
    max_seconds: ClassVar[float] = math.inf
    max_characters: ClassVar[float] = math.inf  # of ``text``
    languages: ClassVar[tuple[str, ...]] = ()  # if it takes no others
    one_language: ClassVar[bool] = False
    one_speaker: ClassVar[bool] = False

    def __init__(self, clips: ExportedClips, root: str) -> None:
        self.clips, self.root = clips, root
        self.cautions: list[str] = []

    @classmethod  # noqa: B027 - most need nothing
    def require_installed(cls) -> None:
        """Raises ``SettingsError``."""

    @classmethod
    def seconds_to_cut(cls, max_seconds: float | None) -> float:
        """A length at which nearly all segments fit. ``max_seconds`` is the user's limit, if there is one."""
        if max_seconds:
            return max(max_seconds - _ROOM, max_seconds / 2)
        return min(cls.max_seconds - _ROOM, cls.max_characters / _FAST_SPEECH)

    def text(self, fields: Mapping[str, Any]) -> str:
        """In the form that the trainer is given."""
        return one_line(fields["text"])

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.clips)

    @cached_property
    def language(self) -> str:
        """The code that most of the speech has, such as "pt-br"."""
        return self.clips.commonest(self.speller.language_of)

    @cached_property
    def speaker_numbers(self) -> dict[str, int]:
        """From 0 and without gaps. Those who have training clips come first, in the directory's order."""
        ranks: dict[str, tuple[bool, int]] = {}
        for split in self.clips.splits:
            for fields in self.clips.fields_in(split):
                ranks.setdefault(fields["speaker"], (split != "train", fields["speaker_id"]))
        return {name: number for number, name in enumerate(sorted(ranks, key=ranks.__getitem__))}

    def named_numbers(self) -> str:
        """Such as "0 for ann, 1 for bob"."""
        return some_of([f"{number} for {name}" for name, number in self.speaker_numbers.items()])

    def speaker(self, fields: Mapping[str, Any]) -> str:
        """Safe between two "|". A name that had to be changed ends in a hash, so that it cannot become another's."""
        name, cell = fields["speaker"], as_cell(fields["speaker"])
        return cell if cell == name else f"{cell}_{hash_number(name):016x}"

    def size_of(self, clip: ExportedClip) -> int:
        """The most bytes that it adds to a part."""
        return len(clip.sound.data) if clip.sound else 0

    @abstractmethod
    def write_part(self, part: str, clips: Iterable[ExportedClip], scratch: Path) -> dict[str, Path]:
        """Write files in ``scratch``, and give them by their names in the export. ``part`` is as in "train-00000"."""

    @abstractmethod
    def index_files(self, sounds: Sounds) -> IndexFiles: ...

    @abstractmethod
    def how_to_read(self, parts: Mapping[str, int]) -> str:
        """What the export ends with. ``parts`` says how many each split has."""


class LooseAudio(ExportFormat):
    """A file for each clip, and index files that list them."""

    clips_in_part = 1000

    def file_of(self, name: str, fields: Mapping[str, Any]) -> str:
        return f"wavs/{name}.{self.clips.audio}"

    def write_part(self, part: str, clips: Iterable[ExportedClip], scratch: Path) -> dict[str, Path]:
        files = {}
        for number, clip in enumerate(clips):
            assert clip.sound is not None
            path = scratch / str(number)
            path.write_bytes(clip.sound.data)
            files[self.file_of(clip.name, clip.fields)] = path
        return files

    def listed(
        self, split: str, sounds: Sequence[Sequence[int]], order: Iterable[int] | None = None
    ) -> Iterator[IndexRow]:
        """``order`` gives places in the split."""
        if order is None:
            order = range(len(sounds))
        for place in order:
            row = self.clips.row(self.clips.splits[split][place])
            rate, length, channels = sounds[place]
            fields = self.clips.fields_of(row, length / rate, rate, channels)
            name = self.clips.name_for(fields["id"])
            file = self.file_of(name, fields)
            yield IndexRow(name, file, f"{self.root}/{file}", fields, rate, length, channels)
