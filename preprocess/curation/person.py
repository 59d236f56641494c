"""One person among the voices of many recordings, which may have been made with other microphones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from preprocess.dsp.types import Array
from preprocess.dsp.vectors import unit_length

_DOUBLING = 0.5  # seconds of speech whose vector strays twice as far from its person as that of a minute does
_ON_ONE_MICROPHONE = 0.65  # the share of the limit within which two voices of one recording are one person's
_ENOUGH = 30.0  # seconds of a voice that count towards the centre, so that one long sitting does not decide it
_CANDIDATES = 30  # evenly spread over the speech, so that whoever speaks most is among them


class Voices(NamedTuple):
    """Those of one recording."""

    vectors: Array  # (voices, channels), of unit length
    seconds: Array  # of each one's speech


@dataclass(frozen=True)
class Person:
    centre: Array
    seconds: float  # that it was learnt from
    others: Array  # the vectors of people who were told apart from this one, within one recording
    distance: float  # the greatest from the centre, for a voice that says enough

    def owns(self, voices: Voices) -> Array:
        """For each voice: the nearest if it is near enough, and any that was only split off from that."""
        distances = 1 - voices.vectors @ self.centre
        nearest = distances.argmin()
        limits = self.limit(voices.seconds)
        is_anothers = (1 - self.others @ voices.vectors[nearest] < distances[nearest]).any()
        if is_anothers or distances[nearest] > limits[nearest]:
            return np.zeros(len(distances), bool)
        return np.asarray(1 - voices.vectors @ voices.vectors[nearest] < _ON_ONE_MICROPHONE * limits)

    def limit(self, seconds: Array) -> Array:
        """The distance within which voices that speak for so long are this person's."""
        return np.asarray(self.distance * (1 + _DOUBLING / np.maximum(seconds, 1) + _DOUBLING / max(self.seconds, 1)))

    def speaks_for(self, voices: Voices) -> float:
        return float(voices.seconds[self.owns(voices)].sum())


def main_person(recordings: Sequence[Voices], distance: float) -> Person:
    """The one who speaks for longest."""
    places = [(voices, number) for voices in recordings for number in range(len(voices.seconds))]
    ends = np.concatenate([voices.seconds for voices in recordings]).cumsum()
    tried = np.unique(ends.searchsorted(np.linspace(0, ends[-1], _CANDIDATES)))
    candidates = (places[x] for x in tried)
    people = [_person_of(voices, number, recordings, distance) for voices, number in candidates]
    return max(people, key=lambda person: sum(map(person.speaks_for, recordings)))


def person_like(vector: Array, seconds: float, recordings: Sequence[Voices], distance: float) -> Person | None:
    """The one who is heard in a sample of so many seconds, or None if no recording has them."""
    sample = Person(vector, seconds, np.zeros((0, len(vector))), distance)
    if not (found := [voices for voices in recordings if sample.owns(voices).any()]):
        return None
    nearest = max(found, key=lambda voices: (voices.vectors @ vector).max())
    return _person_of(nearest, int((nearest.vectors @ vector).argmax()), recordings, distance)


def _person_of(own: Voices, number: int, recordings: Sequence[Voices], distance: float) -> Person:
    """Whose that voice of one recording is, as all the recordings have them."""
    person = Person(own.vectors[number], float(own.seconds[number]), own.vectors[:0], distance)
    person = replace(person, others=own.vectors[~person.owns(own)])
    weights = np.concatenate([person.owns(voices) * voices.seconds.clip(max=_ENOUGH) for voices in recordings])
    centre = unit_length(weights @ np.concatenate([voices.vectors for voices in recordings]))
    return replace(person, centre=centre, seconds=float(weights.sum()))
