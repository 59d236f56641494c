"""Subtitles as they are needed for cutting: only their spoken words, and their rough times moved to pauses."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from preprocess.corpus.cues import Cue
from preprocess.curation.speech import steps
from preprocess.dsp.segments import Span
from preprocess.dsp.types import Array

_SOUGHT = 0.4  # seconds by which an edge may move to leave a phrase
_LEAST_SPEECH = 0.15  # of a cue's time
_DESCRIPTION = re.compile(r"\[[^][]*\]|\([^()]*\)")  # of a sound, for those who cannot hear it
_NEW_SPEAKER = re.compile(r"(?:^|(?<=[.?!] ))(?:-|>>+) ?(?=\D)")
_NAME = re.compile(r"([^\W\d_][\w .'-]{1,30}): ?(?!\d)")
_NUMBERED_SPEAKER = re.compile(r"(?:speaker|spk|voice|s)?[ _-]?(?:\d+|[a-z])", re.IGNORECASE)


def spoken_cues(cues: Sequence[Cue]) -> list[Cue]:
    """In order and without overlaps. Songs, titles over other cues and second cues at the same time are left out."""
    by_times: dict[tuple[float, float], Cue] = {}
    for cue in map(_without_markup, cues):
        if any(map(str.isalnum, cue.text)) and "\u266a" not in cue.text and cue.end > cue.start:
            by_times.setdefault((cue.start, cue.end), cue)
    ordered = sorted(by_times.values(), key=lambda cue: (cue.start, -cue.end))
    spoken = [cue for n, cue in enumerate(ordered) if not (n + 2 < len(ordered) and ordered[n + 2].end <= cue.end)]
    # A cue may stay on the screen after the next has come.
    return [x._replace(end=min(x.end, y.start)) for x, y in pairwise(spoken)] + spoken[-1:]


def _without_markup(cue: Cue) -> Cue:
    text = _NEW_SPEAKER.sub("", " ".join(_DESCRIPTION.sub(" ", cue.text).split()))
    if (name := _NAME.match(text)) and name[1].isupper() and not text.isupper():
        return cue._replace(text=text[name.end() :], speaker=cue.speaker or name[1].strip())
    return cue._replace(text=text)


def full_name(speaker: str, recording: str) -> str:
    """A name such as SPEAKER_00 is another person's in each recording."""
    return f"{recording}/{speaker}" if _NUMBERED_SPEAKER.fullmatch(speaker) else speaker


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
