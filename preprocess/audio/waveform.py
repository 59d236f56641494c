"""One clip's audio, from which every rate is resampled with the same trim, gain and padding."""

from dataclasses import dataclass, field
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
    _resampled: dict[int, Samples] = field(default_factory=dict, repr=False)

    def cut(self, start: int, stop: int) -> "Waveform":
        return Waveform(self.samples[start:stop], self.source_rate, self.start + start)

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
