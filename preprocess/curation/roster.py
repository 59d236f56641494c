"""Who has which name: the voices of all the recordings so far. A voice that is on the roster keeps its name."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from preprocess.dsp.types import Array
from preprocess.dsp.vectors import unit_length

_MOST_VOICES = 10_000  # whose distances from each other are held in memory
_GONE = ""  # in place of a recording whose id now stands for other voices


@dataclass(frozen=True, eq=False)
class Voice:
    """One speaker of one recording. ``listed`` is the corpus's name for them. Either name is empty if there is none."""

    recording: str
    number: int
    vector: Array
    listed: str = ""
    name: str = ""


class Roster:
    """Voices that are less than the cosine ``distance`` apart are one person's."""

    def __init__(self, voices: Iterable[Voice], distance: float) -> None:
        self._voices = list(voices)
        self._distance = distance
        self._recordings = _by_recording(self._voices)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], distance: float) -> Self:
        recordings, numbers, listed, names = (arrays[x].tolist() for x in ("recordings", "numbers", "listed", "names"))
        return cls(map(Voice, recordings, numbers, arrays["voices"], listed, names), distance)

    def to_arrays(self) -> dict[str, Array]:
        return {
            "recordings": np.array([x.recording for x in self._voices]),
            "numbers": np.array([x.number for x in self._voices]),
            "voices": np.array([x.vector for x in self._voices]),
            "listed": np.array([x.listed for x in self._voices]),
            "names": np.array([x.name for x in self._voices]),
        }

    def names(self, voices: Sequence[Voice]) -> list[str]:
        """For the voices of one recording, which need not be on the roster."""
        if known := self._known(voices):
            voices = [replace(x, name=was.name) for x, was in zip(voices, known, strict=True)]
        voices = [replace(x, name=x.listed or x.name) for x in voices]
        return [x.name for x in _matched(voices, self._people, self._distance)]

    def with_recordings(self, recordings: Iterable[Sequence[Voice]]) -> "Roster":
        """A name is given up only where the corpus has changed its own name for a voice on the roster.

        The people of a recording that is gone stay on it, since their names may be in use elsewhere.
        """
        recordings = sorted(recordings, key=lambda voices: voices[0].recording)
        corrected, replaced = set[str](), set[str]()
        for voices in recordings:
            if known := self._known(voices):
                corrected.update(was.name for x, was in zip(voices, known, strict=True) if x.listed != was.listed)
            else:
                replaced.add(voices[0].recording)
        kept = [x for x in self._voices if x.name not in corrected]
        kept = [replace(x, recording=_GONE) if x.recording in replaced else x for x in kept]
        places = {(x.recording, x.number) for x in kept}
        new = [x for voices in recordings for x in voices if (x.recording, x.number) not in places]
        roster = Roster([*kept, *(replace(x, name=x.listed) for x in new if x.listed)], self._distance)
        unnamed = [x for x in new if not x.listed]
        for start in range(0, len(unnamed), _MOST_VOICES):
            roster = roster._with_unnamed(unnamed[start : start + _MOST_VOICES])
        return roster

    def _known(self, voices: Sequence[Voice]) -> list[Voice] | None:
        """The same recording's voices on the roster, unless its audio has been replaced by other people's."""
        known = self._recordings.get(voices[0].recording, [])
        if len(known) != len(voices):
            return None
        is_same = all(x.vector @ was.vector > 1 - self._distance for x, was in zip(voices, known, strict=True))
        return known if is_same else None

    @cached_property
    def _people(self) -> dict[str, Array]:
        vectors: dict[str, list[Array]] = defaultdict(list)
        for voice in self._voices:
            vectors[voice.name].append(voice.vector)
        return {name: unit_length(np.mean(own, axis=0)) for name, own in vectors.items()}

    def _with_unnamed(self, voices: Sequence[Voice]) -> "Roster":
        """A new person is named after the first of these recordings in which they speak."""
        people = dict(self._people)
        known = np.array(list(people.values()))
        firsts: dict[Voice, str] = {}
        for group in _groups(voices, self._distance):
            vector = unit_length(np.mean([x.vector for x in group], axis=0))
            if not len(known) or (known @ vector).max() < 1 - self._distance:
                firsts[group[0]] = _free_name(group[0], people)
                people[firsts[group[0]]] = vector
        added: list[Voice] = []
        for recording, own in _by_recording(replace(x, name=firsts.get(x, "")) for x in voices).items():
            named = self._recordings.get(recording, [])
            added += _matched([*named, *own], people, self._distance)[len(named) :]
        return Roster([*self._voices, *added], self._distance)


def own_name(recording: str, number: int) -> str:
    return f"{recording}/speaker{number + 1}"


def _free_name(voice: Voice, taken: Container[str]) -> str:
    """Somebody else has the voice's own name if other audio has had this recording's id."""
    names = (own_name(voice.recording, number) for number in itertools.count(voice.number))
    return next(name for name in names if name not in taken)


def _by_recording(voices: Iterable[Voice]) -> dict[str, list[Voice]]:
    recordings: dict[str, list[Voice]] = {}
    for voice in sorted(voices, key=lambda x: (x.recording, x.number)):
        recordings.setdefault(voice.recording, []).append(voice)
    return recordings


def _groups(voices: Sequence[Voice], distance: float) -> Iterator[list[Voice]]:
    """By average linkage, in which two voices of one recording count as far apart."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(voices) == 1:
        yield list(voices)
        return
    vectors = np.array([x.vector for x in voices])
    recordings = np.unique([x.recording for x in voices], return_inverse=True)[1]
    distances = (1 - vectors @ vectors.T).clip(0)
    distances[recordings[:, None] == recordings] = 2
    labels = fcluster(linkage(squareform(distances, checks=False), "average"), distance, "distance")
    for label in dict.fromkeys(labels.tolist()):
        yield [voices[x] for x in np.flatnonzero(labels == label).tolist()]


def _matched(voices: Sequence[Voice], people: Mapping[str, Array], distance: float) -> list[Voice]:
    """One recording's voices, each with a name. Voices that were told apart within it never get the same."""
    from scipy.optimize import linear_sum_assignment

    names = {x: x.name for x in voices if x.name}
    unnamed = [x for x in voices if not x.name]
    if not unnamed:
        return list(voices)
    if others := [name for name in people if name not in names.values()]:
        cosines = np.array([x.vector for x in unnamed]) @ np.array([people[x] for x in others]).T
        margins = np.maximum(cosines - (1 - distance), 0)
        for own, other in zip(*linear_sum_assignment(margins, maximize=True), strict=True):
            if margins[own, other] > 0:
                names[unnamed[own]] = others[other]
    for voice in (x for x in unnamed if x not in names):
        names[voice] = _free_name(voice, {*people, *names.values()})
    return [replace(x, name=names[x]) for x in voices]
