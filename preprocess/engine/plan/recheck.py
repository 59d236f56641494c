"""Decoding a clip once more, to find out whether what was made of it still holds.

Its repair follows from its samples, and is part of each output's origin, so new facts are all that it needs. Decoding
and trimming have also been corrected for some files before ``REVISION``. No record says which, so such a clip's
features are given up if it now gives other samples.
"""

from typing import Any

from preprocess.audio.file import AudioFile
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store.journal.journal import REVISION, Entry


def recheck(entry: Entry, facts: dict[str, Any], file: AudioFile, pipeline: Pipeline) -> None:
    """``facts`` are those of decoding the clip from ``file`` just now."""
    could_differ = entry.revision < REVISION and (file.rearranged or pipeline.conditioning)
    if could_differ and not _same_samples(entry.facts, facts):
        entry.outputs = {}
    old, new = (((x or {}).get("measures") or {}).get("bandwidth") for x in (entry.facts, facts))
    if old != new and "bandwidth" in entry.outputs and entry.outputs["bandwidth"].value == old:
        del entry.outputs["bandwidth"]  # the field is a copy of a measure that has been corrected
    entry.facts, entry.revision = facts, REVISION


def _same_samples(old: dict[str, Any] | None, new: dict[str, Any]) -> bool:
    if not old or not old.get("measures") or not new["measures"]:
        return False
    return bool(old["origin"] == new["origin"] and old["measures"]["samples_hash"] == new["measures"]["samples_hash"])


def drop_uncheckable(entry: Entry, known: dict[str, Any], pipeline: Pipeline) -> None:
    """Give up what an earlier recipe made from audio that it shaped otherwise, which is not decoded again."""
    if entry.revision == REVISION:
        return
    for name, stored in list(entry.outputs.items()):
        shaping = dict(known.get(stored.key, {}).get("made", {}).get("audio", {}))
        shaping.pop("decoder", None)
        if shaping and shaping != pipeline.conditioning:
            del entry.outputs[name]
