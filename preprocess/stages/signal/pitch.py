"""The ``pitch`` stage: the fundamental frequency of each frame, in Hz, with 0 for unvoiced."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from preprocess.audio.resample import fit, resample
from preprocess.dsp.pitch import swiftf0, world
from preprocess.dsp.pitch.pyin import check_range, pyin
from preprocess.dsp.types import Array, Samples
from preprocess.stages.api import Clip, ClipStage, Condition, Context, Grid, Output, require, require_positive, setting
from preprocess.util.compiling import await_compiling, compile_ahead

# With another ``output``, each feature is called by that name and its ending here.
_ENDINGS = {
    "pitch": "",
    "voiced": "_voiced",
    "voiced_probability": "_voiced_probability",
    "pitch_interpolated": "_interpolated",
    "log_pitch": "_log",
}

_IS_PYIN = Condition("method=pyin", lambda stage: stage.method == "pyin")
_IS_GATED_PYIN = Condition("method=pyin and the gate", lambda stage: _IS_PYIN(stage) and stage.gate is not False)


@dataclass(frozen=True, kw_only=True)
class Pitch(ClipStage):
    """``frame_length`` (pYIN only) defaults to the least power of two that holds two periods of ``fmin``.

    ``gate`` defaults to on, but for SwiftF0. That hears a voice in loud noise, where the gate would take it away.
    ``guard`` keeps gated pYIN from following mains hum or a formant, and defaults to on.
    """

    method: Literal["pyin", "swiftf0", "dio", "harvest"] = "pyin"
    gate: bool | None = None
    guard: bool | None = setting(None, needs=_IS_GATED_PYIN)
    fmin: float = 65.40639132514966  # C2
    fmax: float = 1100.0  # just above C6
    frame_length: int | None = setting(None, affects=_IS_PYIN, needs=_IS_PYIN)
    resolution: float = setting(0.1, affects=_IS_PYIN, needs=_IS_PYIN)
    probability: bool = setting(False, affects=False)
    interpolated: bool = setting(False, affects=False)
    log: bool = setting(False, affects=False)
    output: str = setting("pitch", affects=False)
    _weights: str = setting("", affects=lambda stage: stage.method == "swiftf0")

    def resolve(self, context: Context) -> Self:
        require_positive(self, "fmin", "frame_length", "resolution")
        rate = context.grid.sample_rate
        length = self.frame_length or 1 << math.ceil(math.log2(2 * rate / self.fmin + 2))
        check_range(fmin=self.fmin, fmax=self.fmax, sr=rate, frame_length=length if self.method == "pyin" else 1 << 30)
        require(self.fmin >= 10, f"fmin={self.fmin:g} must be 10 Hz or more")
        require(0.01 <= self.resolution <= 1, f"resolution={self.resolution:g} must be from 0.01 to 1 semitones")
        if self.method == "swiftf0":
            require(
                max(self.fmin, swiftf0.LOWEST) * swiftf0.NARROWEST <= min(self.fmax, swiftf0.HIGHEST),
                f"method=swiftf0 hears {swiftf0.LOWEST:.0f} to {swiftf0.HIGHEST:.0f} Hz, and fmin={self.fmin:g} to "
                f"fmax={self.fmax:g} holds less than a semitone of that. Widen the range, or use method=pyin",
            )
        elif self.method == "pyin":
            compile_ahead("the pitch tracker", _track_a_tone)
        else:
            require(not self.probability, f"method={self.method} gives no probability; set probability=false")
            world.require_installed()
        gate = self.method != "swiftf0" if self.gate is None else self.gate
        guard = gate and self.method == "pyin" and self.guard is not False
        weights = swiftf0.weights_digest() if self.method == "swiftf0" else ""
        return replace(self, frame_length=length, gate=gate, guard=guard, _weights=weights)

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

    def compute(self, clip: Clip) -> dict[str, Array]:
        from preprocess.dsp.pitch import voicing  # it imports numba, which a run without pitch must not wait for

        if self.method == "pyin":
            await_compiling(_track_a_tone)
        grid, times = clip.grid, clip.grid.times(clip.num_samples)
        if self.method == "swiftf0":
            samples = without_offset(clip, swiftf0.RATE)
            f0, probability = swiftf0.track(samples, times, fmin=self.fmin, fmax=self.fmax)
            if self.gate:
                f0 = voicing.gated(f0, samples, swiftf0.RATE, times)
        elif self.guard:
            f0, probability = self._guarded_pyin(fit(without_offset(clip, grid.sample_rate), clip.num_samples), grid)
        else:
            samples = fit(without_offset(clip, grid.sample_rate), clip.num_samples) if self.gate else clip.audio()
            if self.method == "pyin":
                f0, probability = self._pyin(samples, grid, self.fmax)
            else:
                f0 = probability = world.track(samples, grid, self.method, fmin=self.fmin, fmax=self.fmax)
            if self.gate:
                f0 = voicing.gated(f0, samples, grid.sample_rate, times, probability if self.method == "pyin" else None)
        results = {"pitch": f0, "voiced": f0 > 0, "voiced_probability": probability}
        if self.interpolated or self.log:
            voiced = np.flatnonzero(f0)
            filled = np.interp(np.arange(len(f0)), voiced, f0[voiced]) if len(voiced) else f0
            results |= {"pitch_interpolated": filled, "log_pitch": np.log(filled) if len(voiced) else f0}
        return {self._name_for(name): values for name, values in results.items()}

    def _guarded_pyin(self, samples: Samples, grid: Grid) -> tuple[Array, Array]:
        """A clip whose high frames are no voice is tracked again, within the range of speech."""
        from preprocess.dsp.pitch import voicing

        rate, times = grid.sample_rate, grid.times(len(samples))
        samples = voicing.without_rumble(samples, rate, self.fmin)

        def track(fmax: float) -> tuple[Array, Array]:
            f0, probability = self._pyin(samples, grid, fmax)
            return voicing.gated(f0, samples, rate, times, probability), probability

        found = track(self.fmax)
        if 2 * self.fmin < voicing.HIGHEST_SPOKEN_HZ and voicing.follows_a_formant(found[0], samples, rate, times):
            return track(voicing.HIGHEST_SPOKEN_HZ)
        return found

    def _pyin(self, samples: Samples, grid: Grid, fmax: float) -> tuple[Array, Array]:
        length = int(self.frame_length or 0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a frame under two periods is the user's own choice
            f0, _, probability = pyin(
                grid.pad(samples, length),
                fmin=self.fmin,
                fmax=fmax,
                sr=grid.sample_rate,
                frame_length=length,
                hop_length=grid.hop_length,
                resolution=self.resolution,
                fill_na=0.0,
                center=False,
            )
        return f0, probability


def _track_a_tone() -> None:
    stage = Pitch(frame_length=1024)
    stage._guarded_pyin(np.sin(np.arange(8000, dtype=np.float32) / 16), Grid(22050, 256))


def without_offset(clip: Clip, rate: int) -> Samples:
    """The offset goes first, since the resampler would turn it into a click at each end."""
    from preprocess.dsp.pitch import voicing

    return resample(voicing.without_offset(clip.audio(clip.source_rate)), clip.source_rate, rate)
