"""One clip's audio, from which every rate is resampled with the same gain and padding."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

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
