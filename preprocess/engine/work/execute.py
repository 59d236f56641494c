"""The loop that feeds workers and the device, and records what comes back."""

import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from typing import Any

from preprocess.engine.plan.assess import DECODE, WRITE, Job, set_reject
from preprocess.engine.work.device import Batch, Device
from preprocess.engine.work.processes import InlineLane, Lane
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.results import store_results
from preprocess.engine.work.tasks import TaskQueue
from preprocess.engine.work.worker import Outcome
from preprocess.errors import ClipError, PreprocessError, RunError
from preprocess.store.rows import PASSING
from preprocess.store.writer import Writer

_POLL_SECONDS = 0.25
_START_SECONDS = 300.0  # that a worker may take to start, however short the timeout
_MOST_FAULTS = 20  # recordings in a row with passing faults, after which the machine is to blame and not the clips
_MOST_FALSE_STARTS = 3


@dataclass
class Tally:
    """The state of a run's work."""

    total: int
    done: int = 0
    rejected: int = 0
    share: float = 0.0  # of the work, by the size of the sources
    hours: float = 0.0
    seconds: Counter[str] = field(default_factory=Counter)  # spent in each stage, over all workers
    start_up: Counter[str] = field(default_factory=Counter)  # the part of that which more audio would not add to
    audio_seconds: Counter[str] = field(default_factory=Counter)  # that each stage has processed


