"""One clip's audio, from which every rate is resampled alike, and how it comes of its source."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from fractions import Fraction
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np

from preprocess.audio.repair import Repair
from preprocess.audio.resample import fit, resample
from preprocess.dsp.types import Samples


@dataclass(frozen=True)
class Waveform:
    """Mono samples. ``start`` and ``end`` say which part of the audio that they were made from they stand for."""

    samples: Samples
    sample_rate: int
    start: float = 0.0  # seconds
    end: float | None = None  # seconds; None for the end of that audio
    _: KW_ONLY
    fields: Mapping[str, Any] = field(default_factory=dict)  # for the clip's manifest row
    # These two apply after resampling, so that a level or a length holds exactly at the rate that it was meant for.
    gain: float = 1.0
    padded_seconds: Fraction | None = None
    loudness_shortfall: float = 0.0  # LU by which ``gain`` stays below what was asked for, so as not to clip
    attenuation: float = 1.0  # the factor in ``gain`` that keeps it under full scale
    _resampled: dict[int, Samples] = field(default_factory=dict, repr=False)

    @property
    def seconds(self) -> float:
        """Without any padding."""
        return len(self.samples) / self.sample_rate

    def cut(self, first: int, stop: int) -> "Waveform":
        """These samples, of audio whose time is not stretched."""
        samples = self.samples[first:stop]
        start = self.start + first / self.sample_rate
        return Waveform(samples, self.sample_rate, start, start + len(samples) / self.sample_rate)

    def with_samples(self, samples: Samples) -> "Waveform":
        return replace(self, samples=samples, _resampled={})

    def length(self, rate: int) -> int:
        return ceil((self.padded_seconds or Fraction(len(self.samples), self.sample_rate)) * rate)

    def at(self, rate: int) -> Samples:
        """Read-only, since stages share it."""
        if rate not in self._resampled:
            self._resampled[rate] = resample(self.samples, self.sample_rate, rate)
        samples = self._resampled[rate]
        if self.gain != 1:
            samples = samples * np.float32(self.gain)
        samples = fit(samples, self.length(rate)).view()
        samples.flags.writeable = False
        return samples


@dataclass(frozen=True)
class Trace:
    """The audio lasts ``seconds`` at ``sample_rate``, and stands for the source's time from ``start`` to ``end``."""

    start: float
    end: float
    seconds: float
    sample_rate: int
    source_rate: int
    listed_duration: float | None  # before any change; None if only the clip's start was read
    repair: Repair
    tracks: int
    gap_seconds: float
    fields: dict[str, Any] = field(default_factory=dict)  # that stages gave with their audio

    @property
    def scale(self) -> float:
        """Seconds of the source for each of the audio's."""
        return (self.end - self.start) / self.seconds if self.seconds else 1.0

    def followed_by(self, waveform: Waveform) -> Self:
        """For what a stage has made of this audio."""
        start = min(self.start + waveform.start * self.scale, self.end)
        end = self.end if waveform.end is None else min(self.start + waveform.end * self.scale, self.end)
        fields = self.fields | dict(waveform.fields)
        return replace(
            self, start=start, end=end, seconds=waveform.seconds, sample_rate=waveform.sample_rate, fields=fields
        )

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return replace(cls(**values), repair=Repair(**values["repair"]))


class Sound(NamedTuple):
    waveform: Waveform
    trace: Trace
