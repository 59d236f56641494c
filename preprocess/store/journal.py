"""The record of what has been made.

Each writer appends lines to its own file. A line is one clip's whole state, and the last line for an id, in the
order of the writers' numbers, is the one that counts. A torn line is passed over.
"""

import os
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import orjson

from preprocess.corpus.walk import STATE_FOLDER
from preprocess.hashing import hash_file, hash_value
from preprocess.store.serialization import read_state

RECORDS, ABOUT = "records.jsonl", "writer.json"
# Raised when a correction gives some clips other samples. Entries of an earlier revision are checked by decoding again.
REVISION = 1
_BEFORE_ID, _AFTER_ID = b'{"id":', b',"stem":"'
_MOST_OPEN = 128
UNCUT = "\0"  # starts the id of a recording's entry where it is cut, so that no clip's id can be the same


class Stored(NamedTuple):
    """One output of one clip. ``key`` and ``origin`` together are its fingerprint."""

    key: str  # the settings, code, weights and placement that it was made with, and those of its inputs
    origin: str  # the audio's content and span, and any corpus fields that were read
    size: int
    checksum: str
    handle: Any  # by which the store finds the file; None for a field, which has none
    value: Any = None  # of a field; for a feature, true if its length does not fit its rate


@dataclass(slots=True)
class Entry:
    id: str
    stem: str
    seen: str = ""  # the source's path, size and times when ``content`` was taken
    content: str = ""
    facts: dict[str, Any] | None = None  # what decoding showed: span, length and measures
    outputs: dict[str, Stored] = field(default_factory=dict)
    reject: dict[str, Any] | None = None
    source: str = ""
    revision: int = 0

    def to_line(self) -> bytes:
        return orjson.dumps(self, default=tuple, option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        """Raises ``ValueError`` or ``TypeError`` if the line is damaged."""
        entry = cls(**orjson.loads(line))
        entry.outputs = {name: Stored(*stored) for name, stored in dict(entry.outputs).items()}
        return entry


def journal_folder(root: Path) -> Path:
    return root / STATE_FOLDER / "journal"


def writer_folders(root: Path) -> list[Path]:
    """Oldest first."""
    try:
        names = [name for name in os.listdir(journal_folder(root)) if name.isdecimal()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [journal_folder(root) / name for name in sorted(names, key=int)]


def journal_state(root: Path) -> list[tuple[str, int, int]]:
    """Differs whenever any record does."""
    files = ((folder.name, (folder / RECORDS).stat()) for folder in writer_folders(root) if (folder / RECORDS).exists())
    return [(name, status.st_size, status.st_mtime_ns) for name, status in files if status.st_size]


def journal_digest(root: Path) -> str:
    """Of the records' content, so it differs even where they were damaged in place."""
    return hash_value([hash_file(journal_folder(root) / name / RECORDS) for name, _, _ in journal_state(root)])


def known_features(root: Path) -> dict[str, Any]:
    """Fingerprint key -> description, for everything that was ever to be made here."""
    return {
        key: x for folder in writer_folders(root) for key, x in read_state(folder / ABOUT).get("features", {}).items()
    }


class Journal:
    """The latest entries as of its making, of all clips or of ``only`` some. It holds their places, not their text.

    With ``only_uncut``, it has the recordings that are cut into segments, and no clip.
    """

    def __init__(self, root: Path, only: Collection[bytes] | None = None, *, only_uncut: bool = False) -> None:
        self._start = _BEFORE_ID + self.key(UNCUT)[:-1] if only_uncut else _BEFORE_ID
        self.lines = 0
        nothing_wanted = only is not None and not only
        self._files = [] if nothing_wanted else [folder / RECORDS for folder in writer_folders(root)]
        self._open: dict[int, BinaryIO] = {}
        self._places: dict[bytes, int] = {}
        for number, path in enumerate(self._files):
            try:
                with open(path, "rb") as file:
                    self._index(file, number, only)
            except FileNotFoundError:
                continue

    @staticmethod
    def key(clip_id: str) -> bytes:
        return orjson.dumps(clip_id)

    def _index(self, lines: Iterator[bytes], number: int, only: Container[bytes] | None) -> None:
        offset = 0
        for line in lines:
            key = line[len(_BEFORE_ID) : line.find(_AFTER_ID)]
            if line.endswith(b"}\n") and line.startswith(self._start) and (only is None or key in only):
                self._places[key] = number << 80 | offset << 32 | len(line)
                self.lines += 1
            offset += len(line)

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Entry]:
        return filter(None, map(self._read, self._places.values()))

    def keys(self) -> set[bytes]:
        return set(self._places)

    def get(self, clip_id: str) -> Entry | None:
        place = self._places.get(self.key(clip_id))
        return None if place is None else self._read(place)

    def _read(self, place: int) -> Entry | None:
        number = place >> 80
        try:
            if number not in self._open:
                if len(self._open) >= _MOST_OPEN:
                    self._open.popitem()[1].close()
                self._open[number] = open(self._files[number], "rb", buffering=0)  # noqa: SIM115 - closed on exit
            self._open[number].seek(place >> 32 & (1 << 48) - 1)
            return Entry.from_line(self._open[number].read(place & 0xFFFFFFFF))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._places.clear()
        while self._open:
            self._open.popitem()[1].close()
