"""The device stages: their models, and the length-sorted batches that keep the device busy."""

import contextlib
import copy
import gc
import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Set
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from preprocess.audio.waveform import Waveform
from preprocess.engine.job import Job
from preprocess.engine.recipe.identity import is_built_in
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Step
from preprocess.engine.shards.shard import Resolved, Shard, local_rank
from preprocess.engine.work.device_threads import DeviceThreads
from preprocess.engine.work.results import as_clip_error, is_out_of_memory
from preprocess.engine.work.streams import Streams
from preprocess.errors import PreprocessError, RunError, SettingsError
from preprocess.stages.api import DeviceStage
from preprocess.store.journal.writer import Writer
from preprocess.util.cores import cores_for_models

log = logging.getLogger(__name__)
_SORTED_BATCHES = 4  # batches' worth of clips that are gathered and sorted by length together


def choose_device(wanted: str, shard: Shard) -> str:
    if wanted == "cpu":
        return "cpu"
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if wanted == "auto" and not count:
        why = "sees no GPU" if torch.version.cuda else "is a build without CUDA"
        log.info("Models run on the CPU, since PyTorch %s %s.", torch.__version__, why)
        return "cpu"
    index = int(wanted[5:]) if ":" in wanted else local_rank() % max(count, 1)
    if index >= count:
        raise SettingsError(
            f"device={wanted} is not available: PyTorch {torch.__version__} sees {count} GPUs. Check the driver and "
            "that this PyTorch was built for CUDA, or use device=cpu."
        )
    if count > 1 and shard.count == 1 and ":" not in wanted:
        log.info("Using 1 of %d GPUs. To use all, set device=cuda:all.", count)
    torch.cuda.set_device(index)
    return f"cuda:{index}"


def batched_steps(pipeline: Pipeline, needed: Set[str]) -> dict[int, Step]:
    """Those that make any of the ``needed`` outputs, by their numbers."""
    steps = enumerate(pipeline.steps)
    return {n: step for n, step in steps if step.is_batched and any(x.name in needed for x in step.outputs)}


def load_model(step: Step, device: str) -> Any:
    collecting = gc.isenabled()
    gc.disable()  # importing transformers makes many objects, and searching them for garbage takes seconds
    try:
        return cast(DeviceStage, step.stage).load(device)
    except PreprocessError:
        raise
    except Exception as error:
        raise SettingsError(
            f"stages.{step.name} cannot load its model on {device}: {type(error).__name__}: {error}. "
            "Check its settings."
        ) from error
    finally:
        if collecting:
            gc.enable()


@dataclass
class Batch:
    step: int  # its number in the pipeline
    wanted: frozenset[str]
    jobs: list[Job]
    sharers: int = 1  # batches that have the device at once
    spent: float = 0.0  # seconds of the whole device
    storing_seconds: float = 0.0


