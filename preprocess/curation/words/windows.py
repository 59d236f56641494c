"""Packing each speaker's phrases into the windows of 30 s that Whisper hears. All times are in steps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from preprocess.curation.cutting import Limits, within_limit
from preprocess.curation.speech import HOP, steps
from preprocess.curation.words.word import NOBODY, Word
from preprocess.dsp.segments import Span, runs
from preprocess.dsp.types import Array, Samples

_LONGEST = steps(29.5)
_LONGEST_PAUSE = steps(0.6)  # that is heard as it is; a longer one gives way to margins and silence
_MARGIN, _SILENCE = steps(0.08), steps(0.35)
_SHORTEST_PHRASE = steps(0.1)
_HANDOVER = steps(1)
_CLEAR_PAUSE, _COST_OF_NO_PAUSE = steps(0.7), 0.5  # at a window's end; the cost is in windows
_FILLER = -1


class Packed(NamedTuple):
    speaker: int
    places: Array  # for each of the window's steps, the recording's, or ``_FILLER``
    sounding: Array  # whether each is in a phrase

    def in_recording(self, word: Word) -> Word:
        """A word that reaches over a joint lies on the side that has most of it."""
        own = self.places[word.start : word.stop]
        own = own[own != _FILLER] if (own != _FILLER).any() else self.places[: word.stop].max(keepdims=True)
        longest = max(np.split(own, np.flatnonzero(np.diff(own) != 1) + 1), key=len)
        return replace(word, start=int(longest[0]), stop=int(longest[-1]) + 1, speaker=self.speaker)


def floor_of(activity: Array, sure: Array, level: Array) -> Array:
    """Who is listened to at each step of one channel. Turns are rows of start, stop and speaker.

    Someone who cuts in takes over where the end of the overlap is quietest, so that no word is heard in two halves.
    """
    floor, held = np.full(len(level), NOBODY, np.int32), 0
    smooth = np.convolve(level, np.ones(steps(0.04), np.float32), "same")
    for start, stop, speaker in sorted(activity.tolist()):
        if stop <= held:
            continue
        if start < held:
            first = max(start - _MARGIN, held - _HANDOVER, 0)
            start = first + int(smooth[first : held + _MARGIN].argmin())
        floor[start:stop], held = speaker, stop
    for start, stop, speaker in sure.tolist():
        floor[start:stop] = speaker
    return floor


def packed(floor: Array, sounding: Array, level: Array) -> list[Packed]:
    """In the order in which they end."""
    windows = []
    others = np.where(sounding, floor, NOBODY)
    for speaker in np.unique(floor[floor != NOBODY]).tolist():
        phrases = [span for span in runs(others == speaker) if span[1] - span[0] >= _SHORTEST_PHRASE]
        phrases = within_limit(phrases, level, Limits(steps(5), _LONGEST - 2 * _MARGIN, 0, 0))
        windows += [_window(speaker, own, sounding) for own in _filled(phrases, sounding)]
    return sorted(windows, key=lambda window: int(window.places.max()))


def _filled(phrases: Sequence[Span], sounding: Array) -> list[Sequence[Span]]:
    """Few windows, since each costs the same, that end at long pauses, which are most often the ends of sentences."""
    gaps = [after[0] - before[1] for before, after in pairwise(phrases)] + [_CLEAR_PAUSE]
    is_kept = [_is_short_pause(before[1], after[0], sounding) for before, after in pairwise(phrases)] + [False]
    costs, stops = [0.0] * (len(phrases) + 1), [0] * len(phrases)  # of the best division from each phrase on
    for first in reversed(range(len(phrases))):
        length, choices = 2 * _MARGIN, []
        for last in range(first, len(phrases)):
            length += phrases[last][1] - phrases[last][0]
            if length > _LONGEST and choices:
                break
            abruptness = max(1 - gaps[last] / _CLEAR_PAUSE, 0)
            choices.append((1 + _COST_OF_NO_PAUSE * abruptness + costs[last + 1], last + 1))
            length += gaps[last] if is_kept[last] else 2 * _MARGIN + _SILENCE
        costs[first], stops[first] = min(choices)
    groups, first = [], 0
    while first < len(phrases):
        groups.append(phrases[first : stops[first]])
        first = stops[first]
    return groups


def _window(speaker: int, phrases: Sequence[Span], sounding: Array) -> Packed:
    """A margin stops short of any other speech."""
    pieces = [list(phrases[0])]
    for start, stop in phrases[1:]:
        if _is_short_pause(pieces[-1][1], start, sounding):
            pieces[-1][1] = stop
        else:
            pieces.append([start, stop])
    parts = []
    for start, stop in pieces:
        before = _free(sounding[max(start - _MARGIN, 0) : start][::-1])
        after = _free(sounding[stop : stop + _MARGIN])
        parts += [np.arange(start - before, stop + after), np.full(_SILENCE, _FILLER)]
    places = np.concatenate(parts[:-1])
    return Packed(speaker, places, sounding[places] & (places != _FILLER))


def _is_short_pause(start: int, stop: int, sounding: Array) -> bool:
    return stop - start <= _LONGEST_PAUSE and not sounding[start:stop].any()


def _free(sounding: Array) -> int:
    return int(np.append(sounding, True).argmax())


def with_samples(windows: Sequence[Packed], pieces: Iterable[Samples]) -> Iterator[tuple[Packed, Samples]]:
    """From a stream whose pieces are whole steps, but for the last. Only windows that have begun are in memory."""
    firsts = np.array([window.places[0] for window in windows])
    begun: dict[int, Samples] = {}
    done = start = 0
    for piece in pieces:
        hops = np.pad(piece, (0, -len(piece) % HOP)).reshape(-1, HOP)
        stop = start + len(hops)
        for number in (done + np.flatnonzero(firsts[done:] < stop)).tolist():
            places = windows[number].places
            if number not in begun:
                begun[number] = np.zeros((len(places), HOP), np.float32)
            is_here = (places >= start) & (places < stop)
            begun[number][is_here] = hops[places[is_here] - start]
        while done < len(windows) and windows[done].places.max() < stop:
            yield windows[done], begun.pop(done).ravel()
            done += 1
        start = stop
