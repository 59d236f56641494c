"""The store that appends features to large tar files. Each process fills its own; a full one is renamed into place."""

import contextlib
import os
import secrets
import tarfile
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from preprocess.store.files import Catalog, Store
from preprocess.store.format.description import Info
from preprocess.store.journal.journal import Stored
from preprocess.store.ownership.owner import Owner, Publisher
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.rule import Standing, judge
from preprocess.store.upgrade.entries import time_begun, with_time
from preprocess.util.hashing import hash_bytes

FOLDER = "packs"
INDEX = f"{FOLDER}/index.npy"  # int64 (clips, features, 3): pack number, offset and size
OPEN = ".open"
_BLOCK = tarfile.BLOCKSIZE
_END = bytes(2 * _BLOCK)


class _State(NamedTuple):
    usable: int = 0  # bytes
    modified: int | None = None  # in ns; None while the pack is open, since each new member changes it

    def reaches(self, offset: int, size: int) -> bool:
        return _end_of(offset, size) <= self.usable


class PackStore(Store):
    """The handle is [pack name, offset, the pack's modification time].

    The time is a shortcut to the member's checksum, which decides whenever it differs. Handles are given out before
    their pack is complete, so the time is chosen when the pack is begun, kept in each member's header, and set on
    sealing.
    """

    def __init__(self, root: str, pack_bytes: int) -> None:
        self._folder, self._limit = Path(root, FOLDER), pack_bytes
        self._name, self._length, self._begun = "", 0, 0
        self._states: dict[str, _State] = {}
        self._owner = Owner(Path(root))

    def put(self, path: str, data: bytes, checksum: str) -> list[Any]:
        fresh = not self._name
        if fresh:
            self._folder.mkdir(exist_ok=True)
            self._name, self._length = f"{secrets.token_hex(8)}.tar", 0
            self._begun = int(time.time()) // 2 * 2 - 2  # before any later write, and exact on the coarsest file system
        member = tarfile.TarInfo(path)
        member.size, member.mtime = len(data), self._begun
        header = member.tobuf(tarfile.PAX_FORMAT)
        offset = self._length + len(header)
        name, self._name = self._name, ""  # a failed write leaves this pack for good
        if fresh:
            self._owner.announce([f"{FOLDER}/{name}{OPEN}", f"{FOLDER}/{name}"], header[:_BLOCK])
        with open(self._folder / (name + OPEN), "xb" if fresh else "r+b") as file:
            file.seek(self._length)
            file.writelines([header, data, bytes(-len(data) % _BLOCK)])
            self._length = file.tell()
        if self._length >= self._limit:
            _seal(self._owner, f"{FOLDER}/{name}{OPEN}", self._length, self._begun)
        else:
            self._name = name
        return [name, offset, self._begun * 10**9]

    def get(self, path: str, size: int, handle: Any) -> bytes:
        name, offset, *_ = handle
        with contextlib.suppress(FileNotFoundError):
            return read_member(self._folder / (name + OPEN), offset, size)
        return read_member(self._folder / name, offset, size)

    def check(self, path: str, size: int, checksum: str, handle: Any) -> Any:
        if self._holds(size, handle):
            return handle
        name, offset, *_ = handle
        state = self._state(name)
        intact = state.reaches(offset, size) and hash_bytes(read_member(self._folder / name, offset, size)) == checksum
        return [name, offset, state.modified] if intact else None

    def unchanged(self, paths: Iterable[str], listed: Iterable[Sequence[Any]]) -> Iterator[bool]:
        return (self._holds(size, handle) for size, handle in listed)

    def _holds(self, size: int, handle: Sequence[Any]) -> bool:
        name, offset, modified = with_time(handle)
        state = self._state(name)
        return state.reaches(offset, size) and state.modified in (None, modified)

    def _state(self, name: str) -> _State:
        if name not in self._states:
            self._states[name] = _state_of(self._folder / name)
        return self._states[name]

    def catalog(self) -> Catalog:
        seal_open_packs(self._folder.parent)
        return PackCatalog()


class PackCatalog(Catalog):
    def __init__(self) -> None:
        self._packs: dict[str, int] = {}
        self._index, self._clips = array("q"), 0

    def add(self, outputs: Iterable[Stored]) -> None:
        self._clips += 1
        for stored in outputs:
            pack, offset, *_ = stored.handle
            self._index.extend((self._packs.setdefault(pack, len(self._packs)), offset, stored.size))

    def write(self, out: Publisher) -> Info:
        with out.open(INDEX) as file:
            features = len(self._index) // (3 * max(self._clips, 1))
            np.save(file, np.asarray(self._index).reshape(self._clips, features, 3))
        self._index = array("q")
        return {"packs": list(self._packs)}


def holder(path: str, handle: Any) -> str:
    """The file that holds what was put under ``path``, in either store."""
    return f"{FOLDER}/{handle[0]}" if isinstance(handle, list) else path


def _end_of(offset: int, size: int) -> int:
    """A member is padded to whole blocks."""
    return offset + size + -size % _BLOCK


def _state_of(pack: Path) -> _State:
    """A sealed pack that has lost its end is no longer a tar file, so none of it is kept."""
    with contextlib.suppress(FileNotFoundError):
        return _State(os.stat(f"{pack}{OPEN}").st_size)
    try:
        status = pack.stat()
    except FileNotFoundError:
        return _State()
    size = status.st_size - len(_END)
    whole = size > 0 and size % _BLOCK == 0 and read_member(pack, size, len(_END)) == _END
    return _State(size, status.st_mtime_ns) if whole else _State()


def read_member(pack: str | Path, offset: int, size: int) -> bytes:
    """A ``size`` of -1 reads to the end. A file object would cost more calls to the system than a small read does."""
    descriptor = os.open(pack, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        size = os.fstat(descriptor).st_size - offset if size < 0 else size
        if offset:
            os.lseek(descriptor, offset, os.SEEK_SET)
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def seal_open_packs(root: Path) -> None:
    """Close the packs of processes that have ended, dropping a member that a kill tore."""
    owner = Owner(root)
    names = (f"{FOLDER}/{path.name}" for path in sorted((root / FOLDER).glob(f"*.tar{OPEN}")))
    for name, verdict in judge(root, names, [Kind.FEATURE]).items():
        if verdict.standing is not Standing.OURS:
            continue
        status = (root / name).stat()
        whole = begun = 0
        with contextlib.suppress(tarfile.TarError), tarfile.open(root / name, "r:") as pack:
            for member in iter(pack.next, None):
                end = _end_of(member.offset_data, member.size)
                if end > status.st_size:
                    break
                whole, begun = end, time_begun(member, status)
                pack.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header
        if whole:
            _seal(owner, name, whole, begun)
        else:
            owner.delete(name, verdict)


def _seal(owner: Owner, name: str, length: int, begun: int) -> None:
    path = owner.root / name
    with open(path, "r+b") as file:
        file.truncate(length)
        file.seek(length)
        file.write(_END)
        file.flush()
        os.fsync(file.fileno())
    with contextlib.suppress(OSError):  # only its owner may; the next run then reads the pack once
        os.utime(path, (time.time(), begun))
    owner.rename(name, name.removesuffix(OPEN))
