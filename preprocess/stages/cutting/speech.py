"""The ``speech`` stage: where a recording has speech."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from preprocess.audio.resample import resampled_pieces
from preprocess.curation import speech
from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Output, require, setting
from preprocess.store.format.rows import NO_SPEECH
from preprocess.util.hashing import hash_file

SPEECH, LEVEL = "speech", "level"


@dataclass(frozen=True, kw_only=True)
class Speech(ClipStage):
    """Makes ``speech``, which is true where Silero VAD hears it, and ``level`` in dB, in which pauses are sought."""

    version: ClassVar[int] = 2
    progress_label: ClassVar[str] = "finding speech"
    streams: ClassVar[bool] = True
    only_for_cutting: ClassVar[bool] = True

    threshold: float = 0.5
    _weights: str = setting("")

    def resolve(self, context: Context) -> Self:
        require(0 < self.threshold < 1, f"threshold={self.threshold:g} is a probability, so it must be from 0 to 1")
        return replace(self, _weights=hash_file(speech.model_file()))

    @property
    def outputs(self) -> Sequence[Output]:
        return [
            Output(name, ("steps",), dtype, rate=speech.STEPS_PER_SECOND, ignores=GRID_SETTINGS)
            for name, dtype in ((SPEECH, "bool"), (LEVEL, "int8"))
        ]

    def compute(self, clip: Clip) -> dict[str, Array]:
        probability, level = speech.listen(resampled_pieces(clip.blocks(), speech.RATE, speech.PIECE))
        if not np.isfinite(level).all():
            raise ClipError("non_finite_audio", f"{clip.source} has samples that are no sound. Export it again.")
        is_speech = speech.is_speech(probability, self.threshold)
        if not is_speech.any():
            raise ClipError(
                NO_SPEECH,
                f"{clip.source} has no speech in its {clip.seconds:.1f} s. If you can hear some, lower the speech "
                f"stage's threshold={self.threshold:g}.",
            )
        return {SPEECH: is_speech, LEVEL: level.round().clip(-128, 127).astype(np.int8)}
