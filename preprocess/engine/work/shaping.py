"""The changes that stages make to a decoded clip: first a variant's own, and then the recipe's conditioning."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from preprocess.audio.repair import Repair, gain_to_fit, offset_to_remove
from preprocess.audio.waveform import Waveform
from preprocess.corpus.item import Item
from preprocess.dsp.level import peak
from preprocess.engine.recipe.identity import is_built_in
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import ClipError
from preprocess.stages.api.new_clips import VariantStage, given_fields
from preprocess.util.hashing import hash_number

_SAFE_PEAK = 0.5  # from which resampling does not overshoot full scale


def vary(waveform: Waveform, item: Item, pipeline: Pipeline) -> tuple[Waveform, dict[str, Any]]:
    """Also gives the fields that the stage found in doing so."""
    assert item.variant is not None
    step = pipeline.variant_steps[item.variant.stage]
    fields, random = {x: item.get(x) for x in (*step.fields, *step.gives)}, np.random.default_rng(hash_number(item.id))
    # A copy, since the clip's other variants start from the same samples.
    varied = cast(VariantStage, step.stage).vary(waveform.samples.copy(), waveform.source_rate, fields, random)
    found: dict[str, Any] = {}
    if isinstance(varied, tuple) and len(varied) == 2 and isinstance(varied[1], Mapping):
        varied, found = varied[0], given_fields(varied[1], step.gives)
    if not isinstance(varied, np.ndarray) or varied.ndim != 1 or varied.dtype.kind != "f":
        given = f"{varied.dtype} {varied.shape}" if isinstance(varied, np.ndarray) else type(varied).__name__
        raise ValueError(f"vary must return one NumPy array of float samples from -1 to 1, of shape (n,), not {given}")
    samples = np.ascontiguousarray(varied, np.float32)
    if not np.isfinite(samples).all():
        raise ClipError("non_finite", f"stages.{step.name} gave NaN or infinite samples for {item.id}. Mend the stage.")
    return waveform.with_samples(samples), found


def condition(waveform: Waveform, pipeline: Pipeline) -> Waveform:
    if not pipeline.conditioner:
        return waveform
    shaped = pipeline.conditioner.condition(waveform, pipeline.grid)
    return shaped if is_built_in(type(pipeline.conditioner)) else _placed(shaped, waveform)


def without_offset(waveform: Waveform, repair: Repair) -> tuple[Waveform, Repair]:
    """``repair`` is what has been done to the clip, before and after."""
    if not (offset := offset_to_remove(waveform.samples)):
        return waveform, repair
    return waveform.with_samples(waveform.samples - np.float32(offset)), repair.followed_by(offset)


def condition_and_repair(waveform: Waveform, repair: Repair, pipeline: Pipeline) -> tuple[Waveform, Repair]:
    """Normalising may raise an offset that was slight, and resampling may raise a peak over full scale."""
    shaped = condition(waveform, pipeline)
    is_as_given = np.may_share_memory(shaped.samples, waveform.samples)  # else an offset is the stage's own doing
    if pipeline.conditioning and is_as_given and (offset := offset_to_remove(shaped.samples, shaped.gain)):
        shaped = condition(waveform.with_samples(waveform.samples - np.float32(offset)), pipeline)
        repair = repair.followed_by(offset)
    highest = peak(shaped.samples) * shaped.gain
    if highest > _SAFE_PEAK and not pipeline.streams:
        resampled = peak(shaped.at(pipeline.grid.sample_rate))
        highest = max(highest, resampled) if shaped.gain == 1 else resampled  # normalising is for that rate alone
    if (gain := gain_to_fit(highest)) == 1:
        return shaped, repair
    return replace(shaped, gain=shaped.gain * gain, attenuation=gain), repair.followed_by(gain=gain)


def _placed(shaped: Waveform, given: Waveform) -> Waveform:
    """A user's stage need not say which span of the source its result stands for, so that is worked out."""
    whole = len(given.samples) if given.source_length is None else given.source_length
    if shaped.samples.strides == given.samples.strides and np.shares_memory(shaped.samples, given.samples):
        first = (shaped.samples.ctypes.data - given.samples.ctypes.data) // given.samples.itemsize
        part = given.cut(first, first + len(shaped.samples))
        start, length = part.start, part.source_length
    elif shaped.source_length is None:  # made anew: from where it says that it starts, to the end of what it was given
        start = max(shaped.start, given.start)
        length = given.start + whole - start
    else:
        start, length = shaped.start, shaped.source_length
    return replace(shaped.with_samples(shaped.samples), start=start, source_length=length)
