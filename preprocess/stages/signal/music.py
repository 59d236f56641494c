"""Features of music by librosa. Each equals librosa's own call with the same settings, whose names they keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from preprocess.dsp.types import Array
from preprocess.errors import RunError
from preprocess.stages.api import Clip, Condition, Context, Field, Output, require, require_positive, setting
from preprocess.stages.signal.librosa_stage import LibrosaStage, centred_audio, framing, magnitudes, mel_db, on_grid
from preprocess.stages.signal.spectral import MAX_N_FFT
from preprocess.store.format.output import FRAMES

_C1 = 32.70319566257483  # Hz
_CHROMA_OCTAVES = 7  # from C1, in librosa's constant-Q chroma
_CONTRAST_FMIN, _CONTRAST_BANDS = 200.0, 6  # librosa's octaves, of which each must begin below half the rate
_DESCRIPTORS = ("centroid", "bandwidth", "rolloff", "flatness", "contrast", "zero_crossing_rate")

_HAS_ROLLOFF = Condition("rolloff in descriptors", lambda stage: "rolloff" in stage.descriptors)


def _require_window(n_fft: int, context: Context) -> None:
    least = max(context.grid.hop_length, 64)
    if n_fft % 2 or not least <= n_fft <= MAX_N_FFT:
        raise ValueError(f"n_fft={n_fft} must be an even number from {least} to {MAX_N_FFT}; 2048 is usual")


@dataclass(frozen=True, kw_only=True)
class Mfcc(LibrosaStage):
    n_mfcc: int = 20
    n_mels: int = 128
    n_fft: int = 2048
    output: str = setting("mfcc", affects=False)

    def resolve(self, context: Context) -> Self:
        _require_window(self.n_fft, context)
        require(
            1 <= self.n_mfcc <= self.n_mels <= self.n_fft // 2,
            f"n_mfcc={self.n_mfcc} must be from 1 to n_mels={self.n_mels}, and that at most half of n_fft={self.n_fft}",
        )
        return self

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, ("channels", FRAMES), width=self.n_mfcc),)

    def analyze(self, librosa: Any, clip: Clip) -> dict[str, Array]:
        mfcc = librosa.feature.mfcc(S=mel_db(librosa, clip, self.n_fft, self.n_mels), n_mfcc=self.n_mfcc)
        return {self.output: on_grid(mfcc, clip)}


@dataclass(frozen=True, kw_only=True)
class Chroma(LibrosaStage):
    """``tuning`` is in parts of a bin from A440, and by default is estimated for each clip."""

    method: Literal["stft", "cqt", "cens"] = "stft"
    tuning: float | None = None
    n_fft: int = setting(2048, needs=Condition("method=stft", lambda x: x.method == "stft"))
    output: str = setting("chroma", affects=False)

    def resolve(self, context: Context) -> Self:
        require(abs(self.tuning or 0) <= 0.5, f"tuning={self.tuning} must be from -0.5 to 0.5 of a bin, or null")
        if self.method == "stft":
            _require_window(self.n_fft, context)
        else:
            require(
                context.grid.sample_rate / 2 > 1.05 * _C1 * 2**_CHROMA_OCTAVES,
                f"method={self.method} reaches above half the sample rate; use stft, or sample_rate=11025 or more",
            )
        return self

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, ("bins", FRAMES), width=12),)

    def analyze(self, librosa: Any, clip: Clip) -> dict[str, Array]:
        settings = framing(clip) | {"tuning": self.tuning}
        if self.method == "stft":
            chroma = librosa.feature.chroma_stft(S=magnitudes(librosa, clip, self.n_fft) ** 2, **settings)
        else:
            chroma = getattr(librosa.feature, f"chroma_{self.method}")(y=centred_audio(clip), **settings)
        return {self.output: on_grid(chroma, clip)}


@dataclass(frozen=True, kw_only=True)
class ConstantQ(LibrosaStage):
    """The magnitudes of the constant-Q transform."""

    fmin: float = _C1
    n_bins: int = 84
    bins_per_octave: int = 12
    output: str = setting("cqt", affects=False)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "n_bins", "bins_per_octave")
        if self.fmin < 8 or self.bins_per_octave > 240:
            raise ValueError("fmin must be 8 Hz or more, and bins_per_octave at most 240")
        octaves = np.log2(context.grid.sample_rate / 2 / self.fmin)
        most = int(self.bins_per_octave * octaves)  # a bin is left for its skirt
        require(
            self.n_bins <= most,
            f"n_bins={self.n_bins} from fmin={self.fmin:g} Hz reach above half the sample rate; use {max(most, 0)} or "
            "fewer, or a higher sample_rate",
        )
        return self

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, ("bins", FRAMES), width=self.n_bins),)

    def analyze(self, librosa: Any, clip: Clip) -> dict[str, Array]:
        scale = {"fmin": self.fmin, "n_bins": self.n_bins, "bins_per_octave": self.bins_per_octave}
        transform = librosa.cqt(centred_audio(clip), **framing(clip), **scale)
        return {self.output: on_grid(np.abs(transform), clip)}


@dataclass(frozen=True, kw_only=True)
class SpectralDescriptors(LibrosaStage):
    """Each is called as librosa's function is: ``spectral_centroid`` and so on, and ``zero_crossing_rate``."""

    descriptors: list[str] = setting(list(_DESCRIPTORS), affects=False)
    roll_percent: float = setting(0.85, affects=["spectral_rolloff"], needs=_HAS_ROLLOFF)
    n_fft: int = 2048

    def resolve(self, context: Context) -> Self:
        _require_window(self.n_fft, context)
        known = set(self.descriptors) & set(_DESCRIPTORS)
        if not known or len(known) != len(self.descriptors):
            raise ValueError(f"descriptors={self.descriptors} must name some of {', '.join(_DESCRIPTORS)}, each once")
        require(0 < self.roll_percent < 1, f"roll_percent={self.roll_percent:g} must be between 0 and 1")
        if "contrast" in self.descriptors:
            require(
                context.grid.sample_rate > _CONTRAST_FMIN * 2**_CONTRAST_BANDS
                and context.grid.sample_rate / self.n_fft <= _CONTRAST_FMIN / 2,
                "contrast needs a sample_rate above 12800, and an n_fft of a hundredth of it or more. Change those, or "
                "leave it out of descriptors",
            )
        return self

    @property
    def outputs(self) -> Sequence[Output]:
        outputs = []
        for descriptor in self.descriptors:
            name = descriptor if descriptor == "zero_crossing_rate" else f"spectral_{descriptor}"
            if descriptor == "contrast":
                outputs.append(Output(name, ("bands", FRAMES), width=_CONTRAST_BANDS + 1))
            else:
                outputs.append(Output(name, full_precision=True))
        return outputs

    def analyze(self, librosa: Any, clip: Clip) -> dict[str, Array]:
        results = {}
        for output in self.outputs:
            arguments: dict[str, Any] = {"hop_length": clip.grid.hop_length}
            if output.name == "zero_crossing_rate":
                arguments |= {"y": centred_audio(clip), "frame_length": self.n_fft}
            else:
                arguments["S"] = magnitudes(librosa, clip, self.n_fft)
            if output.name not in ("zero_crossing_rate", "spectral_flatness"):
                arguments["sr"] = clip.grid.sample_rate
            if output.name == "spectral_rolloff":
                arguments["roll_percent"] = self.roll_percent
            values = on_grid(getattr(librosa.feature, output.name)(**arguments), clip)
            results[output.name] = values if len(output.axes) == 2 else values[0]
        return results


