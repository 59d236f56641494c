"""What the stages that run a pretrained model share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint, locate
from preprocess.models.encoders.geometry import Geometry, geometry_of
from preprocess.stages.api import Clip, ClipStage, DeviceStage, Grid, Output, require_positive, setting
from preprocess.store.upgrade.model_digest import model_digest


@dataclass(frozen=True, kw_only=True)
class ModelStage(DeviceStage):
    # The results depend on the weights, and not on where those lie or how many clips go through them at once.
    model: str = setting(affects=False)
    revision: str | None = setting(None, affects=False)
    allow_pickle: bool = setting(False, affects=False)
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    batch_seconds: float | None = setting(None, affects=False)
    _weights: str | None = setting(None)
    _checkpoint: Checkpoint | None = field(default=None, repr=False)

    def located(self, *also: str) -> Self:
        require_positive(self, "batch_seconds")
        checkpoint = locate(self.model, self.revision, allow_pickle=self.allow_pickle, also=also)
        return replace(self, _checkpoint=checkpoint, _weights=model_digest(checkpoint))

    @property
    def checkpoint(self) -> Checkpoint:
        assert self._checkpoint is not None, "the stage is not resolved"
        return self._checkpoint


@dataclass(frozen=True, kw_only=True)
class FrameEncoderStage(ModelStage):
    model: str = "facebook/wav2vec2-base-960h"

    @property
    def geometry(self) -> Geometry:
        return geometry_of(self.checkpoint)

    def min_samples(self, grid: Grid) -> int:
        return math.ceil(self.geometry.field * grid.sample_rate / self.geometry.sample_rate)

    def prepare(self, clip: Clip) -> Samples:
        return clip.audio(self.geometry.sample_rate)


@dataclass(frozen=True, kw_only=True)
class Durations(ClipStage):
    """A second step: how many frames lie under each of the encoder's columns. A new hop redoes only this."""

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
