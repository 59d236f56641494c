"""For a recipe that cuts recordings: who speaks when in each, and where it differs from its text."""

from collections import defaultdict
from itertools import chain
from typing import Any

import orjson

from preprocess.stages.transcription.unmatched import UNMATCHED
from preprocess.store.directory import Directory

MOST_RECORDINGS = 50
_MOST_SPEAKERS, _MOST_UNMATCHED = 12, 100
_FINEST = 1 / 400  # of a recording; segments that lie closer together are one bar


def timelines(data: Directory) -> list[dict[str, Any]]:
    """Each speaker's bars have their place and width in per cent, their start in seconds, and whether they are kept."""
    if not data.info.get("uncut"):
        return []
    segments: dict[str, list[tuple[float, float, str, bool]]] = {}
    rows = chain(((row, True) for row in data.rows()), ((row, False) for row in data.filtered_rows()))
    for row, is_kept in rows:
        if row["source"] in segments or len(segments) < MOST_RECORDINGS:
            span = row["offset"], row["offset"] + row["duration"]
            segments.setdefault(row["source"], []).append((*span, row["speaker"], is_kept))
    return [{"source": source, **_timeline(sorted(own))} for source, own in segments.items()]


def _timeline(segments: list[tuple[float, float, str, bool]]) -> dict[str, Any]:
    seconds = max(end for _, end, *_ in segments)
    bars: dict[str, list[list[Any]]] = {}
    spoken = defaultdict[str, float](float)
    for start, end, speaker, is_kept in segments:
        own = bars.setdefault(speaker, [])
        if is_kept:
            spoken[speaker] += end - start
        if own and own[-1][2] == is_kept and start - own[-1][1] < _FINEST * seconds:
            own[-1][1] = end
        else:
            own.append([start, end, is_kept])
    speakers = [
        (name, spoken[name], [(100 * a / seconds, 100 * (b - a) / seconds, a, kept) for a, b, kept in bars[name]])
        for name in sorted(bars, key=lambda name: -spoken[name])[:_MOST_SPEAKERS]
    ]
    return {"seconds": seconds, "speakers": speakers, "others": len(bars) - len(speakers)}


def unmatched(data: Directory) -> list[dict[str, Any]]:
    """The longest first."""
    lines = data.read(UNMATCHED).splitlines() if UNMATCHED in data.info["files"] else []
    return sorted(map(orjson.loads, lines), key=lambda row: -len(row["text"]))[:_MOST_UNMATCHED]
