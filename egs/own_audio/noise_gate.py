"""A stage of one's own that replaces the audio: a spectral gate, which turns steady noise down."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import istft, stft

from preprocess.stages import AudioStage, Waveform


@dataclass(frozen=True)
class NoiseGate(AudioStage):
    reduction_db: float = 20.0
    ignores = ("sample_rate",)  # it works at the source's own rate

    def transform(self, clip):
        rate = clip.source_rate
        samples = clip.audio(rate)
        spectrum = stft(samples, nperseg=512)[2]
        noise = np.quantile(np.abs(spectrum), 0.2, axis=1, keepdims=True)  # of each band, from its quiet frames
        gain = np.where(np.abs(spectrum) > 3 * noise, 1, 10 ** (-self.reduction_db / 20))
        return Waveform(istft(gain * spectrum, nperseg=512)[1][: len(samples)], rate)
