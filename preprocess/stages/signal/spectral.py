"""What the stages that are made from an STFT share. With equal settings they share the transform too."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from preprocess.dsp.presets import MEL_PRESETS
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Samples
from preprocess.stages.api import Clip, ClipStage, Context, Grid, require, require_positive, settings_of

STFT_SETTINGS = tuple(field.name for field in fields(Stft))

MAX_N_FFT = 1 << 16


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
        require(stft.n_fft <= MAX_N_FFT, f"n_fft={stft.n_fft} is above the limit of {MAX_N_FFT}; 1024 or 2048 is usual")
        require(1 < stft.win_length <= stft.n_fft, f"win_length={stft.win_length} must be from 2 to n_fft={stft.n_fft}")
        require(
            grid.hop_length <= stft.n_fft,
            f"n_fft={stft.n_fft} is below hop_length={grid.hop_length}, so audio would be skipped; raise n_fft",
        )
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
