"""Making a stage's fitted file from a sample of the training clips or from another directory's, and adding to it."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from preprocess.corpus.item import Item
from preprocess.engine.fit.sample import RECORDINGS_AT_A_TIME, Sample
from preprocess.engine.job import Job
from preprocess.engine.plan.clips import Clips
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import Step
from preprocess.engine.work.clip_work import ClipWork
from preprocess.engine.work.reader import Reader
from preprocess.engine.work.threads import one_blas_thread
from preprocess.engine.work.work import Work
from preprocess.errors import ClipError, RunError, SettingsError, cause_of
from preprocess.stages.api import Clip, FittedStage, TableStage
from preprocess.stages.api.fitted import NamingStage
from preprocess.store.format.fitted import FittedFile, encode_fitted, read_fitted
from preprocess.store.format.rows import PASSING
from preprocess.store.journal.fits import Fits
from preprocess.store.journal.journal import Journal
from preprocess.store.journal.writer import Writer
from preprocess.util.wording import counted, some_of

log = logging.getLogger(__name__)


def fit(sample: Sample, why: str, work: Work, writer: Writer) -> list[str]:
    """Gives what the user must be told, in whichever process this runs.

    What the stage reads is made and recorded as ever, so a kill while it learns loses only the learning.
    """
    name, fits = f"stages.{sample.step.name}", Fits(writer.root, sample.file)
    fits.require_free()
    cautions = []
    so_far = None
    if borrowed := sample.borrowed:
        log.info("%s takes its fitted file from %s.", name, sample.stage.fitted_from)
        data, record = borrowed, sample.record()
    elif earlier := sample.earlier_fit(fits):
        log.info("%s goes back to the file that it had with these settings.", name)
        data, record = (writer.root / earlier["copy"]).read_bytes(), earlier
    else:
        so_far, record = sample.file_to_grow(fits), sample.record()
        if so_far:
            log.info("%s looks for anyone new, and keeps the names that it has given.", name)
            record["grown"] = True
        elif isinstance(sample.stage, NamingStage):
            log.info("%s hears the recordings first, to give each person one name (%s).", name, why)
        else:
            log.info("%s needs fitting (%s), so a sample of the training clips comes first.", name, why)
        jobs, record["faults"] = _take_sample(sample, work, writer.root)
        record["too_small"] = _is_too_small(sample.stage, [job.facts.duration for job in jobs])
        if record["faults"] and not isinstance(sample.stage, NamingStage):  # which tries them again by itself
            failed = counted(record["faults"], "clip")
            cautions.append(f"The sample of {name} lacks {failed} that failed. Once mended, set {name}.refit=true.")
        started = time.perf_counter()
        data = _learn(sample, jobs, so_far, work, writer)
        work.seconds["fit"] = time.perf_counter() - started
    work.before_change()
    is_only_grown = so_far and fits.current and fits.current["key"] == record["key"]
    copy = fits.replace(data, record, writer.scratch)
    if copy and not is_only_grown:
        cautions.append(_what_replacing_means(sample, copy))
    return cautions


def _what_replacing_means(sample: Sample, copy: Path) -> str:
    if isinstance(sample.stage, NamingStage):
        return f"The names that stages.{sample.step.name} gives may have changed. The former ones are in {copy}"
    return f"{sample.file} has changed, so a model trained with the old one needs that. It is now {copy}"


def _is_too_small(stage: FittedStage, seconds: list[float]) -> bool:
    """A sample that has reached the limits of its settings would not grow with the corpus."""
    is_full = len(seconds) >= stage.sample_clips or sum(seconds) >= 3600 * stage.sample_hours
    return not is_full and not stage.is_enough(seconds)


def _candidates(sample: Sample, work: Work) -> list[Item]:
    """The clips that the sample is taken from, in its order. Recordings are cut until their segments are enough."""
    listed = sample.listed()
    if not sample.cutting:
        return list(filter(sample.may_hold, sample.clips.of(sample.pipeline, listed)))
    segments: list[Item] = []
    for start in range(0, len(listed), RECORDINGS_AT_A_TIME):
        recordings = listed[start : start + RECORDINGS_AT_A_TIME]
        for pipeline in sample.cutting:
            work.complete(pipeline, list(sample.clips.of(pipeline, recordings)))
        segments += filter(sample.may_hold, sample.clips.of(sample.pipeline, recordings))
        if len(segments) >= sample.stage.sample_clips:
            break
    return sample.first(segments)


def _take_sample(sample: Sample, work: Work, root: Path) -> tuple[list[Job], int]:
    """Make what the stage reads of the first candidates. The next ones take the place of any that are rejected.

    Also gives how many were passed over for a fault that may pass.
    """
    stage, name, pipeline = sample.stage, f"stages.{sample.step.name}", sample.pipeline.before_fitting(sample.step)
    candidates, tried, seconds = _candidates(sample, work), 0, 0.0
    jobs: list[Job] = []
    faults: list[str] = []
    first_reject = ""
    most_seconds = 3600 * stage.sample_hours
    while seconds < most_seconds and tried < len(candidates) and len(jobs) < stage.sample_clips:
        items = candidates[tried : tried + stage.sample_clips - len(jobs)]
        work.complete(pipeline, items)
        tried += len(items)
        ids = [pipeline.entry_prefix + item.id for item in items]
        with Journal(root, set(map(Journal.key, ids))) as journal:
            for item, entry in zip(items, map(journal.get, ids), strict=True):
                if entry and entry.reject and entry.reject.reason in PASSING:
                    faults.append(entry.reject.message)
                elif entry and entry.reject:
                    first_reject = first_reject or entry.reject.message
                elif entry and entry.facts and seconds < most_seconds:
                    jobs.append(Job(item, entry))
                    seconds += entry.facts.duration
    if len(faults) > tried / 2:  # the file would outlast the accident
        raise RunError(
            f"{name} is not fitted, since {len(faults):,} of the {tried:,} clips tried for its sample failed. Mend the "
            f"cause and run again. The first: {faults[0]}"
        )
    if not jobs and first_reject:
        raise RunError(f"{name} has no clip to be fitted on, since all are rejected. The first: {first_reject}")
    if not jobs:
        raise RunError(
            f"{name} has no clip to be fitted on: the training split is empty, or its clips are rejected. Check the "
            f"split settings and the limits on duration, or use another directory's file with {name}.fitted_from=DIR."
        )
    log.info("Fitting %s on %s, %.3f h.", name, counted(len(jobs), "clip"), seconds / 3600)
    return jobs, len(faults)


def _learn(sample: Sample, jobs: list[Job], so_far: FittedFile | None, work: Work, writer: Writer) -> bytes:
    stage = replace(sample.stage, _fitted=so_far.values if so_far else None)
    if sample.step.is_batched:
        stage = replace(stage, _fit_device=work.device())
    reader = Reader(sample.pipeline, sample.pipeline.layout.store(os.fspath(writer.root), ""))
    try:
        with contextlib.closing(reader), one_blas_thread():
            return encode_fitted(sample.file, stage.fit(_Clips(sample, jobs, reader)))
    except (RunError, SettingsError):  # the stage has worded it
        raise
    except Exception as error:
        if isinstance(error, ClipError):  # the reader may have found a stored input damaged, and struck it out
            writer.record(job.entry for job in jobs)
        raise RunError(
            f"stages.{sample.step.name} cannot be fitted: {cause_of(error)}. Mend any cause and run again; finished "
            "work is kept."
        ) from error


class _Clips(Sequence[Clip]):
    def __init__(self, sample: Sample, jobs: list[Job], reader: Reader) -> None:
        self._sample, self._jobs, self._reader = sample, jobs, reader

    def __len__(self) -> int:
        return len(self._jobs)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return _Clips(self._sample, self._jobs[index], self._reader)
        job = self._jobs[index]
        return ClipWork(job, self._reader).clip(self._sample.step)


def grow_table(recipe: Recipe, clips: Clips, writer: Writer, before_change: Callable[[], None]) -> str | None:
    """Add to a fitted table what the clips turn out to need, without redoing the clips that it does not change.

    Every clip's entry must be current. If a table has grown, this says so, and the clips that need it are stale.
    """
    for step in (x for x in recipe.final.steps if isinstance(x.stage, TableStage)):
        lacking, stale = _lacking(step, recipe, clips, writer.root)
        if not lacking:
            continue
        before_change()
        file, former = str(step.fitted_file), recipe.final.products
        fits = Fits(writer.root, file)
        table = cast(TableStage, step.stage).extended(lacking)
        fits.replace(encode_fitted(file, table), fits.current or {}, writer.scratch)
        recipe.use(step, read_fitted(writer.root / file, "Delete it to have the stage fitted anew."))
        # A kill before the keys are renewed only has those clips redone.
        for job in (x for x in _finished(recipe, clips, writer.root) if x.item.id not in stale):
            for name, product in recipe.final.products.items():
                if (stored := job.entry.outputs.get(name)) and stored.key == former[name].key:
                    job.entry.outputs[name] = stored._replace(key=product.key)
            writer.record([job.entry])
        return f"{file} now also has {some_of(sorted(lacking), 12)}. All other numbers are as they were."
    return None


def _lacking(step: Step, recipe: Recipe, clips: Clips, root: Path) -> tuple[set[str], set[str]]:
    """The symbols that the table lacks, and the ids of the clips that may have any."""
    lacking, stale = set[str](), set[str]()
    with_results = replace(step, inputs=(*step.inputs, *(output.name for output in step.outputs)))
    with contextlib.closing(Reader(recipe.final, recipe.layout.store(os.fspath(root), ""))) as reader:
        for job in _finished(recipe, clips, root):
            clip = ClipWork(job, reader).clip(with_results)
            try:
                own = cast(TableStage, step.stage).lacking(clip)
            except (ClipError, OSError):  # a damaged file, which the next plan finds
                stale.add(job.item.id)
                continue
            if own:
                lacking |= own
                stale.add(job.item.id)
    return lacking, stale


def _finished(recipe: Recipe, clips: Clips, root: Path) -> Iterator[Job]:
    with Journal(root) as journal:
        for item in clips.of(recipe.final, clips.corpus):
            entry = None if item.problem else journal.get(item.id)
            if entry and entry.facts and not entry.reject:
                yield Job(item, entry)
