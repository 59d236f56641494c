"""Our own layouts, and the base of the trainers'."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from preprocess.errors import SettingsError
from preprocess.store.directory import Directory
from preprocess.store.files import FileStore, Store
from preprocess.store.format.output import Output, Placement
from preprocess.store.ownership.owner import Publisher
from preprocess.store.packs import PackStore
from preprocess.util.targets import Targeted


@dataclass(frozen=True, kw_only=True)
class Layout(Targeted):
    """A table from feature to file, and a writer of the index files that a trainer reads."""

    name: ClassVar[str]
    flat: ClassVar[bool] = False  # no sub-folders below a feature's own
    packed: ClassVar[bool] = False
    has_index: ClassVar[bool] = False

    def place(self, output: Output, settings: Mapping[str, Any]) -> Placement:
        """``settings`` are those that the output is made with."""
        return plain_placement(output, output.name, "npy")

    def check(self, features: Mapping[str, Placement]) -> None:
        """Raise ``ValueError`` if this layout cannot hold these features."""
        if len({placement.path.lower() for placement in features.values()}) < len(features):
            raise ValueError("two features would share one file; rename one of them")

    def needs_text(self, features: Mapping[str, Placement]) -> bool:
        """Whether the trainer reads each clip's text, so that a clip without any is left out."""
        return False

    def store(self, root: str, scratch: str) -> Store:
        return FileStore(root, scratch)

    def write_index(self, data: Directory, out: Publisher) -> None:
        """Called where ``has_index``, once the manifest is written."""


def plain_placement(output: Output, folder: str, container: Literal["npy", "pt"]) -> Placement:
    if output.encoding:
        return Placement(f"{folder}/{{}}.wav", "wav", output.encoding)
    if output.dtype == "str":
        return Placement(f"{folder}/{{}}{output.suffix}", "txt", "str")
    return Placement(f"{folder}/{{}}.{container}", container, output.dtype)


@dataclass(frozen=True, kw_only=True)
class _Own(Layout):
    """Only our readers open these, so the arrays may be stored in a type of our choice."""

    float: Literal["float32", "float16"] = "float32"

    def _placed(self, output: Output, container: Literal["npy", "pt"]) -> Placement:
        placement = plain_placement(output, output.name, container)
        if placement.container == container and output.dtype == "float32" and not output.full_precision:
            return replace(placement, dtype=self.float)
        return placement


@dataclass(frozen=True, kw_only=True)
class Native(_Own):
    name: ClassVar[str] = "native"
    format: Literal["npy", "pt"] = "npy"

    def place(self, output: Output, settings: Mapping[str, Any]) -> Placement:
        return self._placed(output, self.format)


@dataclass(frozen=True, kw_only=True)
class Packed(_Own):
    """The native files as members of tar files."""

    name: ClassVar[str] = "packed"
    packed: ClassVar[bool] = True
    pack_megabytes: float = 1024.0

    def __post_init__(self) -> None:
        if self.pack_megabytes <= 0:
            raise SettingsError(f"layout.pack_megabytes={self.pack_megabytes:g} must be above 0, such as 1024.")

    def place(self, output: Output, settings: Mapping[str, Any]) -> Placement:
        return self._placed(output, "npy")

    def store(self, root: str, scratch: str) -> Store:
        return PackStore(root, int(self.pack_megabytes * 2**20))
