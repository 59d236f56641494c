"""The ``energy`` stage: the L2 norm of each frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from preprocess.dsp.spectrum import frame_norms
from preprocess.dsp.types import Array
from preprocess.stages.api.base import only_with
from preprocess.stages.api.clip import Clip
from preprocess.stages.signal.spectral import SpectralStage
from preprocess.store.format.output import Output

_if_linear = partial(only_with, "mode=linear", lambda x: x.mode == "linear")


@dataclass(frozen=True, kw_only=True)
class Energy(SpectralStage):
    """``mode`` is what the norm is taken of: the linear spectrogram, the mel before its log, or the log mel."""

    mode: Literal["linear", "mel", "log_mel"] = "linear"
    output: str = "energy"
    n_fft: int | None = _if_linear(None)
    win_length: int | None = _if_linear(None)
    window: Literal["periodic", "symmetric"] | None = _if_linear(None)
    pad_mode: Literal["reflect", "zeros"] | None = _if_linear(None)
    eps: float | None = _if_linear(None)
    clip_input: bool | None = _if_linear(None)

    @property
    def inputs(self) -> Sequence[str]:
        return () if self.mode == "linear" else ("mel",)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output),)

    def fingerprint(self) -> dict[str, Any]:
        return {"mode": self.mode, **(vars(self.stft) if self.mode == "linear" else {})}

    def compute(self, clip: Clip) -> dict[str, Array]:
        if self.mode == "linear":
            return {self.output: frame_norms(self.spectrum(clip))}
        return {self.output: frame_norms((np.exp(clip["mel"]) if self.mode == "mel" else clip["mel"]).T)}
