"""A clip's audio: decoded, passed along the stages that change it, and kept within full scale."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from preprocess.audio.file import AudioFile
from preprocess.audio.repair import HIGHEST_PEAK, Repair, gain_to_fit, offset_to_remove
from preprocess.audio.resample import resampled_length
from preprocess.audio.waveform import Sound, Trace
from preprocess.corpus.item import Item
from preprocess.dsp.grid import Grid
from preprocess.dsp.level import peak
from preprocess.dsp.measures import measure
from preprocess.dsp.types import Samples
from preprocess.engine.job import DECODE, Job, listed_origin
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Kind, Step
from preprocess.engine.work.decode import ListedSpan, require_long_enough, require_within_limits
from preprocess.engine.work.results import checked_sound
from preprocess.errors import ClipError
from preprocess.stages.api import AudioStage, Clip
from preprocess.stages.api.clip import Contents, opened_to
from preprocess.store.journal.journal import Facts

_SETTLING = 0.1  # seconds read past what the stages use, so that the resampler does not take that for the end
_LOUDEST_DB = 6.0  # of the loud parts; a square wave at full scale has 0
_SAFE_PEAK = 0.5  # from which resampling does not overshoot full scale
_LEAST_STRETCH = 0.001  # seconds; less comes of rounding to another rate


@dataclass
class LastSpan:
    """The samples that a worker decoded last, so that a clip and its variants cost one decode between them."""

    key: object = None
    sound: Sound | None = None


class ClipAudio:
    """Each part of it is made on first use, and once.

    ``stored`` gives the audio that a step has made before. ``enter`` is told which stage's work begins, and returns the
    one before.
    """

    def __init__(
        self,
        job: Job,
        pipeline: Pipeline,
        file: Callable[[], AudioFile],
        stored: Callable[[str], Sound],
        last: LastSpan,
        enter: Callable[[str], str],
    ) -> None:
        self._job = job
        self._pipeline = pipeline
        self._file = file
        self._stored = stored
        self._last = last if pipeline.variant_steps else LastSpan()
        self._enter = enter
        self._links = _links_of(job.item, pipeline)
        self._final: Sound | None = None

    def final(self) -> Sound:
        """As the stages that compute see it."""
        if self._final is None:
            stage = self._enter(DECODE)
            sound = self._after(len(self._links))
            self._final = self._within_full_scale(sound) if self._pipeline.repairs else sound
            self._enter(stage)
        return self._final

    def given_to(self, step: Step) -> tuple[Clip, Trace]:
        """For a step that replaces the audio: its clip, and that clip's trace."""
        stage = self._enter(DECODE)
        position = next(number for number, link in enumerate(self._links) if link[0].name == step.name)
        sound = self._after(position)
        self._enter(stage)
        return self._clip(sound, *self._links[position]), sound.trace

    def blocks(self) -> Iterator[tuple[Samples, int]]:
        if self._links:
            return Contents(lambda: self.final().waveform).blocks()
        span = ListedSpan(self._job.item, self._file(), self._pipeline)
        return span.blocks(Repair.of(self._job.facts.repair or {}))

    def channel_blocks(self) -> Iterator[tuple[Samples, int]]:
        if self._links:
            return Contents(lambda: self.final().waveform).channel_blocks()
        span = ListedSpan(self._job.item, self._file(), self._pipeline)
        return span.channel_blocks(Repair.of(self._job.facts.repair or {}))

    def _after(self, count: int) -> Sound:
        """So many of the links. It begins at the last of them whose audio is stored."""
        if count == 0:
            return self._decoded()
        step, item = self._links[count - 1]
        if step.outputs:
            sound = self._stored(step.outputs[0].name)
            require_within_limits(sound.trace.listed_duration or 0.0, item, self._pipeline)
            return sound
        given = self._after(count - 1)
        sound = self._transformed(given, step, item)
        # Trimming and normalising may bring out an offset that was slight. In new samples it is the stage's own doing.
        is_as_given = np.may_share_memory(sound.waveform.samples, given.waveform.samples)
        if (
            is_as_given
            and self._pipeline.repairs
            and (offset := offset_to_remove(sound.waveform.samples, sound.waveform.gain))
        ):
            waveform = given.waveform.with_samples(given.waveform.samples - np.float32(offset))
            trace = replace(given.trace, repair=given.trace.repair.followed_by(offset))
            sound = self._transformed(Sound(waveform, trace), step, item)
        return sound

    def _transformed(self, given: Sound, step: Step, item: Item) -> Sound:
        self._enter(step.name)
        waveform = cast(AudioStage, step.stage).transform(self._clip(given, step, item))
        sound = checked_sound(step, waveform, given.trace, item.id)
        self._enter(DECODE)
        return sound

    def _clip(self, sound: Sound, step: Step, item: Item) -> Clip:
        grid = Grid(self._pipeline.grid.sample_rate, hop_length=1)  # no framing, since none is in the audio's key
        length = sound.waveform.length(grid.sample_rate)
        if (least := step.stage.min_samples(grid)) > 1:
            require_long_enough(length, grid.sample_rate, (least, step.name), item.source)
        clip = Clip(item.id, item.source, grid, length, _Unfinished(sound, item, step))
        return opened_to(clip, (), (*step.fields, *step.gives), ())

    def _decoded(self) -> Sound:
        item, file, seconds = self._job.item, self._file(), self._seconds_needed()
        key = file, item.offset, item.duration, item.rounded, item.channel, seconds
        if self._last.key != key or self._last.sound is None:
            self._last.key, self._last.sound = key, None  # so that two spans are never held at once
            self._last.sound = ListedSpan(item, file, self._pipeline).read(seconds)
        return self._last.sound

    def _seconds_needed(self) -> float | None:
        """Of the clip's start, or None for all. Stored audio must know the whole length, for limits that come later."""
        if self._job.item.variant or self._pipeline.stored_audio:
            return None
        if self._links:
            return self._links[0][0].stage.seconds_read()
        return self._pipeline.seconds_read and self._pipeline.seconds_read + _SETTLING

    def _within_full_scale(self, sound: Sound) -> Sound:
        waveform = sound.waveform
        highest = peak(waveform.samples) * waveform.gain
        if highest > _SAFE_PEAK and not self._pipeline.streams:
            resampled = peak(waveform.at(self._pipeline.grid.sample_rate))
            highest = max(highest, resampled) if waveform.gain == 1 else resampled  # a gain is for that rate alone
        if (gain := gain_to_fit(highest)) == 1:
            return sound
        trace = replace(sound.trace, repair=sound.trace.repair.followed_by(gain=gain))
        return Sound(replace(waveform, gain=waveform.gain * gain, attenuation=gain), trace)

    def facts(self) -> Facts:
        pipeline, item = self._pipeline, self._job.item
        rate = pipeline.grid.sample_rate
        is_streamed = pipeline.streams and not item.variant
        if is_streamed:
            trace = ListedSpan(item, self._file(), pipeline).survey()
            samples = resampled_length(round(trace.seconds * trace.sample_rate), trace.sample_rate, rate)
        else:
            waveform, trace = self.final()
            if pipeline.seconds_read:
                waveform = replace(waveform, start=0.0).cut(0, round(pipeline.seconds_read * waveform.sample_rate))
                trace = trace.followed_by(waveform)
            samples = waveform.length(rate)
        require_long_enough(samples, rate, pipeline.shortest, item.source)
        first = round(trace.start * trace.source_rate)
        duration = (round(trace.end * trace.source_rate) - first) / trace.source_rate
        return Facts(
            key=pipeline.facts_key,
            origin=listed_origin(item, self._job.entry, pipeline.audio_fields),
            offset=first / trace.source_rate,
            duration=duration,
            num_samples=samples,
            listed_duration=trace.listed_duration,
            measures=None if is_streamed else self._measures(),
            repair=trace.repair.as_fields() if pipeline.repairs else None,
            stretched_duration=trace.seconds if abs(trace.seconds - duration) >= _LEAST_STRETCH else None,
            variant_fields=trace.fields or None,
            tracks=trace.tracks,
            gap_seconds=trace.gap_seconds,
        )

    def _measures(self) -> dict[str, Any]:
        """It refuses a clip that is on another scale than -1 to 1."""
        waveform = self.final().waveform
        measures = measure(waveform.samples, waveform.sample_rate, waveform.gain)
        if waveform.loudness_shortfall:
            measures["loudness_shortfall"] = round(waveform.loudness_shortfall, 1)
        gain = waveform.gain / waveform.attenuation
        is_loud = gain > 0 and measures["level_db"] + 20 * math.log10(gain) > _LOUDEST_DB
        highest = peak(waveform.samples) * gain
        if is_loud or (self._pipeline.repairs and highest > HIGHEST_PEAK):
            raise ClipError(
                "too_loud",
                f"{self._job.item.source} reaches {highest:.3g} where full scale is 1, as when integer samples are "
                "given as floats. Scale its samples to lie from -1 to 1, or run the recipe with "
                "stages.audio.normalize=peak.",
            )
        return measures


class _Unfinished(Contents):
    """A clip on its way along the stages that change its audio."""

    def __init__(self, sound: Sound, item: Item, step: Step) -> None:
        super().__init__(lambda: sound.waveform)
        self.timing = sound.trace.start, sound.trace.scale
        self._item = item
        self._found = {name: value for name, value in sound.trace.fields.items() if name in step.gives}

    def field(self, name: str) -> Any:
        return self._found[name] if name in self._found else self._item.get(name)


def _links_of(item: Item, pipeline: Pipeline) -> list[tuple[Step, Item]]:
    """The steps that change this clip's audio, in order. Each that varies it comes with the variant that it made."""
    links = []
    variant = item
    for step in reversed(pipeline.audio_chain):
        if step.kind is not Kind.VARY:
            links.append((step, item))
        elif variant.variant and variant.variant.stage == step.name:
            links.append((step, variant))
            variant = variant.variant.parent
    return links[::-1]