class Execution:
    def __init__(
        self, jobs: list[Job], pipeline: Pipeline, writer: Writer, device: Device, workers: int, timeout: float
    ):
        self._pipeline, self._writer, self._device, self._timeout = pipeline, writer, device, timeout
        self._store = pipeline.layout.store(str(writer.root), str(writer.scratch))
        count = min(workers, len({job.item.source for job in jobs}))
        self._lanes = [Lane(pipeline, self._store) for _ in range(count)] or [InlineLane(pipeline, self._store)]
        self._queue = TaskQueue(jobs, len(self._lanes))
        self._weight = sum(job.weight for job in jobs)
        self._on_device: Counter[str] = Counter()
        self._faults: dict[str, set[str]] = defaultdict(set)
        self._false_starts = 0
        self.tally = Tally(len(jobs))

    def run(self, show: Callable[[Tally], None]) -> None:
        watched = time.monotonic()
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "A worker stopped")  # joblib renews a worker that has grown
                while self._feed():
                    futures: list[Future[Any]] = [lane.tasks[0].future for lane in self._lanes if lane.tasks]
                    wait([*futures, *list(self._device.batches)[:1]], _POLL_SECONDS, FIRST_COMPLETED)
                    for lane in self._lanes:
                        self._collect(lane)
                    while batch := self._device.take():
                        self._store_batch(batch)
                    if (elapsed := time.monotonic() - watched) >= _POLL_SECONDS:
                        watched += elapsed
                        self._watch(min(elapsed, 4 * _POLL_SECONDS))  # time spent suspended is no hang
                    self._writer.check()
                    self._writer.progress = {"share": self.tally.share, "hours": self.tally.hours}
                    show(self.tally)
        finally:
            for lane in self._lanes:
                lane.stop()

    def _feed(self) -> bool:
        """Give out what can be given, and return whether any work is left."""
        for depth in range(1, Lane.depth + 1):
            for lane in (x for x in self._lanes if len(x.tasks) < min(depth, x.depth)):
                resumes = bool(lane.backlog) and not self._device.full
                tasks = [lane.backlog.popleft()] if resumes else self._queue.take(new=not self._device.full)
                if tasks:
                    lane.backlog.extend(tasks[1:])
                    # Written ahead: should a kill follow, the journal no longer vouches for what may be replaced.
                    self._writer.record(job.entry for job in tasks[0] if job.overwrites)
                    for job in tasks[0]:
                        job.overwrites, job.causes = False, {}
                    lane.submit(tasks[0])
        working = any(lane.tasks for lane in self._lanes)
        self._device.launch(starved=not working and len(self._device.batches) < 2)
        return working or not self._device.idle or bool(self._queue) or any(lane.backlog for lane in self._lanes)

    def _collect(self, lane: Lane) -> None:
        while lane.tasks and lane.tasks[0].future.done():
            try:
                outcome: Outcome = lane.tasks[0].future.result()
            except (BrokenExecutor, SystemExit) as error:
                self._recover(lane, "worker_crashed", f"died ({_exit_of(error)})")
                return
            except PreprocessError:
                raise
            except Exception as error:  # a clip's own errors come back in the outcome, so this is the sending
                raise RunError(
                    f"A stage, or what its prepare method returns, cannot be sent between processes: {error}. "
                    "Use arrays and plain values, or workers=0."
                ) from error
            lane.tasks.popleft()
            self._false_starts = 0
            self.tally.seconds.update(outcome.seconds)
            self.tally.start_up.update(outcome.start_up)
            self._writer.record(job.entry for job in outcome.jobs)
            for job, prepared in zip(outcome.jobs, outcome.prepared, strict=True):
                self._note_fault(job, "workers")
                for number, payload in prepared.items():
                    self._device.add(number, job, payload)
                    self._on_device[job.item.id] += 1
                if not prepared:
                    self._advance(job)

    def _store_batch(self, batch: Batch) -> None:
        started = time.perf_counter()
        for piece in batch.pieces:
            job = piece.job
            try:
                if isinstance(piece.result, ClipError):
                    raise piece.result
                store_results(job, piece.result or {}, self._pipeline, self._store)
            except ClipError as error:
                set_reject(job.entry, job.item, self._pipeline, batch.step.name, error)
            self._writer.record([job.entry])
            self._note_fault(job, "device")
            self._on_device[job.item.id] -= 1
            if not self._on_device[job.item.id]:
                del self._on_device[job.item.id]
                self._advance(job)
        self.tally.seconds.update({batch.step.name: batch.spent, WRITE: time.perf_counter() - started})

    def _advance(self, job: Job) -> None:
        reject, tally = job.entry.reject, self.tally
        if job.missing and not reject:
            self._queue.follow_up(job)
            return
        tally.share = min(tally.share + job.weight / self._weight, 1.0)
        if not reject:
            seconds = (job.entry.facts or {})["duration"]
            tally.done, tally.hours = tally.done + 1, tally.hours + seconds / 3600
            tally.audio_seconds.update(dict.fromkeys(job.stages, seconds))
            return
        tally.rejected += 1

    def _note_fault(self, job: Job, place: str) -> None:
        """Count the recordings in a row that meet passing faults among workers, or on the device.

        One recording counts once, however many segments it has, and one that cannot be read is no fault of the machine.
        """
        if not (reject := job.entry.reject):
            self._faults[place].clear()
            return
        unread = reject["stage"] == DECODE and reject["reason"] in ("missing_file", "io_error")
        if reject["reason"] in PASSING and not job.retried and not unread:
            self._faults[place].add(job.item.source)
        if len(self._faults[place]) >= _MOST_FAULTS:
            raise RunError(
                f"Stopped after {_MOST_FAULTS} clips in a row failed, which points to the machine or a stage rather "
                f"than to the clips. The last: {reject['message']} Mend the cause and run again; finished work is kept."
            )

    def _watch(self, elapsed: float) -> None:
        self._device.watch(elapsed, self._timeout)
        for lane in self._lanes:
            limit = self._timeout if lane.status().pid else max(self._timeout, _START_SECONDS)
            if lane.stalled_for(elapsed) > limit and not lane.tasks[0].future.done():
                self._recover(lane, "timeout", f"made no progress for timeout={self._timeout:g} s")

    def _recover(self, lane: Lane, reason: str, what: str) -> None:
        """Restart a worker. The clip that it was on gets one more try, since the cause may have been another."""
        status, tasks = lane.status(), list(lane.tasks)
        lane.stop()
        culprit = next((task.jobs[status.position] for task in tasks if task.number == status.task), None)
        self._false_starts += culprit is None
        if self._false_starts > _MOST_FALSE_STARTS * len(self._lanes):
            raise RunError(f"Worker after worker {what} before it began a clip. Run with workers=0 to see the cause.")
        lane.backlog.extendleft(rest for x in reversed(tasks) if (rest := [j for j in x.jobs if j is not culprit]))
        if culprit is None:
            return
        culprit.crashes += 1
        if culprit.crashes < 2:
            lane.backlog.appendleft([culprit])
            return
        message = f"Two workers {what} in {status.stage} on {culprit.item.source}. Check the file, or exclude the clip."
        set_reject(culprit.entry, culprit.item, self._pipeline, status.stage, ClipError(reason, message))
        self._writer.record([culprit.entry])
        self._note_fault(culprit, "workers")
        self._advance(culprit)


def _exit_of(error: BaseException) -> str:
    """The signal or exit code in joblib's long explanation."""
    said = str(error)
    return said.partition("{")[2].partition("}")[0] or said.partition("\n")[0][:200] or "it called exit"
