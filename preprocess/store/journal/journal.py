"""The record of what has been made.

Each writer appends lines to its own file. A line is one clip's whole state, and the last line for an id, in the
order of the writers' numbers, is the one that counts. A torn line is passed over.
"""

import contextlib
import os
from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from preprocess.dsp.types import Array
from preprocess.store.format.info import read_state
from preprocess.util.hashing import hash_file, hash_value
from preprocess.util.paths import STATE_FOLDER

# Raised when a correction gives some clips other samples. Entries of an earlier revision are checked by decoding again.
REVISION = 1
RECORDS, ABOUT = "records.jsonl", "writer.json"
_BEFORE_ID, _AFTER_ID = b'{"id":', b',"stem":"'
_MOST_OPEN = 128
UNCUT = "\0"  # starts the id of a recording's entry where it is cut, so that no clip's id can be the same
FIRST_UNCUT = f"{UNCUT}0/"  # starts it for a recording that the corpus lists, and no earlier stage has cut


class Stored(NamedTuple):
    """One output of one clip. ``key`` and ``origin`` together are its fingerprint."""

    key: str  # the settings, code, weights and placement that it was made with, and those of its inputs
    origin: str  # the audio's content and span, and any corpus fields that were read
    size: int
    checksum: str
    handle: Any  # by which the store finds the file; None for a field, which has none
    value: Any = None  # a field's own; a stage's audio has its trace, and a feature whether it does not fit its rate


@dataclass(slots=True)
class Facts:
    """What decoding a clip showed. Times are in seconds."""

    key: str  # of how it was decoded
    origin: str
    offset: float  # with ``duration``, the span of the source that its audio stands for
    duration: float
    num_samples: int  # at the recipe's rate
    listed_duration: float | None  # before any change to its audio; None if only its start was read
    measures: dict[str, Any] | None  # None if it was streamed
    repair: dict[str, Any] | None = None  # as manifest fields; None if the recipe makes no repairs
    stretched_duration: float | None = None  # how long it sounds, where that is not ``duration``
    variant_fields: dict[str, Any] | None = None  # that stages gave with its audio
    tracks: int = 1
    gap_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        """How long the clip sounds."""
        return self.duration if self.stretched_duration is None else self.stretched_duration


@dataclass(slots=True)
class Reject:
    stage: str
    reason: str
    message: str
    key: str = ""  # of all that could have caused it
    release: str = ""  # that could not decode the file
    repairs: bool = False  # whether the recipe made repairs, for the reasons that this decides
    seconds: float | None = None  # of a clip that is outside the limits


