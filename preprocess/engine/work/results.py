"""Checking what a stage returns, storing it, and telling a clip's faults from the machine's."""

import errno
import traceback
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from preprocess.dsp.types import Array
from preprocess.engine.plan.assess import Job, origin_of
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Step
from preprocess.errors import ClipError, NotOursError, RunError
from preprocess.hashing import hash_bytes
from preprocess.store import codec
from preprocess.store.files import Store
from preprocess.store.journal import Stored
from preprocess.store.output import FRAMES

_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EMFILE, errno.ENFILE)


def checked(step: Step, results: Mapping[str, Any], wanted: Set[str], frames: int, source: str) -> dict[str, Array]:
    """The wanted outputs in their declared types. Nothing misshapen or non-finite gets past."""
    arrays = {}
    for output in (output for output in step.outputs if output.name in wanted):
        if not isinstance(results, Mapping) or output.name not in results:
            raise ValueError(f"it must return a dict with its output {output.name!r}")
        array = np.asarray(results[output.name])
        if array.ndim != len(output.axes) or (
            FRAMES in output.axes and array.shape[output.axes.index(FRAMES)] != frames
        ):
            raise ValueError(
                f"{output.name} has shape {array.shape}, but its axes are {output.axes} with {frames} frames"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            arrays[output.name] = array.astype(output.dtype, copy=False)
        judged = arrays[output.name] if arrays[output.name].dtype.kind in "fc" else array
        if judged.dtype.kind in "fc" and not np.isfinite(judged).all():
            raise ClipError(
                "non_finite",
                f"{output.name} of {source} came out as NaN or infinity and was not stored. Check the audio's level "
                "and the stage's settings; with a model, try precision=float32.",
            )
    return arrays


def store_results(job: Job, arrays: Mapping[str, Array], pipeline: Pipeline, store: Store) -> None:
    """Write outputs and note them in the job's entry, which is for the caller to record."""
    store.expect(job.replaces or {})
    for name, array in arrays.items():
        feature = pipeline.features[name]
        data = codec.encode(array, feature.placement, feature.output.rate)
        path = feature.placement.file(job.entry.stem)
        try:
            receipt = store.put(path, data)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise ClipError("bad_name", f"The id {job.item.id} is too long for a file name. Shorten it.") from None
            raise write_failure(error, path) from None
        origin = origin_of(job.item, job.entry, feature.fields)
        job.entry.outputs[name] = list(Stored(feature.key, origin, len(data), hash_bytes(data), receipt))
        job.missing.discard(name)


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
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [x for x in frames if not Path(x.filename).is_relative_to(Path(__file__).parents[2])]
    where = f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else ""
    return ClipError(
        "stage_error",
        f"{stage} failed on {source}: {type(error).__name__}: {str(error)[:500]}{where}. The next run tries it again.",
    )
