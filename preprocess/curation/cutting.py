"""Joining phrases, words or cues into segments whose lengths are within limits. All times are in steps."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from preprocess.curation.speech import STEPS_PER_SECOND, steps
from preprocess.dsp.segments import Span, runs
from preprocess.dsp.types import Array

_LONGEST_GAP = 2.0  # seconds of pause that a segment may span, if it would otherwise be too short
_LONGEST_NOISE, _NOISE_BELOW_SPEECH = 0.6, 15  # a pause with so many seconds within so many dB is music or noise
_WIDEST_MARGIN = 0.4  # seconds, for a segment that is just too short
# What the choice of segments minimises, in which a cut at a pause costs the seconds by which that is too short.
_LOST_SECOND, _CUT_WITHOUT_PAUSE = 20.0, 1.0


class Limits(NamedTuple):
    shortest: int
    longest: int
    pause: int  # a longer one ends a segment
    margin: int


class Group(NamedTuple):
    span: Span  # with its margins
    members: slice  # of the phrases


def within_limit(phrases: Sequence[Span], level: Array, limits: Limits) -> list[Span]:
    """A phrase that is too long has no pause, as over music, so it is divided at its quietest tenth of a second."""
    pieces, waiting = [], list(phrases)[::-1]
    while waiting:
        start, stop = waiting.pop()
        if stop - start <= limits.longest:
            pieces.append((start, stop))
            continue
        least = max(min(limits.shortest, (stop - start) // 3), 1)
        smooth = np.convolve(level[start:stop], np.ones(steps(0.1)), "same")[least:-least]
        cut = start + least + int(smooth.argmin())
        waiting += [(cut, stop), (start, cut)]
    return pieces


def grouped(
    phrases: Sequence[Span], room: Span, level: Array, limits: Limits, by_text: Sequence[float] | None = None
) -> list[Group]:
    """The segments that lose least speech and are cut at the longest pauses. Their margins stay within ``room``.

    ``by_text`` is what a cut between each two costs beside that.
    """
    gaps = [(before[1], after[0]) for before, after in pairwise(phrases)]
    middles = [room[0], *((start + stop) // 2 for start, stop in gaps), room[1]]
    may_join = [False, *(_may_span(gap, level, limits) for gap in gaps)]
    cut_costs = [0.0, *(_cut_cost(stop - start, limits) for start, stop in gaps)]
    for number, cost in enumerate(by_text or (), 1):
        cut_costs[number] += cost
    best: list[tuple[float, int, Span | None]] = [(0.0, 0, None)]  # for so many phrases: the cost and the last group
    for stop in range(1, len(phrases) + 1):
        lost = _LOST_SECOND * (phrases[stop - 1][1] - phrases[stop - 1][0]) / STEPS_PER_SECOND
        follows_a_segment = best[-1][2] is not None
        cut = max(cut_costs[stop - 1], 0) if follows_a_segment else 0.0
        options: list[tuple[float, int, Span | None]] = [(best[-1][0] + cut + lost, stop - 1, None)]
        for start in range(stop - 1, -1, -1):
            if phrases[stop - 1][1] - phrases[start][0] > limits.longest:
                break
            if span := _with_margins((phrases[start][0], phrases[stop - 1][1]), middles[start], middles[stop], limits):
                options.append((best[start][0] + cut_costs[start], start, span))
            if not may_join[start]:
                break
        best.append(min(options, key=lambda option: option[0]))
    groups, stop = [], len(phrases)
    while stop:
        _, start, span = best[stop]
        if span:
            groups.append(Group(span, slice(start, stop)))
        stop = start
    return groups[::-1]


def _cut_cost(gap: int, limits: Limits) -> float:
    lacking = (limits.pause - gap) / STEPS_PER_SECOND
    return lacking if gap > 0 else lacking + _CUT_WITHOUT_PAUSE


def _may_span(gap: Span, level: Array, limits: Limits) -> bool:
    start, stop = gap
    if stop - start > max(steps(_LONGEST_GAP), limits.pause):
        return False
    speech = level[max(start - steps(1), 0) : start + 1].max()
    loud = runs(level[start:stop] > int(speech) - _NOISE_BELOW_SPEECH)
    return sum(end - begin for begin, end in loud) < steps(_LONGEST_NOISE)


def _with_margins(span: Span, earliest: int, latest: int, limits: Limits) -> Span | None:
    """None if it is too short even with wide ones."""
    spare = (limits.longest - (span[1] - span[0])) // 2
    for margin in (min(limits.margin, spare), min(steps(_WIDEST_MARGIN), spare)):
        start, stop = max(span[0] - margin, earliest), min(span[1] + margin, latest)
        if stop - start >= limits.shortest:
            return start, stop
    return None


def room_around(own: Sequence[Span], phrases: Array, length: int) -> Span:
    """Halfway to the speech on each side. ``phrases`` are the recording's, as (phrases, 2)."""
    start, stop = own[0][0], own[-1][1]
    before = min(phrases[phrases[:, 0] < start, 1].max(initial=-start), start)
    after = max(phrases[phrases[:, 1] > stop, 0].min(initial=2 * length - stop), stop)
    return int(before + start) // 2, int(stop + after) // 2


def covered(spans: Iterable[Sequence[int]], length: int) -> Array:
    """Whether each step lies in any of them."""
    mask = np.zeros(length, bool)
    for start, stop, *_ in spans:
        mask[start:stop] = True
    return mask
