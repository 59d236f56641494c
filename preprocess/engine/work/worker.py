"""What a worker does: decode a clip, run its CPU stages, write the results, and prepare it for the device."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from preprocess.audio.file import AudioFile
from preprocess.audio.source import io_error
from preprocess.audio.waveform import Waveform
from preprocess.dsp.types import Array, Samples
from preprocess.engine.plan.assess import DECODE, WRITE, Job, origin_of, set_reject
from preprocess.engine.work.decode import ClipAudio, LengthError
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.plan.recheck import recheck
from preprocess.engine.work.results import as_clip_error, checked, store_results
from preprocess.engine.recipe.steps import Step
from preprocess.errors import ClipError
from preprocess.hashing import hash_bytes, hash_file, signature
from preprocess.stages.base import ClipStage, DeviceStage
from preprocess.stages.clip import Clip, Material
from preprocess.store import codec
from preprocess.store.files import Store
from preprocess.store.journal import Stored

_START_UP_SECONDS = 0.5


@dataclass
class Outcome:
    jobs: list[Job] = field(default_factory=list)
    # For each job, what the device stages that can run next need, by their number in the pipeline.
    prepared: list[dict[int, Any]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    # The part of ``seconds`` that was a stage's slow first call in this worker, as when it imports or compiles.
    start_up: dict[str, float] = field(default_factory=dict)


class Worker:
    """``report`` is told the job's position and the stage whenever there is progress."""

    def __init__(self, pipeline: Pipeline, store: Store, report: Callable[[int, str], None]) -> None:
        self._pipeline, self._store, self._report = pipeline, store, report
        # The last source stays open, since the next job may be another segment of it.
        self._source, self._content = ("", ""), ""
        self._file: AudioFile | None = None
        self._position, self._stage, self._since = 0, DECODE, 0.0
        self._outcome, self._begun = Outcome(), set[str]()

    def run(self, jobs: list[Job]) -> Outcome:
        outcome = self._outcome = Outcome(jobs)
        self._since = time.perf_counter()
        for self._position, job in enumerate(jobs):
            try:
                outcome.prepared.append(self._process(job))
            except Exception as error:
                stage = error.stage if isinstance(error, LengthError) else self._stage
                set_reject(job.entry, job.item, self._pipeline, stage, as_clip_error(error, stage, job.item.source))
                if stage == DECODE and job.former:  # as when a file is being copied, so the old one may come back
                    job.entry.outputs = job.former | job.entry.outputs
                outcome.prepared.append({})
            self._enter(DECODE)
        return outcome

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _process(self, job: Job) -> dict[int, Any]:
        self._enter(DECODE)
        item, entry, pipeline = job.item, job.entry, self._pipeline
        audio = ClipAudio(item, pipeline, lambda: self._open(job))

        def blocks() -> Iterator[tuple[Samples, int]]:
            for block in audio.blocks():
                self._tick()
                yield block

        def waveform() -> Waveform:
            stage = self._stage
            self._enter(DECODE)
            decoded = audio.waveform()
            self._enter(stage)
            return decoded

        if job.is_recheck:
            recheck(entry, audio.facts() | {"origin": origin_of(item, entry)}, self._open(job), pipeline)
        if entry.facts is None:
            entry.facts = audio.facts() | {"origin": origin_of(item, entry)}
        made: dict[str, Array] = {}
        material = Material(
            item.id,
            pipeline.grid,
            entry.facts["num_samples"],
            waveform,
            blocks,
            lambda name: made[name] if name in made else self._load(job, name),
            item.get,
        )
        prepared = {}
        for number, step in enumerate(pipeline.steps):
            if is_due(step, job.missing - made.keys()):
                self._enter(step.name)
                clip = Clip(material, step.inputs, step.fields)
                if isinstance(step.stage, ClipStage):
                    made |= checked(step, step.stage.compute(clip), job.missing, clip.num_frames, item.source)
                elif isinstance(step.stage, DeviceStage):
                    prepared[number] = step.stage.prepare(clip)
        if made:
            self._enter(WRITE)
            store_results(job, made, pipeline, self._store)
        return prepared

    def _open(self, job: Job) -> AudioFile:
        """The job's source, hashed first: a change after that shows in its signature at the next run."""
        source, entry = job.item.source, job.entry
        try:
            seen = signature(source)[0]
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
                    self._content = self._content or _hash_regular(source, self._tick)
                    entry.seen, entry.content = seen, self._content
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                raise
            raise io_error(source, error) from None
        return self._file

    def _load(self, job: Job, name: str) -> Array:
        feature, stored = self._pipeline.features[name], Stored(*job.entry.outputs[name])
        data = self._store.get(feature.placement.file(job.entry.stem), stored.size, stored.receipt)
        if hash_bytes(data) != stored.checksum:
            del job.entry.outputs[name]
            raise ClipError("io_error", f"The stored {name} of {job.item.id} is damaged. The next run rebuilds it.")
        return codec.decode(data, feature.placement, feature.output.dtype)

    def _enter(self, stage: str) -> None:
        now = time.perf_counter()
        self._count(self._stage, now - self._since)
        self._stage, self._since = stage, now
        self._tick()

    def _count(self, stage: str, seconds: float) -> None:
        outcome = self._outcome
        outcome.seconds[stage] = outcome.seconds.get(stage, 0.0) + seconds
        if stage not in self._begun and seconds > _START_UP_SECONDS:
            job, outcome.start_up[stage] = outcome.jobs[self._position], seconds
            job.stages = tuple(name for name in job.stages if name != stage)  # it says nothing of the stage's speed
        self._begun.add(stage)

    def _tick(self) -> None:
        self._report(self._position, self._stage)


def _hash_regular(path: str, tick: Callable[[], None]) -> str:
    """A pipe or device would never end."""
    return hash_file(path, tick) if os.path.isfile(path) else "none"


def is_due(step: Step, missing: set[str]) -> bool:
    return any(output.name in missing for output in step.outputs) and missing.isdisjoint(step.inputs)
