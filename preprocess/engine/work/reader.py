"""Fetching what a job needs: its source, and what has been stored of it."""

import errno
from collections.abc import Callable
from typing import Any

from preprocess.audio.file import AudioFile
from preprocess.audio.waveform import Sound, Trace, Waveform
from preprocess.engine.job import Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.clip_audio import LastSpan
from preprocess.errors import ClipError
from preprocess.io.errors import io_error
from preprocess.io.location import location_of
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
        self.pipeline = pipeline
        self.enter = enter
        self.tick = tick
        self.last_span = LastSpan()
        self._store = store
        self._source = "", ""  # and its signature
        self._content = ""
        self._file: AudioFile | None = None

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
                    self._content = self._content or location.content_hash(self.tick)
                    entry.seen, entry.content = seen, self._content
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                raise
            raise io_error(source, error) from None
        return self._file

    def load(self, job: Job, name: str) -> Any:
        """A field's value, a feature, or a stage's audio."""
        stored = job.entry.outputs[name]
        if not (placement := self.pipeline.placements.get(name)):
            return stored.value
        data = self._store.get(placement.file(job.entry.stem), stored.size, stored.handle)
        if hash_bytes(data) != stored.checksum:
            del job.entry.outputs[name]
            raise ClipError("io_error", f"The stored {name} of {job.item.id} is damaged. The next run rebuilds it.")
        array = codec.decode(data, placement, self.pipeline.products[name].output.dtype)
        if name not in self.pipeline.stored_audio:
            return array
        trace = Trace.from_json(stored.value)
        return Sound(Waveform(array, trace.sample_rate), trace)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
