"""One clip's audio, from which every rate is resampled with the same trim, gain and padding."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import ceil

import numpy as np

from preprocess.audio.resample import fit, resample
from preprocess.dsp.types import Samples


@dataclass(frozen=True)
class Waveform:
    samples: Samples  # mono, at the source's rate
    source_rate: int
    start: int = 0  # the first sample's position in the source
    gain: float = 1.0
    padded_seconds: Fraction | None = None
    loudness_shortfall: float = 0.0  # LU by which ``gain`` stays below what was asked for, so as not to clip
    # How many of the source's samples these stand for. It differs from their number where time was stretched.
    source_length: int | None = None
    _resampled: dict[int, Samples] = field(default_factory=dict, repr=False)
    attenuation: float = 1.0  # the factor in ``gain`` that keeps it under full scale

    def cut(self, start: int, stop: int) -> "Waveform":
        samples = self.samples[start:stop]
        scale = self.source_length / len(self.samples) if self.source_length and len(self.samples) else 1
        first, length = self.start + round(start * scale), round(len(samples) * scale)
        return Waveform(samples, self.source_rate, first, source_length=length)

    def with_samples(self, samples: Samples) -> "Waveform":
        """Other audio, of any length, for the same span of the source."""
        return replace(self, samples=samples, _resampled={})

    def length(self, rate: int) -> int:
        return ceil((self.padded_seconds or Fraction(len(self.samples), self.source_rate)) * rate)

    def at(self, rate: int) -> Samples:
        """Read-only, since stages share it."""
        if rate not in self._resampled:
            self._resampled[rate] = resample(self.samples, self.source_rate, rate)
        samples = self._resampled[rate] if self.gain == 1 else self._resampled[rate] * np.float32(self.gain)
        samples = fit(samples, self.length(rate)).view()
        samples.flags.writeable = False
        return samples