@dataclass(frozen=True, kw_only=True)
class OnsetStrength(LibrosaStage):
    n_mels: int = 128
    n_fft: int = 2048
    output: str = setting("onset_strength", affects=False)

    def resolve(self, context: Context) -> Self:
        _require_window(self.n_fft, context)
        if not 1 <= self.n_mels <= self.n_fft // 2:
            raise ValueError(f"n_mels={self.n_mels} must be from 1 to half of n_fft={self.n_fft}")
        return self

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, full_precision=True),)

    def analyze(self, librosa: Any, clip: Clip) -> dict[str, Array]:
        mel = mel_db(librosa, clip, self.n_fft, self.n_mels)
        strength = librosa.onset.onset_strength(S=mel, n_fft=self.n_fft, **framing(clip))
        return {self.output: on_grid(strength, clip)}


@dataclass(frozen=True, kw_only=True)
class Tempo(LibrosaStage):
    """A field in beats a minute, which is None for a clip with no onset. ``onsets`` names the feature that it reads."""

    start_bpm: float = 120.0
    onsets: str = "onset_strength"
    output: str = setting("tempo", affects=False)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "start_bpm")
        return self

    @property
    def inputs(self) -> Sequence[str]:
        return (self.onsets,)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Field(self.output),)

    def analyze(self, librosa: Any, clip: Clip) -> dict[str, float | None]:
        if clip[self.onsets].ndim != 1:
            raise RunError(f"Tempo's onsets={self.onsets} must have one value for each frame, as onset_strength has.")
        if not clip[self.onsets].any():
            return {self.output: None}
        tempo = librosa.feature.tempo(onset_envelope=clip[self.onsets], start_bpm=self.start_bpm, **framing(clip))
        return {self.output: float(tempo[0])}
