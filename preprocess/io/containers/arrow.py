"""Cells of Arrow files, as ``datasets`` saves them. They have no index, so they are read from their start."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from preprocess.io.cell import Cell, Stretch, as_damage
from preprocess.io.errors import truncated
from preprocess.io.lfs import refuse_pointer
from preprocess.io.location import Location, PlainFile
from preprocess.io.window import size_of

_FILE_MAGIC = b"ARROW1"  # of the form with a footer. The other is called a stream.
_MARK = b"\xff" * 4  # starts each message of a stream, since Arrow 0.15
_END = _MARK + bytes(4)


class ArrowCell(Cell):
    def stretch(self, container: Location) -> Stretch:
        return Stretch(0, math.inf, self._batches(container))

    def _batches(self, container: Location) -> Iterator[Any]:
        with open_arrow(container) as (schema, batches):
            columns = self.columns_in(schema)
            for batch in batches:
                yield checked(batch.select(columns))


@contextlib.contextmanager
def open_arrow(container: Location) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The schema and the batches. A file on a disk is mapped, so a batch that is passed over is not read."""
    import pyarrow

    with container.open() as file, as_damage(container.source), contextlib.ExitStack() as opened:
        size = size_of(file)
        refuse_pointer(file, container.source)
        head = file.read(len(_FILE_MAGIC))
        file.seek(0)
        is_plain = isinstance(container, PlainFile)
        source = opened.enter_context(pyarrow.memory_map(container.source)) if is_plain else file
        options = pyarrow.ipc.IpcReadOptions(use_threads=False)
        if head == _FILE_MAGIC:
            reader = pyarrow.ipc.open_file(source, options=options)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = pyarrow.ipc.open_stream(source, options=options)
            batches = _to_the_end(reader, source, size, container.source) if head.startswith(_MARK) else iter(reader)
            yield reader.schema, batches


def _to_the_end(reader: Any, file: Any, size: int, name: str) -> Iterator[Any]:
    """pyarrow ends a stream without a word where the file stops between two batches, or goes on with zeros."""
    following = _ahead(file)
    for batch in reader:
        following = _ahead(file)
        if following == bytes(len(_END)):  # the zeros may have begun within the batch
            break
        yield batch
    if following != _END:
        raise truncated(name, f"its rows stop at byte {file.tell():,} of {size:,}, without the mark that ends a table")


def _ahead(file: Any) -> bytes:
    position = file.tell()
    data: bytes = file.read(len(_END))
    file.seek(position)
    return data


def checked(batch: Any) -> Any:
    """A wrong offset would end the process. Text that is not UTF-8 is left for the reader of its row to find."""
    for column in batch.columns:
        column.view(_with_bytes_for_text(column.type)).validate(full=True)
    return batch


def _with_bytes_for_text(kind: Any) -> Any:
    import pyarrow
    from pyarrow import types

    if types.is_struct(kind):
        return pyarrow.struct([part.with_type(_with_bytes_for_text(part.type)) for part in kind])
    if types.is_list(kind):
        return pyarrow.list_(_with_bytes_for_text(kind.value_type))
    if types.is_large_list(kind):
        return pyarrow.large_list(_with_bytes_for_text(kind.value_type))
    if types.is_large_string(kind):
        return pyarrow.large_binary()
    if types.is_string_view(kind):
        return pyarrow.binary_view()
    return pyarrow.binary() if types.is_string(kind) else kind


KINDS = {".arrow": ArrowCell}
