"""A stage of one's own that writes a field: how far a clip's loud frames are above its quiet ones, in dB."""

from dataclasses import dataclass

import numpy as np

from preprocess.stages import ClipStage, Field


@dataclass(frozen=True)
class Snr(ClipStage):
    share: float = 0.1  # of the frames that count as quiet, and as loud
    inputs = ("energy",)
    outputs = (Field("snr"),)

    def compute(self, clip):
        decibels = 20 * np.log10(clip["energy"] + 1e-5)
        quiet, loud = np.quantile(decibels, [self.share, 1 - self.share])
        return {"snr": round(float(loud - quiet), 1)}
