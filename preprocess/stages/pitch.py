"""The ``pitch`` stage: the fundamental frequency of each frame, in Hz, with 0 for unvoiced."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from preprocess.dsp import world
from preprocess.dsp.pyin import check_range, pyin
from preprocess.dsp.types import Array
from preprocess.stages.base import ClipStage, Context, later_setting, require, require_positive
from preprocess.stages.clip import Clip
from preprocess.store.output import Output

# With another ``output``, each feature is called by that name and its ending here.
_ENDINGS = {
    "pitch": "",
    "voiced": "_voiced",
    "voiced_probability": "_voiced_probability",
    "pitch_interpolated": "_interpolated",
    "log_pitch": "_log",
}


@dataclass(frozen=True, kw_only=True)
class Pitch(ClipStage):
    """``frame_length`` (pYIN only) defaults to the least power of two that holds two periods of ``fmin``."""

    method: Literal["pyin", "dio", "harvest"] = "pyin"
    fmin: float = 65.40639132514966  # C2
    fmax: float = 500.0
    frame_length: int | None = None
    resolution: float = 0.1
    probability: bool = False
    interpolated: bool = False
    log: bool = False
    output: str = later_setting("pitch")

    def resolve(self, context: Context) -> Self:
        require_positive(self, "fmin", "frame_length", "resolution")
        rate = context.grid.sample_rate
        length = self.frame_length or 1 << math.ceil(math.log2(2 * rate / self.fmin + 2))
        check_range(fmin=self.fmin, fmax=self.fmax, sr=rate, frame_length=length if self.method == "pyin" else 1 << 30)
        require(self.fmin >= 10, f"fmin={self.fmin:g} must be 10 Hz or more")
        require(0.01 <= self.resolution <= 1, f"resolution={self.resolution:g} must be from 0.01 to 1 semitones")
        if self.method != "pyin":
            require(not self.probability, f"method={self.method} gives no probability; set probability=false")
            world.require_installed()
        return replace(self, frame_length=length)

    @property
    def outputs(self) -> Sequence[Output]:
        extras = {
            "voiced_probability": self.probability,
            "pitch_interpolated": self.interpolated,
            "log_pitch": self.log,
        }
        names = ["pitch", *(name for name in extras if extras[name])]
        pitch, *others = (Output(self._name_for(name), full_precision=True) for name in names)
        return pitch, Output(self._name_for("voiced"), dtype="bool"), *others

    def _name_for(self, usual_name: str) -> str:
        return usual_name if self.output == "pitch" else self.output + _ENDINGS[usual_name]

    def fingerprint(self) -> dict[str, Any]:
        names = ["method", "fmin", "fmax", *(("frame_length", "resolution") if self.method == "pyin" else ())]
        return {name: getattr(self, name) for name in names}

    def compute(self, clip: Clip) -> dict[str, Array]:
        if self.method == "pyin":
            f0, probability = self._pyin(clip)
        else:
            f0 = probability = world.track(clip.audio(), clip.grid, self.method, fmin=self.fmin, fmax=self.fmax)
        results = {"pitch": f0, "voiced": f0 > 0, "voiced_probability": probability}
        if self.interpolated or self.log:
            voiced = np.flatnonzero(f0)
            filled = np.interp(np.arange(len(f0)), voiced, f0[voiced]) if len(voiced) else f0
            results |= {"pitch_interpolated": filled, "log_pitch": np.log(filled) if len(voiced) else f0}
        return {self._name_for(name): values for name, values in results.items()}

    def _pyin(self, clip: Clip) -> tuple[Array, Array]:
        grid, length = clip.grid, int(self.frame_length or 0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a frame under two periods is the user's own choice
            f0, _, probability = pyin(
                grid.pad(clip.audio(), length),
                fmin=self.fmin,
                fmax=self.fmax,
                sr=grid.sample_rate,
                frame_length=length,
                hop_length=grid.hop_length,
                resolution=self.resolution,
                fill_na=0.0,
                center=False,
            )
        return f0, probability
