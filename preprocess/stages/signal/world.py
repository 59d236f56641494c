"""The ``world`` stage: WORLD's spectral envelope and aperiodicity, at the pitch stage's F0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from preprocess.dsp.pitch import world
from preprocess.dsp.types import Array
from preprocess.stages.api import Clip, ClipStage, Context, Output, require
from preprocess.store.format.output import FRAMES

_LOWEST_RATE = 16000
_LOWEST_F0 = 71.0


@dataclass(frozen=True, kw_only=True)
class World(ClipStage):
    """``fft_size`` defaults to WORLD's own, which holds three periods of 71 Hz. ``pitch`` names the F0, in Hz."""

    fft_size: int | None = None
    pitch: str = "pitch"
    output: str = "spectral_envelope"

    def resolve(self, context: Context) -> Self:
        world.require_installed()
        rate = context.grid.sample_rate
        if rate < _LOWEST_RATE:
            raise ValueError(f"WORLD finds every frame aperiodic at {rate} Hz; use sample_rate={_LOWEST_RATE} or more")
        least = 1 << (1 + math.floor(math.log2(3 * rate / _LOWEST_F0 + 1)))
        size = self.fft_size or least
        require(size >= least and size & (size - 1) == 0, f"fft_size={size} must be a power of two, {least} or more")
        return replace(self, fft_size=size)

    @property
    def inputs(self) -> Sequence[str]:
        return (self.pitch,)

    @property
    def outputs(self) -> Sequence[Output]:
        width = (self.fft_size or 0) // 2 + 1
        names = self.output, self._aperiodicity_name  # an envelope's powers go far below what float16 holds
        return [Output(name, ("bins", FRAMES), width=width, full_precision=True) for name in names]

    @property
    def _aperiodicity_name(self) -> str:
        return "aperiodicity" if self.output == "spectral_envelope" else f"{self.output}_aperiodicity"

    def compute(self, clip: Clip) -> dict[str, Array]:
        signal, f0, grid = world.as_double(clip.audio()), clip[self.pitch].astype(np.float64), clip.grid
        arguments, library = (signal, f0, grid.times(clip.num_samples), grid.sample_rate), world.library()
        return {
            self.output: library.cheaptrick(*arguments, fft_size=self.fft_size).T,
            self._aperiodicity_name: library.d4c(*arguments, fft_size=self.fft_size).T,
        }
