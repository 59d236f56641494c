"""Giving stages a job's clip: its audio from the source, and its features and fields from what is made so far."""

import errno
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from preprocess.audio.file import AudioFile
from preprocess.audio.repair import Repair
from preprocess.dsp.types import Array, Samples
from preprocess.engine.job import Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Step
from preprocess.engine.work.decode import ClipAudio, LastSpan
from preprocess.errors import ClipError
from preprocess.io.errors import io_error
from preprocess.io.location import location_of
from preprocess.stages.api.clip import Clip, opened_to
from preprocess.store.files import Store
from preprocess.store.format import codec
from preprocess.util.hashing import hash_bytes


class Reader:
    """The last source stays open, since the next job may be another segment of it.

    ``enter`` is told which stage's work begins, and returns the one before. ``tick`` is called on any progress.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        store: Store,
        enter: Callable[[str], str] = str,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._pipeline, self._store, self._enter, self._tick = pipeline, store, enter, tick
        self._source, self._content = ("", ""), ""
        self._file: AudioFile | None = None
        self._last_span = LastSpan()

    def audio(self, job: Job) -> ClipAudio:
        return ClipAudio(job.item, self._pipeline, lambda: self.file(job), self._last_span, self._enter)

    def clip(
        self,
        job: Job,
        audio: ClipAudio,
        made: Mapping[str, Any],
        resumable: Callable[[int, Callable[[], Array]], Array] | None = None,
    ) -> Callable[[Step], Clip]:
        """The clip as each step may see it. ``made`` holds the results that are not stored yet, as they come."""

        def blocks() -> Iterator[tuple[Samples, int]]:
            job.seconds_streamed = 0.0
            for samples, rate in audio.blocks(Repair.of(job.facts.get("repair", {}))):
                self._tick()
                yield samples, rate
                job.seconds_streamed += len(samples) / rate

        def result(name: str) -> Any:
            if name in made:
                return made[name].astype("float32") if name in self._pipeline.halved else made[name]
            return self._load(job, name) if name in self._pipeline.placements else job.entry.outputs[name].value

        item, grid, length = job.item, self._pipeline.grid, job.facts["num_samples"]
        clip = Clip(
            item.id,
            item.source,
            grid,
            length,
            waveform=audio.waveform,
            blocks=blocks,
            result=result,
            field=item.get,
            resumable=resumable,
        )
        return lambda step: opened_to(clip, step.inputs, step.fields, step.fields_from_stages)

    def file(self, job: Job) -> AudioFile:
        """The job's source, hashed first: a change after that shows in its signature at the next run."""
        source, entry = job.item.source, job.entry
        try:
            location = location_of(source)
            seen = location.signature()[0]
            if self._source != (source, seen):
                self.close()
                self._source, self._content = (source, seen), ""
            if entry.content and entry.seen != seen:
                entry.content = entry.seen = ""
                raise ClipError("io_error", f"{source} changed while the run was reading it. Run again.")
            try:
                self._file = self._file or AudioFile(source)
            finally:
                if not entry.content:
                    self._content = self._content or location.content_hash(self._tick)
                    entry.seen, entry.content = seen, self._content
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                raise
            raise io_error(source, error) from None
        return self._file

    def _load(self, job: Job, name: str) -> Array:
        placement, stored = self._pipeline.placements[name], job.entry.outputs[name]
        data = self._store.get(placement.file(job.entry.stem), stored.size, stored.handle)
        if hash_bytes(data) != stored.checksum:
            del job.entry.outputs[name]
            raise ClipError("io_error", f"The stored {name} of {job.item.id} is damaged. The next run rebuilds it.")
        return codec.decode(data, placement, self._pipeline.products[name].output.dtype)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
