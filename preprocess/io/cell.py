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

from preprocess.errors import ClipError
from preprocess.io.cell_values import RATE_NAMES, audio_bytes, is_samples
from preprocess.io.containers import SEPARATOR
from preprocess.io.location import Location, location_of
from preprocess.util.extras import require_extra
from preprocess.util.hashing import hash_number

_USUAL_BYTES = 200_000  # stands for a cell's size, which only reading it would tell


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
        return io.BytesIO(audio_bytes(self.source, *cells))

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
