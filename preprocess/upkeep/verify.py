"""``action=verify``: read every output back. What is damaged is struck from the journal, so the next run redoes it."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from preprocess.dsp.types import Array
from preprocess.engine.result import Summary
from preprocess.engine.shards.claim import claim
from preprocess.errors import DirectoryError
from preprocess.store.directory import Directory, finished_info
from preprocess.store.format import codec
from preprocess.store.format.info import MANIFEST, PUBLISHED, SPEAKERS, read_state
from preprocess.store.format.output import FRAMES, NOT_TIME, SAMPLES, fits_rate
from preprocess.store.journal.journal import Entry, Journal
from preprocess.store.packs import INDEX
from preprocess.util.hashing import hash_bytes, holds

log = logging.getLogger(__name__)
_MOST_NAMED = 100


def verify(root: Path) -> Summary:
    editable = {SPEAKERS, *finished_info(root).get("fitted", ())}
    checksums = read_state(root / PUBLISHED).get("checksums", {})
    wrong = [name for name, x in checksums.items() if not holds(root / name, x)]
    damage = [f"{x}: edited or missing or changed" if x in editable else f"{x}: missing or changed" for x in wrong]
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
    if len(damage) > _MOST_NAMED:
        summary.details.append(f"... and {len(damage) - _MOST_NAMED:,} more")
    summary.details.append(f"Checked {checked:,} outputs and {len(checksums)} index files: {len(damage):,} damaged.")
    if damage:
        summary.problem = f"{root} is damaged. {_strike(root, struck)}"
    return summary


def _faults(
    data: Directory, index: int, row: dict[str, Any], entry: Entry | None, shapes: dict[str, tuple[int, ...]]
) -> Iterator[tuple[str, str]]:
    """``shapes`` holds each feature's shape but for time, as first seen."""
    sound: dict[str, Array] = {}
    for name, feature in data.features.items():
        try:
            raw = data.raw(index, name, row)
        except DirectoryError:
            yield name, "missing"
            continue
        if entry and (name not in entry.outputs or entry.outputs[name].checksum != hash_bytes(raw)):
            yield name, "its checksum differs"
            continue
        try:
            array = codec.decode(raw, feature.placement, feature.dtype)
        except Exception as error:  # each container's library has its own
            yield name, f"unreadable ({error})"
            continue
        has_steps = feature.axes[-1:] in ((FRAMES,), ("steps",)) or feature.durations or _has_rate(data, name)
        has_its_axes = array.ndim == len(feature.axes)
        if has_its_axes and has_steps:
            shapes.setdefault(name, array.shape[:-1])
        if not has_its_axes or (has_steps and shapes[name] != array.shape[:-1]):
            yield name, f"its shape is {array.shape}"
        elif array.dtype.kind == "f" and not np.isfinite(array).all():
            yield name, "it holds NaN or infinity"
        elif fault := _length_fault(data, name, array, row):
            yield name, fault
        else:
            sound[name] = array
    yield from _duration_faults(data, sound, row["num_frames"]).items()


def _has_rate(data: Directory, name: str) -> bool:
    feature = data.features[name]
    return bool(feature.rate and feature.axes and feature.axes[-1] not in NOT_TIME and FRAMES not in feature.axes)


def _length_fault(data: Directory, name: str, array: Array, row: dict[str, Any]) -> str | None:
    feature = data.features[name]
    if not feature.axes:
        return None
    axis, steps = feature.axes[-1], array.shape[-1]
    if axis == FRAMES or (name, axis) == ("audio", SAMPLES):
        length = row["num_frames"] if axis == FRAMES else row["num_samples"]
        return None if steps == length else f"it has {steps} {axis}, and the clip {length}"
    if feature.rate and _has_rate(data, name):
        seconds = row["num_samples"] / data.info["grid"]["sample_rate"]
        if not fits_rate(steps, feature.rate, seconds):
            expected = feature.rate * seconds
            return (
                f"it has {steps} {axis}, and its rate of {feature.rate:g} a second gives {expected:.0f}; if a rerun "
                "makes the same, correct the rate of its Output"
            )
    return None


def _duration_faults(data: Directory, arrays: dict[str, Array], frames: int) -> dict[str, str]:
    """One fault for each feature, though several may share their durations."""
    faults = {}
    for name, array in arrays.items():
        source = data.features[name].durations
        if source is None:
            continue
        if not data.has_durations(name):
            faults[name] = f"its durations, {source}, are no feature with one integer for each step; correct its Output"
        elif source in arrays:
            durations = arrays[source]
            if durations.sum() != frames or (durations < 0).any():
                faults.setdefault(source, f"it does not map {name} onto the clip's frames")
            elif len(durations) != array.shape[-1]:  # either may be the wrong one
                faults[name] = f"it has {array.shape[-1]} steps, and {source} has {len(durations)}"
                faults.setdefault(source, f"it does not map {name} onto the clip's frames")
    return faults


def _strike(root: Path, struck: dict[str, list[str]]) -> str:
    try:
        with claim(root, {"run": None, "shard": "verify"}) as writer, Journal(root) as journal:
            for entry in filter(None, map(journal.get, struck)):
                entry.outputs = {name: x for name, x in entry.outputs.items() if name not in struck[entry.id]}
                writer.record([entry])
    except DirectoryError as error:
        return f"The damage could not be noted for the next run: {error}"
    return "Run its recipe again, which rebuilds just that. First move away any file that you put in their place."
