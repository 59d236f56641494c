"""Recordings that a device stage reads by itself, since they may be too long to be sent to it."""

import contextlib
from collections.abc import Iterator

from preprocess.engine.job import Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Step
from preprocess.engine.work.clip_work import ClipWork
from preprocess.engine.work.reader import Reader
from preprocess.errors import RunError
from preprocess.stages.api import Clip
from preprocess.store.journal.partial import PartialResults
from preprocess.store.journal.writer import Writer
from preprocess.util.hashing import hash_value


class Streams:
    def __init__(self, pipeline: Pipeline, writer: Writer) -> None:
        self._pipeline, self._writer, self._is_closed = pipeline, writer, False

    @contextlib.contextmanager
    def opened(self, job: Job, step: Step) -> Iterator[Clip]:
        store = self._pipeline.layout.store(str(self._writer.root), str(self._writer.scratch))
        with contextlib.closing(Reader(self._pipeline, store, tick=self._require_open)) as reader:
            yield ClipWork(job, reader, self.partial_results(job, step)).clip(step)

    def partial_results(self, job: Job, step: Step) -> PartialResults:
        products = [self._pipeline.products[output.name] for output in step.outputs]
        key = hash_value([job.item.id, [(x.key, job.origin(x)) for x in products]])
        return PartialResults(self._writer.root, self._writer.scratch, key)

    def _require_open(self) -> None:
        if self._is_closed:
            raise RunError("The run has ended.")

    def close(self) -> None:
        """A thread that is still reading stops at its next block."""
        self._is_closed = True
