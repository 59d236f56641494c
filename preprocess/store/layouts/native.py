"""Our own layouts, and the base of the trainers'."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from preprocess.corpus.item import SPLITS
from preprocess.errors import SettingsError
from preprocess.store.directory import Directory
from preprocess.store.files import FileStore, Store
from preprocess.store.output import Output, Placement
from preprocess.store.packs import PackStore
from preprocess.store.publisher import Publisher
from preprocess.targets import Targeted
from preprocess.wording import counted

log = logging.getLogger(__name__)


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

    def store(self, root: str, scratch: str) -> Store:
        return FileStore(root, scratch)

    def write_index(self, data: Directory, out: Publisher) -> None:
        """Called where ``has_index``, once the manifest is written."""


def warn_of_gaps(data: Directory, *, needs_text: bool) -> None:
    """Of what a trainer would stumble over much later."""
    splits, textless = set(), 0
    for row in data.rows():
        splits.add(row["split"])
        textless += not row["text"]
    if empty := [split for split in SPLITS if split not in splits]:
        log.warning("No clip is in %s, which the trainer may need. %s", " or ".join(empty), _to_fill(data, empty))
    if needs_text and textless:
        log.warning(
            "%d clips have no text, which the trainer needs. Name its column with corpus.columns.text.", textless
        )


def _to_fill(data: Directory, empty: list[str]) -> str:
    """The setting that stands in the way of these splits."""
    split = data.info["recipe"]["split"]
    if data.info["splits"] == "corpus":
        return "The corpus has splits of its own; to split it anew, set split.keep_own=false."
    if data.info["splits"] == "inherited":
        return "The splits are those of the directory that is the corpus. Set split.by=segment or split.keep_own=false."
    if unset := [f"split.{name}" for name in empty if split.get(name) == 0]:
        return f"Set {' and '.join(unset)} above 0."
    if split["by"] == "speaker":
        return "A speaker's clips all go to one split. Try another split.seed, or set split.by=clip."
    starts = {(row["source"], row["offset"]) for row in data.rows()}
    if split["by"] == "clip" and len(starts) > len({source for source, _ in starts}):
        return "A recording's segments all go to one split; to divide them, set split.by=segment."
    return f"With {counted(len(data), 'clip')}, none was drawn for it. Change the shares, or try another split.seed."


def plain_placement(output: Output, folder: str, container: Literal["npy", "pt"]) -> Placement:
    if output.encoding:
        return Placement(f"{folder}/{{}}.wav", "wav", output.encoding)
    if output.dtype == "str":
        return Placement(f"{folder}/{{}}.txt", "txt", "str")
    return Placement(f"{folder}/{{}}.{container}", container, output.dtype)


@dataclass(frozen=True, kw_only=True)
class Native(Layout):
    name: ClassVar[str] = "native"
    format: Literal["npy", "pt"] = "npy"

    def place(self, output: Output, settings: Mapping[str, Any]) -> Placement:
        return plain_placement(output, output.name, self.format)


@dataclass(frozen=True, kw_only=True)
class Packed(Layout):
    """The native files as members of tar files."""

    name: ClassVar[str] = "packed"
    packed: ClassVar[bool] = True
    pack_megabytes: float = 1024.0

    def __post_init__(self) -> None:
        if self.pack_megabytes <= 0:
            raise SettingsError(f"layout.pack_megabytes={self.pack_megabytes:g} must be above 0, such as 1024.")

    def store(self, root: str, scratch: str) -> Store:
        return PackStore(root, int(self.pack_megabytes * 2**20))
