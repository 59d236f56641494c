"""Stages as a user would write them, whose values say where in the clip they lie."""

import math
from dataclasses import dataclass

import numpy as np

from preprocess.stages import ClipStage, Output


@dataclass(frozen=True)
class Tokens(ClipStage):
    """Two codebooks: the microsecond at which each step starts, and its number from 1."""

    rate: float = 75.0
    output: str = "codes"

    @property
    def outputs(self):
        return (Output(self.output, ("codebooks", "steps"), "int64", rate=self.rate),)

    def compute(self, clip):
        steps = np.arange(math.ceil(clip.num_samples / clip.grid.sample_rate * self.rate))
        return {self.output: np.stack([np.round(1e6 * steps / self.rate), steps + 1])}


@dataclass(frozen=True)
class Copies(ClipStage):
    outputs = (Output("narrow", ("samples",), rate=16000), Output("same", ("samples",)))

    def compute(self, clip):
        return {"narrow": clip.audio(16000), "same": clip.audio()}


@dataclass(frozen=True)
class Aligned(ClipStage):
    """A phone begins at every seventh frame. Its id is that frame, and one more phone has no frames."""

    outputs = (
        Output("phone_ids", ("phones",), "int64", durations="phone_durations"),
        Output("phone_pitch", ("phones",), durations="phone_durations"),
        Output("phone_durations", ("phones",), "int64"),
    )

    def compute(self, clip):
        starts = np.array([0, *range(0, clip.num_frames, 7)])
        durations = np.diff(starts, append=clip.num_frames)
        return {"phone_ids": starts, "phone_pitch": starts / 2, "phone_durations": durations}


@dataclass(frozen=True)
class ByName(ClipStage):
    """Declares nothing, and has durations beside an array, a string and a vector."""

    outputs = (
        Output("halves", ("steps",), "int64"),
        Output("phones", (), "str"),
        Output("voice", ("channels",)),
        *(Output(f"{name}_durations", ("steps",), "int64") for name in ("halves", "phones", "voice")),
    )

    def compute(self, clip):
        durations = [clip.num_frames // 2, clip.num_frames - clip.num_frames // 2]
        results = {f"{name}_durations": durations for name in ("halves", "phones", "voice")}
        return results | {"halves": [1, 2], "phones": "a b", "voice": [0.5, 1.5]}


@dataclass(frozen=True)
class Unplaced(ClipStage):
    inputs = ("mel",)
    outputs = (
        Output("onsets", ("events",)),
        Output("turned", ("frames", "bands")),
        Output("mean_mel", ("bands",)),
        Output("level", ()),
    )

    def compute(self, clip):
        mel = clip["mel"]
        return {"onsets": [0.1, 0.4], "turned": mel.T, "mean_mel": mel.mean(1), "level": mel.mean()}
