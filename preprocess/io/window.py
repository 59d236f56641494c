"""A stretch of a file, as a file."""

import errno
import io
from typing import Any, BinaryIO, cast


def open_window(file: BinaryIO, start: int, size: int) -> BinaryIO:
    """``size`` bytes of ``file`` from ``start``. Closing the window closes the file."""
    return cast(BinaryIO, io.BufferedReader(_Window(file, start, size, owned=True)))


def borrow(file: BinaryIO) -> BinaryIO:
    """All of a file that stays its owner's to close. Its reads are whole, even where those of ``file`` are short."""
    return cast(BinaryIO, io.BufferedReader(_Window(file, 0, size_of(file), owned=False)))


def size_of(file: BinaryIO) -> int:
    """It moves the file's position."""
    file.seek(0, io.SEEK_END)
    return file.tell()


class Seekable(io.RawIOBase):
    """The position within ``size`` bytes that a subclass reads."""

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "a position before the start was asked for")
        self._position = position
        return position


class _Window(Seekable):
    def __init__(self, file: BinaryIO, start: int, size: int, *, owned: bool) -> None:
        super().__init__(size)
        self._file, self._start, self._owned = file, start, owned

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        self._file.seek(self._start + self._position)
        data = self._file.read(count)
        if not data:
            raise OSError(errno.EIO, "it became shorter while it was read")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if self._owned:
            self._file.close()
        super().close()
