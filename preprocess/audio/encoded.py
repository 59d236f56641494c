"""The bytes that a decoder reads, in a form that libsndfile and FFmpeg can safely be given."""

import contextlib
import errno
import io
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeAlias

from preprocess.io.errors import io_error
from preprocess.io.location import Location, PlainFile, location_of
from preprocess.io.window import borrow, size_of
from preprocess.util.interrupts import signals_held

Readable: TypeAlias = str | os.PathLike[str] | Location | BinaryIO


class Encoded:
    """An open source. ``file`` holds its bytes, and ``name`` is for messages.

    A plain file has a ``path``, by which the libraries read it faster. Anything else they read through a ``cursor``.
    """

    def __init__(self, source: Readable) -> None:
        if isinstance(source, str | os.PathLike):
            source = location_of(os.fspath(source))
        self.name = source.source if isinstance(source, Location) else _name_of(source)
        self.path = source.source if isinstance(source, PlainFile) else None
        self.failure: Exception | None = None  # of a read that a library asked for
        try:
            with contextlib.ExitStack() as opened:
                if isinstance(source, Location):
                    self.file = opened.enter_context(contextlib.closing(source.open()))
                else:
                    self.file = source
                if not isinstance(self.file, io.BufferedIOBase):
                    self.file = borrow(self.file)
                self.size = size_of(self.file)
                self._opened = opened.pop_all()
        except OSError as error:
            raise io_error(self.name, error) from None

    def cursor(self, name: str = "") -> "Cursor":
        """``name`` is all that the library learns of what the file is called."""
        return Cursor(self, name)

    @contextlib.contextmanager
    def decoding(self) -> Iterator[None]:
        """Goes around every call that may read through a cursor. A failed read overrules what the library concluded."""
        try:
            with contextlib.nullcontext() if self.path else signals_held():
                try:
                    yield
                except Exception:
                    if self.failure is None:
                        raise
                if self.failure is not None:
                    raise self.failure
        except OSError as error:
            raise io_error(self.name, error) from None

    def close(self) -> None:
        """A file object that was handed in stays open."""
        self._opened.close()


class Cursor:
    """A position of its own in the bytes. It never raises, since no exception can pass through a C library."""

    def __init__(self, encoded: Encoded, name: str) -> None:
        self._encoded, self.name, self._position = encoded, name, 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._encoded.size)[whence]
        if not 0 <= position < 1 << 63:  # a damaged header can ask for anything
            return -errno.EINVAL
        self._position = position
        return position

    def read(self, count: int) -> bytes:
        encoded = self._encoded
        count = min(count, encoded.size - self._position)
        if count <= 0 or encoded.failure is not None:
            return b""
        try:
            encoded.file.seek(self._position)
            data = encoded.file.read(count)
        except Exception as error:
            encoded.failure = error
            return b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _name_of(file: BinaryIO) -> str:
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise TypeError(f"Expected a path, a Location or a file opened with 'rb', not {type(file).__name__}.")
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) else f"<{type(file).__name__}>"
    if not hasattr(file, "seek") or (hasattr(file, "seekable") and not file.seekable()):
        raise ValueError(f"{name} cannot seek, which decoding needs. Pass io.BytesIO(file.read()) instead.")
    return name
