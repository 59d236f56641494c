"""The loop that feeds workers and the device, and records what comes back."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice
from typing import Any

from preprocess.engine.job import DECODE, WRITE, Job
from preprocess.engine.plan.jobs import Jobs
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.shards.shard import Resolved
from preprocess.engine.work.device import Batch, Device
from preprocess.engine.work.processes import InlineWorker, WorkerProcess
from preprocess.engine.work.storing import Storing
from preprocess.engine.work.tally import Tally
from preprocess.engine.work.tasks import TaskQueue, take_later_half
from preprocess.errors import ClipError, PreprocessError, RunError
from preprocess.io.addresses import is_address
from preprocess.store.format.rows import PASSING
from preprocess.store.journal.writer import Writer

_POLL_SECONDS = 0.25
_START_SECONDS = 300.0  # that a worker may take to start, however short the timeout
_MOST_FAULTS = 20  # recordings in a row with passing faults, after which the machine is to blame and not the clips
_MOST_FALSE_STARTS = 3


class Execution:
    def __init__(self, jobs: Jobs, pipeline: Pipeline, writer: Writer, device: Device, resolved: Resolved) -> None:
        self._pipeline, self._writer, self._device, self._timeout = pipeline, writer, device, resolved.timeout
        self._store = pipeline.layout.store(str(writer.root), str(writer.scratch))
        self._queue = TaskQueue(jobs, resolved.workers)
        self._workers = [WorkerProcess(pipeline, self._store) for _ in range(self._queue.workers)]
        self._workers = self._workers or [InlineWorker(pipeline, self._store)]
        self._storing = Storing(pipeline, writer, len(self._workers))
        self._faults: dict[str, set[str]] = defaultdict(set)
        self._false_starts = 0
        self.tally = Tally(len(jobs), jobs.weight, pipeline.noun)

    def run(self, show: Callable[[Tally], None]) -> None:
        watched = time.monotonic()
        show(self.tally)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "A worker stopped")  # joblib renews a worker that has grown
                while self._feed():
                    futures: list[Future[Any]] = [x.tasks[0].future for x in self._workers if x.tasks]
                    futures += islice(self._storing.batches, 1)
                    futures += islice(self._device.batches, 1 if self._storing.has_room else 0)
                    wait(futures, _POLL_SECONDS, FIRST_COMPLETED)
                    for worker in self._workers:
                        self._collect(worker)
                    self._pass_batches_on()
                    if (elapsed := time.monotonic() - watched) >= _POLL_SECONDS:
                        watched += elapsed
                        self._watch(min(elapsed, 4 * _POLL_SECONDS))  # time spent suspended is no hang
                    self._writer.check()
                    self.tally.note_running(self._device.running)
                    self._writer.progress = {"share": self.tally.share, "hours": self.tally.hours}
                    show(self.tally)
        finally:
            for worker in self._workers:
                worker.stop()
            self._storing.close()

    def _feed(self) -> bool:
        """Give out what can be given, and return whether any work is left."""
        for depth in range(1, WorkerProcess.depth + 1):
            for worker in (x for x in self._workers if len(x.tasks) < min(depth, x.depth)):
                resumes = bool(worker.backlog) and not self._device.full
                tasks = [worker.backlog.popleft()] if resumes else self._queue.take(new=not self._device.full)
                if not tasks and not worker.tasks and not self._device.full:
                    tasks = take_later_half([x.backlog for x in self._workers])
                if tasks:
                    worker.backlog.extend(tasks[1:])
                    # Written ahead: should a kill follow, the journal no longer lists what may be replaced.
                    self._writer.record(job.entry for job in tasks[0] if job.overwrites)
                    for job in tasks[0]:
                        job.overwrites, job.causes = False, {}
                    worker.submit(tasks[0])
        working = any(worker.tasks for worker in self._workers)
        self._device.launch(more_to_come=working)
        with_device = not self._device.idle or bool(self._storing.batches)
        return working or with_device or bool(self._queue) or any(x.backlog for x in self._workers)

    def _collect(self, worker: WorkerProcess) -> None:
        while worker.tasks and worker.tasks[0].future.done():
            try:
                jobs = worker.tasks[0].future.result()
            except (BrokenExecutor, SystemExit) as error:
                self._recover(worker, "worker_crashed", f"died ({_exit_of(error)})")
                return
            except PreprocessError:
                raise
            except Exception as error:  # a clip's own errors come back in its job, so this is the sending
                raise RunError(
                    f"A stage, or what its prepare method returns, cannot be sent between processes: {error}. "
                    "Use arrays and plain values, or workers=0."
                ) from error
            worker.tasks.popleft()
            self._false_starts = 0
            self._writer.record(job.entry for job in jobs)
            for job in jobs:
                self.tally.count_time(job)
                self._note_fault(job, "workers")
                if job.for_device:
                    self._device.add(job)
                else:
                    self._advance(job)

    def _pass_batches_on(self) -> None:
        """From the device to the threads that store them, and from there to the journal."""
        while batch := self._storing.take():
            self._record_batch(batch)
        while self._storing.has_room and (batch := self._device.take()):
            self._storing.add(batch)

    def _record_batch(self, batch: Batch) -> None:
        step = self._pipeline.steps[batch.step]
        name = step.name
        for job in batch.jobs:
            if error := job.for_device.pop(batch.step).error:
                job.reject(self._pipeline, name, error)
        self._writer.record(job.entry for job in batch.jobs)
        for job in batch.jobs:
            if step.reads_by_itself and not job.entry.reject:
                self._device.streams.partial_results(job, step).remove()
            self._note_fault(job, "device")
            if not job.for_device:
                self._advance(job)
        self.tally.seconds[name] += batch.spent
        self.tally.seconds[WRITE] += batch.storing_seconds

    def _advance(self, job: Job) -> None:
        has_work_left = job.missing or job.entry.facts is None
        if has_work_left and not job.entry.reject:
            self._queue.follow_up(job)
        else:
            self.tally.count_clip(job)

    def _note_fault(self, job: Job, place: str) -> None:
        """Count the recordings in a row that meet passing faults among workers, or on the device.

        One recording counts once, however many segments it has. One that cannot be read from a disk is no fault of
        the machine, but one that a server does not send is.
        """
        if not (reject := job.entry.reject):
            self._faults[place].clear()
            return
        unread = reject.stage == DECODE and reject.reason in ("missing_file", "io_error")
        is_outage = unread and reject.reason == "io_error" and is_address(job.item.source)
        if is_outage or (reject.reason in PASSING and not job.retried and not unread):
            self._faults[place].add(job.item.source)
        if len(self._faults[place]) >= _MOST_FAULTS:
            raise RunError(
                f"Stopped after {_MOST_FAULTS} recordings in a row failed, which points to the machine or a stage "
                f"rather than to them. The last: {reject.message} Mend the cause and run again; "
                "finished work is kept."
            )

    def _watch(self, elapsed: float) -> None:
        self._device.watch(elapsed, self._timeout)
        for worker in self._workers:
            limit = self._timeout if worker.status().pid else max(self._timeout, _START_SECONDS)
            if worker.stalled_for(elapsed) > limit and not worker.tasks[0].future.done():
                self._recover(worker, "timeout", f"made no progress for timeout={self._timeout:g} s")

    def _recover(self, worker: WorkerProcess, reason: str, what: str) -> None:
        """Restart a worker. The clip that it was on gets one more try, since the cause may have been another."""
        status, tasks = worker.status(), list(worker.tasks)
        worker.stop()
        culprit = next((task.jobs[status.position] for task in tasks if task.number == status.task), None)
        if culprit is None:
            self._false_starts += 1
        if self._false_starts > _MOST_FALSE_STARTS * len(self._workers):
            raise RunError(f"Worker after worker {what} before it began a clip. Run with workers=0 to see the cause.")
        for task in reversed(tasks):
            if others := [job for job in task.jobs if job is not culprit]:
                worker.backlog.appendleft(others)
        if culprit is None:
            return
        culprit.crashes += 1
        if culprit.crashes < 2:
            worker.backlog.appendleft([culprit])
            return
        message = f"Two workers {what} in {status.stage} on {culprit.item.source}. Check the file, or exclude the clip."
        culprit.reject(self._pipeline, status.stage, ClipError(reason, message))
        self._writer.record([culprit.entry])
        self._note_fault(culprit, "workers")
        self._advance(culprit)


def _exit_of(error: BaseException) -> str:
    """The signal or exit code in joblib's long explanation."""
    said = str(error)
    return said.partition("{")[2].partition("}")[0] or said.partition("\n")[0][:200] or "it called exit"
