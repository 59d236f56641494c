"""Parts of ``Speakers``: the names of a recording's voices, and one name for a voice that is heard in several."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from preprocess.corpus.item import DEFAULT_SPEAKER, SPLITS
from preprocess.dsp.types import Array
from preprocess.dsp.vectors import unit_length
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, FittedStage, Output
from preprocess.stages.cutting.who_speaks import ACTIVITY, NAMES

VOICES = "speaker_voices"
_MOST_VOICES = 10_000  # whose distances from each other are held in memory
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
        known = self._known_names(clip)
        names = [known.get(number, own_name(clip.id, number)) for number in range(len(clip[VOICES]))]
        return {NAMES: np.array(json.dumps(names))}

    def _known_names(self, clip: Clip) -> dict[int, str]:
        return _listed_name(clip)


@dataclass(frozen=True, kw_only=True)
class LinkedSpeakers(FittedStage, SpeakerNames):
    """A person has the corpus's name for them, or else the name that they have in their first recording."""

    version: ClassVar[int] = 2
    fit_splits: ClassVar[tuple[str, ...]] = SPLITS  # a name tells a model nothing of the held-out clips

    distance: float
    sample_hours: float = 2000.0

    def is_enough(self, seconds: Sequence[float]) -> bool:
        """Any new recording may bring a new person."""
        return False

    def fit(self, clips: Sequence[Clip]) -> dict[str, Array]:
        listed: dict[str, list[Array]] = defaultdict(list)
        unlisted = []
        for clip in clips:
            names = _listed_name(clip)
            for number, voice in enumerate(clip[VOICES]):
                if number in names:
                    listed[names[number]].append(voice)
                else:
                    unlisted.append((clip.id, number, voice))
        people = {name: unit_length(np.mean(listed[name], axis=0)) for name in sorted(listed)}
        unlisted = sorted(unlisted[:_MOST_VOICES], key=lambda x: x[:2])
        known = np.array(list(people.values()))
        for members in self._groups([x[0] for x in unlisted], np.array([x[2] for x in unlisted])):
            voice = unit_length(np.mean([unlisted[x][2] for x in members], axis=0))
            if not len(known) or (known @ voice).max() < 1 - self.distance:
                people[own_name(*unlisted[members[0]][:2])] = voice
        return {"names": np.array(list(people)), "voices": np.array(list(people.values()))}

    def _groups(self, recordings: Sequence[str], voices: Array) -> list[list[int]]:
        """By average linkage, in which two voices of one recording count as far apart."""
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        if len(voices) < 2:
            return [[0]] * len(voices)
        numbers = np.unique(recordings, return_inverse=True)[1]
        distances = (1 - voices @ voices.T).clip(0)
        distances[numbers[:, None] == numbers] = 2
        labels = fcluster(linkage(squareform(distances, checks=False), "average"), self.distance, "distance")
        return [np.flatnonzero(labels == x).tolist() for x in dict.fromkeys(labels.tolist())]

    def _known_names(self, clip: Clip) -> dict[int, str]:
        """Voices that were told apart within the recording never get one name."""
        from scipy.optimize import linear_sum_assignment

        names = _listed_name(clip)
        margins = np.maximum(clip[VOICES] @ self.fitted["voices"].T - (1 - self.distance), 0)
        for number, name in names.items():
            margins[number] = 0
            margins[:, self.fitted["names"] == name] = 0
        for number in range(len(margins)):  # a name that comes from this recording belongs to that very voice
            is_another = np.arange(len(margins)) != number
            margins[np.ix_(is_another, self.fitted["names"] == own_name(clip.id, number))] = 0
        for own, known in zip(*linear_sum_assignment(margins, maximize=True), strict=True):
            if margins[own, known] > 0:
                names[int(own)] = str(self.fitted["names"][known])
        return names


def _listed_name(clip: Clip) -> dict[int, str]:
    """The corpus's speaker by the number of that voice, if the recording has next to no other."""
    starts, ends, speakers = clip[ACTIVITY]
    seconds = np.bincount(speakers.astype(int), ends - starts)
    if clip.field("speaker") in (None, "", DEFAULT_SPEAKER) or seconds.max() < _NEARLY_ALL * seconds.sum():
        return {}
    return {int(seconds.argmax()): clip.field("speaker")}


def own_name(recording: str, number: int) -> str:
    return f"{recording}/speaker{number + 1}"