class Device:
    """Batches run on threads of their own, so the main one is free to feed workers.

    Only the models that make the ``needed`` outputs are loaded.
    """

    def __init__(self, pipeline: Pipeline, needed: Set[str], resolved: Resolved, writer: Writer) -> None:
        self._pipeline, self.streams = pipeline, Streams(pipeline, writer)
        used = batched_steps(pipeline, needed)
        self.name = choose_device(resolved.device, resolved.shard) if used else "cpu"
        if names := dict.fromkeys(f"stages.{step.name}" for step in used.values()):
            log.info("Loading the model of %s.", " and of ".join(names))
        self._models = {number: load_model(step, self.name) for number, step in used.items()}
        stages = {number: cast(DeviceStage, step.stage) for number, step in used.items()}
        self._budgets = {number: stage.seconds_per_batch(self.name) for number, stage in stages.items()}
        self._pools: dict[tuple[int, frozenset[str]], list[Job]] = defaultdict(list)
        self._running: dict[int, Batch] = {}  # by thread, oldest first
        self._watched: Batch | None = None
        self._still = self._held = 0.0
        self.batches: deque[Future[Batch]] = deque()
        side_by_side = self.name == "cpu" and all(stages[n].is_thread_safe(self._models[n]) for n in used)
        cores = cores_for_models() if used else None
        self._threads = DeviceThreads(self._run, self.name, cores, side_by_side=side_by_side)

    def watch(self, elapsed: float, timeout: float) -> None:
        """Stop the run if one batch hangs. A thread cannot be killed, so there is no going on."""
        oldest = next(iter(self._running.copy().values()), None)
        self._still = self._still + elapsed if oldest is self._watched else 0.0
        self._watched = oldest
        if oldest and self._still > timeout * (1 + _seconds(oldest.step, oldest.jobs) / 60):
            names = ", ".join(job.item.id for job in oldest.jobs[:5])
            raise RunError(
                f"A batch has run on {self.name} for {self._still:.0f} s without a result ({names}). Check the device, "
                "exclude the clip or raise timeout, and run again; finished work is kept."
            )

    @property
    def running(self) -> list[Job]:
        return [job for batch in self._running.copy().values() for job in batch.jobs]

    @property
    def idle(self) -> bool:
        return not self.batches and not self._pools

    @property
    def full(self) -> bool:
        """Workers wait while this holds, so memory follows the batch and not the corpus."""
        return self._held > 2 * (_SORTED_BATCHES + self._threads.count - 1) * sum(self._budgets.values())

    def add(self, job: Job) -> None:
        """For each of the steps that a worker has prepared it for."""
        job.seconds_streamed = 0.0
        for number in job.for_device:
            wanted = frozenset(output.name for output in self._pipeline.steps[number].outputs) & job.missing
            self._pools[number, wanted].append(job)
            self._held += self._held_by(number, [job])

    def launch(self, *, more_to_come: bool) -> None:
        """Queue the pools that are large enough; if the device would otherwise wait in vain, all of them."""
        count = self._threads.count
        is_starved = not more_to_come and len(self.batches) <= count
        due = []
        for (number, wanted), pool in list(self._pools.items()):
            if is_starved or _seconds(number, pool) >= _SORTED_BATCHES * self._budgets[number]:
                del self._pools[number, wanted]
                pool.sort(key=lambda job: -job.for_device[number].seconds)
                due += [Batch(number, wanted, jobs) for jobs in self._within_budget(number, pool)]
        for batch in due:
            batch.sharers = min(len(self.batches) + len(due), count) if is_starved else count
        self.batches.extend(self._threads.submit(batch, batch.sharers) for batch in due)

    def take(self) -> Batch | None:
        """The oldest batch if it is done. Each job's part in it then has its results or its error."""
        if not (self.batches and self.batches[0].done()):
            return None
        batch = self.batches.popleft().result()
        self._held = 0.0 if self.idle else self._held - self._held_by(batch.step, batch.jobs)
        return batch

    def _run(self, batch: Batch) -> Batch:
        started = time.perf_counter()
        self._running[threading.get_ident()] = batch
        for jobs in self._within_budget(batch.step, batch.jobs):  # the budget may have shrunk since they were queued
            self._compute(batch.step, batch.wanted, jobs)
        del self._running[threading.get_ident()]
        batch.spent = (time.perf_counter() - started) / batch.sharers
        return batch

    def _compute(self, number: int, wanted: frozenset[str], jobs: list[Job]) -> None:
        """A batch that fails is halved until the clip at fault is alone."""
        step = self._pipeline.steps[number]
        stage = cast(DeviceStage, step.stage)
        try:
            with contextlib.ExitStack() as stack:
                inputs = [
                    stack.enter_context(self.streams.opened(job, step))
                    if step.reads_by_itself
                    else job.for_device[number].prepared
                    for job in jobs
                ]
                given = stage.compute_batch(self._models[number], inputs, wanted)
            given = [{}] * len(jobs) if step.is_filter and given is None else given
            if not is_built_in(type(step.stage)):
                given = [_copied(result, wanted) for result in given]
            results = list(zip(jobs, given, strict=True))
        except Exception as error:
            failure = as_clip_error(error, step.name, jobs[0].item.source)
            if is_out_of_memory(error) and len(jobs) > 1:
                self._budgets[number] = min(self._budgets[number], _seconds(number, jobs) / 2)
        else:
            for job, result in results:
                job.for_device[number].results = result
                job.for_device[number].prepared = None
            return
        # Out here the traceback, and with it the failed batch's memory, has been let go.
        if len(jobs) == 1:
            jobs[0].for_device[number].error = failure
        else:
            self._compute(number, wanted, jobs[: len(jobs) // 2])
            self._compute(number, wanted, jobs[len(jobs) // 2 :])

    def _streams(self, number: int) -> bool:
        return self._pipeline.steps[number].reads_by_itself

    def _held_by(self, number: int, jobs: list[Job]) -> float:
        """A recording that is streamed counts as one full batch, however long it is."""
        return len(jobs) * self._budgets[number] if self._streams(number) else _seconds(number, jobs)

    def _within_budget(self, number: int, jobs: list[Job]) -> list[list[Job]]:
        """Batches that hold no more than the step's seconds when padded to their first, longest clip."""
        batches: list[list[Job]] = []
        for job in jobs:
            may_join = batches and not self._streams(number)
            if may_join and (len(batches[-1]) + 1) * _seconds(number, batches[-1][:1]) <= self._budgets[number]:
                batches[-1].append(job)
            else:
                batches.append([job])
        return batches

    def close(self) -> None:
        self.streams.close()
        for future in self.batches:
            future.cancel()
        self._threads.close()
        self._models.clear()


def _seconds(number: int, jobs: Iterable[Job]) -> float:
    return sum(job.for_device[number].seconds for job in jobs)


def _copied(results: Any, wanted: Set[str]) -> Any:
    """Results are stored while the next batch runs, and a stage may fill the same buffers again."""
    if isinstance(results, Waveform):
        return copy.deepcopy(results)
    if not isinstance(results, Mapping) or wanted.isdisjoint(results):
        return results  # they are refused when they are checked
    return {
        name: np.asarray(value).copy("K") if hasattr(value, "__array__") else copy.deepcopy(value)
        for name, value in results.items()
        if name in wanted
    }
