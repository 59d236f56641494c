"""The rough times of subtitles, moved to pauses."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from preprocess.corpus.side_files.cues import Cue
from preprocess.curation.speech import steps
from preprocess.dsp.segments import Span
from preprocess.dsp.types import Array

_SOUGHT = 0.4  # seconds by which an edge may move to leave a phrase
_SHORTER_THAN_A_WORD = 0.1  # seconds
_LEAST_SPEECH = 0.15  # of a cue's time


def snapped(cues: Sequence[Cue], sounding: Array, level: Array) -> list[Span | None]:
    """For each cue, the steps of its speech, or None if it has none.

    An edge that two cues share hardly moves, since a word would pass to the segment whose text does not have it.
    """
    is_shared = [False, *(after.start - before.end < _SHORTER_THAN_A_WORD for before, after in pairwise(cues)), False]
    reach = [steps(_SHORTER_THAN_A_WORD if shared else _SOUGHT) for shared in is_shared]
    spans: list[Span | None] = []
    done = 0
    for number, cue in enumerate(cues):
        start = max(_pause_near(steps(cue.start), reach[number], sounding, level), done)
        stop = _pause_near(steps(cue.end), reach[number + 1], sounding, level)
        if is_shared[number] and spans and spans[-1]:
            start = done
        heard = start + np.flatnonzero(sounding[start:stop])
        is_spoken = len(heard) > _LEAST_SPEECH * max(stop - start, 1)
        spans.append((int(heard[0]), int(heard[-1]) + 1) if is_spoken else None)
        if is_spoken:
            done = stop
    return spans


def _pause_near(step: int, reach: int, sounding: Array, level: Array) -> int:
    """The nearest step in a pause, or where there is none, the quietest close by."""
    if step + reach >= len(level) and sounding[step:].all():
        return len(level)
    low = max(step - reach, 0)
    if len(free := low + np.flatnonzero(~sounding[low : step + reach])):
        return int(free[np.abs(free - step).argmin()])
    low = max(step - steps(_SHORTER_THAN_A_WORD), 0)
    return low + int(level[low : step + steps(_SHORTER_THAN_A_WORD)].argmin())
