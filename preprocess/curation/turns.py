"""From labelled utterances to turns: all of them, and those parts of them that are surely one voice."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from preprocess.curation.speech import quiet, steps
from preprocess.curation.utterances import SPEAKS, Utterance, bridged
from preprocess.curation.words.word import NOBODY
from preprocess.dsp.segments import runs
from preprocess.dsp.types import Array

_DOUBT = NOBODY - 1  # in place of a speaker
_SECOND_VOICE, _SECOND_VOICE_SECONDS = 20, 0.1  # percent, and for how long, from which speech is in doubt
_CHANGE_SOUGHT = 2.0  # seconds on each side of a change that only the vectors hear, in which a pause is sought
_TRIM_SOUGHT = 1.2  # seconds from doubtful speech, in which a gap between words is sought
_DEPTH, _BESIDE = 15, 0.5  # such a gap lies so many dB under the speech within so many seconds
_SOFT_EDGE = 0.15  # seconds before and after a turn, in which the segmentation model may have missed a soft sound
_PAUSE_IN_TURN = 0.3  # seconds


class Turn(NamedTuple):
    start: int  # in steps
    stop: int
    speaker: int


def speakers_of_tracks(tracks: Array, level: Array, utterances: Sequence[Utterance], speakers: Array) -> Array:
    """(tracks, steps), with the number of whoever speaks, or ``NOBODY``."""
    who = np.full(tracks.shape, NOBODY, np.int16)
    for x, speaker in zip(utterances, speakers, strict=True):
        who[x.track, x.start : x.stop] = speaker
    is_pause = quiet(level)
    for track, own in enumerate(who):
        _move_changes(own, is_pause | (tracks[track] < SPEAKS))
    who[tracks < SPEAKS] = NOBODY
    return who


def _move_changes(who: Array, is_pause: Array) -> None:
    """Where one utterance runs into another speaker's, the edge between them is arbitrary. It goes to a pause."""
    is_change = (who[1:] != who[:-1]) & (who[1:] != NOBODY) & (who[:-1] != NOBODY)
    for change in (np.flatnonzero(is_change) + 1).tolist():
        before, after = who[change - 1], who[change]
        start = change - _length_of_first_run(who[:change][::-1][: steps(_CHANGE_SOUGHT)])
        stop = change + _length_of_first_run(who[change:][: steps(_CHANGE_SOUGHT)])
        if pauses := runs(is_pause[start:stop]):
            middle = start + sum(max(pauses, key=lambda x: x[1] - x[0])) // 2
            who[start:middle] = before
            who[middle:stop] = after


def _length_of_first_run(values: Array) -> int:
    return runs(values == values[0])[0][1]


def all_turns(who: Array) -> list[Turn]:
    """Also short and overlapping ones."""
    speakers = np.unique(who[who != NOBODY]).tolist()
    return sorted(Turn(*span, x) for x in speakers for span in bridged((who == x).any(0), steps(_PAUSE_IN_TURN)))


def sure_turns(who: Array, tracks: Array, level: Array, unsure: Sequence[Utterance]) -> list[Turn]:
    """A turn goes on over pauses until another voice or a doubt comes, and is trimmed so as not to end in a word."""
    state = who.max(0)
    for start, stop in runs(np.sort(tracks, axis=0)[-2] > _SECOND_VOICE):
        if stop - start >= steps(_SECOND_VOICE_SECONDS):
            state[start:stop] = _DOUBT
    for x in unsure:
        state[x.start : x.stop] = _DOUBT
    level = np.convolve(np.pad(level, 1, "edge"), np.ones(3) / 3, "valid")
    spans = list(_spans_of_one_state(state))
    found: list[Turn] = []
    for number, (start, stop, speaker) in enumerate(spans):
        if speaker == _DOUBT:
            continue
        earliest, latest = 0, len(state)
        if number:
            before = spans[number - 1]
            earliest = _edge(level[::-1], len(state) - start, len(state) - before.stop, before.speaker == _DOUBT)
            earliest = len(state) - earliest
        if number + 1 < len(spans):
            after = spans[number + 1]
            latest = _edge(level, stop, after.start, after.speaker == _DOUBT)
        turn = Turn(max(start - steps(_SOFT_EDGE), earliest), min(stop + steps(_SOFT_EDGE), latest), speaker)
        if found:
            turn = turn._replace(start=max(turn.start, found[-1].stop))
        if turn.stop > turn.start:
            found.append(turn)
    return found


def _spans_of_one_state(state: Array) -> Iterator[Turn]:
    """Each from the first step of a speaker, or of doubt, to the last one before another's."""
    heard = np.flatnonzero(state != NOBODY)
    changes = (np.flatnonzero(np.diff(state[heard])) + 1).tolist()
    for first, stop in pairwise([0, *changes, len(heard)] if len(heard) else []):
        yield Turn(int(heard[first]), int(heard[stop - 1]) + 1, int(state[heard[first]]))


def _edge(level: Array, stop: int, following: int, is_doubt: bool) -> int:
    """The latest end for a turn that is heard until ``stop``, where something else begins at ``following``."""
    if following - stop >= steps(_SOFT_EDGE):
        return (stop + following) // 2
    last = following if is_doubt else min(following + steps(_SOFT_EDGE) // 2, len(level) - 1)
    first = max(stop - steps(_TRIM_SOUGHT), 0)
    speech = level[max(stop - steps(_BESIDE), 0) : stop].max()
    gaps = runs(level[first : last + 1] <= speech - _DEPTH)
    start, end = gaps[-1] if gaps else (0, last + 1 - first)
    return first + start + int(level[first + start : first + end].argmin())
