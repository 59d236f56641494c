"""From a listed clip to its samples, within the recipe's limits on length."""

import math
from collections.abc import Iterator

import numpy as np

from preprocess.audio.file import AudioFile, join
from preprocess.audio.repair import Downmix, Repair, offset_to_remove, with_level_of_stream
from preprocess.audio.resample import resampled_pieces
from preprocess.audio.waveform import Sound, Trace, Waveform
from preprocess.corpus.item import Item
from preprocess.dsp.types import Samples
from preprocess.engine.job import LengthError
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import ClipError

_ROUNDING = 0.1  # seconds by which a listed duration may be below the file's and still mean all of it
_OVERRUN = 0.5  # seconds by which a listed segment may pass the file's end, as in Kaldi
_PIECE = 0.1  # seconds, in which the level of a stream is followed


class ListedSpan:
    """The part of a file that a clip names. Positions and lengths are in samples of the file."""

    def __init__(self, item: Item, file: AudioFile, pipeline: Pipeline) -> None:
        self._item = item
        self._file = file
        self._pipeline = pipeline
        self._rate = file.sample_rate
        self._start = round(item.offset * self._rate)
        self._count = None if item.duration is None else round(item.duration * self._rate)

    def read(self, seconds_needed: float | None) -> Sound:
        """Decodes no more than the limits allow and the recipe uses, so memory is bounded whatever the file holds."""
        expected = self._expected_length()
        longest = self._pipeline.limits[1]
        if longest is not None and expected is not None and expected / self._rate > longest + _OVERRUN:
            raise _too_long(expected / self._rate, self._item, longest)
        most = self._most_to_read(seconds_needed)
        samples, repair = self._mono(None if most is None else self._start + most)
        if expected is not None and expected < len(samples) - _ROUNDING * self._rate:
            expected = self._count  # a chained Ogg file states only one link
        file_ended = most is None or len(samples) < most
        if self._count is not None and not (self._item.rounded and file_ended):
            samples = samples[: self._count]

        listed_duration = None
        if file_ended or len(samples) == self._count:
            listed_duration = self._checked(len(samples), self._count)
        elif longest is not None and len(samples) > longest * self._rate:
            raise _too_long(None, self._item, longest)
        elif expected is not None:  # it is cropped, so the rest is only measured
            listed_duration = self._checked(expected, self._count)
        elif self._pipeline.limits != (None, None):
            listed_duration = self._checked(self._file.length() - self._start, self._count)

        # This comes before any variant, whose noise and room are for the sound alone.
        if self._pipeline.repairs and (offset := offset_to_remove(samples)):
            samples = samples - np.float32(offset)
            repair = repair.followed_by(offset)
        return Sound(Waveform(samples, self._rate), self._trace(len(samples), listed_duration, repair))

    def survey(self) -> Trace:
        """For a clip that is only streamed."""
        repair = self._repair_of_stream() if self._pipeline.repairs else Repair()  # it also finds a lossy file's length
        count = self._streamed_count()
        length = max(self._file.length() - self._start, 0)
        if count is not None:
            length = min(length, count)
        return self._trace(length, self._checked(length, count), repair)

    def blocks(self, repair: Repair) -> Iterator[tuple[Samples, int]]:
        """``repair`` is what ``survey`` found, since a stream cannot wait to find it out."""
        if self._pipeline.repairs:
            channel = self._item.channel if repair.channel is None else repair.channel
            yield from ((repair.level(self._file.mono(block, channel)), self._rate) for block in self._raw_blocks())
            return
        downmix = Downmix(self._file, self._item.channel)
        yield from ((downmix.mono(block), self._rate) for block in self._raw_blocks())
        downmix.require_no_cancelling()

    def channel_blocks(self, repair: Repair) -> Iterator[tuple[Samples, int]]:
        """(channels, n), with only one channel if one was chosen."""
        if self._item.channel is None and repair.channel is None and self._file.channels > 1:
            return ((block, self._rate) for block in self._raw_blocks())
        return ((samples[None], rate) for samples, rate in self.blocks(repair))

    def _raw_blocks(self) -> Iterator[Samples]:
        count = self._streamed_count()
        return self._file.blocks(self._start, None if count is None else self._start + count)

    def _streamed_count(self) -> int | None:
        if self._count is None or not self._item.rounded:
            return self._count
        is_whole_file = self._file.length() <= self._count + _ROUNDING * self._rate
        return None if is_whole_file else self._count

    def _repair_of_stream(self) -> Repair:
        """It reads the span once, or twice if the plain mean will not do."""
        downmix = Downmix(self._file, self._item.channel)
        size = round(_PIECE * self._rate)
        mean = ((downmix.mono(block), self._rate) for block in self._raw_blocks())
        of_mean = with_level_of_stream(Repair(), resampled_pieces(mean, self._rate, size))
        if (mix := downmix.repair()) == Repair():
            return of_mean
        return with_level_of_stream(mix, resampled_pieces(self.blocks(mix), self._rate, size))

    def _expected_length(self) -> int | None:
        """By the listing and the file's header."""
        stated = None if self._file.stated_length is None else self._file.stated_length - self._start
        return min((x for x in (stated, self._count) if x is not None), default=None)

    def _most_to_read(self, seconds_needed: float | None) -> int | None:
        bounds = [math.ceil(seconds * self._rate) for seconds in (self._pipeline.limits[1], seconds_needed) if seconds]
        if self._count is not None:
            slack = round(_ROUNDING * self._rate) if self._item.rounded else 0
            bounds.append(self._count + slack)
        if not bounds:
            return None
        if min(bounds) == self._count:
            return self._count
        return min(bounds) + 1  # one more shows that the clip goes on

    def _mono(self, stop: int | None) -> tuple[Samples, Repair]:
        """One channel is decoded anew where it is better, so that no clip needs the memory for all of them."""
        keep = self._count is not None
        downmix = Downmix(self._file, self._item.channel)
        samples = join([downmix.mono(block) for block in self._file.blocks(self._start, stop, keep=keep)])
        if not self._pipeline.repairs:
            downmix.require_no_cancelling()
            return samples, Repair()
        repair = downmix.repair()
        if repair.channel is not None:
            samples = self._file.read(self._start, stop, channel=repair.channel, keep=keep)
        return repair.level(samples), repair

    def _trace(self, length: int, listed_duration: float | None, repair: Repair) -> Trace:
        rate, stop = self._rate, self._start + length
        return Trace(
            start=self._start / rate,
            end=stop / rate,
            seconds=length / rate,
            sample_rate=rate,
            source_rate=rate,
            listed_duration=listed_duration,
            repair=repair,
            tracks=self._file.tracks,
            gap_seconds=self._file.filled(self._start, stop) / rate,
        )

    def _checked(self, length: int, count: int | None) -> float:
        """The seconds of a clip for which the file holds ``length`` of the ``count`` samples that are listed."""
        source, rate, start = self._item.source, self._rate, self._start
        if length == 0 and self._file.length() == 0:
            raise ClipError("empty", f"{source} holds no samples. Replace the file or leave it out.")
        overruns = count is not None and not self._item.rounded and count - length > _OVERRUN * rate
        if overruns or (length == 0 and count != 0):
            end = "" if count is None else f" to {(start + count) / rate:.2f} s"
            raise ClipError(
                "bad_span",
                f"The sound of {source} ends at {self._file.length() / rate:.2f} s, and the clip is listed from "
                f"{start / rate:.2f} s{end}. Correct the listing, whose times must be in seconds.",
            )
        require_within_limits(length / rate, self._item, self._pipeline)
        return length / rate


