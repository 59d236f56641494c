"""The device stages: their models, length-sorted batches, and a thread that keeps the device busy."""

import gc
import logging
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, cast

from preprocess.dsp.types import Array
from preprocess.engine.plan.assess import Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.results import as_clip_error, checked, is_out_of_memory
from preprocess.engine.plan.shard import Shard, local_rank, usable_cpus
from preprocess.engine.recipe.steps import Step
from preprocess.errors import ClipError, PreprocessError, RunError, SettingsError
from preprocess.stages.base import DeviceStage

log = logging.getLogger(__name__)
_CLOSE_SECONDS = 2.0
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
        log.info(
            "Using 1 of %d GPUs. To use all, start this with: torchrun --standalone "
            "--nproc-per-node=%d -m preprocess ...",
            count,
            count,
        )
    torch.cuda.set_device(index)
    return f"cuda:{index}"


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
class Piece:
    """One clip's input to one device stage, and then the result."""

    job: Job
    prepared: Any
    seconds: float
    wanted: frozenset[str]
    result: dict[str, Array] | ClipError | None = None


@dataclass
class Batch:
    step: Step
    pieces: list[Piece]
    spent: float = 0.0


class Device:
    """Batches run on one thread, so the main one is free to feed workers and write results."""

    def __init__(self, pipeline: Pipeline, needed: Iterable[str], wanted: str, shard: Shard) -> None:
        self._pipeline = pipeline
        steps = {pipeline.steps.index(pipeline.features[name].step) for name in needed}
        used = sorted(number for number in steps if isinstance(pipeline.steps[number].stage, DeviceStage))
        self.name = choose_device(wanted, shard) if used else "cpu"
        self._models = {number: load_model(pipeline.steps[number], self.name) for number in used}
        self._budgets = {n: cast(DeviceStage, pipeline.steps[n].stage).seconds_per_batch(self.name) for n in used}
        self._pools: dict[tuple[int, frozenset[str]], list[Piece]] = defaultdict(list)
        self._inbox: SimpleQueue[tuple[int, list[Piece], Future[Batch]] | None] = SimpleQueue()
        self._running: list[Piece] = []
        self._watched, self._still = self._running, 0.0
        self._held = 0.0
        self.batches: deque[Future[Batch]] = deque()
        ready: Future[None] = Future()
        # A daemon, so that a hung model cannot keep the process from ending.
        self._thread = threading.Thread(target=self._serve, args=(ready,), name="preprocess-device", daemon=True)
        self._thread.start()
        # Waited for, since it imports joblib as starting a worker does, and two threads cannot do that at once.
        if error := ready.exception():
            raise RunError(
                f"PyTorch cannot be set up on {self.name}: {type(error).__name__}: {error}. Check the device and "
                "run again; finished work is kept."
            ) from error

    def _serve(self, ready: Future[None]) -> None:
        try:
            if self._models and (torch := sys.modules.get("torch")):  # both settings belong to the thread
                torch.set_num_threads(usable_cpus())
                if self.name != "cpu":
                    torch.cuda.set_device(self.name)
        except BaseException as error:
            ready.set_exception(error)
            return
        ready.set_result(None)
        while order := self._inbox.get():
            number, self._running, future = order
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._run(number, self._running))
                except BaseException as error:
                    future.set_exception(error)
            self._running = []

    def watch(self, elapsed: float, timeout: float) -> None:
        """Stop the run if one batch hangs. A thread cannot be killed, so there is no going on."""
        running = self._running
        self._watched, self._still = running, self._still + elapsed if running is self._watched else 0.0
        if running and self._still > timeout * (1 + sum(piece.seconds for piece in running) / 60):
            names = ", ".join(piece.job.item.id for piece in running[:5])
            raise RunError(
                f"A batch has run on {self.name} for {self._still:.0f} s without a result ({names}). Check the device, "
                "exclude the clip or raise timeout, and run again; finished work is kept."
            )

    @property
    def idle(self) -> bool:
        return not self.batches and not self._pools

    @property
    def full(self) -> bool:
        """Workers wait while this holds, so memory follows the batch and not the corpus."""
        return self._held > 2 * _SORTED_BATCHES * sum(self._budgets.values())

    def add(self, number: int, job: Job, prepared: Any) -> None:
        assert job.entry.facts is not None
        wanted = frozenset(output.name for output in self._pipeline.steps[number].outputs) & job.missing
        seconds = job.entry.facts["num_samples"] / self._pipeline.grid.sample_rate
        self._pools[number, wanted].append(Piece(job, prepared, seconds, wanted))
        self._held += seconds

    def launch(self, *, starved: bool) -> None:
        """Queue the pools that are large enough; if the device would otherwise wait in vain, all of them."""
        for (number, wanted), pool in list(self._pools.items()):
            if starved or sum(piece.seconds for piece in pool) >= _SORTED_BATCHES * self._budgets[number]:
                del self._pools[number, wanted]
                for pieces in _cut(sorted(pool, key=lambda piece: -piece.seconds), self._budgets[number]):
                    self.batches.append(Future())
                    self._inbox.put((number, pieces, self.batches[-1]))

    def take(self) -> Batch | None:
        if not (self.batches and self.batches[0].done()):
            return None
        batch = self.batches.popleft().result()
        self._held = 0.0 if self.idle else self._held - sum(piece.seconds for piece in batch.pieces)
        return batch

    def _run(self, number: int, pieces: list[Piece]) -> Batch:
        started = time.perf_counter()
        for part in _cut(pieces, self._budgets[number]):  # the budget may have shrunk since they were queued
            self._compute(number, part)
        return Batch(self._pipeline.steps[number], pieces, time.perf_counter() - started)

    def _compute(self, number: int, pieces: list[Piece]) -> None:
        """A batch that fails is halved until the clip at fault is alone."""
        step, grid = self._pipeline.steps[number], self._pipeline.grid
        try:
            stage, batch = cast(DeviceStage, step.stage), [piece.prepared for piece in pieces]
            results = list(zip(pieces, stage.compute_batch(self._models[number], batch, pieces[0].wanted), strict=True))
        except Exception as error:
            failure = as_clip_error(error, step.name, pieces[0].job.item.source)
            if is_out_of_memory(error) and len(pieces) > 1:
                self._budgets[number] = min(self._budgets[number], sum(piece.seconds for piece in pieces) / 2)
        else:
            for piece, result in results:
                job, piece.prepared = piece.job, None
                frames = grid.frames((job.entry.facts or {})["num_samples"])
                try:
                    piece.result = checked(step, result, piece.wanted, frames, job.item.source)
                except Exception as error:
                    piece.result = as_clip_error(error, step.name, job.item.source)
            return
        # Out here the traceback, and with it the failed batch's memory, has been let go.
        if len(pieces) == 1:
            pieces[0].result = failure
        else:
            self._compute(number, pieces[: len(pieces) // 2])
            self._compute(number, pieces[len(pieces) // 2 :])

    def close(self) -> None:
        for future in self.batches:
            future.cancel()
        self._inbox.put(None)
        self._thread.join(_CLOSE_SECONDS)
        self._models.clear()


def _cut(pieces: list[Piece], budget: float) -> list[list[Piece]]:
    """Batches of at most ``budget`` seconds when padded to their first, longest piece."""
    batches: list[list[Piece]] = []
    for piece in pieces:
        if batches and (len(batches[-1]) + 1) * batches[-1][0].seconds <= budget:
            batches[-1].append(piece)
        else:
            batches.append([piece])
    return batches
