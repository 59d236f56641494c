"""The clips of rows that come as objects, from JSON or from a container."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from preprocess.corpus.files.path import Path
from preprocess.corpus.item import Item
from preprocess.corpus.locating.locate import ShareFound, share_on_disk
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.columns import Columns
from preprocess.corpus.tables.headers import settle

_SAMPLE = 200


def clips_of_rows(
    path: Path,
    rows: Iterator[tuple[int | str, Any]],
    settings: SourceSettings,
    reading: Reading,
    found: ShareFound | None = None,
    *,
    nemo: bool = False,
) -> Iterator[Item]:
    """Each row comes with its place in the file, and is an object or a reject."""
    first = list(islice(rows, _SAMPLE))
    sample = [row for _, row in first if isinstance(row, dict)]
    settings, also = settle(path, sample, settings, found or partial(share_on_disk, path, settings), reading)
    columns = Columns(path, settings, reading, also, decimal_comma=False, nemo=nemo)
    columns.require(chain.from_iterable(sample))
    for where, row in chain(first, rows):
        yield from [row] if isinstance(row, Item) else columns.items(where, row)
