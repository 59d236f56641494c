"""The ``quality`` stage: scores of a clip's sound, as fields that ``keep`` can filter on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from preprocess.curation import dnsmos
from preprocess.dsp.measures import measure
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Field, Output, require, setting
from preprocess.util.hashing import hash_file

_SCORES = "dnsmos", "dnsmos_background"


@dataclass(frozen=True, kw_only=True)
class Quality(ClipStage):
    """The scores of DNSMOS are from 1 to 5, ``clipping`` is a share of the samples, and ``bandwidth`` is in Hz."""

    progress_label: ClassVar[str] = "scoring quality"

    level_db: float | None = setting(-26.0, affects=_SCORES)
    _weights: str = setting("")

    def resolve(self, context: Context) -> Self:
        require(self.level_db is None or self.level_db < 0, f"level_db={self.level_db} must be below 0, or null")
        return replace(self, _weights=hash_file(dnsmos.model_file()))

    @property
    def outputs(self) -> Sequence[Output]:
        return [Field(name, ignores=GRID_SETTINGS) for name in (*_SCORES, "clipping", "bandwidth")]

    def compute(self, clip: Clip) -> dict[str, Any]:
        samples = clip.audio(dnsmos.RATE)
        scores = dnsmos.scores(samples if self.level_db is None else dnsmos.at_level(samples, self.level_db))
        # A lossy file shows its clipping only by reaching full scale, and turning it down does not mend that.
        measures = measure(clip.audio(clip.source_rate) / clip.gain, clip.source_rate)
        rounded = {name: round(score, 3) for name, score in zip(_SCORES, scores, strict=True)}
        return rounded | {"clipping": measures["clipped"], "bandwidth": measures["bandwidth"]}
