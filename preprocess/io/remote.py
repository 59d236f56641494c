"""Objects in a bucket, or at any other address that fsspec knows, as files that are downloaded block by block."""

import contextlib
import errno
import gzip
import mmap
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, BinaryIO, cast
from weakref import WeakValueDictionary

import orjson

from preprocess._version import __version__
from preprocess.errors import ClipError
from preprocess.io import addresses
from preprocess.io.location import Location
from preprocess.io.window import Seekable
from preprocess.util.hashing import hash_bytes
from preprocess.util.paths import cache_folder, write_cache

BLOCK, _KEPT_BLOCKS = 4 << 20, 16
_TRUSTED_SECONDS = 60  # for which a process does not ask again whether an object has changed


class Stamps(dict[str, str]):
    """The stamp of each object below an address. While one is kept, no object in it is asked for its stamp."""


known_stamps: WeakValueDictionary[str, Stamps] = WeakValueDictionary()
_sent_only_whole: set[str] = set()  # by address


class RemoteFile(Location):
    def signature(self) -> tuple[str, int]:
        stamp = self.stamp()
        size = size_in(stamp)
        return f"{size}:{hash_bytes(f'{self.source} {stamp}'.encode())}", size

    def open(self) -> BinaryIO:
        return cast(BinaryIO, _Blocks(self.source, self.stamp()))

    def stamp(self) -> str:
        if not addresses.is_allowed(self.source):
            raise ClipError("unsupported_source", f"{self.source} {addresses.NOT_ALLOWED}")
        for reference in known_stamps.valuerefs():  # a copy, since another thread may add to them
            stamps = reference()
            if stamps and self.source in stamps:
                return stamps[self.source]
        return _asked_stamp(self.source, int(time.monotonic() // _TRUSTED_SECONDS))


def stamp_of_container(location: Location) -> str | None:
    """None if that lies on a disk."""
    return RemoteFile(location.container).stamp() if addresses.is_address(location.container) else None


def trust(container: str, stamp: str) -> Stamps:
    """For as long as the result is kept, the object is taken to have the stamp that another process has found."""
    known_stamps[container] = stamps = Stamps({container: stamp})
    return stamps


def size_in(stamp: str) -> int:
    return int(stamp.partition(":")[0])


@lru_cache(maxsize=1024)
def _asked_stamp(address: str, period: int) -> str:
    _forget_listings(addresses.server_of(address), period)
    info = addresses.info_of(address)
    if not addresses.is_sized_file(info):
        raise ClipError("unreadable", f"{address} is no file of a known size. Download it, and give that file.")
    return addresses.stamp_of(info)


@lru_cache(maxsize=16)
def _forget_listings(server: str, period: int) -> None:
    """Only once in a period, since the hub lists a whole folder to answer for one file."""
    addresses.forget_listings(server)


@lru_cache(maxsize=_KEPT_BLOCKS)
def _block(address: str, stamp: str, start: int) -> bytes:
    size = size_in(stamp)
    stop = min(start + BLOCK, size)
    data = None if address in _sent_only_whole else addresses.read_part(address, size, start, stop)
    if data is None:
        _sent_only_whole.add(address)
        data = _whole(address, stamp)[start:stop]
    if len(data) != stop - start:
        raise OSError(errno.EIO, "it changed while it was read", address)
    return data


@lru_cache(maxsize=2)
def _whole(address: str, stamp: str) -> mmap.mmap:
    """A temporary copy, for a server that cannot send a part of a file."""
    with tempfile.TemporaryFile() as file:
        addresses.download(address, file)
        if file.tell() != size_in(stamp):
            raise OSError(errno.EIO, "it changed while it was read", address)
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def fresh_blocks(address: str, stamp: str) -> Iterator[bytes]:
    """They are downloaded anew, since a stamp may be too coarse to show a quick edit of a text."""
    for start in range(0, size_in(stamp), BLOCK):
        yield _block.__wrapped__(address, stamp, start)


class _Blocks(Seekable):
    """All open files share their blocks. fsspec's block cache is one file's own, and each member opens its container
    anew: 200 members of a 40 MB tar then take 209 requests and 855 MB, in place of 10 requests and 40 MB."""

    def __init__(self, address: str, stamp: str) -> None:
        super().__init__(size_in(stamp))
        self.name, self._stamp = address, stamp

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < end:
            start = self._position - self._position % BLOCK
            block = _block(self.name, self._stamp, start)
            parts.append(block[self._position - start : end - start])
            self._position += len(parts[-1])
        return b"".join(parts)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def remembered(container: Location, what: str, read: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    """What ``read`` gives, as plain values. Learning what a remote container holds downloads most of it, so the
    answer is kept in the user's cache folder for as long as the container stays the same."""
    if not isinstance(container, RemoteFile):
        yield from read()
        return
    path = cache_folder() / "containers" / hash_bytes(f"{__version__} {container.signature()[0]} {what}".encode())
    try:
        values = orjson.loads(gzip.decompress(path.read_bytes()))
    except Exception:  # it is absent or damaged, and each library has errors of its own
        values = list(read())
        with contextlib.suppress(orjson.JSONEncodeError):  # a name is not UTF-8
            write_cache(path, gzip.compress(orjson.dumps(values, default=tuple), 1))
    yield from values
