"""The ``phone_means`` stage: the pitch and the energy of each phone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from preprocess.alignment.durations import phone_means
from preprocess.dsp.types import Array
from preprocess.stages.api import Clip, ClipStage, Output
from preprocess.stages.phones.phone_ids import DURATIONS


@dataclass(frozen=True, kw_only=True)
class PhoneMeans(ClipStage):
    """Makes ``phone_<name>`` from each of ``features``, which have one value for each frame.

    In those named by ``interpolated``, 0 means unvoiced, and such frames are first filled in from their neighbours.
    """

    features: list[str] = field(default_factory=lambda: ["pitch", "energy"])
    interpolated: list[str] = field(default_factory=lambda: ["pitch"])

    @property
    def inputs(self) -> Sequence[str]:
        return DURATIONS, *self.features

    @property
    def outputs(self) -> Sequence[Output]:
        return [
            Output(f"phone_{name}", ("phones",), durations=DURATIONS, full_precision=True) for name in self.features
        ]

    def compute(self, clip: Clip) -> dict[str, Array]:
        results = {}
        for name in self.features:
            values = clip[name]
            if values.shape != (clip.num_frames,):
                raise ValueError(f"{name} has the shape {values.shape}, and not one value for each frame")
            if name in self.interpolated and len(voiced := np.flatnonzero(values)):
                values = np.interp(np.arange(len(values)), voiced, values[voiced])
            results[f"phone_{name}"] = phone_means(values, clip[DURATIONS])
        return results
