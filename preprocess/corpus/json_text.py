"""Parsing JSON within limits: a line, a document, or a long array one entry at a time."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from preprocess.corpus.roles import is_start_or_end
from preprocess.corpus.text import read_document
from preprocess.errors import CorpusError

MAX_NESTING = 64
_TOO_DEEP = f"it is nested more than {MAX_NESTING} deep"
_AFTER_ENTRY, _EMPTY_ARRAY = re.compile(r"\s*(?:,\s*|(\]\s*\Z))"), re.compile(r"\s*\[\s*(\]\s*\Z)?")


def parse_json(text: str) -> Any:
    """Raises ``ValueError``. NaN, which Python's own writer emits, is null, except as a clip's start or end."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "memory" in error.msg:
            raise MemoryError from None
        if "NaN" not in text and "Infinity" not in text:
            raise
        try:
            value = json.loads(text, object_hook=_with_bad_times_as_text)
            value = orjson.loads(orjson.dumps(value))
        except (RecursionError, orjson.JSONEncodeError) as error:
            raise ValueError(_TOO_DEEP if "ecursion" in str(error) else str(error)) from None
    if len(text) > 2 * MAX_NESTING and text.count("[") + text.count("{") > MAX_NESTING:
        level = [value]
        for _ in range(MAX_NESTING):
            inner = (x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list))
            level = [child for children in inner for child in children]
        if level:
            raise ValueError(_TOO_DEEP)
    return value


def _with_bad_times_as_text(row: dict[str, Any]) -> dict[str, Any]:
    for name, value in row.items():
        if isinstance(value, float) and not math.isfinite(value) and is_start_or_end(name):
            row[name] = str(value)
    return row


def read_json(path: Path, encoding: str | None) -> Any:
    try:
        return parse_json(read_document(path, encoding))
    except ValueError as error:
        raise _not_json(path, error) from None
    except MemoryError:
        raise CorpusError(f"{path} does not fit in memory as one JSON document. Use JSON Lines.") from None


def array_entries(path: Path, encoding: str | None) -> Iterator[str]:
    """The text of each entry. Parsed all at once, they would take ten times the file's size."""
    text, decoder = read_document(path, encoding), json.JSONDecoder()
    gap = _EMPTY_ARRAY.match(text)
    try:
        while gap and not gap[1]:
            end = decoder.raw_decode(text, gap.end())[1]
            yield text[gap.end() : end]
            if not (gap := _AFTER_ENTRY.match(text, end)):
                raise json.JSONDecodeError("Expecting a comma or the end of the array", text, end)
    except (ValueError, RecursionError) as error:
        raise _not_json(path, _TOO_DEEP if isinstance(error, RecursionError) else error) from None


def _not_json(path: Path, cause: object) -> CorpusError:
    return CorpusError(f"{path} is not valid JSON: {cause}. Correct the file.")
