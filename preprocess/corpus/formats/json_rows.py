"""Tables as JSON: one object per line (NeMo's manifests among them), or one array of objects (Amphion's)."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from preprocess.corpus.columns import Columns, roles_of
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.text import parse_json, read_head, read_json, read_lines

_KEY = re.compile(r'"([^"\\]{1,80})"\s*:')


def json_keys(path: Path, settings: SourceSettings) -> list[str]:
    """The keys, at any depth, near the start of a file of JSON."""
    head = read_head(path, settings.encoding) if path.is_file() else ""
    return _KEY.findall(head) if re.search(r'^\s*[\[{]\s*["{]', head[:4000], re.MULTILINE) else []


def json_rows(path: Path, settings: SourceSettings) -> Iterator[tuple[int | str, Any]]:
    """Each row with its line or position. A line that is not JSON comes as its ``bad_row``."""
    head = read_head(path, settings.encoding).lstrip()
    if head.startswith("[") or re.match(r"\{\s*\n", head):
        document = read_json(path, settings.encoding)
        rows = document if isinstance(document, list) else [document]
        yield from ((f"entry {i}", row) for i, row in enumerate(rows, 1))
        return
    for number, line in read_lines(path, settings.encoding):
        if line.strip():
            try:
                yield number, parse_json(line)
            except ValueError as error:
                yield number, bad_row(path, number, f"it is not valid JSON ({str(error).partition(': line')[0]})")


def _finder(*marks: str) -> Callable[[Path, SourceSettings], list[Path]]:
    def find(path: Path, settings: SourceSettings) -> list[Path]:
        keys = json_keys(path, settings)
        if not set(marks) <= set(keys) or "audio" not in roles_of(keys, settings):
            return []
        # A configuration file may have a "path" too, but it is one object over many lines.
        return [] if re.match(r"\s*\{\s*\n", read_head(path, settings.encoding)) and not marks else [path]

    return find


def read(path: Path, settings: SourceSettings, *, nemo: bool = False) -> Iterator[Item]:
    columns = Columns(path, settings, decimal_comma=False, nemo=nemo)
    for where, row in json_rows(path, settings):
        yield from [row] if isinstance(row, Item) else columns.items(where, row)


NEMO = Format("nemo", 40, _finder("audio_filepath"), lambda path, settings: read(path, settings, nemo=True))
AMPHION = Format("amphion", 41, _finder("Uid", "Path"), read)
JSON = Format("json", 50, _finder(), read)
