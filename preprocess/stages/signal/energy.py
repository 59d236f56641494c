"""The ``energy`` stage: the L2 norm of each frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from preprocess.dsp.spectrum import frame_norms
from preprocess.dsp.types import Array
from preprocess.stages.api import Clip, Condition, Output, setting
from preprocess.stages.signal.spectral import SpectralStage

_IS_LINEAR = Condition("mode=linear", lambda stage: stage.mode == "linear")


@dataclass(frozen=True, kw_only=True)
class Energy(SpectralStage):
    """``mode`` is what the norm is taken of: the linear spectrogram, the mel before its log, or the log mel."""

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