def require_within_limits(seconds: float, item: Item, pipeline: Pipeline) -> None:
    shortest, longest = pipeline.limits
    if longest is not None and seconds > longest:
        raise _too_long(seconds, item, longest)
    if shortest is not None and seconds < shortest:
        message = f"{item.source} is {seconds:.3f} s long, below corpus.min_duration={shortest:g}."
        raise LengthError("too_short", message, seconds)


def _too_long(seconds: float | None, item: Item, longest: float) -> LengthError:
    length = "" if seconds is None else f"{seconds:.1f} s long, "
    return LengthError(
        "too_long",
        f"{item.source} is {length}over corpus.max_duration={longest:g}. Cut it into segments in this run with "
        "stages.slice._target_=preprocess.stages.Cut, or first with +recipe=slice, or raise the limit.",
        seconds,
    )


def require_long_enough(samples: int, rate: int, shortest: tuple[int, str], source: str) -> None:
    """``shortest`` is the least number of samples, and the stage that asks for it."""
    least, stage = shortest
    if samples < least:
        raise LengthError(
            "too_short",
            f"{source} is too short: it has {samples} samples at {rate} Hz, and the minimum for {stage} is {least} "
            f"({least / rate:.3f} s). Leave it out, or pad it with stages.audio.pad_seconds.",
            samples / rate,
            stage,
        )
