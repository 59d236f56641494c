"""The stages that are made from an STFT: ``mel``, ``linear`` and ``energy``. With equal settings they share it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np

from preprocess.dsp.mel import MEL_PRESETS, MelFilters, mel_filters
from preprocess.dsp.spectrum import Stft, frame_norms, magnitudes
from preprocess.dsp.types import Array, Samples
from preprocess.stages.api import Clip, ClipStage, Context, Grid, Output
from preprocess.stages.api.settings import Condition, require, require_positive, setting, settings_of
from preprocess.store.format.output import FRAMES

STFT_SETTINGS = tuple(field.name for field in fields(Stft))
MAX_N_FFT = 1 << 16
_IS_LINEAR = Condition("mode=linear", lambda stage: stage.mode == "linear")


@dataclass(frozen=True, kw_only=True)
class SpectralStage(ClipStage):
    """A setting left at null is taken from the recipe's first mel stage."""

    n_fft: int | None = None
    win_length: int | None = None
    window: Literal["periodic", "symmetric"] | None = None
    pad_mode: Literal["reflect", "zeros"] | None = None
    eps: float | None = None
    clip_input: bool | None = None

    def filled(self, defaults: dict[str, Any]) -> Self:
        own = settings_of(self)
        defaults = defaults | {"win_length": self.n_fft or defaults.get("win_length") or defaults.get("n_fft")}
        return replace(self, **{name: value for name, value in defaults.items() if name in own and own[name] is None})

    def resolve(self, context: Context) -> Self:
        leaders = (stage.leading_stft for stage in context.stages.values() if hasattr(stage, "leading_stft"))
        defaults = vars(next(leaders, Stft(clip_input=MEL_PRESETS["tacotron"]["clip_input"])))
        return self.filled(defaults).checked(context.grid)

    def checked(self, grid: Grid) -> Self:
        require_positive(self, "n_fft", "win_length")
        stft = self.stft
        n_fft = stft.n_fft
        require(n_fft <= MAX_N_FFT, f"n_fft={n_fft} is above the limit of {MAX_N_FFT}; 1024 or 2048 is usual")
        require(1 < stft.win_length <= n_fft, f"win_length={stft.win_length} must be from 2 to n_fft={n_fft}")
        hop = grid.hop_length
        require(hop <= n_fft, f"n_fft={n_fft} is below hop_length={hop}, so audio would be skipped; raise n_fft")
        require(stft.eps >= 0, f"eps={stft.eps:g} must be 0 or more")
        return self

    @property
    def stft(self) -> Stft:
        return Stft(**{name: getattr(self, name) for name in STFT_SETTINGS})

    def min_samples(self, grid: Grid) -> int:
        """A reflection needs more samples than it adds."""
        reflected = grid.margin(self.stft.n_fft) if self.pad_mode == "reflect" else 0
        dropped = 1 if grid.drop_last_sample else 0
        return reflected + 1 + dropped

    def spectrum(self, clip: Clip) -> Samples:
        """Time-major magnitudes."""
        return clip.shared(self.stft, lambda: magnitudes(clip.audio(), clip.grid, self.stft))


@dataclass(frozen=True, kw_only=True)
class Mel(SpectralStage):
    """The log mel spectrogram. Its framing is the grid that every other frame feature follows.

    A setting left at null is the preset's. ``fmax`` defaults to half the sample rate.
    """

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


@dataclass(frozen=True, kw_only=True)
class Linear(SpectralStage):
    """The magnitude spectrogram, with no log."""

    output: str = "linear"

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, ("bins", FRAMES), width=self.stft.n_fft // 2 + 1),)

    def compute(self, clip: Clip) -> dict[str, Array]:
        return {self.output: self.spectrum(clip).T}


@dataclass(frozen=True, kw_only=True)
class Energy(SpectralStage):
    """The L2 norm of each frame. ``mode`` says of what: the linear spectrogram, the mel before its log, or after."""

    mode: Literal["linear", "mel", "log_mel"] = "linear"
    output: str = setting("energy", affects=False)
    n_fft: int | None = setting(None, affects=_IS_LINEAR, needs=_IS_LINEAR)
    win_length: int | None = setting(None, affects=_IS_LINEAR, needs=_IS_LINEAR)
    window: Literal["periodic", "symmetric"] | None = setting(None, affects=_IS_LINEAR, needs=_IS_LINEAR)
    pad_mode: Literal["reflect", "zeros"] | None = setting(None, affects=_IS_LINEAR, needs=_IS_LINEAR)
    eps: float | None = setting(None, affects=_IS_LINEAR, needs=_IS_LINEAR)
    clip_input: bool | None = setting(None, affects=_IS_LINEAR, needs=_IS_LINEAR)

    @property
    def inputs(self) -> Sequence[str]:
        return () if self.mode == "linear" else ("mel",)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output),)

    def compute(self, clip: Clip) -> dict[str, Array]:
        if self.mode == "linear":
            return {self.output: frame_norms(self.spectrum(clip))}
        mel = np.exp(clip["mel"]) if self.mode == "mel" else clip["mel"]
        return {self.output: frame_norms(mel.T)}
