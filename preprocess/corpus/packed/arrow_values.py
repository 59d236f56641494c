"""The cells of a table as what the manifest would hold, so that one which cannot be read costs only its row."""

import contextlib
from collections.abc import Iterator
from typing import Any

import orjson

from preprocess.corpus.files.text import MAX_LINE
from preprocess.errors import ClipError

# What pyarrow and orjson raise, as for text that is not UTF-8 or a date beyond the year 9999.
_ODD = ValueError, OverflowError, TypeError, LookupError


def plain_rows(columns: dict[str, Any], count: int) -> Iterator[tuple[dict[str, Any], ClipError | None]]:
    """Each row's values, and the fault of any cell that is None for that reason."""
    with contextlib.suppress(*_ODD):
        texts = [_as_json(column.to_pylist()) for column in columns.values()]
        if all(len(text) <= MAX_LINE for text in texts):
            values = list(map(orjson.loads, texts))
            return ((dict(zip(columns, (x[row] for x in values), strict=True)), None) for row in range(count))
    return (_cell_by_cell(columns, row) for row in range(count))


def _cell_by_cell(columns: dict[str, Any], row: int) -> tuple[dict[str, Any], ClipError | None]:
    values: dict[str, Any] = dict.fromkeys(columns)
    fault = None
    for name, column in columns.items():
        try:
            text = _as_json(column[row].as_py())
        except _ODD as error:
            cause = "is not valid UTF-8" if isinstance(error, UnicodeError) else f"cannot be read ({error})"
            fault = ClipError("bad_row", f"its {name} {cause}")
            continue
        value = orjson.loads(text)
        if len(value if isinstance(value, str) else text.decode()) > MAX_LINE:
            fault = ClipError("bad_text", f"its {name} is over {MAX_LINE:,} characters, the limit")
        else:
            values[name] = value
    return values, fault


def _as_json(value: Any) -> bytes:
    """Dates and decimals become text, and NaN null."""
    return orjson.dumps(value, default=str)
