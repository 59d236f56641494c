"""The likeliest path through pYIN's hidden Markov model.

There is a voiced and an unvoiced state for each pitch bin. A move's probability is a product of a voicing switch
and a triangular band around the bin, so one step is a banded max-plus filter. No back-pointers are kept, which
lets the filter vectorise; the trace recomputes the one that it needs.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.types import Array

_TINY = float(np.finfo(np.float64).tiny)
# librosa gives every impossible move and observation this score, and such moves do sometimes win.
_FLOOR = math.log(_TINY)
_NEVER = -1e300
_TAPS = 8  # band positions compared in one pass over the bins
_PAIRS = 9  # likewise, of positions that mirror each other
_LANES = 16  # passes cover whole multiples of this many bins, so that no scalar remainder loop runs
_SPAN = 4096  # frames whose scores are held at once; earlier spans are computed again during the trace
VOICED, UNVOICED = 0, 1


class Transitions(NamedTuple):
    """Log probabilities. Bin j is reached from bin ``j - reach + i`` with ``band[i] - totals[that bin]``."""

    band: Array
    reach: int
    totals: Array
    stay: float
    switch: float
    mirrored: bool  # the band is symmetric about ``reach``, and wide enough for a pass over its pairs


@lru_cache(maxsize=8)
def transitions(n_bins: int, width: int, switch_prob: float) -> Transitions:
    distance = np.abs(np.arange(width) - (width - 1) / 2)
    triangle = 1 - distance / ((width + width % 2) / 2)
    # A band of even width has no middle; it leans the way librosa's does.
    reach = width // 2 - (width % 2 == 0 and n_bins % 2 == 1)
    totals = np.convolve(np.ones(n_bins), triangle)[reach : reach + n_bins]
    band = np.full(-(-width // _TAPS) * _TAPS, _NEVER)
    band[:width] = np.log(triangle)
    stay, switch = (math.log(p + _TINY) for p in (1 - switch_prob, switch_prob))
    return Transitions(band, int(reach), np.log(totals), stay, switch, width % 2 == 1 and width >= _PAIRS)


def decode(counts: Array, bins: Array, weights: Array, voiced: Array, moves: Transitions) -> Array:
    """The state of each frame: its bin, plus the number of bins if it is unvoiced."""
    n_frames, n_bins = len(counts), len(moves.totals)
    bounds = np.concatenate([[0], np.cumsum(counts)])
    seen, unseen = np.log(weights + _TINY), np.log((1 - voiced) / n_bins + _TINY)
    scores = np.empty((min(n_frames, _SPAN) + 1, 2, n_bins))  # row 0 is the frame before the span
    tops = np.zeros(len(scores))  # each row's best score

    def forward(first: int) -> int:
        stop = min(first + _SPAN, n_frames)
        _forward(scores, tops, bounds[first : stop + 1], bins, seen, unseen[first:stop], moves, first == 0)
        return stop - first

    starts = range(0, n_frames, _SPAN)
    before = []
    scores[0] = length = 0
    for first in starts:
        scores[0] = scores[length]
        before.append(scores[0].copy())
        length = forward(first)
    path = np.empty(n_frames + 1, np.int64)  # shifted by one, like the rows of scores
    path[-1] = np.argmax(scores[length])
    for first in reversed(starts):
        scores[0] = before.pop()
        if first != starts[-1]:
            length = forward(first)
        _trace(scores, tops, moves, path[first : first + length + 1])
    return path[1:]


@kernel
def _forward(
    scores: Array,
    tops: Array,
    bounds: Array,
    bins: Array,
    seen: Array,
    unseen: Array,
    moves: Transitions,
    opening: bool,
) -> None:
    """Fill rows 1 onwards of ``scores`` with the best score of any path that ends in each state."""
    n_bins, width = len(moves.totals), len(moves.band)
    arrived = np.empty(-(-n_bins // _LANES) * _LANES)
    leaving = np.full((2, len(arrived) + width), _NEVER)
    for t in range(len(unseen)):
        voiced, unvoiced = scores[t + 1, VOICED], scores[t + 1, UNVOICED]
        if opening and t == 0:
            voiced[:], unvoiced[:] = _FLOOR, unseen[0]
            for i in range(bounds[0], bounds[1]):
                voiced[bins[i]] = seen[i]
            continue
        best = tops[t] = _leave(scores[t], moves, leaving, arrived)
        _filter(leaving[UNVOICED], moves, best + _FLOOR, arrived)
        for j in range(n_bins):
            unvoiced[j] = arrived[j] + unseen[t]
        if unseen[t] + 2 * min(moves.switch - moves.stay, moves.stay - moves.switch) > _FLOOR + 1:
            voiced[:] = _NEVER  # a voiced state with no candidate always loses to its unvoiced twin
        else:
            _filter(leaving[VOICED], moves, best + _FLOOR, arrived)
            for j in range(n_bins):
                voiced[j] = arrived[j] + _FLOOR
        for i in range(bounds[t], bounds[t + 1]):
            voiced[bins[i]] = _arrive(leaving[VOICED, bins[i] :], moves.band, best + _FLOOR) + seen[i]


@kernel
def _leave(scores: Array, moves: Transitions, leaving: Array, spare: Array) -> float:
    """Fill in the best score with which each bin is left for a voiced and an unvoiced state; return the best of all."""
    voiced, unvoiced, totals = scores[VOICED], scores[UNVOICED], moves.totals
    to_voiced, to_unvoiced = leaving[VOICED, moves.reach :], leaving[UNVOICED, moves.reach :]
    for j in range(len(totals)):
        to_voiced[j] = max(voiced[j] + moves.stay, unvoiced[j] + moves.switch) - totals[j]
        to_unvoiced[j] = max(voiced[j] + moves.switch, unvoiced[j] + moves.stay) - totals[j]
    for j in range(len(totals)):
        spare[j] = max(voiced[j], unvoiced[j])
    return _largest(spare, len(totals))


@kernel
def _largest(values: Array, count: int) -> float:
    """By folding the array in half again and again, which vectorises where a running maximum does not."""
    while count > 1:
        upper = values[(count + 1) // 2 :]
        for j in range(count // 2):
            values[j] = max(values[j], upper[j])
        count = (count + 1) // 2
    return float(values[0])


@kernel
def _filter(leaving: Array, moves: Transitions, jump: float, out: Array) -> None:
    """``_arrive`` for every bin."""
    out[:], band = jump, moves.band
    if moves.mirrored:
        _filter_pairs(leaving, band, moves.reach, out)
        return
    for i in range(0, len(band), _TAPS):
        x, w = leaving[i:], band[i:]
        a, b, c, d, e, f, g, h = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
        for j in range(len(out)):
            near = max(max(x[j] + a, x[j + 1] + b), max(x[j + 2] + c, x[j + 3] + d))
            far = max(max(x[j + 4] + e, x[j + 5] + f), max(x[j + 6] + g, x[j + 7] + h))
            out[j] = max(out[j], max(near, far))


@kernel
def _filter_pairs(leaving: Array, band: Array, reach: int, out: Array) -> None:
    """Two positions with one weight need one sum. The last pass may go past the middle, and then repeats some pairs."""
    for first in range(0, reach + 1, _PAIRS):
        x, y, w = leaving[first:], leaving[2 * reach - first - _PAIRS + 1 :], band[first:]
        a, b, c, d, e, f, g, h, i = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]
        for j in range(len(out)):
            far = max(max(x[j], y[j + 8]) + a, max(x[j + 1], y[j + 7]) + b, max(x[j + 2], y[j + 6]) + c)
            mid = max(max(x[j + 3], y[j + 5]) + d, max(x[j + 4], y[j + 4]) + e, max(x[j + 5], y[j + 3]) + f)
            near = max(max(x[j + 6], y[j + 2]) + g, max(x[j + 7], y[j + 1]) + h, max(x[j + 8], y[j]) + i)
            out[j] = max(max(out[j], far), max(mid, near))


@kernel
def _arrive(leaving: Array, band: Array, jump: float) -> float:
    """The best score with which one bin is reached: through the band, or by a jump from the best state."""
    best = jump
    for i in range(len(band)):
        best = max(best, leaving[i] + band[i])
    return best


@kernel
def _trace(scores: Array, tops: Array, moves: Transitions, path: Array) -> None:
    """Given the last state of ``path``, fill in the others. Of equal predecessors the lowest state is taken."""
    n_bins = len(moves.totals)
    for t in range(len(path) - 2, -1, -1):
        half, j = divmod(path[t + 1], n_bins)
        low = j - moves.reach
        best, state = _NEVER, 0
        for source in (VOICED, UNVOICED):
            change = moves.stay if source == half else moves.switch
            for i in range(max(low, 0), min(low + len(moves.band), n_bins)):
                score = scores[t, source, i] + (change + moves.band[i - low] - moves.totals[i])
                if score > best:
                    best, state = score, source * n_bins + i
        path[t] = np.argmax(scores[t]) if tops[t] + _FLOOR > best else state
