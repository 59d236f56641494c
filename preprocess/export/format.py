"""What a format that can be exported provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from preprocess.export.clips import ExportedClip, ExportedClips


class IndexRow(NamedTuple):
    """A clip as an index file lists it, once its audio is written."""

    name: str
    path: str  # absolute, or an address
    fields: dict[str, Any]
    sample_rate: int
    num_samples: int


class ExportFormat(ABC):
    """Each split's clips are written in parts, and then come the index files. ``root`` is where they will all be."""

    default_audio: ClassVar[str] = "wav"
    audio_choices: ClassVar[tuple[str, ...]] = ("wav", "flac")
    has_features: ClassVar[bool] = False
    has_fields: ClassVar[bool] = True
    needs_one_rate: ClassVar[bool] = False  # its reader may not look at a file's own
    needs_text: ClassVar[bool] = False
    clips_in_part: ClassVar[int | None] = None
    encoding: ClassVar[str | None] = None  # the only one that its reader takes
    needs_a_disk: ClassVar[bool] = False  # its reader opens no address
    misread_in_a_path: ClassVar[str] = r"[\n\r]"  # a pattern of what its reader takes for something else

    def __init__(self, clips: ExportedClips, root: str) -> None:
        self.clips, self.root = clips, root
        self.cautions: list[str] = []

    @classmethod  # noqa: B027 - most need nothing
    def require_installed(cls) -> None:
        """Raises ``SettingsError``."""

    def size_of(self, clip: ExportedClip) -> int:
        """The most bytes that it adds to a part."""
        return len(clip.sound.data) if clip.sound else 0

    @abstractmethod
    def write_part(self, part: str, clips: Iterable[ExportedClip], scratch: Path) -> dict[str, Path]:
        """Write files in ``scratch``, and give them by their names in the export. ``part`` is as in "train-00000"."""

    @abstractmethod
    def index_files(self, sounds: Mapping[str, Sequence[Sequence[int]]]) -> Iterator[tuple[str, Iterable[bytes]]]:
        """Each file's name and content. ``sounds`` has each split's rates and lengths, clip by clip."""

    @abstractmethod
    def how_to_read(self, parts: Mapping[str, int]) -> str:
        """One line for the user. ``parts`` says how many each split has."""


class LooseAudio(ExportFormat):
    """A file in wavs/ for each clip, and index files that list them."""

    clips_in_part = 1000

    def write_part(self, part: str, clips: Iterable[ExportedClip], scratch: Path) -> dict[str, Path]:
        files = {}
        for number, clip in enumerate(clips):
            assert clip.sound is not None
            path = scratch / str(number)
            path.write_bytes(clip.sound.data)
            files[self._file_of(clip.name)] = path
        return files

    def listed(
        self, split: str, sounds: Sequence[Sequence[int]], order: Iterable[int] | None = None
    ) -> Iterator[IndexRow]:
        """``order`` gives places in the split."""
        if order is None:
            order = range(len(sounds))
        for place in order:
            row = self.clips.row(self.clips.splits[split][place])
            rate, length = sounds[place]
            fields = self.clips.fields_of(row, length / rate, rate)
            name = self.clips.name_for(fields["id"])
            yield IndexRow(name, f"{self.root}/{self._file_of(name)}", fields, rate, length)

    def _file_of(self, name: str) -> str:
        return f"wavs/{name}.{self.clips.audio}"


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())
