"""The ``solo`` stage: a filter for clips that have more than one voice's sound."""

from dataclasses import dataclass
from typing import Any, ClassVar

from preprocess.dsp.pitch import accompaniment
from preprocess.errors import ClipError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage
from preprocess.stages.signal.pitch import without_offset


@dataclass(frozen=True, kw_only=True)
class Solo(ClipStage):
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    max_db: float = accompaniment.MIX_DB

    def compute(self, clip: Clip) -> dict[str, Any]:
        level = accompaniment.beside_the_voice_db(without_offset(clip, accompaniment.RATE))
        if level > self.max_db:
            raise ClipError(
                "accompaniment",
                f"{clip.id} has accompaniment or loud noise at {level:.0f} dB against its lead, which a model would "
                "learn, and a pitch tracker may follow. Separate the voice first, or to keep such clips, raise the "
                f"solo stage's max_db={self.max_db:g}.",
            )
        return {}
