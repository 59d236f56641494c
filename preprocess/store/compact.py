"""Arrays, rows and hashes by the million, in little memory.

A DataLoader's forked worker copies each page on which it touches a Python object, since that writes a reference count.
A spawned worker copies whatever is pickled. So what grows with a dataset is shared in a few large arrays, which a
forked worker inherits and a spawned worker maps from a file.
"""

import logging
import mmap
import os
import tempfile
import threading
import weakref
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import accumulate
from multiprocessing import reduction
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from preprocess.dsp.types import Array

log = logging.getLogger(__name__)
SMALLEST_MAPPED = 1 << 20  # bytes; a smaller array is not worth a file descriptor
_SEARCHED_AT_ONCE = 1 << 24  # bytes; a search takes as much memory again


class SharedArray:
    """``values`` must not be changed. Other than for a new process, it is pickled and copied as any array is."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self._descriptor: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        if get_spawning_popen() is not None and os.name == "posix" and self.values.nbytes >= SMALLEST_MAPPED:
            try:
                return _mapped, (reduction.DupFd(self._file()), self.values.dtype, self.values.shape)
            except OSError as error:
                log.warning(
                    "Each worker gets its own copy of the dataset's rows, since a temporary file cannot be written "
                    "(%s). Set TMPDIR to a folder with room for them.",
                    error.strerror,
                )
        return SharedArray, (self.values,)

    def _file(self) -> int:
        """It is written once for all workers, and has no name, so nothing is left behind after a kill."""
        if self._descriptor is None:
            with tempfile.TemporaryFile() as file:
                file.write(np.ascontiguousarray(self.values).data)
                file.flush()
                self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
        return self._descriptor


def _mapped(duplicate: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> SharedArray:
    with open(duplicate.detach(), "rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return SharedArray(np.frombuffer(memory, dtype).reshape(shape))


class SharedRows:
    """A list of JSON objects, as one block of text and the position of each row in it."""

    def __init__(self, rows: Iterable[Mapping[str, Any]]) -> None:
        text, bounds = bytearray(), array("q", [0])
        for row in rows:
            text += orjson.dumps(row)
            bounds.append(len(text))
        self._text = SharedArray(np.frombuffer(text, np.uint8))
        self._bounds = SharedArray(np.frombuffer(bounds, np.int64))

    @classmethod
    def from_lines(cls, lines: bytes) -> Self:
        """The rows of a JSON Lines file, neither copied nor parsed. A last line without its line feed is no row."""
        text = np.frombuffer(lines, np.uint8)
        ends = [
            start + 1 + np.flatnonzero(text[start : start + _SEARCHED_AT_ONCE] == ord("\n"))
            for start in range(0, len(text), _SEARCHED_AT_ONCE)
        ]
        rows = cls(())
        rows._text = SharedArray(text)
        rows._bounds = SharedArray(np.concatenate([[0], *ends]).astype(np.int64))
        return rows

    def __len__(self) -> int:
        return len(self._bounds.values) - 1

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = range(len(self))[index]
        start, stop = self._bounds.values[index : index + 2]
        row: dict[str, Any] = orjson.loads(self._text.values[start:stop].data)
        return row


class RowsOnDisk:
    """The rows of a JSON Lines file by number, in 8 bytes of memory for each.

    The file stays open, so it may be replaced meanwhile. A last line without its line feed is no row.
    """

    def __init__(self, path: Path) -> None:
        self._file, self._lock = open(path, "rb"), threading.Lock()  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)
        self._bounds = array("q", accumulate((len(line) for line in self._file if line.endswith(b"\n")), initial=0))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = range(len(self))[index]
        start, stop = self._bounds[index : index + 2]
        with self._lock:
            self._file.seek(start)
            row: dict[str, Any] = orjson.loads(self._file.read(stop - start))
        return row


class HashSet:
    """A set of 64-bit hashes, in 8 bytes for each."""

    def __init__(self, hashes: Iterable[int]) -> None:
        values = np.fromiter(hashes, np.uint64)
        values.sort()
        self._sorted = values.data  # its items are plain numbers, which are quicker to compare than NumPy's

    def __bool__(self) -> bool:
        return len(self._sorted) > 0

    def __contains__(self, value: int) -> bool:
        at = bisect_left(self._sorted, value)
        return at < len(self._sorted) and self._sorted[at] == value
