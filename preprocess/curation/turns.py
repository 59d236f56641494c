"""From each moment's speaker to turns, whose edges lie at pauses."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from preprocess.curation.diarization import Labels
from preprocess.curation.speech import STEPS_PER_SECOND, steps
from preprocess.dsp.segments import Span
from preprocess.dsp.types import Array

_SOUGHT = 0.2  # seconds on each side of a change of speaker, in which the gap between their words is sought
_DEPTH = 15  # dB by which that gap must lie under the speech on both sides
_BESIDE = 0.5  # seconds of that speech


class Turn(NamedTuple):
    start: int  # in steps
    stop: int
    speaker: int


def find_turns(phrases: Sequence[Span], level: Array, times: Array, labels: Labels) -> list[Turn]:
    """A phrase with any doubt in it is left out, so that a turn never ends within a word or holds a second voice."""
    centres, turns, is_open = times * STEPS_PER_SECOND, list[Turn](), False
    level = np.convolve(level, np.ones(3) / 3, "same")
    for start, stop in phrases:
        inside = slice(*np.searchsorted(centres, [start, stop]))
        for part in _parts(start, stop, level, centres[inside], Labels(*(x[inside] for x in labels))):
            if part and is_open and turns[-1].speaker == part.speaker:
                turns[-1] = turns[-1]._replace(stop=part.stop)
            elif part:
                turns.append(part)
            is_open = part is not None
    return turns


def _parts(start: int, stop: int, level: Array, centres: Array, labels: Labels) -> Iterator[Turn | None]:
    """Each speaker's part of one phrase, or None where that is in doubt."""
    if not len(centres):
        return
    changes = (np.flatnonzero(np.diff(labels.speakers)) + 1).tolist()
    edges = [start, *(_gap_near(round((centres[x - 1] + centres[x]) / 2), level, start, stop) for x in changes), stop]
    for (first, last), (begin, end) in zip(pairwise([0, *changes, len(centres)]), pairwise(edges), strict=True):
        if begin is None or end is None or labels.is_doubtful[first:last].any():
            yield None
        elif end > begin:
            yield Turn(begin, end, int(labels.speakers[first]))


def _gap_near(change: int, level: Array, start: int, stop: int) -> int | None:
    """None if the two voices run into each other."""
    low, high = max(change - steps(_SOUGHT), start + 1), min(change + steps(_SOUGHT), stop - 1)
    if low >= high:
        return None
    # Of two equal gaps the nearer is taken, since the other may be the closure of a stop.
    gap = low + int(np.argmin(level[low:high] + _DEPTH * np.abs(np.arange(low, high) - change) / steps(_SOUGHT) / 2))
    beside = min(level[max(gap - steps(_BESIDE), 0) : gap].max(), level[gap : gap + steps(_BESIDE)].max())
    return gap if level[gap] <= beside - _DEPTH else None
