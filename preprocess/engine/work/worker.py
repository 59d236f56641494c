"""What a worker does: decode a clip, run its CPU stages, write the results, and prepare it for the device."""

import time
from collections.abc import Callable

from preprocess.engine.job import DECODE, WRITE, Job, LengthError
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.clip_work import ClipWork
from preprocess.engine.work.reader import Reader
from preprocess.engine.work.results import as_clip_error, store_results
from preprocess.io import remote
from preprocess.io.location import container_of
from preprocess.store.files import Store
from preprocess.store.journal.journal import REVISION
from preprocess.store.upgrade.entries import give_up_changed

_START_UP_SECONDS = 0.5


class Worker:
    """``report`` is told the job's position and the stage whenever there is progress."""

    def __init__(self, pipeline: Pipeline, store: Store, report: Callable[[int, str], None]) -> None:
        self._pipeline, self._store, self._report = pipeline, store, report
        self._reader = Reader(pipeline, store, self._enter, self._tick)
        self._jobs: list[Job] = []
        self._position = 0
        self._stage = DECODE
        self._since = 0.0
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
        work = ClipWork(job, self._reader)
        if job.is_recheck:
            facts = work.audio.facts()
            may_have_changed = self._reader.file(job).rearranged or bool(self._pipeline.shaping)
            give_up_changed(job.entry, facts, may_have_changed=may_have_changed)
            job.entry.facts, job.entry.revision = facts, REVISION
        for results in work.run():
            self._enter(WRITE)
            store_results(job, results, self._pipeline, self._store)

    def _enter(self, stage: str) -> str:
        """Count the time since the last call for the stage that was at work, which is returned."""
        now = time.perf_counter()
        last = self._stage
        job = self._jobs[self._position]
        job.seconds[last] = job.seconds.get(last, 0.0) + now - self._since
        if last not in self._begun and now - self._since > _START_UP_SECONDS:
            job.slow_starts += (last,)
        self._begun.add(last)
        self._stage, self._since = stage, now
        self._tick()
        return last

    def _tick(self) -> None:
        self._report(self._position, self._stage)
