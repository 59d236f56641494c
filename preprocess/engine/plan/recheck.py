"""Bringing a clip that an earlier release made up to ``REVISION``, without redoing what that made rightly.

Decoding and trimming have since been corrected for some files. No record says which, so the clip is decoded once more,
and its features are given up only if it now gives other samples.
"""

from typing import Any

from preprocess.audio.file import AudioFile
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store.journal import REVISION, Entry


def recheck(entry: Entry, facts: dict[str, Any], file: AudioFile, pipeline: Pipeline) -> None:
    """``facts`` are those of decoding the clip from ``file`` just now."""
    could_differ = file.rearranged or pipeline.conditioning
    if could_differ and not _same_samples(entry.facts, facts):
        entry.outputs = {}
    entry.facts, entry.revision = facts, REVISION


def _same_samples(old: dict[str, Any] | None, new: dict[str, Any]) -> bool:
    if not old or not old.get("measures") or not new["measures"]:
        return False
    return bool(old["origin"] == new["origin"] and old["measures"]["samples_hash"] == new["measures"]["samples_hash"])


def drop_uncheckable(entry: Entry, known: dict[str, Any], pipeline: Pipeline) -> None:
    """Give up what an earlier recipe made from audio that it shaped otherwise, which is not decoded again."""
    for name, stored in list(entry.outputs.items()):
        shaping = dict(known.get(stored.key, {}).get("made", {}).get("audio", {}))
        shaping.pop("decoder", None)
        if shaping and shaping != pipeline.conditioning:
            del entry.outputs[name]
