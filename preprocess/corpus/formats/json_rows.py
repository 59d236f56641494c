"""Tables as JSON: one object per line (NeMo's manifests among them), an array (Amphion's), or an object by clip."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import MAX_SMALL_FILE, checked_lines, fault_of, read_head
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.locating.locate import ShareFound
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.columns import clips_of_rows
from preprocess.corpus.tables.json_text import array_entries, fault_in, parse_json, read_json
from preprocess.corpus.tables.roles import is_known, roles_of

_LONG_VALUE = 1 << 14  # characters
_KEY, _VALUE = re.compile(r'"([^"\\]{1,80})"\s*:'), re.compile(r':\s*"([^"\\]{1,300})"')


def json_keys(path: Path, settings: SourceSettings) -> list[str]:
    """The keys, at any depth, near the start of a file of JSON."""
    head = read_head(path, settings.encoding) if path.is_file() else ""
    if not re.search(r'^\s*[\[{]\s*["{]', head[:4000], re.MULTILINE):
        return []
    if len(head) > _LONG_VALUE and '"' not in head[1000:]:  # a long value in the first row hides the keys after it
        return _KEY.findall(read_head(path, settings.encoding, MAX_SMALL_FILE))[:100]
    return _KEY.findall(head)


def may_list_clips(path: Path, settings: SourceSettings, found: ShareFound) -> bool:
    """Whether its first keys, or its first values, name audio files."""
    keys = json_keys(path, settings)
    values = _VALUE.findall(read_head(path, settings.encoding))
    return bool(found([key for key in keys if not is_known(key)][:11]) or found(values[:11]))


def json_rows(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[tuple[int | str, Any]]:
    """Each row with its line or position. One that is not JSON comes as its ``bad_row``."""
    head = read_head(path, settings.encoding).lstrip()
    reading.note_file(path, settings.encoding)
    is_single_object = head.startswith("{") and "\n" not in head.strip() and _is_one_line(path, settings)
    if is_single_object or re.match(r"\{\s*\n", head):
        rows = _rows_in(read_json(path, settings.encoding))
    elif head.startswith("["):
        entries = enumerate(array_entries(path, settings.encoding), 1)
        rows = ((f"entry {n}", _parsed(path, f"entry {n}", text)) for n, text in entries)
    else:
        lines = reading.lines(path, settings.encoding)
        yield from ((number, _parsed(path, number, line)) for number, line in lines if line and not line.isspace())
        return
    for where, row in rows:
        fault = fault_in(row)
        yield where, bad_row(path, where, fault) if fault else row


def _parsed(path: Path, where: int | str, text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        return bad_row(path, where, fault_of(text) or f"it is not valid JSON ({str(error).partition(': line')[0]})")


def _is_one_line(path: Path, settings: SourceSettings) -> bool:
    return sum(bool(line.strip()) for _, line, _ in islice(checked_lines(path, settings.encoding), 3)) <= 1


def _rows_in(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """An object is one row, or holds a row or a text for each clip, or holds the list of rows."""
    values = list(document.values())
    lists = [x for x in values if isinstance(x, list) and x and isinstance(x[0], dict)]
    if not any(map(is_known, document)) and all(isinstance(x, dict | str) for x in values):
        for key, value in document.items():
            yield f"entry {key}", {"id": key} | (value if isinstance(value, dict) else {"text": value})
    elif len(lists) == 1 and not any(map(is_known, document)):
        yield from ((f"entry {n}", row) for n, row in enumerate(lists[0], 1))
    else:
        yield "entry 1", document


def _with_segments_as_rows(rows: Iterator[tuple[int | str, Any]]) -> Iterator[tuple[int | str, Any]]:
    """A recording that has no text or span of its own, but a list of timed segments, gives a row for each."""
    for where, row in rows:
        segments = row.get("segments") if isinstance(row, dict) else None
        if not (segments and isinstance(segments, list) and all(isinstance(x, dict) for x in segments)):
            yield where, row
            continue
        own = roles_of(row, SourceSettings())
        inner = roles_of(segments[0], SourceSettings())
        if "offset" not in inner or not own.keys().isdisjoint({"text", "offset"}):
            yield where, row
            continue
        shared = {name: x for name, x in row.items() if name not in ("segments", own.get("id"), own.get("duration"))}
        yield from ((where, shared | segment) for segment in segments)


def _find(marks: set[str], path: Path, settings: SourceSettings) -> list[Path]:
    keys = json_keys(path, settings)
    if not marks <= set(keys) or "audio" not in roles_of(keys, settings):
        return []
    # A configuration file may have a "path" too, but it is one object over many lines.
    return [] if re.match(r"\s*\{\s*\n", read_head(path, settings.encoding)) and not marks else [path]


def read(
    path: Path, settings: SourceSettings, reading: Reading, found: ShareFound | None = None, *, nemo: bool = False
) -> Iterator[Item]:
    rows = json_rows(path, settings, reading)
    if "segments" in json_keys(path, settings):
        rows = _with_segments_as_rows(rows)
    yield from clips_of_rows(path, rows, settings, reading, found, nemo=nemo)


NEMO = Format("nemo", 40, partial(_find, {"audio_filepath"}), partial(read, nemo=True))
AMPHION = Format("amphion", 41, partial(_find, {"Uid", "Path"}), read)
JSON = Format("json", 50, partial(_find, set()), read)
