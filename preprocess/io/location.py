"""Where a clip's bytes are: a plain file, an object in a bucket, or a member of either as in ``shard.tar::1.flac``."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import BinaryIO

from preprocess.io.addresses import is_address
from preprocess.io.containers import SEPARATOR, kind_of, split_source
from preprocess.io.errors import unreadable
from preprocess.util.hashing import hash_file, hash_stream, signature


class Location(ABC):
    """``source`` is the text that names it in listings and manifests, and ``container`` the file that holds it.

    Making one reads nothing. Its methods raise ``FileNotFoundError`` for a missing file or member, another
    ``OSError`` for a fault that may pass, and ``ClipError`` for a damaged container.
    """

    def __init__(self, source: str, container: str | None = None) -> None:
        self.source = source
        self.container = container or source

    @abstractmethod
    def open(self) -> BinaryIO:
        """A seekable binary file of these bytes alone, with a position of its own. The caller closes it."""

    @abstractmethod
    def signature(self) -> tuple[str, int]:
        """Text that changes whenever the bytes may have, as "<size>:<anything>", and the size.

        No two sources may share one. Every run asks for it, so the bytes themselves are not read.
        """

    def content_hash(self, tick: Callable[[], None] | None = None) -> str:
        """The hash of the bytes, wherever they are kept. ``tick`` is called after each block."""
        with self.open() as file:
            return hash_stream(file, tick)

    def position(self) -> int:
        """Its place in the order in which the container is best read."""
        return 0


class PlainFile(Location):
    """A file on a disk, which is its own container."""

    def open(self) -> BinaryIO:
        if not stat.S_ISREG(os.stat(self.source).st_mode):  # opening a pipe would wait for a writer
            raise unreadable(self.source, "it is a folder, pipe or device, not a file")
        return open(self.source, "rb")

    def signature(self) -> tuple[str, int]:
        return signature(self.source)

    def content_hash(self, tick: Callable[[], None] | None = None) -> str:
        """It is "none" for a pipe or device, which would never end."""
        return hash_file(self.source, tick) if stat.S_ISREG(os.stat(self.source).st_mode) else "none"


def location_of(source: str) -> Location:
    """A file that really has the whole name is taken before a member."""
    if SEPARATOR in source:
        container, member = split_source(source)
        if member and not os.path.lexists(source):
            location: Location = kind_of(container)(container, member)
            return location
    if is_address(source):
        from preprocess.io.remote import RemoteFile

        return RemoteFile(source)
    return PlainFile(source)


def container_of(source: str) -> str:
    """The path of the file that holds ``source``, told from the text alone.

    So for a real file that is named like a member, only ``file_of`` gives the file itself.
    """
    return split_source(source)[0] if SEPARATOR in source else source


def file_of(source: str) -> str:
    """The file on a disk that holds ``source``, or that would if it were there."""
    return container_of(source) if SEPARATOR in source and not os.path.lexists(source) else source
