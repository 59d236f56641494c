"""Which clips a speaker's statistics are taken from, and reading ``stats.json`` back."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from preprocess.store.directory import Directory

STATS = "stats.json"


class Group(NamedTuple):
    speaker: str
    rows: Sequence[int]
    training: bool


def speaker_groups(data: Directory) -> list[Group]:
    """By name, each speaker's training clips, or all clips of a speaker who has none."""
    rows: dict[str, tuple[array[int], array[int]]] = defaultdict(lambda: (array("q"), array("q")))
    for index, row in enumerate(data.rows()):
        rows[row["speaker"]][row["split"] != "train"].append(index)
    return [Group(name, train or other, bool(train)) for name, (train, other) in sorted(rows.items())]


def read_stats(data: Directory) -> dict[str, Any] | None:
    """None if the recipe made none, even where an earlier recipe's file is still there."""
    return dict(orjson.loads(data.read(STATS))) if STATS in data.info["files"] else None
