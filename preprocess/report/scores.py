"""Each score's histogram with its thresholds, and the clips that lie nearest to those on both sides."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from preprocess.report import media
from preprocess.store.directory import Directory

_MOST_SCORES, _BINS, _EACH_SIDE = 10, 30, 2


def scores(data: Directory) -> list[dict[str, Any]]:
    """Of the numbers that rules judge or that stages write, over all clips before the rules."""
    keep = data.info["recipe"].get("keep", {})
    limits = {side: {x: n for x, n in keep.get(side, {}).items() if n is not None} for side in ("min", "max")}
    names = list({**limits["min"], **limits["max"], **data.info.get("fields", {})})
    values = defaultdict(list)
    for name, value, _ in _numbers(data, names):
        values[name].append(value)
    found = []
    for name in [name for name in names if values[name]][:_MOST_SCORES]:
        own = {side: limits[side][name] for side in limits if name in limits[side]}
        found.append({"name": name, **_histogram(values[name], own), "near": _near(data, name, values[name], own)})
    return found


def _numbers(data: Directory, names: list[str]) -> Iterator[tuple[str, float, dict[str, Any]]]:
    if not names:
        return
    for row in chain(data.rows(), data.filtered_rows()):
        for name in names:
            if type(row.get(name)) in (int, float):
                yield name, row[name], row


def _passes(value: float, limits: dict[str, float]) -> bool:
    return limits.get("min", value) <= value <= limits.get("max", value)


def _histogram(values: list[float], limits: dict[str, float]) -> dict[str, Any]:
    """Each bar has its edges and how many of its clips pass and fail. A threshold's place is in per cent."""
    ends = [x for x in (min(values), max(values), *limits.values()) if np.isfinite(x)]
    low, high = min(ends), max(ends)
    if high == low:
        high = low + 1
    passed, failed = (
        np.histogram([x for x in values if _passes(x, limits) == side], _BINS, (low, high))[0].tolist()
        for side in (True, False)
    )
    edges = np.linspace(low, high, _BINS + 1).tolist()
    return {
        "bars": list(zip(edges, edges[1:], passed, failed, strict=False)),
        "tallest": max(map(sum, zip(passed, failed, strict=True))),
        "failed": sum(failed),
        "thresholds": [(side, x, 100 * (x - low) / (high - low)) for side, x in limits.items() if np.isfinite(x)],
    }


def _near(data: Directory, name: str, values: list[float], limits: dict[str, float]) -> list[dict[str, Any]]:
    shown = []
    for side, limit in limits.items():
        for passes in (True, False):
            own = (x for x in values if _passes(x, {side: limit}) == passes)
            wanted = heapq.nsmallest(_EACH_SIDE, own, key=lambda x: abs(x - limit))
            for _, value, row in _numbers(data, [name] if wanted else []):
                if value in wanted:
                    wanted.remove(value)
                    note = f"{name} is {value:g}, so it {'meets' if passes else 'breaks'} keep.{side}.{name}={limit:g}."
                    shown.append({"row": row, "passes": passes, "note": note, "sound": media.sound_of(row)})
                if not wanted:
                    break
    return shown
