"""The ``mel`` stage: the log mel spectrogram. Its framing is the grid that every other frame feature follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from preprocess.dsp.mel import MelFilters, mel_filters
from preprocess.dsp.presets import MEL_PRESETS
from preprocess.dsp.spectrum import Stft
from preprocess.dsp.types import Array
from preprocess.stages.api import Clip, Context, Grid, Output, require, require_positive, setting
from preprocess.stages.signal.spectral import SpectralStage
from preprocess.store.format.output import FRAMES


@dataclass(frozen=True, kw_only=True)
class Mel(SpectralStage):
    """A setting left at null is the preset's. ``fmax`` defaults to half the sample rate."""

    preset: Literal["tacotron", "hifigan", "nemo"] = setting("tacotron", affects=False)
    n_mels: int = 80
    fmin: float = 0.0
    fmax: float | None = None
    scale: Literal["slaney", "htk"] = "slaney"
    norm: Literal["slaney", "none"] = "slaney"
    floor: float | None = None
    center: bool | None = None
    drop_last_sample: bool = False
    output: str = setting("mel", affects=False)

    def _with_preset(self) -> Self:
        return self.filled(MEL_PRESETS[self.preset] | {"n_fft": Stft.n_fft})

    @property
    def leading_stft(self) -> Stft:
        """The transform that the other spectral stages follow."""
        return self._with_preset().stft

    def adjust_grid(self, grid: Grid) -> Grid:
        return replace(grid, center=bool(self._with_preset().center), drop_last_sample=self.drop_last_sample)

    def resolve(self, context: Context) -> Self:
        nyquist = context.grid.sample_rate / 2
        mel = self._with_preset().filled({"fmax": nyquist}).checked(context.grid)
        require_positive(mel, "n_mels", "floor", "fmax")
        fmax = float(mel.fmax or 0)
        require(fmax <= nyquist, f"fmax={fmax:g} is above half the sample rate; use {nyquist:g} or less, or null")
        require(0 <= mel.fmin < fmax, f"fmin={mel.fmin:g} must be 0 or more and below fmax={fmax:g}")
        require(
            mel.n_mels <= mel.stft.n_fft and bool(mel._filters(context.grid).weights.any(axis=1).all()),
            f"n_mels={mel.n_mels} leaves some bands without an FFT bin; lower n_mels or raise n_fft={mel.n_fft}",
        )
        return mel

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, ("bands", FRAMES), width=self.n_mels),)

    def _filters(self, grid: Grid) -> MelFilters:
        scale = self.scale == "htk", self.norm == "slaney"
        return mel_filters(grid.sample_rate, self.stft.n_fft, self.n_mels, self.fmin, self.fmax, *scale)

    def compute(self, clip: Clip) -> dict[str, Array]:
        return {self.output: self._filters(clip.grid).log_mel(self.spectrum(clip), float(self.floor or 0))}
