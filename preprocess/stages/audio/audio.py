"""The ``audio`` stage: trim, scale and pad the audio that all features describe, and write it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal, Self

from preprocess.audio.waveform import Waveform
from preprocess.dsp import level
from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array
from preprocess.stages.api.base import (
    FRAMING,
    ConditioningStage,
    Context,
    only_with,
    require,
    require_positive,
)
from preprocess.stages.api.clip import Clip
from preprocess.store.format.output import Output

_TRIM_HOP_SECONDS = 0.01


@dataclass(frozen=True, kw_only=True)
class Audio(ConditioningStage):
    """In this order: trim, crop, remove the offset, normalise, pad."""

    write: bool = True
    encoding: Literal["pcm16", "pcm24", "float32"] = only_with("write=true", lambda x: x.write, "pcm16")
    trim: bool = False
    trim_db: float = only_with("trim=true", lambda x: x.trim, 40.0)
    trim_margin: float = only_with("trim=true", lambda x: x.trim, 0.05)
    crop_seconds: float | None = None
    remove_offset: bool = False
    normalize: Literal["none", "peak", "loudness"] = "none"
    peak: float = only_with("normalize=peak or loudness", lambda x: x.normalize != "none", 0.95)
    lufs: float = only_with("normalize=loudness", lambda x: x.normalize == "loudness", -23.0)
    pad_seconds: float | None = None
    pad_multiple: int = 1
    _rate: int = field(default=0, repr=False)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "trim_db", "crop_seconds", "pad_seconds", "pad_multiple")
        require(self.trim_margin >= 0, f"trim_margin={self.trim_margin:g} must be 0 or more seconds")
        require(0 < self.peak <= 1, f"peak={self.peak:g} must be an amplitude above 0 and at most 1, such as 0.95")
        require(-70 < self.lufs < 0, f"lufs={self.lufs:g} must be between -70 and 0, such as -23")
        return replace(self, _rate=context.grid.sample_rate)

    @property
    def outputs(self) -> Sequence[Output]:
        audio = Output("audio", ("samples",), rate=self._rate, ignores=FRAMING, encoding=self.encoding)
        return (audio,) if self.write else ()

    def fingerprint(self) -> dict[str, Any]:
        return {"encoding": self.encoding}

    def conditioning(self, grid: Grid) -> dict[str, Any]:
        used = {
            "trim trim_db trim_margin": self.trim,
            "crop_seconds": self.crop_seconds,
            "remove_offset": self.remove_offset,
            "normalize peak sample_rate": self.normalize != "none",
            "lufs": self.normalize == "loudness",
            "pad_seconds sample_rate": self.pad_seconds,
            "pad_multiple sample_rate": self.pad_multiple > 1,
        }
        names = [name for group, active in used.items() if active for name in group.split()]
        return {name: getattr(grid if name == "sample_rate" else self, name) for name in names}

    def seconds_needed(self) -> float | None:
        return None if self.trim else self.crop_seconds

    def condition(self, waveform: Waveform, grid: Grid) -> Waveform:
        rate = waveform.source_rate
        if self.trim:
            hop, margin = round(_TRIM_HOP_SECONDS * rate), round(self.trim_margin * rate)
            start, stop = level.sounding_span(waveform.samples, top_db=self.trim_db, hop_length=hop)
            waveform = waveform.cut(max(start - margin, 0), stop + margin)
        if self.crop_seconds:
            waveform = waveform.cut(0, max(round(self.crop_seconds * rate), 1))
        if self.remove_offset and len(waveform.samples):
            waveform = waveform.with_samples(waveform.samples - waveform.samples.mean())
        if self.normalize != "none":
            waveform = self._normalized(waveform, grid.sample_rate)
        if self.pad_seconds or self.pad_multiple > 1:
            length = max(waveform.length(grid.sample_rate), round((self.pad_seconds or 0) * grid.sample_rate))
            waveform = replace(
                waveform, padded_seconds=Fraction(length + -length % self.pad_multiple, grid.sample_rate)
            )
        return waveform

    def _normalized(self, waveform: Waveform, rate: int) -> Waveform:
        """Silence is left alone, and loudness gives way to ``peak``, so that the stored audio never clips."""
        samples = waveform.at(rate)
        if (highest := level.peak(samples)) < 1e-20:
            return waveform
        if self.normalize == "peak":
            return replace(waveform, gain=self.peak / highest)
        if not math.isfinite(measured := level.loudness(samples, rate)):
            return waveform
        wanted = 10 ** ((self.lufs - measured) / 20)
        gain = min(wanted, self.peak / highest)
        return replace(waveform, gain=gain, loudness_shortfall=20 * math.log10(wanted / gain))

    def compute(self, clip: Clip) -> dict[str, Array]:
        return {"audio": clip.audio()}