@dataclass(slots=True)
class Entry:
    """One clip's state, as a line of the journal holds it."""

    id: str
    stem: str
    seen: str = ""  # the source's path, size and times when ``content`` was taken
    content: str = ""
    facts: Facts | None = None
    outputs: dict[str, Stored] = field(default_factory=dict)
    reject: Reject | None = None
    source: str = ""
    revision: int = 0

    def to_line(self) -> bytes:
        return orjson.dumps(self, default=tuple, option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        """Raises ``ValueError``, ``TypeError`` or ``KeyError`` if the line is damaged."""
        values = orjson.loads(line)
        values["facts"] = _record(Facts, values["facts"])
        values["reject"] = _record(Reject, values["reject"])
        values["outputs"] = {name: Stored(*stored) for name, stored in dict(values["outputs"]).items()}
        return cls(**values)


def _record(kind: type[Facts | Reject], values: dict[str, Any] | None) -> Facts | Reject | None:
    """Whatever else another release has noted is passed over."""
    return kind(**{name: values[name] for name in kind.__slots__ if name in values}) if values else None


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


class Journal(contextlib.AbstractContextManager["Journal"]):
    """The latest entries as of its making, of all clips or of ``only`` some. It holds 25 bytes for each, not its text.

    With ``only_uncut``, it has the recordings that are cut into segments, and no clip. A shard gives its writer's
    ``about``, so that the records of the other shards of its run are not read.
    """

    def __init__(
        self,
        root: Path,
        only: Collection[bytes] | None = None,
        *,
        only_uncut: bool = False,
        about: Mapping[str, Any] | None = None,
    ) -> None:
        start = _BEFORE_ID + self.key(UNCUT)[:-1] if only_uncut else _BEFORE_ID
        folders = [] if only is not None and not only else writer_folders(root)
        self._files = [folder / RECORDS for folder in folders if not (about and _is_other_shard(folder, about))]
        self._open: dict[int, BinaryIO] = {}
        # For each line: the hash of its key, its file's number, its offset and its length.
        hashes, numbers, offsets, lengths = array("Q"), array("I"), array("Q"), array("I")
        for number, path in enumerate(self._files):
            with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
                offset = 0
                for line in file:
                    key = line[len(_BEFORE_ID) : line.find(_AFTER_ID)]
                    if line.endswith(b"}\n") and line.startswith(start) and (only is None or key in only):
                        hashes.append(xxh3_64_intdigest(key))
                        numbers.append(number)
                        offsets.append(offset)
                        lengths.append(len(line))
                    offset += len(line)
        self.lines = len(hashes)
        latest = _latest(np.asarray(hashes))
        columns = (np.asarray(x)[latest].data for x in (hashes, numbers, offsets, lengths))
        self._hashes, self._numbers, self._offsets, self._lengths = columns
        self._is_listed = bytearray(len(latest))

    @staticmethod
    def key(clip_id: str) -> bytes:
        return orjson.dumps(clip_id)

    def __len__(self) -> int:
        return len(self._hashes)

    def __iter__(self) -> Iterator[Entry]:
        return self._in_order_written(np.arange(len(self)))

    def get(self, clip_id: str) -> Entry | None:
        place = self._place_of(clip_id)
        entry = None if place is None else self._read(place)
        return entry if entry and entry.id == clip_id else None

    def note_listed(self, clip_id: str) -> None:
        if (place := self._place_of(clip_id)) is not None:
            self._is_listed[place] = True

    def unlisted(self) -> Iterator[Entry]:
        """The entries that ``note_listed`` has not been told of."""
        return self._in_order_written(np.flatnonzero(np.frombuffer(self._is_listed, np.uint8) == 0))

    def _place_of(self, clip_id: str) -> int | None:
        wanted = xxh3_64_intdigest(self.key(clip_id))
        place = bisect_left(self._hashes, wanted)
        return place if place < len(self._hashes) and self._hashes[place] == wanted else None

    def _in_order_written(self, places: Array) -> Iterator[Entry]:
        order = np.lexsort((np.asarray(self._offsets)[places], np.asarray(self._numbers)[places]))
        return filter(None, map(self._read, places[order].data))

    def _read(self, place: int) -> Entry | None:
        number = self._numbers[place]
        try:
            if number not in self._open:
                if len(self._open) >= _MOST_OPEN:
                    self._open.popitem()[1].close()
                self._open[number] = open(self._files[number], "rb", buffering=0)  # noqa: SIM115 - closed on exit
            self._open[number].seek(self._offsets[place])
            return Entry.from_line(self._open[number].read(self._lengths[place]))
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return None

    def __exit__(self, *_: object) -> None:
        while self._open:
            self._open.popitem()[1].close()


def _latest(hashes: Array) -> Array:
    """The number of the last line with each hash, in the order of the hashes."""
    order = np.argsort(hashes, kind="stable")
    in_order = hashes[order]
    return order[np.append(in_order[:-1] != in_order[1:], True)] if len(order) else order


def _is_other_shard(folder: Path, about: Mapping[str, Any]) -> bool:
    if not about["run"] or not isinstance(about["shard"], int):
        return False
    theirs = read_state(folder / ABOUT)
    is_shard = theirs.get("run") == about["run"] and isinstance(theirs.get("shard"), int)
    return is_shard and theirs["shard"] != about["shard"]
