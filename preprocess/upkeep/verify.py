"""``action=verify``: read every output back. What is damaged is struck from the journal, so the next run redoes it."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from preprocess.engine.plan.claim import claim
from preprocess.engine.result import Summary
from preprocess.errors import DirectoryError
from preprocess.hashing import hash_bytes, holds
from preprocess.store import codec
from preprocess.store.directory import Directory
from preprocess.store.info import MANIFEST, PUBLISHED, SPEAKERS, finished_info
from preprocess.store.journal import Entry, Journal, Stored
from preprocess.store.output import FRAMES
from preprocess.store.packs import INDEX
from preprocess.store.serialization import read_state

log = logging.getLogger(__name__)
_MOST_NAMED = 100


def verify(root: Path) -> Summary:
    finished_info(root)
    checksums = read_state(root / PUBLISHED).get("checksums", {})
    wrong = [name for name, x in checksums.items() if not holds(root / name, x)]
    damage = [f"{name}: {'edited or ' * (name == SPEAKERS)}missing or changed" for name in wrong]
    struck: dict[str, list[str]] = {}
    checked = 0
    if not {MANIFEST, INDEX} & set(wrong):  # without these, nothing else can be found
        data, shapes = Directory(root), dict[str, tuple[int, ...]]()
        with Journal(root) as journal:
            if not len(journal):
                log.warning("%s has no journal, so checksums cannot be checked; all else is.", root)
            for index, row in enumerate(data.rows()):
                checked += len(data.features)
                for name, fault in _faults(data, index, row, journal.get(row["id"]), shapes):
                    damage.append(f"{data.path(row, name)}: {fault}")
                    struck.setdefault(row["id"], []).append(name)
    summary = Summary("verify", root, finished=not damage, details=damage[:_MOST_NAMED])
    summary.details += [f"... and {len(damage) - _MOST_NAMED:,} more"] * (len(damage) > _MOST_NAMED)
    summary.details.append(f"Checked {checked:,} outputs and {len(checksums)} index files: {len(damage):,} damaged.")
    if damage:
        summary.problem = f"{root} is damaged. {_strike(root, struck)}"
    return summary


def _faults(
    data: Directory, index: int, row: dict[str, Any], entry: Entry | None, shapes: dict[str, tuple[int, ...]]
) -> Iterator[tuple[str, str]]:
    """``shapes`` holds each feature's shape but for time, as first seen."""
    lengths = {FRAMES: row["num_frames"], "samples": row["num_samples"]}
    steps: dict[str, int] = {}
    for name, feature in data.features.items():
        try:
            raw = data.raw(index, name, row)
        except DirectoryError:
            yield name, "missing"
            continue
        if entry and (name not in entry.outputs or Stored(*entry.outputs[name]).checksum != hash_bytes(raw)):
            yield name, "its checksum differs"
            continue
        try:
            array = codec.decode(raw, feature.placement, feature.dtype)
        except Exception as error:  # each container's library has its own
            yield name, f"unreadable ({error})"
            continue
        last, content = feature.axes[-1] if feature.axes else "", name.removesuffix("_durations")
        steps[name] = array.shape[-1] if array.ndim else 0
        if array.ndim != len(feature.axes) or (
            last in (FRAMES, "steps") and shapes.setdefault(name, array.shape[:-1]) != array.shape[:-1]
        ):
            yield name, f"its shape is {array.shape}"
        elif array.dtype.kind == "f" and not np.isfinite(array).all():
            yield name, "it holds NaN or infinity"
        elif (last == FRAMES or (name, last) == ("audio", "samples")) and steps[name] != lengths[last]:
            yield name, f"it has {steps[name]} {last}, and the clip {lengths[last]}"
        elif content != name and content in steps and (steps[content] != steps[name] or array.sum() != lengths[FRAMES]):
            yield name, f"it does not map {content} onto the clip's frames"


def _strike(root: Path, struck: dict[str, list[str]]) -> str:
    try:
        with claim(root, {"run": None, "shard": "verify"}) as writer, Journal(root) as journal:
            for entry in filter(None, map(journal.get, struck)):
                entry.outputs = {name: x for name, x in entry.outputs.items() if name not in struck[entry.id]}
                writer.record([entry])
    except DirectoryError as error:
        return f"The damage could not be noted for the next run: {error}"
    return "Run its recipe again, which rebuilds just that. First move away any file that you put in their place."
