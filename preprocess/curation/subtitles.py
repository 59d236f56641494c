"""The rough times of subtitles, moved to pauses."""

from collections.abc import Sequence

import numpy as np

from preprocess.corpus.side_files.cues import Cue
from preprocess.curation.speech import steps
from preprocess.dsp.segments import Span
from preprocess.dsp.types import Array

_SOUGHT = 0.4  # seconds by which an edge may move to leave a phrase
_LEAST_SPEECH = 0.15  # of a cue's time


def snapped(cues: Sequence[Cue], phrases: Sequence[Span], level: Array) -> list[Span | None]:
    """For each cue, the steps of its speech, or None if it has none."""
    sounding = np.zeros(len(level) + 1, bool)
    for start, stop in phrases:
        sounding[start:stop] = True
    spans: list[Span | None] = []
    done = 0
    for cue in cues:
        start, stop = (_pause_near(steps(seconds), sounding, level) for seconds in (cue.start, cue.end))
        start = max(start, done)
        heard = start + np.flatnonzero(sounding[start:stop])
        is_spoken = len(heard) > _LEAST_SPEECH * max(stop - start, 1)
        spans.append((int(heard[0]), int(heard[-1]) + 1) if is_spoken else None)
        done = stop if is_spoken else done
    return spans


def _pause_near(step: int, sounding: Array, level: Array) -> int:
    """The nearest step in a pause, or where there is none, the quietest close by."""
    step = min(max(step, 0), len(level))
    low = max(step - steps(_SOUGHT), 0)
    if len(free := low + np.flatnonzero(~sounding[low : step + steps(_SOUGHT)])):
        return int(free[np.abs(free - step).argmin()])
    low = max(step - steps(_SOUGHT / 4), 0)
    return low + int(level[low : step + steps(_SOUGHT / 4)].argmin())
