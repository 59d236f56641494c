"""A part of ``Speakers``: one name for a voice that is heard in several recordings."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from preprocess.corpus.item import SPLITS
from preprocess.dsp.types import Array
from preprocess.dsp.vectors import unit_length
from preprocess.models.encoders.speaker import Constants
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, FittedStage, Output

VOICES, NAMES = "speaker_voices", "speaker_names"
_MOST_VOICES = 10_000  # whose distances from each other are held in memory


@dataclass(frozen=True, kw_only=True)
class LinkedSpeakers(FittedStage, ClipStage):
    """``speaker_names`` is a JSON list for a recording's speakers. A voice that is not known keeps its own."""

    streams: ClassVar[bool] = True
    fit_splits: ClassVar[tuple[str, ...]] = SPLITS  # a name tells a model nothing of the held-out clips

    distance: float
    sample_hours: float = 2000.0
    constants: Constants | None = field(default=None, repr=False)

    @property
    def inputs(self) -> Sequence[str]:
        return (VOICES,)

    @property
    def fields(self) -> Sequence[str]:
        return ("id",)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(NAMES, (), "str", ignores=GRID_SETTINGS, suffix=".json"),)

    def _voices(self, clip: Clip) -> Array:
        voices = (clip[VOICES] - self.constants.mean) / self.constants.std if self.constants else clip[VOICES]
        return unit_length(voices)

    def fit(self, clips: Sequence[Clip]) -> dict[str, Array]:
        from scipy.cluster.hierarchy import fcluster, linkage

        voices = np.concatenate([self._voices(clip) for clip in clips])[:_MOST_VOICES]
        if len(voices) < 2:
            return {"voices": voices}
        labels = fcluster(linkage(voices, "average", "cosine"), self.distance, "distance")
        return {"voices": unit_length(np.array([voices[labels == x].mean(0) for x in dict.fromkeys(labels.tolist())]))}

    def compute(self, clip: Clip) -> dict[str, Array]:
        """Voices that were told apart within the recording never get one name."""
        from scipy.optimize import linear_sum_assignment

        likeness = self._voices(clip) @ self.fitted["voices"].T - (1 - self.distance)
        names = [own_name(clip.id, number) for number in range(len(likeness))]
        for own, known in zip(*linear_sum_assignment(np.maximum(likeness, 0), maximize=True), strict=True):
            if likeness[own, known] >= 0:
                names[own] = f"speaker{known + 1}"
        return {NAMES: np.array(json.dumps(names))}


def own_name(recording: str, number: int) -> str:
    return f"{recording}/speaker{number + 1}"
