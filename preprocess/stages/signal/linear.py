"""The ``linear`` stage: the magnitude spectrogram, with no log."""

from collections.abc import Sequence
from dataclasses import dataclass

from preprocess.dsp.types import Array
from preprocess.stages.api import Clip, Output
from preprocess.stages.signal.spectral import SpectralStage
from preprocess.store.format.output import FRAMES


@dataclass(frozen=True, kw_only=True)
class Linear(SpectralStage):
    output: str = "linear"

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, ("bins", FRAMES), width=self.stft.n_fft // 2 + 1),)

    def compute(self, clip: Clip) -> dict[str, Array]:
        return {self.output: self.spectrum(clip).T}
