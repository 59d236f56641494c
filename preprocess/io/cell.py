"""Audio in a cell of a Parquet or Arrow table, as in ``train.parquet::audio/17``: the column, and the row from 0."""

import atexit
import contextlib
import errno
import io
import os
import threading
from abc import abstractmethod
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from preprocess.errors import ClipError
from preprocess.io.containers import SEPARATOR
from preprocess.io.errors import MAX_CHANNELS, MAX_SAMPLE_RATE
from preprocess.io.location import Location, location_of
from preprocess.io.wav import encode_wav
from preprocess.util.extras import require_extra
from preprocess.util.hashing import hash_number

_USUAL_BYTES = 200_000  # stands for a cell's size, which only reading it would tell
RATE_NAMES = ("sampling_rate", "sample_rate", "samplerate", "sr")  # of a column that goes with one of bare samples


class Stretch:
    """The rows ``start`` to ``stop`` of a table, which can be read only from the first to the last."""

    def __init__(self, start: int, stop: float, batches: Iterator[Any]) -> None:
        self._batches, self._stop = batches, stop
        self._first = start  # the number of the first row in ``_batch``
        self._batch: Any = ()
        self._damage: ClipError | None = None

    def reaches(self, row: int) -> bool:
        return self._first <= row < self._stop

    def cells(self, row: int) -> list[Any]:
        """The row's cell in each column of the batches. Raises ``IndexError`` beyond the table's end."""
        while row >= self._first + len(self._batch):
            if self._damage:
                raise ClipError(self._damage.reason, self._damage.message)
            self._first += len(self._batch)
            self._batch = ()
            try:
                self._batch = next(self._batches)
            except StopIteration:
                raise IndexError(row) from None
            except ClipError as error:
                self._damage = error
        return [column[row - self._first] for column in self._batch.columns]


_last = threading.local()  # the stretch that was read last, since the next cell is likely to follow in it
atexit.register(vars(_last).clear)  # its file must be closed while pyarrow is still there


class Cell(Location):
    def __init__(self, container: str, name: str) -> None:
        super().__init__(container + SEPARATOR + name, container)
        require_pyarrow()
        self.column, _, row = name.rpartition("/")
        self.row = int(row) if row.isdecimal() and len(row) < 19 else -1

    @abstractmethod
    def stretch(self, container: Location) -> Stretch:
        """One that holds this cell. Raises ``IndexError`` or ``KeyError`` if the table has no such cell."""

    def columns_in(self, schema: Any) -> list[str]:
        """Those to read: the cell's own, and for bare samples that of their rate. Raises ``KeyError``."""
        rates = [name for name in RATE_NAMES if name in schema.names]
        return [self.column, *rates[:1]] if is_samples(schema.field(self.column).type) else [self.column]

    def signature(self) -> tuple[str, int]:
        """The size is stated as 0, so that after any change of the table each cell's content decides."""
        return f"0:{hash_number(f'{location_of(self.container).signature()[0]} {self.source}'):016x}", _USUAL_BYTES

    def position(self) -> int:
        return self.row

    def open(self) -> BinaryIO:
        try:
            cells = self._cells()
        except (IndexError, KeyError):
            raise FileNotFoundError(errno.ENOENT, "The table has no such cell", self.source) from None
        except ClipError as error:
            raise ClipError(error.reason, f"{self.source} cannot be read. {error.message}") from None
        except BaseException:
            _last.key = None  # its reader has ended, and the fault may pass
            raise
        return io.BytesIO(_audio_bytes(self.source, *cells))

    def _cells(self) -> list[Any]:
        container = location_of(self.container)
        key = os.getpid(), container.signature()[0], self.column  # a forked process must not share the open file
        if self.row < 0:
            raise IndexError(self.row)
        if getattr(_last, "key", None) != key or not _last.stretch.reaches(self.row):
            _last.key, _last.stretch = key, self.stretch(container)
        stretch: Stretch = _last.stretch
        return stretch.cells(self.row)


@cache
def require_pyarrow() -> None:
    require_extra("data", "pyarrow", needed_by="Reading Parquet or Arrow files")


@contextlib.contextmanager
def as_damage(table: str) -> Iterator[None]:
    """pyarrow's complaints become ``ClipError``. It words some as ``OSError``, but unlike a disk gives no number."""
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError, UnicodeError, OverflowError) as error:
        if getattr(error, "errno", None) is not None:
            raise
        said = " ".join(str(error).split())[:200].rstrip(".")
        is_cut = "magic bytes not found" in said or "Expected to" in said or "file size is" in said
        what = "cut short, or is another kind of file" if is_cut else "damaged"
        message = f"{table} is {what} ({said}). Copy or download it again."
        raise ClipError("truncated" if is_cut else "unreadable", message) from None


def element_of(kind: Any) -> Any:
    """The type of a list's values, or None if this is no list."""
    from pyarrow import types

    kind = getattr(kind, "storage_type", kind)
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return kind.value_type if is_list else None


def is_samples(kind: Any) -> bool:
    """Whether it is a list of numbers, or a list of such lists."""
    from pyarrow import types

    if (element := element_of(kind)) is None:
        return False
    return bool(types.is_floating(element) or types.is_integer(element)) or is_samples(element)


def _audio_bytes(source: str, cell: Any, rate: Any = None) -> bytes:
    """The cell holds a file's bytes or samples, alone or as a list of one. ``rate`` is the cell beside bare samples."""
    from pyarrow import types

    no_audio = f"{source} holds no audio. Fill the cell, or leave the row out."
    if not cell.is_valid:
        raise ClipError("unreadable", no_audio)
    if is_samples(cell.type):
        return _as_wav(source, cell, rate)
    if element_of(cell.type) is not None:
        if len(cell) > 1:
            message = f"{source} holds {len(cell)} recordings, and a clip has one. Give each a row of its own."
            raise ClipError("unsupported_source", message)
        if len(cell):
            return _audio_bytes(source, cell[0])
    if types.is_struct(cell.type):
        if "array" in cell and cell["array"].is_valid:
            return _as_wav(source, cell["array"], cell.get("sampling_rate"))
        if "bytes" in cell:
            return _audio_bytes(source, cell["bytes"])
    if hasattr(cell, "as_buffer"):
        return bytes(cell.as_buffer())
    raise ClipError("unreadable", no_audio)


def _as_wav(source: str, cell: Any, rate: Any) -> bytes:
    """Libraries differ in which axis is time, so the channels are taken to be the shorter one."""
    hertz = None if rate is None else rate.as_py()
    if not isinstance(hertz, int | float) or not 1 <= hertz <= MAX_SAMPLE_RATE:
        raise ClipError("unreadable", f"{source} holds samples whose sampling_rate is {hertz}. Correct the row.")
    try:
        samples = np.array(cell.as_py(), np.float32)
    except (ValueError, TypeError):
        message = f"{source} holds samples that are no array of numbers with channels of one length. Correct the row."
        raise ClipError("unreadable", message) from None
    shape = samples.shape
    if samples.ndim == 2 and shape[0] > shape[1] > 0:
        samples = samples.T
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and len(samples) > MAX_CHANNELS):
        message = f"{source} holds an array of shape {shape}. Store (samples,) or (channels, samples)."
        raise ClipError("unsupported_source", message)
    return encode_wav(samples, int(hertz), "float32")
