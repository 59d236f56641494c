"""Statistics by speaker over a directory, and reading ``stats.json`` back."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import orjson

from preprocess.corpus.item import VARIANT_OF
from preprocess.dsp.moments import Moments
from preprocess.dsp.types import Array
from preprocess.store.directory import Directory

STATS = "stats.json"
Figures = dict[str, float] | None


class Group(NamedTuple):
    speaker: str
    rows: Sequence[int]
    training: bool


def speaker_groups(data: Directory) -> list[Group]:
    """By name, each speaker's training clips, or all clips of a speaker who has none.

    Variants count only for a speaker who has nothing else.
    """
    training, others, variants = (defaultdict[str, "array[int]"](partial(array, "q")) for _ in range(3))
    for index, row in enumerate(data.rows()):
        originals = training if row["split"] == "train" else others
        rows = variants if VARIANT_OF in row else originals
        rows[row["speaker"]].append(index)
    chosen = variants | others | training
    return [Group(name, rows, name in training) for name, rows in sorted(chosen.items())]


def counted_groups(groups: list[Group]) -> list[Group]:
    """The groups that corpus-wide figures cover: the training split, or all if there is none."""
    return [group for group in groups if group.training] or groups


def measure(
    data: Directory, groups: list[Group], feature: str, select: Callable[[Array], Array]
) -> dict[str | None, Figures]:
    """Figures of the selected values for each speaker, and under None for the corpus. One speaker is held at a time."""
    counted = {group.speaker for group in counted_groups(groups)}
    overall = Moments()
    found: dict[str | None, Figures] = {}
    arrays = data.load_each((index for group in groups for index in group.rows), feature)
    for group in groups:
        own = Moments()
        for loaded in islice(arrays, len(group.rows)):
            own.add(select(loaded))
        if group.speaker in counted:
            overall.merge(own)
        found[group.speaker] = own.result()
    return found | {None: overall.result()}


def everything(values: Array) -> Array:
    return values


def nonzero(values: Array) -> Array:
    return np.asarray(values[values != 0])


def read_stats(data: Directory) -> dict[str, Any] | None:
    """None if the recipe made none, even where an earlier recipe's file is still there."""
    return dict(orjson.loads(data.read(STATS))) if STATS in data.info["files"] else None
