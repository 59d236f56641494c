"""From a listed clip to its waveform, within the recipe's limits on length."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from preprocess.audio.downmix import Downmix
from preprocess.audio.file import AudioFile, join
from preprocess.audio.repair import HIGHEST_PEAK, Repair, with_level_of_stream
from preprocess.audio.resample import resampled_length, resampled_pieces
from preprocess.audio.waveform import Waveform
from preprocess.corpus.item import Item
from preprocess.dsp.level import peak
from preprocess.dsp.measures import measure
from preprocess.dsp.types import Samples
from preprocess.engine.job import DECODE, LengthError
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.shaping import condition, condition_and_repair, vary, without_offset
from preprocess.errors import ClipError

_ROUNDING = 0.1  # seconds by which a listed duration may be below the file's and still mean all of it
_SETTLING = 0.1  # seconds read past what the stages use, so that the resampler does not take that for the end
_OVERRUN = 0.5  # seconds by which a listed segment may pass the file's end, as in Kaldi
_LOUDEST_DB = 6.0  # of the loud parts; a square wave at full scale has 0
_PIECE = 0.1  # seconds, in which the level of a stream is followed


class LastSpan:
    """The samples that a worker decoded last, so that a clip and its variants cost one decode between them."""

    def __init__(self) -> None:
        self.key: object = None
        self.decoded: tuple[Waveform, float | None, Repair] | None = None


class ClipAudio:
    """Decodes on first use, and once. ``listed_duration`` is the clip's length before any change to its audio.

    ``enter`` is told which stage's work begins, and returns the one before.
    """

    def __init__(
        self,
        item: Item,
        pipeline: Pipeline,
        file: Callable[[], AudioFile],
        last: LastSpan | None = None,
        enter: Callable[[str], str] = str,
    ) -> None:
        self._item, self._pipeline, self._file, self._enter = item, pipeline, file, enter
        self._last = last if pipeline.variant_steps else None
        self._waveform: Waveform | None = None
        self._listed_duration: float | None = None
        self._repair = Repair()
        self._variant_fields: dict[str, Any] = {}

    def waveform(self) -> Waveform:
        if self._waveform is None:
            stage = self._enter(DECODE)
            waveform = self._read_once()
            if self._item.variant:
                self._enter(self._item.variant.stage)
                waveform, self._variant_fields = vary(waveform, self._item, self._pipeline)
                self._enter(DECODE)
            if self._pipeline.repairs:
                self._waveform, self._repair = condition_and_repair(waveform, self._repair, self._pipeline)
            else:
                self._waveform = condition(waveform, self._pipeline)
            self._enter(stage)
        return self._waveform

    def _read_once(self) -> Waveform:
        item, last = self._item, self._last
        if last is None:
            return self._read()
        key = self._file(), item.offset, item.duration, item.rounded, item.channel, self._seconds_needed()
        if last.key != key or last.decoded is None:
            last.key, last.decoded = key, None
            last.decoded = self._read(), self._listed_duration, self._repair
        waveform, self._listed_duration, self._repair = last.decoded
        return waveform

    def _seconds_needed(self) -> float | None:
        """Of the clip's start, or None for all. What a variant needs of its original cannot be told."""
        if self._item.variant:
            return None
        if self._pipeline.seconds_read:
            return self._pipeline.seconds_read + _SETTLING
        return self._pipeline.conditioner.seconds_needed() if self._pipeline.conditioner else None

    def blocks(self, repair: Repair) -> Iterator[tuple[Samples, int]]:
        """``repair`` is that of the clip's facts, since a stream cannot wait to find it out."""
        if self._pipeline.conditioning or self._item.variant:
            waveform = self.waveform()
            yield waveform.at(waveform.source_rate), waveform.source_rate
            return
        file = self._file()
        start, count = self._streamed_span(file)
        blocks = file.blocks(start, None if count is None else start + count)
        if self._pipeline.repairs:
            channel = self._item.channel if repair.channel is None else repair.channel
            yield from ((repair.level(file.mono(block, channel)), file.sample_rate) for block in blocks)
            return
        downmix = Downmix(file, self._item.channel)
        yield from ((downmix.mono(block), file.sample_rate) for block in blocks)
        downmix.require_no_cancelling()

    def _repair_of_stream(self, file: AudioFile) -> Repair:
        """It reads the span once, or twice if the plain mean will not do."""
        rate, (start, count) = file.sample_rate, self._streamed_span(file)
        downmix, size = Downmix(file, self._item.channel), round(_PIECE * rate)
        mean = ((downmix.mono(block), rate) for block in file.blocks(start, None if count is None else start + count))
        of_mean = with_level_of_stream(Repair(), resampled_pieces(mean, rate, size))
        if (mix := downmix.repair()) == Repair():
            return of_mean
        return with_level_of_stream(mix, resampled_pieces(self.blocks(mix), rate, size))

    def facts(self) -> dict[str, Any]:
        """What the manifest needs to know."""
        file, pipeline = self._file(), self._pipeline
        streams, stretched = pipeline.streams and not self._item.variant, None
        if streams:
            if pipeline.repairs:  # first, since it also finds the length of a lossy file
                self._repair = self._repair_of_stream(file)
            start, count = self._streamed_span(file)
            length = max(file.length() - start, 0)
            length = length if count is None else min(length, count)
            self._check(file, start, count, length, whole=True)
            samples = resampled_length(length, file.sample_rate, pipeline.grid.sample_rate)
        else:
            waveform = self.waveform()
            if pipeline.seconds_read:
                waveform = waveform.cut(0, round(pipeline.seconds_read * file.sample_rate))
            start, samples = waveform.start, waveform.length(pipeline.grid.sample_rate)
            length = len(waveform.samples) if waveform.source_length is None else waveform.source_length
            if (len(waveform.samples), waveform.source_rate) != (length, file.sample_rate):
                stretched = len(waveform.samples) / waveform.source_rate
        require_long_enough(samples, pipeline, self._item.source)
        facts = {
            "key": pipeline.facts_key,
            "offset": start / file.sample_rate,
            "duration": length / file.sample_rate,
            "num_samples": samples,
            "listed_duration": self._listed_duration,
            "measures": None if streams else self.measures(),
        }
        if pipeline.repairs:
            facts["repair"] = self._repair.as_fields()
        if stretched is not None:
            facts["stretched_duration"] = stretched
        if self._variant_fields:
            facts["variant_fields"] = self._variant_fields
        if file.tracks > 1:
            facts["tracks"] = file.tracks
        if filled := file.filled(start, start + length):
            facts["gap_seconds"] = filled / file.sample_rate
        return facts

    def measures(self) -> dict[str, Any]:
        """It refuses a clip that is on another scale than -1 to 1."""
        waveform = self.waveform()
        measures = measure(waveform.samples, waveform.source_rate, waveform.gain)
        if waveform.loudness_shortfall:
            measures["loudness_shortfall"] = round(waveform.loudness_shortfall, 1)
        gain = waveform.gain / waveform.attenuation
        is_loud = gain > 0 and measures["level_db"] + 20 * math.log10(gain) > _LOUDEST_DB
        highest = peak(waveform.samples) * gain
        if is_loud or (self._pipeline.repairs and highest > HIGHEST_PEAK):
            raise ClipError(
                "too_loud",
                f"{self._item.source} reaches {highest:.3g} where full scale is 1, as when integer samples are given "
                "as floats. Scale its samples to lie from -1 to 1, or run the recipe with stages.audio.normalize=peak.",
            )
        return measures

    def _span(self, file: AudioFile) -> tuple[int, int | None]:
        item, rate = self._item, file.sample_rate
        return round(item.offset * rate), None if item.duration is None else round(item.duration * rate)

    def _streamed_span(self, file: AudioFile) -> tuple[int, int | None]:
        start, count = self._span(file)
        whole = self._item.rounded and count is not None and file.length() <= count + _ROUNDING * file.sample_rate
        return start, None if whole else count

    def _read(self) -> Waveform:
        """Decodes no more than the limits allow and the recipe uses, so memory is bounded whatever the file holds."""
        file, item, longest = self._file(), self._item, self._pipeline.limits[1]
        rate, (start, count) = file.sample_rate, self._span(file)
        stated = None if file.stated_length is None else file.stated_length - start
        expected = stated if count is None else count if stated is None else min(count, stated)
        if longest is not None and expected is not None and expected / rate > longest + _OVERRUN:
            raise self._too_long(expected / rate)
        needed = self._seconds_needed()
        listed = None if count is None else count + item.rounded * round(_ROUNDING * rate)
        bounds = [math.ceil(x * rate) for x in (longest, needed) if x] + ([] if listed is None else [listed])
        stop = start + min(bounds) + (min(bounds) != count) if bounds else None  # one more shows that it goes on
        samples = self._mono(file, start, stop, keep=count is not None)
        if expected is not None and expected < len(samples) - _ROUNDING * rate:  # a chained Ogg file states one link
            expected = count
        ended = stop is None or start + len(samples) < stop
        if count is not None and not (item.rounded and ended):
            samples = samples[:count]
        if ended or len(samples) == count or (longest is not None and len(samples) > longest * rate):
            self._check(file, start, count, len(samples), whole=ended or len(samples) == count)
        elif expected is not None or self._pipeline.limits != (None, None):  # cropped: the rest is only measured
            self._check(file, start, count, file.length() - start if expected is None else expected, whole=True)
        waveform = Waveform(samples, rate, start, source_length=len(samples))
        if self._pipeline.repairs:  # before any variant, whose noise and room are for the sound alone
            waveform, self._repair = without_offset(waveform, self._repair)
        return waveform

    def _mono(self, file: AudioFile, start: int, stop: int | None, *, keep: bool) -> Samples:
        """One channel is decoded anew where it is better, so that no clip needs the memory for all of them."""
        downmix = Downmix(file, self._item.channel)
        samples = join([downmix.mono(block) for block in file.blocks(start, stop, keep=keep)])
        if not self._pipeline.repairs:
            downmix.require_no_cancelling()
            return samples
        self._repair = downmix.repair()
        if self._repair.channel is not None:
            samples = file.read(start, stop, channel=self._repair.channel, keep=keep)
        return self._repair.level(samples)

    def _check(self, file: AudioFile, start: int, count: int | None, length: int, *, whole: bool) -> None:
        source, rate, (low, high) = self._item.source, file.sample_rate, self._pipeline.limits
        if length == 0 and file.length() == 0:
            raise ClipError("empty", f"{source} holds no samples. Replace the file or leave it out.")
        overruns = whole and count is not None and not self._item.rounded and count - length > _OVERRUN * rate
        if overruns or (length == 0 and count != 0):
            end = "" if count is None else f" to {(start + count) / rate:.2f} s"
            raise ClipError(
                "bad_span",
                f"The sound of {source} ends at {file.length() / rate:.2f} s, and the clip is listed from "
                f"{start / rate:.2f} s{end}. "
                "Correct the listing, whose times must be in seconds.",
            )
        self._listed_duration = seconds = length / rate
        if high is not None and seconds > high:
            raise self._too_long(seconds if whole else None)
        if low is not None and seconds < low:
            error = LengthError("too_short", f"{source} is {seconds:.3f} s long, below corpus.min_duration={low:g}.")
            error.seconds = seconds
            raise error

    def _too_long(self, seconds: float | None) -> LengthError:
        length = "" if seconds is None else f"{seconds:.1f} s long, "
        error = LengthError(
            "too_long",
            f"{self._item.source} is {length}over corpus.max_duration={self._pipeline.limits[1]:g}. Cut it into "
            "segments in this run with stages.slice._target_=preprocess.stages.Cut, or first with +recipe=slice, or "
            "raise the limit.",
        )
        error.seconds = seconds
        return error


def require_long_enough(samples: int, pipeline: Pipeline, source: str) -> None:
    (least, stage), rate = pipeline.shortest, pipeline.grid.sample_rate
    if samples < least:
        error = LengthError(
            "too_short",
            f"{source} is too short: it has {samples} samples at {rate} Hz, and the minimum for {stage} is {least} "
            f"({least / rate:.3f} s). Leave it out, or pad it with stages.audio.pad_seconds.",
        )
        error.stage, error.seconds = stage, samples / rate
        raise error
