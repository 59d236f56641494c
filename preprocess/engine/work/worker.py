"""What a worker does: decode a clip, run its CPU stages, write the results, and prepare it for the device."""

import time
from collections.abc import Callable
from typing import Any

from preprocess.engine.job import DECODE, WRITE, Job, LengthError, before_repair
from preprocess.engine.plan.recheck import recheck
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Step
from preprocess.engine.work.decode import ClipAudio
from preprocess.engine.work.reader import Reader
from preprocess.engine.work.results import as_clip_error, as_stored, checked, checked_segments, store_results
from preprocess.io import remote
from preprocess.io.location import container_of
from preprocess.stages.api.base import ClipStage, DeviceStage
from preprocess.stages.api.new_clips import SegmentStage
from preprocess.store.files import Store

_START_UP_SECONDS = 0.5


class Worker:
    """``report`` is told the job's position and the stage whenever there is progress."""

    def __init__(self, pipeline: Pipeline, store: Store, report: Callable[[int, str], None]) -> None:
        self._pipeline, self._store, self._report = pipeline, store, report
        self._reader = Reader(pipeline, store, self._enter, self._tick)
        self._jobs: list[Job] = []
        self._position, self._stage, self._since = 0, DECODE, 0.0
        self._begun: set[str] = set()
        self._trusted: remote.Stamps | None = None

    def run(self, jobs: list[Job]) -> list[Job]:
        self._jobs, self._since = jobs, time.perf_counter()
        for self._position, job in enumerate(jobs):
            try:
                self._process(job)
            except Exception as error:
                stage = error.stage if isinstance(error, LengthError) else self._stage
                job.reject(self._pipeline, stage, as_clip_error(error, stage, job.item.source))
                if stage == DECODE and job.former:  # as when a file is being copied, so the old one may come back
                    job.entry.outputs = job.former | job.entry.outputs
                job.for_device = {}
            self._enter(DECODE)
        self._jobs = []
        return jobs

    def close(self) -> None:
        self._reader.close()
        self._trusted = None

    def _process(self, job: Job) -> None:
        self._enter(DECODE)
        self._trusted = remote.trust(container_of(job.item.source), job.stamp) if job.stamp else None
        entry, audio = job.entry, self._reader.audio(job)
        if job.is_recheck:
            recheck(entry, _facts(job, audio), self._reader.file(job), self._pipeline)
        if entry.facts is None:
            entry.facts = _facts(job, audio)
        made: dict[str, Any] = {}
        clip_for = self._reader.clip(job, audio, made)
        for number, step in enumerate(self._pipeline.steps):
            if is_due(step, job.missing - made.keys()):
                self._enter(step.name)
                stage, clip = step.stage, clip_for(step)
                if isinstance(stage, ClipStage):
                    results = checked(step, stage.compute(clip), job.missing, clip.num_frames, job.item.source)
                    made |= as_stored(results, self._pipeline, job.item.source)
                elif isinstance(stage, SegmentStage):
                    made |= checked_segments(step, stage.segments(clip), entry.facts["duration"], job.item.source)
                elif isinstance(stage, DeviceStage):
                    job.for_device[number] = None if stage.streams else stage.prepare(clip)
        if made:
            self._enter(WRITE)
            store_results(job, made, self._pipeline, self._store)

    def _enter(self, stage: str) -> str:
        """Count the time since the last call for the stage that was at work, which is returned."""
        now, last, job = time.perf_counter(), self._stage, self._jobs[self._position]
        job.seconds[last] = job.seconds.get(last, 0.0) + now - self._since
        if last not in self._begun and now - self._since > _START_UP_SECONDS:
            job.slow_starts += (last,)
        self._begun.add(last)
        self._stage, self._since = stage, now
        self._tick()
        return last

    def _tick(self) -> None:
        self._report(self._position, self._stage)


def _facts(job: Job, audio: ClipAudio) -> dict[str, Any]:
    return audio.facts() | {"origin": before_repair(job.origin())}


def is_due(step: Step, missing: set[str]) -> bool:
    return any(output.name in missing for output in step.outputs) and missing.isdisjoint(step.needs)
