"""What the stages that call librosa share: its import, its version, and its frames on our grid."""

import importlib.metadata
import os
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from preprocess.dsp.types import Array, Samples
from preprocess.stages.api import Clip, ClipStage, Grid, Waveform, setting
from preprocess.stages.api.clip import Contents, opened_to

_compiled: set[str] = set()  # the stages and grids whose kernels this process knows to be in librosa's cache


@dataclass(frozen=True, kw_only=True)
class LibrosaStage(ClipStage):
    _librosa: str = setting(".".join(importlib.metadata.version("librosa").split(".")[:2]))

    @abstractmethod
    def analyze(self, librosa: Any, clip: Clip) -> Mapping[str, Any]:
        """As ``compute``."""

    def compute(self, clip: Clip) -> Mapping[str, Any]:
        if (use := repr((self, clip.grid))) not in _compiled:
            from preprocess.dsp.jit import compile_once  # it imports numba, which other recipes must not wait for

            source = str(importlib.metadata.distribution("librosa").locate_file("librosa/__init__.py"))
            installed = source, os.stat(source).st_mtime  # a new installation has an empty cache
            compile_once(
                [use, installed], lambda: self._quietly(opened_to(_Noise(clip.grid).clip, self.inputs, (), ()))
            )
            _compiled.add(use)
        return self._quietly(clip)

    def _quietly(self, clip: Clip) -> Mapping[str, Any]:
        import librosa

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of clips that are shorter than a window, or have no tone
            return self.analyze(librosa, clip)


class _Noise(Contents):
    """For a trial clip. Noise takes none of the short cuts that silence does."""

    def __init__(self, grid: Grid) -> None:
        self._samples = np.random.default_rng(0).uniform(-0.5, 0.5, 2 * grid.sample_rate).astype(np.float32)
        super().__init__(lambda: Waveform(self._samples, grid.sample_rate))
        self.clip = Clip("trial", "trial", grid, len(self._samples), self)

    def result(self, name: str) -> Array:
        return np.abs(self._samples[: self.clip.num_frames])


def framing(clip: Clip) -> dict[str, Any]:
    """The grid, as librosa's arguments."""
    return {"sr": clip.grid.sample_rate, "hop_length": clip.grid.hop_length}


def centred_audio(clip: Clip) -> Samples:
    """librosa's frames are always centred on multiples of the hop. Where ours lie between, the audio is delayed."""
    return clip.audio() if clip.grid.center else np.pad(clip.audio(), (clip.grid.hop_length // 2, 0))


def on_grid(frames: Array, clip: Clip) -> Array:
    """Those of librosa's frames of ``centred_audio`` that are the grid's."""
    first = 0 if clip.grid.center else 1
    return frames[..., first : first + clip.num_frames]


def magnitudes(librosa: Any, clip: Clip, n_fft: int) -> Array:
    """librosa's own, which pad with zeros. The stages that ask for one size share them."""

    def transform() -> Array:
        return np.asarray(np.abs(librosa.stft(centred_audio(clip), n_fft=n_fft, hop_length=clip.grid.hop_length)))

    return clip.shared(("librosa magnitudes", n_fft), transform)


def mel_db(librosa: Any, clip: Clip, n_fft: int, n_mels: int) -> Array:
    """What librosa makes of a signal for its MFCCs and onsets."""

    def transform() -> Array:
        power = magnitudes(librosa, clip, n_fft) ** 2
        mel = librosa.feature.melspectrogram(S=power, sr=clip.grid.sample_rate, n_fft=n_fft, n_mels=n_mels)
        return np.asarray(librosa.power_to_db(mel))

    return clip.shared(("librosa mel", n_fft, n_mels), transform)
