"""Parts of ``Speakers``: the names of a recording's voices, and one name for a voice that is heard in several."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from preprocess.corpus.item import DEFAULT_SPEAKER, SPLITS
from preprocess.curation.roster import Roster, Voice, own_name
from preprocess.dsp.types import Array
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Output
from preprocess.stages.api.fitted import NamingStage
from preprocess.stages.cutting.who_speaks import ACTIVITY, NAMES

VOICES = "speaker_voices"
_NEARLY_ALL = 0.9  # of a recording's speech, from which a voice is the one that the corpus names


@dataclass(frozen=True, kw_only=True)
class SpeakerNames(ClipStage):
    """``speaker_names`` is a JSON list for a recording's speakers."""

    streams: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    @property
    def inputs(self) -> Sequence[str]:
        return ACTIVITY, VOICES

    @property
    def fields(self) -> Sequence[str]:
        return "id", "speaker"

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(NAMES, (), "str", suffix=".json"),)

    def compute(self, clip: Clip) -> dict[str, Array]:
        return {NAMES: np.array(json.dumps(self._names(_voices(clip))))}

    def _names(self, voices: Sequence[Voice]) -> list[str]:
        return [x.listed or own_name(x.recording, x.number) for x in voices]


@dataclass(frozen=True, kw_only=True)
class LinkedSpeakers(NamingStage, SpeakerNames):
    """A person has the corpus's name for them, or else the name that they got when they were first heard."""

    version: ClassVar[int] = 3
    fit_splits: ClassVar[tuple[str, ...]] = SPLITS  # a name tells a model nothing of the held-out clips

    distance: float
    sample_hours: float = 2000.0

    def fit(self, clips: Sequence[Clip]) -> dict[str, Array]:
        return self._roster.with_recordings(map(_voices, clips)).to_arrays()

    def _names(self, voices: Sequence[Voice]) -> list[str]:
        return self._roster.names(voices)

    @cached_property
    def _roster(self) -> Roster:
        if self._fitted is None:
            return Roster((), self.distance)
        return Roster.from_arrays(self.fitted, self.distance)


def _voices(clip: Clip) -> list[Voice]:
    listed = _listed_name(clip)
    return [Voice(clip.id, number, vector, listed.get(number, "")) for number, vector in enumerate(clip[VOICES])]


def _listed_name(clip: Clip) -> dict[int, str]:
    """The corpus's speaker by the number of that voice, if the recording has next to no other."""
    starts, ends, speakers = clip[ACTIVITY]
    seconds = np.bincount(speakers.astype(int), ends - starts)
    if clip.field("speaker") in (None, "", DEFAULT_SPEAKER) or seconds.max() < _NEARLY_ALL * seconds.sum():
        return {}
    return {int(seconds.argmax()): clip.field("speaker")}
