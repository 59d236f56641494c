"""Checking what a stage returns, storing it, and telling a clip's faults from the machine's."""

import errno
from collections.abc import Iterable, Mapping, Set
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from preprocess.audio.waveform import Sound, Trace, Waveform
from preprocess.corpus.segments import left_out_of
from preprocess.dsp.types import Array
from preprocess.engine.job import Job
from preprocess.engine.recipe.identity import is_built_in
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Kind, Step, result_name
from preprocess.errors import ClipError, NotOursError, RunError, cause_of
from preprocess.io.errors import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from preprocess.stages.api import Field, LeftOut, Segment
from preprocess.stages.api.fields import field_value, given_fields
from preprocess.store.files import Store
from preprocess.store.format import codec
from preprocess.store.format.output import FRAMES, NOT_TIME, Output, fits_rate, has_time
from preprocess.store.journal.journal import Stored
from preprocess.util.hashing import hash_bytes

_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EMFILE, errno.ENFILE)
_SEGMENT_OVERRUN = 0.1  # seconds by which a segment may pass the end, as a last frame does


def accepted(step: Step, results: Any, job: Job, pipeline: Pipeline, given: Trace | None) -> dict[str, Any]:
    """What a step has returned, as it is stored. ``given`` is the trace of the audio that it replaces, if it does."""
    source = job.item.source
    if given:
        waveform, trace = checked_sound(step, results, given, job.item.id)
        samples = waveform.at(waveform.sample_rate)  # with any gain and padding
        trace = replace(trace, seconds=len(samples) / waveform.sample_rate)
        return {result_name(step.name): Sound(Waveform(samples, waveform.sample_rate), trace)}
    if step.kind is Kind.CUT:
        return _checked_segments(step, results, job.facts.duration, source)
    values = _checked_values(step, results, job.missing, pipeline.grid.frames(job.facts.num_samples), source)
    return _rounded(values, pipeline, source)


def checked_sound(step: Step, waveform: Any, given: Trace, clip_id: str) -> Sound:
    if not isinstance(waveform, Waveform):
        raise ValueError(f"it must give the audio as Waveform(samples, sample_rate), not {type(waveform).__name__}")
    samples, rate = waveform.samples, waveform.sample_rate
    if not isinstance(samples, np.ndarray) or samples.ndim != 1 or samples.dtype.kind != "f":
        found = f"{samples.dtype} {samples.shape}" if isinstance(samples, np.ndarray) else type(samples).__name__
        raise ValueError(f"it must return one NumPy array of float samples from -1 to 1, of shape (n,), not {found}")
    if not isinstance(rate, int | np.integer) or not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
        raise ValueError(f"its sample rate {rate!r} must be a whole number from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}")
    if not is_built_in(type(step.stage)) or step.kind is Kind.VARY:
        waveform = _checked_own_audio(step, waveform, given.seconds, clip_id)
    return Sound(waveform, given.followed_by(waveform))


def _checked_own_audio(step: Step, waveform: Waveform, seconds: float, clip_id: str) -> Waveform:
    """``seconds`` is the length of the audio that the step was given."""
    if not len(waveform.samples):
        raise ClipError("too_short", f"{clip_id} is too short: stages.{step.name} leaves nothing of its {seconds:g} s.")
    start = float(waveform.start)
    end = seconds if waveform.end is None else float(waveform.end)
    if not 0 <= start <= end <= seconds + _SEGMENT_OVERRUN:
        raise ValueError(f"its audio stands for {start:g} to {end:g} s, which is not within the clip's {seconds:g} s")
    samples = np.ascontiguousarray(waveform.samples, np.float32)
    if not np.isfinite(samples).all():
        raise ClipError("non_finite", f"stages.{step.name} gave NaN or infinite samples for {clip_id}. Mend the stage.")
    fields = given_fields(waveform.fields, step.gives)
    return replace(
        waveform.with_samples(samples), sample_rate=int(waveform.sample_rate), start=start, end=end, fields=fields
    )


def _checked_values(step: Step, results: Any, wanted: Set[str], frames: int, source: str) -> dict[str, Any]:
    """The wanted outputs in their declared types. Nothing misshapen or non-finite gets past."""
    if step.is_filter:
        if results is not None and not (isinstance(results, Mapping) and not results):
            raise ValueError(
                "it declares no outputs, so it is a filter, which rejects a clip by raising ClipError and returns "
                "nothing; to store a result, declare it in outputs"
            )
        return {result_name(step.name): True}
    values = {}
    for output in (output for output in step.outputs if output.name in wanted):
        if not isinstance(results, Mapping) or output.name not in results:
            raise ValueError(f"it must return a dict with its output {output.name!r}")
        if isinstance(output, Field):
            values[output.name] = field_value(output.name, results[output.name])
        else:
            values[output.name] = _checked_array(output, np.asarray(results[output.name]), frames, source)
    return values


def _checked_array(output: Output, array: Array, frames: int, source: str) -> Array:
    sizes = dict(zip(output.axes, array.shape, strict=False))
    if array.ndim != len(output.axes) or sizes.get(FRAMES, frames) != frames:
        raise ValueError(f"{output.name} has shape {array.shape}, but its axes are {output.axes} with {frames} frames")
    typed = array
    if array.dtype != output.dtype:
        with np.errstate(over="ignore", invalid="ignore"):
            typed = (array.real if np.dtype(output.dtype).kind in "biuf" else array).astype(output.dtype)
    judged = typed if typed.dtype.kind in "fc" else array
    if judged.dtype.kind in "fc" and not np.isfinite(judged).all():
        raise ClipError(
            "non_finite",
            f"{output.name} of {source} came out as NaN or infinity and was not stored. Check the audio's level "
            "and the stage's settings; with a model, try precision=float32.",
        )
    if typed is not array and len(changed := _changed_by_cast(array, typed)):
        raise ValueError(
            f"{output.name} holds {changed[0]}, which its dtype {output.dtype} cannot hold. Round the values in the "
            "stage, or give its Output another dtype"
        )
    return typed


