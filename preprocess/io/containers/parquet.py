"""Cells of Parquet files. A row group is read from its start, a few megabytes at a time."""

import contextlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from preprocess.errors import ClipError
from preprocess.io.cell import Cell, Stretch, as_damage
from preprocess.io.lfs import refuse_pointer
from preprocess.io.location import Location, location_of
from preprocess.io.member import MAX_MEMBERS

MAX_UNPACKED, MOST_TIMES_PACKED = 256 << 20, 200  # a row group's column may exceed one of these, and not both
_BATCH_BYTES, _BATCH_ROWS = 4 << 20, 64


class ParquetCell(Cell):
    def stretch(self, container: Location) -> Stretch:
        metadata = _metadata(container.source, container.signature()[0])
        start = 0
        columns = self.columns_in(metadata.schema.to_arrow_schema())
        for group in range(metadata.num_row_groups):
            stop = start + metadata.row_group(group).num_rows
            if self.row < stop:
                return Stretch(start, stop, self._batches(container, metadata, group, columns))
            start = stop
        raise IndexError(self.row)

    def _batches(self, container: Location, metadata: Any, group: int, columns: list[str]) -> Iterator[Any]:
        with open_parquet(container, metadata) as table:
            yield from batches_of(table, group, columns, container)


@lru_cache(maxsize=4)
def _metadata(source: str, signature: str) -> Any:
    with open_parquet(location_of(source)) as table:
        return table.metadata


@contextlib.contextmanager
def open_parquet(container: Location, metadata: Any = None) -> Iterator[Any]:
    from pyarrow import parquet

    with container.open() as file, as_damage(container.source):
        refuse_pointer(file, container.source)
        options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
        table = parquet.ParquetFile(file, metadata=metadata, **options)
        if table.metadata.num_rows > MAX_MEMBERS:
            message = f"{container.source} has over {MAX_MEMBERS:,} rows, the limit. Divide it."
            raise ClipError("unsupported_source", message)
        yield table


def chunks_of(table: Any, group: int, columns: list[str]) -> list[Any]:
    """What the file states of each stored part of these columns."""
    stated = table.metadata.row_group(group)
    chunks = map(stated.column, range(stated.num_columns))
    return [x for x in chunks if any(f"{x.path_in_schema}.".startswith(f"{name}.") for name in columns)]


def batches_of(table: Any, group: int, columns: list[str], container: Location) -> Iterator[Any]:
    chunks = chunks_of(table, group, columns)
    unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
    packed = min(sum(chunk.total_compressed_size for chunk in chunks), container.signature()[1])
    if unpacked > max(MAX_UNPACKED, MOST_TIMES_PACKED * packed):
        raise ClipError(
            "unsupported_source",
            f"{container.source} claims that {packed:,} bytes unpack to {unpacked:,}, which is over the limit. If it "
            "is sound, write it again without compression.",
        )
    fitting = _BATCH_BYTES * table.metadata.row_group(group).num_rows // max(unpacked, 1)
    yield from table.iter_batches(min(max(fitting, 1), _BATCH_ROWS), [group], columns, use_threads=False)


KINDS = {".parquet": ParquetCell}
