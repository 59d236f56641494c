"""The second step of ``ssl``: how many frames lie under each content column. A new hop redoes only this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from preprocess.dsp.types import Array
from preprocess.models.encoders.geometry import Geometry
from preprocess.stages.api import Clip, ClipStage, Output, setting


@dataclass(frozen=True, kw_only=True)
class Durations(ClipStage):
    # These come with its input.
    content: str = setting(affects=False)
    merged: bool = setting(affects=False)
    geometry: Geometry = setting(affects=False)

    @property
    def inputs(self) -> Sequence[str]:
        return (f"{self.content}_runs" if self.merged else self.content,)

    @property
    def outputs(self) -> Sequence[Output]:
        rate = None if self.merged else self.geometry.rate
        return (Output(f"{self.content}_durations", ("steps",), "int64", rate=rate),)

    def compute(self, clip: Clip) -> dict[str, Array]:
        """Each frame goes to the encoder step whose centre is nearest in time, so nothing drifts."""
        given, geometry = clip[self.inputs[0]], self.geometry
        runs = given if self.merged else np.ones(given.shape[-1], np.int64)
        steps = (clip.grid.times(clip.num_samples) * geometry.sample_rate - geometry.centre) / geometry.stride
        columns = np.searchsorted(np.cumsum(runs), np.floor(steps + 0.5), side="right").clip(max=len(runs) - 1)
        return {f"{self.content}_durations": np.bincount(columns, minlength=len(runs))}
