"""The one loop over a clip's steps, for workers and for ``Extractor``."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, cast

from preprocess.audio.waveform import Trace
from preprocess.dsp.types import Array, Samples
from preprocess.engine.job import DECODE, DeviceWork, Job
from preprocess.engine.recipe.steps import Kind, Step
from preprocess.engine.work.clip_audio import ClipAudio
from preprocess.engine.work.reader import Reader
from preprocess.engine.work.results import accepted
from preprocess.stages.api import AudioStage, Clip, ClipStage, DeviceStage, SegmentStage
from preprocess.stages.api.clip import Contents, opened_to
from preprocess.store.journal.partial import PartialResults


class ClipWork:
    def __init__(self, job: Job, reader: Reader, partial_results: PartialResults | None = None) -> None:
        self._job = job
        self._reader = reader
        self._pipeline = reader.pipeline
        self.made: dict[str, Any] = {}
        result = partial(_result, job, reader, self.made)
        self.audio = ClipAudio(job, self._pipeline, partial(reader.file, job), result, reader.last_span, reader.enter)
        self._contents = _JobContents(job, self.audio, result, reader.tick, partial_results)
        self._clip: Clip | None = None

    def run(self, models: Mapping[int, Any] | None = None) -> Iterator[dict[str, Any]]:
        """Runs the steps that are due, and gives what is to be stored: each new audio at once, and then the rest.

        Batched steps are left in the job's ``for_device``, unless their ``models`` are here, by the steps' numbers.
        """
        job = self._job
        values: dict[str, Any] = {}
        for number, step in enumerate(self._pipeline.steps):
            if not self._is_due(step):
                continue
            if step.kind is Kind.CUT and values:  # they hold even if it finds no segment
                yield values
                values = {}
            if step.changes_audio:
                self._reader.enter(step.name)
                clip, trace = self.audio.given_to(step)
            else:
                clip, trace = self.clip(step), None
                self._reader.enter(step.name)
            if step.is_batched and models is None:
                job.for_device[number] = _device_work(step, clip, trace)
                if step.changes_audio:
                    return  # all else waits for it
                continue
            results = accepted(step, self._results(step, clip, (models or {}).get(number)), job, self._pipeline, trace)
            self.made |= results
            if step.changes_audio:
                yield results
            else:
                values |= results
        self._find_facts()
        if values:
            yield values

    def _is_due(self, step: Step) -> bool:
        missing = self._job.missing - self.made.keys()
        return any(output.name in missing for output in step.outputs) and missing.isdisjoint(step.needs)

    def _results(self, step: Step, clip: Clip, model: Any) -> Any:
        stage = step.stage
        if isinstance(stage, DeviceStage):
            wanted = self._job.missing & {output.name for output in step.outputs}
            return stage.compute_batch(model, [clip if step.reads_by_itself else stage.prepare(clip)], wanted)[0]
        if step.kind is Kind.REPLACE_AUDIO:
            return cast(AudioStage, stage).transform(clip)
        if step.kind is Kind.CUT:
            return cast(SegmentStage, stage).segments(clip)
        return cast(ClipStage, stage).compute(clip)

    def _find_facts(self) -> None:
        if self._job.entry.facts is None:
            self._reader.enter(DECODE)
            self._job.entry.facts = self.audio.facts()

    def clip(self, step: Step) -> Clip:
        """As a step that leaves the audio alone may see it."""
        if self._clip is None:
            self._find_facts()
            item, facts = self._job.item, self._job.facts
            self._contents.timing = facts.offset, (facts.duration / facts.seconds if facts.seconds else 1.0)
            self._clip = Clip(item.id, item.source, self._pipeline.grid, facts.num_samples, self._contents)
        return opened_to(self._clip, step.inputs, step.fields, step.fields_from_stages)


class _JobContents(Contents):
    """It refers to no clip, so that a clip's samples are freed at once, and not by the collector of cycles."""

    def __init__(
        self,
        job: Job,
        audio: ClipAudio,
        result: Callable[[str], Any],
        tick: Callable[[], None],
        partial_results: PartialResults | None,
    ) -> None:
        super().__init__(lambda: audio.final().waveform)
        self._job = job
        self._audio = audio
        self._result = result
        self._tick = tick
        self._partial_results = partial_results
        self._seconds_read = 0.0

    def blocks(self) -> Iterator[tuple[Samples, int]]:
        return self._watched(self._audio.blocks())

    def channel_blocks(self) -> Iterator[tuple[Samples, int]]:
        return self._watched(self._audio.channel_blocks())

    def _watched(self, blocks: Iterator[tuple[Samples, int]]) -> Iterator[tuple[Samples, int]]:
        self._seconds_read = 0.0
        for samples, rate in blocks:
            self._tick()
            yield samples, rate
            self._seconds_read += samples.shape[-1] / rate

    def result(self, name: str) -> Any:
        return self._result(name)

    def field(self, name: str) -> Any:
        return self._job.item.get(name)

    def resumable(self, number: int, compute: Callable[[], Array]) -> Array:
        part = self._partial_results.get(number, compute) if self._partial_results else compute()
        self._job.seconds_streamed = self._seconds_read  # only now, since a stage may read minutes ahead of its model
        return part


def _result(job: Job, reader: Reader, made: Mapping[str, Any], name: str) -> Any:
    if job.item.corrected and name in job.item.corrected.fields:
        return job.item.corrected.fields[name]
    if name not in made:
        return reader.load(job, name)
    return made[name].astype("float32") if name in reader.pipeline.halved else made[name]


def _device_work(step: Step, clip: Clip, trace: Trace | None) -> DeviceWork:
    prepared = None if step.reads_by_itself else cast(DeviceStage, step.stage).prepare(clip)
    return DeviceWork(clip.seconds, prepared, trace)
