"""Parquet and Arrow tables as Hugging Face's ``datasets`` writes them, with audio in a column or with paths."""

import importlib.util
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, tee
from typing import Any

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import entries, files_ending_in, without_extension
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item
from preprocess.corpus.locating.locate import NoFilesError
from preprocess.corpus.packed.arrow_schema import TableSchema
from preprocess.corpus.packed.container_rows import ContainerRow, as_reject, clips_in_container, lost, rows_of, split_of
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_named
from preprocess.corpus.tables.columns import clips_of_rows
from preprocess.corpus.tables.listed_clips import listed_clips
from preprocess.errors import ClipError
from preprocess.io import lfs
from preprocess.io.cell import as_damage, require_pyarrow
from preprocess.io.containers.arrow import checked, open_arrow
from preprocess.io.containers.parquet import batches_of, chunks_of, open_parquet
from preprocess.io.location import Location, location_of
from preprocess.io.window import size_of
from preprocess.util.paths import is_rooted

METADATA = "metadata.parquet"
_START, _END = b"PAR1\x15", b"PAR1"  # the magic, and at the start the first field of a page's header
_LEAST_AUDIO = 1 << 20  # bytes; a smaller column that states nothing of itself may hold no audio at all
_ARROW_CACHE = re.compile(r"cache-[0-9a-f]{16}")  # what ``Dataset.map`` leaves beside a saved dataset


def _parquet_rows(settings: SourceSettings, container: Location) -> Iterator[ContainerRow]:
    with open_parquet(container) as table:
        schema = TableSchema(table.schema_arrow, container.source, settings)
        stop = 0
        for group in range(table.metadata.num_row_groups):
            row = stop
            stop += table.metadata.row_group(group).num_rows
            columns = schema.columns_to_read(with_audio=_may_lack_audio(table, group, schema))
            if not columns:
                yield from (ContainerRow("", f"{schema.audio}/{number}", {}) for number in range(row, stop))
                continue
            try:
                with as_damage(container.source):
                    for batch in batches_of(table, group, columns, container):
                        yield from schema.rows(batch, row)
                        row += len(batch)
                if row < stop:  # pyarrow takes some damaged pages for the end of the group
                    raise ClipError("unreadable", f"{container.source} is damaged. Copy or download it again.")
            except ClipError as error:
                rows = f"rows {row} to {stop - 1}"
                damage = ClipError(error.reason, f"In {rows}, {error}")
                yield lost(f"{os.path.basename(container.source)}:{rows}", damage, max(stop - row, 1))


def _may_lack_audio(table: Any, group: int, schema: TableSchema) -> bool:
    """Whether some rows may have only a path. Otherwise the audio is not read until it is needed."""
    for chunk in chunks_of(table, group, [f"{schema.audio}.bytes"]):
        if chunk.statistics is not None and chunk.statistics.has_null_count:
            return bool(chunk.statistics.null_count)
        return bool(chunk.total_uncompressed_size < _LEAST_AUDIO)
    return False


def _arrow_rows(settings: SourceSettings, container: Location) -> Iterator[ContainerRow]:
    with open_arrow(container) as (stated, batches):
        schema, row = TableSchema(stated, container.source, settings), 0
        for batch in batches:
            yield from schema.rows(checked(batch), row)
            row += len(batch)


def _read(
    read_rows: Callable[[SourceSettings, Location], Iterator[ContainerRow]],
    path: Path,
    settings: SourceSettings,
    reading: Reading,
) -> Iterator[Item]:
    require_pyarrow()
    rows = rows_of(path, settings, reading, partial(read_rows, settings))
    if not (first := next(rows, None)):
        return
    # The kind of row that comes first is streamed, and the other waits.
    waiting: list[ContainerRow] = []
    alike = _like(first, chain([first], rows), waiting)
    if _names_file(first):
        yield from _listed(path, alike, settings, reading, lambda: any(row.member for row in waiting))
        yield from clips_in_container(path, iter(waiting), settings, reading)
    else:
        yield from clips_in_container(path, alike, settings, reading)
        yield from _listed(path, iter(waiting), settings, reading, lambda: True)


def _names_file(row: ContainerRow) -> bool:
    return not row.member and row.hides is None


def _like(first: ContainerRow, rows: Iterator[ContainerRow], others: list[ContainerRow]) -> Iterator[ContainerRow]:
    for row in rows:
        if _names_file(row) == _names_file(first):
            yield row
        else:
            others.append(row)


def _listed(
    path: Path, rows: Iterator[ContainerRow], settings: SourceSettings, reading: Reading, has_audio: Callable[[], bool]
) -> Iterator[Item]:
    """Rows that name files are a listing like any other. Beside rows with audio, it may find none of its files."""
    rows, again = tee(rows)
    table = ((row.key, as_reject(row, path) if row.problem else row.fields) for row in rows)
    form = replace(PARQUET, read=lambda *_: clips_of_rows(path, table, settings, reading))
    top = path.top if path.top.is_dir() else path.parent
    split = split_of(path)
    try:
        items = listed_clips(form, path, top, settings, reading)
    except NoFilesError:
        unfound = [_without_file(row, path) for row in again]
        if not has_audio():
            raise
        items = iter(unfound)
    del again  # or it would hold every row
    for item in items:
        item.split = item.split or split
        yield item


def _without_file(row: ContainerRow, path: Path) -> Item:
    if row.problem:
        return as_reject(row, path)
    named = str(next(iter(row.fields.values()), ""))
    message = f"{path}, {row.key} holds no audio, and the file {named} that it names does not exist. Restore that file."
    source = named if is_rooted(named) else path.parent.prefix + named
    return Item(source, without_extension(named), problem=("missing_file", message))


def _find_parquet(path: Path, settings: SourceSettings) -> list[Path]:
    """A file, or audiofolder's metadata. A folder of other Parquet files is found once it proves to have no audio."""
    if not path.is_dir():
        return [path] if path.suffix.lower() == ".parquet" else []
    for folders in [path], [path / name for name in entries(path)[0] if split_named(name)]:
        files = [folder / METADATA for folder in folders]
        if found := [file for file in files if file.is_file() and _may_be_table(file)]:
            return found
    return []


def _may_be_table(path: Path) -> bool:
    """Also if it is damaged, since its clips would otherwise be read without it."""
    if importlib.util.find_spec("pyarrow") is None:
        return False
    try:
        with location_of(str(path)).open() as file:
            head = file.read(lfs.LONGEST)
            file.seek(max(size_of(file) - len(_END), 0))
            is_whole = file.read() == _END
    except (ClipError, OSError):
        return True
    is_cut = _START.startswith(head[: len(_START)])
    return is_whole or is_cut or not any(head) or lfs.stated_size(head) is not None


def _find_arrow(path: Path, settings: SourceSettings) -> list[Path]:
    if not path.is_dir():
        return [path] if path.suffix.lower() == ".arrow" else []
    if not (path / "dataset_dict.json").is_file() and not (path / "dataset_info.json").is_file():
        return []
    return [file for file in files_ending_in(path, (".arrow",)) if not _ARROW_CACHE.match(file.name)]


ARROW = Format("arrow", 1, _find_arrow, partial(_read, _arrow_rows), listed=False, suffixes=(".arrow",))
PARQUET = Format("parquet", 24, _find_parquet, partial(_read, _parquet_rows), listed=False, suffixes=(".parquet",))
