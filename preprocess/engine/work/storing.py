"""Checking and writing the device's results on threads of their own.

Most of that time goes on transposing and writing them, which release the interpreter's lock. So it holds up neither the
main thread, which feeds the workers, nor the one that runs the model.
"""

import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.device import Batch
from preprocess.engine.work.results import accepted, as_clip_error, store_results
from preprocess.store.journal.writer import Writer

_MOST_THREADS = 8


class Storing:
    def __init__(self, pipeline: Pipeline, writer: Writer, threads: int) -> None:
        self._pipeline, self._writer, self._threads = pipeline, writer, min(threads, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "preprocess-storing")  # it starts no thread until it is used
        self._own = threading.local()
        self.batches: deque[Future[Batch]] = deque()

    @property
    def has_room(self) -> bool:
        """Without it, batches stay with the device, which then holds the workers back."""
        return len(self.batches) <= self._threads

    def add(self, batch: Batch) -> None:
        self.batches.append(self._pool.submit(self._store, batch))

    def take(self) -> Batch | None:
        """The oldest batch if it is stored."""
        return self.batches.popleft().result() if self.batches and self.batches[0].done() else None

    def _store(self, batch: Batch) -> Batch:
        started = time.perf_counter()
        pipeline = self._pipeline
        step = pipeline.steps[batch.step]
        if not hasattr(self._own, "store"):  # a store has one file in progress
            self._own.store = pipeline.layout.store(str(self._writer.root), str(self._writer.scratch))
        for job in batch.jobs:
            work = job.for_device[batch.step]
            try:
                if not work.error:
                    store_results(
                        job, accepted(step, work.results, job, pipeline, work.trace), pipeline, self._own.store
                    )
            except Exception as error:
                work.error = as_clip_error(error, step.name, job.item.source)
            work.results = None
        batch.storing_seconds = time.perf_counter() - started
        return batch

    def close(self) -> None:
        """No file may be written once the run has given up its claim."""
        self._pool.shutdown(wait=True, cancel_futures=True)
