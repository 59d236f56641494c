"""Parsing JSON within limits: a line, a document, or a long array one entry at a time."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import MAX_LINE, fault_of, read_document
from preprocess.corpus.tables.roles import is_start_or_end
from preprocess.errors import CorpusError

MAX_NESTING = 64
_TOO_DEEP = f"it is nested more than {MAX_NESTING} deep"
_AFTER_ENTRY = re.compile(r"[\s,]*(\]\s*\Z)?")
_ARRAY_START = re.compile(r"\s*\[\s*(\]\s*\Z)?")
_CLOSING = re.compile(r"\}(?=\s*(?:,|\]\s*\Z))")
# A key's string runs to the quote before the next key or a closing bracket, whatever stray quotes it holds.
_END_OF_VALUE = r'\s*(?:,\s*"[^"]*"\s*:|[}\]])'
_STRING_VALUE = re.compile(rf'(":\s*)("(?:[^"\\]++|\\.|"(?!:|{_END_OF_VALUE}))*+")(?={_END_OF_VALUE})', re.DOTALL)
_MARK = "\0bad value: "  # begins what stands in for a string that is not valid JSON, and the cause follows it


def parse_json(text: str) -> Any:
    """Raises ``ValueError``. NaN, which Python's own writer emits, is null, except as a clip's start or end.

    orjson reads a listing's rows four times as fast as json does, but only json takes NaN.
    """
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
    may_be_deep = len(text) > 2 * MAX_NESTING and text.count("[") + text.count("{") > MAX_NESTING
    if may_be_deep:
        level = [value]
        for _ in range(MAX_NESTING):
            level = [child for parent in level for child in _children(parent)]
        if level:
            raise ValueError(_TOO_DEEP)
    return value


def _children(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _with_bad_times_as_text(row: dict[str, Any]) -> dict[str, Any]:
    for name, value in row.items():
        if isinstance(value, float) and not math.isfinite(value) and is_start_or_end(name):
            row[name] = str(value)
    return row


def read_json(path: Path, encoding: str | None) -> Any:
    """A string that is not valid does not spoil the document. ``fault_in`` tells the rows that had one."""
    try:
        text = read_document(path, encoding)
        try:
            return parse_json(text)
        except ValueError:
            return parse_json(_STRING_VALUE.sub(_valid_or_marked, text))
    except ValueError as error:
        raise _not_json(path, error) from None
    except MemoryError:
        raise CorpusError(f"{path} does not fit in memory as one JSON document. Use JSON Lines.") from None


def array_entries(path: Path, encoding: str | None) -> Iterator[str]:
    """The text of each entry, valid or not. Parsed all at once, they would take ten times the file's size.

    ijson would save 0.1 s in 100,000 rows, but it loses every row after a NaN or a stray quote.
    """
    text = read_document(path, encoding)
    decoder = json.JSONDecoder()
    gap = _ARRAY_START.match(text)
    while gap and not gap[1]:  # that group is the end of the array
        start = gap.end()
        try:
            end = decoder.raw_decode(text, start)[1]
        except RecursionError:
            raise _not_json(path, _TOO_DEEP) from None
        except ValueError as error:
            end = _end_of_bad_entry(text, start)
            if not end:
                raise _not_json(path, error) from None
        yield text[start:end]
        gap = _AFTER_ENTRY.match(text, end)


def _end_of_bad_entry(text: str, start: int) -> int:
    """Where its braces close, since its quotes cannot be trusted. 0 if they never do, as in a file that is cut."""
    depth = 0
    for closing in _CLOSING.finditer(text, start):
        depth += text.count("{", start, closing.end()) - text.count("}", start, closing.end())
        start = closing.end()
        if depth <= 0:
            return start
    return 0


def _valid_or_marked(match: re.Match[str]) -> str:
    key_end, string = match.groups()
    try:
        orjson.loads(string)
    except orjson.JSONDecodeError:
        cause = fault_of(string) or "it has a quote, a backslash or a control character that is not escaped"
        return key_end + json.dumps(_MARK + cause) + "\n" * string.count("\n")  # so that later lines keep their numbers
    return match[0]


def fault_in(value: Any) -> str:
    """Why a row of a document cannot be used, or ""."""
    if isinstance(value, str):
        if value.startswith(_MARK):
            return value.removeprefix(_MARK)
        return fault_of(value) if len(value) > MAX_LINE else ""
    return next(filter(None, map(fault_in, _children(value))), "")


def _not_json(path: Path, cause: object) -> CorpusError:
    return CorpusError(f"{path} is not valid JSON: {cause}. Correct the file.")
