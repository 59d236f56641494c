"""Alignments as Praat's TextGrids, with the tiers "words" and "phones"."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

_SHORTEST = 1e-3  # seconds; a gap below this is no pause
# A quoted text, or else a number with an exponent, which Praat writes below 0.0001 and praatio cannot read.
_TEXT_OR_EXPONENT = re.compile(r'"[^"]*"|(?<![\d.])(\d+(?:\.\d*)?[eE][-+]?\d{1,3})(?!\d)')


class Interval(NamedTuple):
    start: float  # seconds
    end: float
    label: str


class Alignment(NamedTuple):
    """Pauses are the gaps between the intervals."""

    words: list[Interval]
    phones: list[Interval]


def to_textgrid(alignment: Alignment, seconds: float) -> str:
    """Praat's long text form, in which a pause has an empty label. What lies past ``seconds`` is cut off."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    tiers = [
        {"class": "IntervalTier", "name": name, "xmin": 0, "xmax": seconds, "entries": _within(intervals, seconds)}
        for name, intervals in alignment._asdict().items()
    ]
    return str(getTextgridAsStr({"xmin": 0, "xmax": seconds, "tiers": tiers}, "long_textgrid", True)).rstrip("\n")


def _within(intervals: Iterable[Interval], seconds: float) -> list[Interval]:
    kept = (x for x in intervals if x.start < seconds - _SHORTEST and x.end > 0)
    return [Interval(max(x.start, 0), x.end if x.end < seconds - _SHORTEST else seconds, x.label) for x in kept]


def from_textgrid(text: str) -> tuple[Alignment, float]:
    """Also gives its length in seconds. Raises ``ValueError``."""
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    try:
        grid = parseTextgridStr(_TEXT_OR_EXPONENT.sub(_written_out, text) + "\n", includeEmptyIntervals=False)
        tiers = [tier for tier in grid["tiers"] if tier["class"] == "IntervalTier"]
        seconds = float(grid["xmax"])
    except (PraatioException, ValueError, LookupError, TypeError, AttributeError):
        raise ValueError("it is not a TextGrid in one of Praat's text forms") from None
    words, phones = _named(tiers, "words?"), _named(tiers, "phon(em)?es?")
    if len(phones) != 1:
        names = ", ".join(repr(tier["name"]) for tier in tiers) or "none"
        raise ValueError(f"it needs exactly one interval tier called phones, and its interval tiers are: {names}")
    return Alignment(_intervals(words[0]) if words else [], _intervals(phones[0])), seconds


def _written_out(match: re.Match[str]) -> str:
    return format(Decimal(match[1]), "f") if match[1] else match[0]


def _named(tiers: list[Any], pattern: str) -> list[Any]:
    """MFA may put a speaker's name first, as in "ann - words"."""
    return [tier for tier in tiers if re.fullmatch(f"(.* - )?{pattern}", tier["name"].strip(), re.IGNORECASE)]


def _intervals(tier: Any) -> list[Interval]:
    intervals: list[Interval] = []
    for start, end, label in tier["entries"]:
        free_from = intervals[-1].end if intervals else 0
        earliest = free_from - _SHORTEST if intervals else 0
        if not earliest <= float(start) < float(end):
            raise ValueError(f"its interval {label!r} at {start} s is empty, or overlaps the one before")
        if label.strip():
            intervals.append(Interval(max(float(start), free_from), float(end), label.strip()))
    return intervals
