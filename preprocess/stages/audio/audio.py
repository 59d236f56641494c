"""The ``audio`` stage: trim, scale and pad the audio that all features describe, and write it."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Literal, Self

from preprocess.dsp import level
from preprocess.dsp.types import Array
from preprocess.stages.api import (
    FRAMING,
    AudioStage,
    Clip,
    ClipStage,
    Condition,
    Context,
    Output,
    Stage,
    Waveform,
    require,
    require_positive,
    setting,
)

_TRIM_HOP_SECONDS = 0.01
_LIMITER_ROOM_DB = 1.0  # for peaks that resampling brings out
_LIMITER_ROUNDS = 3  # a loud click counts towards the loudness, so the clip needs more gain once that is gone
_TRIMS = Condition("trim=true", lambda stage: stage.trim)
_NORMALIZES = Condition("normalize=peak or loudness", lambda stage: stage.normalize != "none")
_SETS_LOUDNESS = Condition("normalize=loudness", lambda stage: stage.normalize == "loudness")


@dataclass(frozen=True, kw_only=True)
class _Shape(Stage):
    """A step that is switched off is in no fingerprint."""

    trim: bool = setting(False, affects=_TRIMS)
    trim_db: float = setting(40.0, affects=_TRIMS, needs=_TRIMS)
    trim_margin: float = setting(0.05, affects=_TRIMS, needs=_TRIMS)
    crop_seconds: float | None = setting(None, affects=lambda stage: stage.crop_seconds)
    remove_offset: bool = setting(False, affects=lambda stage: stage.remove_offset)
    normalize: Literal["none", "peak", "loudness"] = setting("none", affects=_NORMALIZES)
    peak: float = setting(0.95, affects=_NORMALIZES, needs=_NORMALIZES)
    lufs: float = setting(-23.0, affects=_SETS_LOUDNESS, needs=_SETS_LOUDNESS)
    limit: bool = setting(False, affects=lambda stage: stage.limit and _SETS_LOUDNESS(stage), needs=_SETS_LOUDNESS)
    pad_seconds: float | None = setting(None, affects=lambda stage: stage.pad_seconds)
    pad_multiple: int = setting(1, affects=lambda stage: stage.pad_multiple > 1)
    _sample_rate: int = setting(0, affects=lambda stage: _NORMALIZES(stage) or stage.pads)

    @property
    def pads(self) -> bool:
        return bool(self.pad_seconds) or self.pad_multiple > 1


@dataclass(frozen=True, kw_only=True)
class Audio(_Shape, ClipStage):
    """This part stores the audio as all other stages see it."""

    write: bool = True
    encoding: Literal["pcm16", "pcm24", "float32"] = setting("pcm16", needs=Condition("write=true", lambda x: x.write))

    def resolve(self, context: Context) -> Self:
        require_positive(self, "trim_db", "crop_seconds", "pad_seconds", "pad_multiple")
        require(self.trim_margin >= 0, f"trim_margin={self.trim_margin:g} must be 0 or more seconds")
        require(0 < self.peak <= 1, f"peak={self.peak:g} must be an amplitude above 0 and at most 1, such as 0.95")
        require(-70 < self.lufs < 0, f"lufs={self.lufs:g} must be between -70 and 0, such as -23")
        return replace(self, _sample_rate=context.grid.sample_rate)

    @property
    def outputs(self) -> Sequence[Output]:
        audio = Output("audio", ("samples",), rate=self._sample_rate, ignores=FRAMING, encoding=self.encoding)
        return (audio,) if self.write else ()

    def fingerprint(self) -> dict[str, Any]:
        """The rest comes with the audio, as for any feature."""
        return {"encoding": self.encoding}

    def parts(self) -> Sequence[Stage]:
        shaping = Shaping(**{field.name: getattr(self, field.name) for field in dataclasses.fields(_Shape)})
        return (shaping, self) if shaping.fingerprint() else (self,)

    def compute(self, clip: Clip) -> dict[str, Array]:
        return {"audio": clip.audio()}


@dataclass(frozen=True, kw_only=True)
class Shaping(_Shape, AudioStage):
    """In this order: trim, crop, remove the offset, normalise, pad."""

    stored: ClassVar[bool] = False
    ignores: ClassVar[tuple[str, ...]] = ("sample_rate",)  # its own field has that wherever it counts
    comes_last: ClassVar[bool] = True  # another stage would spoil the level and the length

    def seconds_read(self) -> float | None:
        return None if self.trim else self.crop_seconds

    def transform(self, clip: Clip) -> Waveform:
        rate = clip.source_rate
        waveform = Waveform(clip.audio(rate), rate)
        if self.trim:
            hop = round(_TRIM_HOP_SECONDS * rate)
            start, stop = level.sounding_span(waveform.samples, top_db=self.trim_db, hop_length=hop)
            margin = round(self.trim_margin * rate)
            waveform = waveform.cut(max(start - margin, 0), stop + margin)
        if self.crop_seconds:
            waveform = waveform.cut(0, max(round(self.crop_seconds * rate), 1))
        if self.remove_offset and len(waveform.samples):
            waveform = waveform.with_samples(waveform.samples - waveform.samples.mean())
        if self.normalize != "none":
            waveform = self._normalized(waveform)
        for _ in range(_LIMITER_ROUNDS):
            if self.limit and waveform.loudness_shortfall:
                waveform = self._normalized(self._limited(waveform))
        return self._padded(waveform) if self.pads else waveform

    def _normalized(self, waveform: Waveform) -> Waveform:
        """Silence is left alone, and loudness gives way to ``peak``, so that the stored audio never clips."""
        samples = waveform.at(self._sample_rate)
        if (highest := level.peak(samples)) < 1e-20:
            return waveform
        if self.normalize == "peak":
            return replace(waveform, gain=self.peak / highest)
        if not math.isfinite(measured := level.loudness(samples, self._sample_rate)):
            return waveform
        wanted = 10 ** ((self.lufs - measured) / 20)
        gain = min(wanted, self.peak / highest)
        return replace(waveform, gain=gain, loudness_shortfall=20 * math.log10(wanted / gain))

    def _limited(self, waveform: Waveform) -> Waveform:
        """Without its gain, and without the peaks for which that fell short."""
        wanted = waveform.gain * 10 ** ((waveform.loudness_shortfall + _LIMITER_ROOM_DB) / 20)
        samples = level.limited(waveform.samples, waveform.sample_rate, self.peak / wanted)
        return replace(waveform, gain=1.0, loudness_shortfall=0.0).with_samples(samples)

    def _padded(self, waveform: Waveform) -> Waveform:
        rate = self._sample_rate
        length = max(waveform.length(rate), round((self.pad_seconds or 0) * rate))
        length += -length % self.pad_multiple
        return replace(waveform, padded_seconds=Fraction(length, rate))
