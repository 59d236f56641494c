"""Cells of Arrow files, as ``datasets`` saves them. They have no index, so they are read from their start."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from preprocess.audio.cell import Cell, Stretch, as_damage
from preprocess.audio.lfs import refuse_pointer
from preprocess.audio.location import Location, PlainFile

_FILE_MAGIC = b"ARROW1"  # of the form with a footer. The other is called a stream.


class ArrowCell(Cell):
    def stretch(self, container: Location) -> Stretch:
        return Stretch(0, math.inf, self._batches(container))

    def _batches(self, container: Location) -> Iterator[Any]:
        with open_arrow(container) as (_, batches):
            for batch in batches:
                (column := batch.column(self.column)).validate(full=True)  # a wrong offset would end the process
                yield column


@contextlib.contextmanager
def open_arrow(container: Location) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The schema and the batches. A file on a disk is mapped, so a batch that is passed over is not read."""
    import pyarrow

    with container.open() as file, as_damage(container.source), contextlib.ExitStack() as opened:
        refuse_pointer(file, container.source)
        has_footer = file.read(len(_FILE_MAGIC)) == _FILE_MAGIC
        file.seek(0)
        is_plain = isinstance(container, PlainFile)
        source = opened.enter_context(pyarrow.memory_map(container.source)) if is_plain else file
        options = pyarrow.ipc.IpcReadOptions(use_threads=False)
        if has_footer:
            reader = pyarrow.ipc.open_file(source, options=options)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = pyarrow.ipc.open_stream(source, options=options)
            yield reader.schema, iter(reader)


KINDS = {".arrow": ArrowCell}
