"""Checking the values of one row, as the page writes them or as a person types them."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from preprocess.corpus.side_files.own_file import composed
from preprocess.corpus.tables.roles import is_known, normal
from preprocess.corpus.tables.times import parse_time
from preprocess.corrections.row import Anchor, Correction, Moment
from preprocess.text.language import language_code
from preprocess.util.hashing import hash_value

_TRUTHS = dict.fromkeys(["true", "yes", "y", "x", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("text in quotes")
    return " ".join(str(value).strip().splitlines())


def _speaker(value: Any) -> str:
    return composed(_text(value))


def _language(value: Any) -> str:
    if not (code := language_code(_text(value))):
        raise ValueError("a language, such as en or German")
    return code


def _seconds(value: Any) -> float:
    try:
        seconds = parse_time(str(value), decimal_comma=False)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise ValueError("a time in the recording, such as 62.5 or 1:02.5")
    return seconds


def _truth(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in _TRUTHS:
        raise ValueError("true or false")
    return _TRUTHS[word]


def _voices(value: Any) -> dict[str, list[Moment]]:
    return {name: [Moment(*moment) for moment in moments] for name, moments in value.items()}


_TYPED: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["id", "text", "text_after", "join", "note"], _text),
    **dict.fromkeys(["speaker", "rename"], _speaker),
    "language": _language,
    **dict.fromkeys(["start", "end", "split_at"], _seconds),
    **dict.fromkeys(["drop", "keep", "accept", "same_speech"], _truth),
}
_READERS = _TYPED | {"key": str, "undo": str, "clip": Anchor.from_json, "joined": Anchor.from_json, "voices": _voices}


@lru_cache(maxsize=256)
def name_of(column: str) -> str | None:
    """None for a column of the user's own. One that seems to be meant as a correction is refused."""
    name = normal(column)
    if name in _READERS:
        return name
    close = difflib.get_close_matches(name, _TYPED, 1, 0.7)
    if close or is_known(name):
        meant = f"Did you mean {close[0]}?" if close else f"It can have: {', '.join(_TYPED)}."
        raise ValueError(f"a correction has no {column!r}. {meant}")
    return None


def is_header(cells: Iterable[str]) -> bool:
    return not {"id", "rename"}.isdisjoint(map(normal, cells))


def parse_row(given: Mapping[str, Any], place: str = "") -> Correction:
    """Raises ``ValueError`` with the cause, which ends in a full stop. What is null or empty says nothing."""
    values: dict[str, Any] = {}
    for column, value in given.items():
        name = name_of(column)
        if name is None or value is None or (isinstance(value, str) and not value.strip()):
            continue
        try:
            values[name] = _READERS[name](value)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            wanted = error if name in _TYPED else "as the review page wrote it"
            raise ValueError(f"{column} is {str(value)[:60]!r}, and must be {wanted}.") from None
    if "key" not in values:
        values["key"] = hash_value({name: x for name, x in values.items() if name not in ("note", "same_speech")})
    row = Correction(**values, place=place)
    if fault := _fault_of(row):
        raise ValueError(fault)
    return row


def _fault_of(row: Correction) -> str | None:
    if row.rename:
        is_plain = not replace(row, id="any", speaker=None).changes_a_clip and not row.id
        return None if row.speaker and is_plain else "a row that renames has the new name as speaker, and nothing else."
    if not row.id and not row.undo:
        return "it has no id. Give the clip's, as the manifest writes it."
    if row.end is not None and row.end <= (row.start or 0):
        return f"its end, {row.end:g}, is not after its start."
    if row.drop and row.keep:
        return "it has both drop and keep."
    if row.join and row.split_at is not None:
        return "it has both join and split_at. Give each a row."
    if row.text_after and row.split_at is None:
        return "it has text_after, but no split_at."
    return None
