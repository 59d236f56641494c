"""Subtitles' times, which are rough, moved to the pauses beside them. All times are in steps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from preprocess.curation.speech import Span, steps
from preprocess.dsp.types import Array

_SOUGHT = 0.4  # seconds by which an edge may move to leave a phrase
_LEAST_SPEECH = 0.15  # of a cue's time; one such as [Music] has none
_MOST_OVERLAP = 0.4  # seconds; two cues that share more are two people who speak at once


def snapped(cues: Sequence[Span], phrases: Sequence[Span], level: Array) -> list[Span | None]:
    """For each cue, in the order of their starts, the span of its speech, or None if it has none of its own."""
    sounding = np.zeros(len(level) + 1, bool)
    for start, stop in phrases:
        sounding[start:stop] = True
    spans: list[Span | None] = []
    done = 0
    for start, stop in cues:
        start, stop = max(_pause_near(start, sounding, level), done), _pause_near(stop, sounding, level)
        heard = start + np.flatnonzero(sounding[start:stop])
        is_spoken = len(heard) > _LEAST_SPEECH * max(stop - start, 1)
        spans.append((int(heard[0]), int(heard[-1]) + 1) if is_spoken else None)
        done = stop if is_spoken else done
    for number, (first, second) in enumerate(pairwise(cues)):
        if min(first[1], second[1]) - second[0] > steps(_MOST_OVERLAP) and sounding[slice(*second)].any():
            spans[number] = spans[number + 1] = None
    return spans


def _pause_near(step: int, sounding: Array, level: Array) -> int:
    """The nearest step in a pause, or where there is none, the quietest close by."""
    step = min(max(step, 0), len(level))
    low = max(step - steps(_SOUGHT), 0)
    if len(free := low + np.flatnonzero(~sounding[low : step + steps(_SOUGHT)])):
        return int(free[np.abs(free - step).argmin()])
    low = max(step - steps(_SOUGHT / 4), 0)
    return low + int(level[low : step + steps(_SOUGHT / 4)].argmin())