def _changed_by_cast(array: Array, typed: Array) -> Array:
    """Rounding to a float's precision is no change."""
    if array.dtype.kind not in "biufcO" or typed.dtype.kind not in "biuf":
        return np.empty(0)
    if typed.dtype.kind == "f":
        return array[array.imag != 0] if array.dtype.kind == "c" else np.empty(0)
    changed: Array = array[array != typed]
    return changed


def _rounded(results: dict[str, Any], pipeline: Pipeline, source: str) -> dict[str, Any]:
    """With features rounded to the type that they are stored in, so that later stages read the same either way."""
    for name in pipeline.halved & results.keys():
        with np.errstate(over="ignore"):
            halved = results[name].astype(np.float16)
        if np.isinf(halved).any():
            raise ClipError(
                "overflow",
                f"{name} of {source} reaches {np.abs(results[name]).max():g}, and float16 holds up to 65504. Use "
                "layout.float=float32, or declare the stage's Output with full_precision=True.",
            )
        results[name] = halved
    return results


def _checked_segments(step: Step, segments: Iterable[Segment | LeftOut], seconds: float, source: str) -> dict[str, Any]:
    """The step's one result: its spans in order, as ``corpus.segments`` reads them. The clip is ``seconds`` long."""
    spans: list[list[Any]] = []
    for segment in segments:
        if not isinstance(segment, Segment | LeftOut):
            raise ValueError(f"it must give Segment(start, end) objects, not {type(segment).__name__}")
        start, end = float(segment.start), float(segment.end)
        if end <= start:
            raise ValueError(f"a segment from {start:g} to {end:g} s is empty; give its start and its end")
        if not (0 <= start < min(end, seconds) and end <= seconds + _SEGMENT_OVERRUN):
            raise ValueError(f"a segment from {start:g} to {end:g} s is not within the clip's {seconds:g} s")
        span: list[Any] = [start, min(end, seconds)]
        if isinstance(segment, LeftOut):
            span.append(str(segment.reason))
        else:
            span.append(given_fields(segment.fields, step.gives))
            span += [] if segment.channel is None else [int(segment.channel)]
        spans.append(span)
    if len(left_out_of(spans)) == len(spans):
        raise ClipError("no_segments", f"stages.{step.name} found no segment in {source}.")
    return {result_name(step.name): sorted(spans, key=lambda span: span[:2])}


def store_results(job: Job, results: Mapping[str, Any], pipeline: Pipeline, store: Store) -> None:
    """Write features, and note them and fields in the job's entry, which is for the caller to record."""
    store.expect(job.replaces or {})
    for name, result in results.items():
        product = pipeline.products[name]
        stored = Stored(product.key, job.origin(product), 0, "", None, result)
        if placement := pipeline.placements.get(name):
            if isinstance(result, Sound):
                data = codec.encode(result.waveform.samples, placement, result.trace.sample_rate)
                value: Any = asdict(result.trace)
            else:
                data = codec.encode(result, placement, product.output.rate)
                value = _is_off_rate(product.output, result, job.facts.num_samples / pipeline.grid.sample_rate) or None
            checksum = hash_bytes(data)
            handle = _put(store, placement.file(job.entry.stem), data, checksum, job.item.id)
            stored = Stored(product.key, stored.origin, len(data), checksum, handle, value)
        job.entry.outputs[name] = stored
        job.missing.discard(name)


def _is_off_rate(output: Output, array: Array, seconds: float) -> bool:
    if not output.rate or not has_time(output.axes) or FRAMES in output.axes or output.axes[-1] in NOT_TIME:
        return False
    return not fits_rate(array.shape[-1], output.rate, seconds)


def _put(store: Store, path: str, data: bytes, checksum: str, clip_id: str) -> Any:
    try:
        return store.put(path, data, checksum)
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise ClipError("bad_name", f"The id {clip_id} is too long for a file name. Shorten it.") from None
        raise write_failure(error, path) from None


def write_failure(error: OSError, path: object) -> RunError:
    return RunError(
        f"Cannot write {path}: {error.strerror or error}. Free some space or mend the output folder, then run the same "
        "command again; finished work is kept."
    )


def is_out_of_memory(error: BaseException) -> bool:
    said = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in said or "can't allocate memory" in said


def as_clip_error(error: Exception, stage: str, source: str) -> ClipError:
    """The reject that ``error`` stands for. A fault that every clip would meet raises ``RunError`` instead."""
    if isinstance(error, ClipError):
        return error
    if isinstance(error, RunError | NotOursError):
        raise error
    if isinstance(error, ImportError) or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS):
        raise RunError(f"The {stage} stage cannot work on this machine: {error}. Mend that, then run again.") from None
    if is_out_of_memory(error):
        return ClipError("out_of_memory", f"{stage} ran out of memory on {source}. Use fewer workers or shorter clips.")
    return ClipError("stage_error", f"{stage} failed on {source}: {cause_of(error)}. The next run tries it again.")
