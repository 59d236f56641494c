"""A separator as a user would add it, which takes a low band out from under a voice."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from preprocess.stages import AudioStage, Waveform

SETTING = "stages.separate._target_=tests.high_pass.HighPass"


@dataclass(frozen=True)
class HighPass(AudioStage):
    def transform(self, clip):
        rate = clip.source_rate
        return Waveform(
            signal.sosfiltfilt(signal.butter(12, 105, "high", fs=rate, output="sos"), clip.audio(rate)), rate
        )


def with_bass(voice, rate):
    """Under it is a bass as loud as it, which changes its note twice a second."""
    hertz = np.resize(np.repeat([55.0, 73.4, 61.7, 82.4], rate // 2), len(voice))
    return (voice + 1.4 * voice.std() * np.sin(2 * np.pi * hertz.cumsum() / rate)) / 2
