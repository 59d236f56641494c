"""The store that appends features to large tar files. Each process fills its own; a full one is renamed into place."""

import contextlib
import os
import secrets
import tarfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import starmap
from pathlib import Path
from typing import IO, Any

import numpy as np

from preprocess.store.files import Catalog

FOLDER = "packs"
INDEX = f"{FOLDER}/index.npy"  # int64 (clips, features, 3): pack number, offset and size
OPEN = ".open"
_BLOCK = tarfile.BLOCKSIZE
_END = bytes(2 * _BLOCK)


class PackStore:
    """The receipt is [pack name, offset]."""

    def __init__(self, root: str, pack_bytes: int) -> None:
        self._folder, self._limit = Path(root, FOLDER), pack_bytes
        self._name, self._length = "", 0
        self._sizes: dict[str, int] = {}

    def put(self, path: str, data: bytes) -> list[Any]:
        fresh = not self._name
        if fresh:
            self._folder.mkdir(exist_ok=True)
            self._name, self._length = f"{secrets.token_hex(8)}.tar", 0
        member = tarfile.TarInfo(path)
        member.size = len(data)
        header, name = member.tobuf(tarfile.PAX_FORMAT), self._name
        offset, self._name = self._length + len(header), ""  # a failed write leaves this pack for good
        with open(self._folder / (name + OPEN), "xb" if fresh else "r+b") as file:
            file.seek(self._length)
            file.writelines([header, data, bytes(-len(data) % _BLOCK)])
            self._length = file.tell()
        if self._length >= self._limit:
            _seal(self._folder / (name + OPEN), self._length)
        else:
            self._name = name
        return [name, offset]

    def get(self, path: str, size: int, receipt: Any) -> bytes:
        name, offset = receipt
        with contextlib.suppress(FileNotFoundError):
            return read_member(self._folder / (name + OPEN), offset, size)
        return read_member(self._folder / name, offset, size)

    def check(self, path: str, size: int, checksum: str, receipt: Any) -> Any:
        return receipt if self._holds(size, receipt) else None

    def unchanged(self, paths: Iterable[str], listed: Iterable[Sequence[Any]]) -> Iterator[bool]:
        return starmap(self._holds, listed)

    def _holds(self, size: int, receipt: tuple[str, int]) -> bool:
        name, offset = receipt
        if name not in self._sizes:
            self._sizes[name] = _usable_bytes(self._folder / name)
        return offset + size + -size % _BLOCK <= self._sizes[name]

    def catalog(self) -> Catalog:
        seal_open_packs(self._folder.parent)
        return PackCatalog()


class PackCatalog(Catalog):
    def __init__(self) -> None:
        self._packs: dict[str, int] = {}
        self._index, self._clips = array("q"), 0

    def add(self, outputs: Iterable[Sequence[Any]]) -> None:
        self._clips += 1
        for _, _, size, _, (pack, offset) in outputs:
            self._index.extend((self._packs.setdefault(pack, len(self._packs)), offset, size))

    def write(self, open_file: Callable[[str], AbstractContextManager[IO[bytes]]]) -> dict[str, Any]:
        with open_file(INDEX) as file:
            np.save(file, np.array(self._index, np.int64).reshape(self._clips, -1 if self._clips else 0, 3))
        return {"packs": list(self._packs)}


def holder(path: str, receipt: Any) -> str:
    """The file that holds what was put under ``path``, in either store."""
    return f"{FOLDER}/{receipt[0]}" if isinstance(receipt, list) else path


def _usable_bytes(pack: Path) -> int:
    """A sealed pack that has lost its end is no longer a tar file, so none of it is kept."""
    with contextlib.suppress(FileNotFoundError):
        return os.stat(f"{pack}{OPEN}").st_size
    try:
        size = pack.stat().st_size - len(_END)
    except FileNotFoundError:
        return 0
    return size if size > 0 and size % _BLOCK == 0 and read_member(pack, size, len(_END)) == _END else 0


def read_member(pack: str | Path, offset: int, size: int) -> bytes:
    """A ``size`` of -1 reads to the end. A file object would cost more calls to the system than a small read does."""
    descriptor = os.open(pack, os.O_RDONLY)
    try:
        size = os.fstat(descriptor).st_size - offset if size < 0 else size
        data = os.pread(descriptor, size, offset)
        while len(data) < size and (more := os.pread(descriptor, size - len(data), offset + len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def seal_open_packs(root: Path) -> None:
    """Close the packs of processes that have ended, dropping a member that a kill tore."""
    for path in sorted((root / FOLDER).glob(f"*.tar{OPEN}")):
        size, whole = path.stat().st_size, 0
        with contextlib.suppress(tarfile.TarError), tarfile.open(path, "r:") as pack:
            while (member := pack.next()) and (end := member.offset_data + member.size + -member.size % _BLOCK) <= size:
                whole = end
                pack.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header
        if whole:
            _seal(path, whole)
        else:
            path.unlink()


def _seal(path: Path, length: int) -> None:
    with open(path, "r+b") as file:
        file.truncate(length)
        file.seek(length)
        file.write(_END)
        file.flush()
        os.fsync(file.fileno())
    path.rename(path.with_suffix(""))
