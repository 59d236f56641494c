"""Viterbi and forward-backward passes over a left-to-right graph of states, in natural logarithms.

``scores`` is (frames, senones). State s is scored by ``senones[s]``. It is entered from itself, and from the states
``sources[arcs[s]:arcs[s + 1]]`` with those ``weights``. A source of -1 is the start, and the last state of all is the
end, which takes no frame. Each pass looks at a window of states in each frame, so memory grows only with the frames.
"""

import math

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.types import Array

NEVER = -1e30
SEARCHED_STATES = 2000  # about half a minute of speech
_NEGLIGIBLE = -12.0  # a share of e to this power is left out of a sum


@kernel
def best_path(
    scores: Array, senones: Array, stay: Array, arcs: Array, sources: Array, weights: Array, width: int
) -> Array:
    """The state of each frame, or no states if the end is not reached. The window follows the best state so far."""
    frames, states = len(scores), len(senones)
    width = min(width, states)
    taken = np.zeros((frames, width), np.uint8)  # 0 for staying, and else the arc's place among the state's, from 1
    lows = np.zeros(frames, np.int64)
    # Most states are entered only from the one before. Those arcs are taken in a loop without branches.
    first_weights, other_arcs = np.full(states, NEVER), []
    for state in range(states):
        for arc in range(arcs[state], arcs[state + 1]):
            if arc == arcs[state] and sources[arc] == state - 1:
                first_weights[state] = weights[arc]
            else:
                other_arcs.append((state, arc))
    others = np.array(other_arcs + [(states, 0)])  # noqa: RUF005 - Numba cannot unpack a list
    totals, now = np.full(states + 1, NEVER), np.empty(width)  # the start comes first in totals
    totals[0] = 0.0
    low = first_other = 0
    for frame in range(frames):
        lows[frame], choices, heard = low, taken[frame], scores[frame]
        behind, own, entering, staying = totals[low:], totals[low + 1 :], first_weights[low:], stay[low:]
        for place in range(width):
            entered, stayed = behind[place] + entering[place], own[place] + staying[place]
            now[place], choices[place] = max(entered, stayed), entered > stayed
        other = first_other
        while others[other, 0] < low + width:
            place, arc = others[other, 0] - low, others[other, 1]
            if totals[sources[arc] + 1] + weights[arc] > now[place]:
                now[place], choices[place] = totals[sources[arc] + 1] + weights[arc], arc - arcs[low + place] + 1
            other += 1
        own_senones = senones[low:]
        for place in range(width):
            own[place] = now[place] + heard[np.uint64(own_senones[place])]
        totals[0] = totals[lows[max(frame - 1, 0)] + 1 : low + 1] = NEVER
        if width < states:
            low = min(max(low, low + int(np.argmax(own[:width])) - width // 2), states - width)
            while others[first_other, 0] < low:
                first_other += 1
    state, best = -1, NEVER / 2
    for arc in range(arcs[states], arcs[states + 1]):
        if totals[sources[arc] + 1] + weights[arc] > best:
            state, best = sources[arc], totals[sources[arc] + 1] + weights[arc]
    path = np.zeros(frames if state >= 0 else 0, np.int64)
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        choice = taken[frame, state - lows[frame]]
        if choice:
            state = sources[arcs[state] + choice - 1]
    return path


@kernel
def _added(first: float, second: float) -> float:
    larger, gap = max(first, second), -abs(first - second)
    return larger + math.log1p(math.exp(gap)) if gap > _NEGLIGIBLE and larger > NEVER / 2 else larger


@kernel
def posteriors(
    scores: Array, senones: Array, stay: Array, arcs: Array, sources: Array, weights: Array, lows: Array, width: int
) -> tuple[Array, Array, Array]:
    """How likely each senone is in each frame; and for each state, its expected frames and how many of those it is
    still in at the next. All are 0 if no path lies within ``width`` states from each frame's ``lows``."""
    frames, states = len(scores), len(senones)
    forward = np.full((frames, width), NEVER)
    for frame in range(frames):
        low, low_before = lows[frame], lows[max(frame - 1, 0)]
        for state in range(low, low + width):
            total = NEVER
            if frame and state - low_before < width:
                total = forward[frame - 1, state - low_before] + stay[state]
            for arc in range(arcs[state], arcs[state + 1]):
                place = sources[arc] - low_before
                if frame == 0 and sources[arc] < 0:
                    total = weights[arc]
                elif frame and 0 <= place < width:
                    total = _added(total, forward[frame - 1, place] + weights[arc])
            forward[frame, state - low] = total + scores[frame, senones[state]]

    # Going back, each state's probability is handed to those that it came from, in the shares that they gave to it.
    occupancy = np.zeros(scores.shape, np.float32)
    lengths, stays = np.zeros(states), np.zeros(states)
    now, before = np.zeros(width), np.zeros(width)
    total = NEVER
    for arc in range(arcs[states], arcs[states + 1]):
        place = sources[arc] - lows[-1]
        if 0 <= place < width:
            total = _added(total, forward[-1, place] + weights[arc])
    for arc in range(arcs[states], arcs[states + 1] if total > NEVER / 2 else 0):
        place = sources[arc] - lows[-1]
        if 0 <= place < width:
            now[place] = math.exp(forward[-1, place] + weights[arc] - total)
    for frame in range(frames - 1, -1, -1):
        low, low_before = lows[frame], lows[max(frame - 1, 0)]
        before[:] = 0.0
        for state in range(low, low + width):
            share = now[state - low]
            if share < 1e-8:
                continue
            occupancy[frame, senones[state]] += share
            lengths[state] += share
            if frame == 0:
                continue
            entered = forward[frame, state - low] - scores[frame, senones[state]]
            place = state - low_before
            if place < width:
                staying = share * math.exp(forward[frame - 1, place] + stay[state] - entered)
                before[place] += staying
                stays[state] += staying
            for arc in range(arcs[state], arcs[state + 1]):
                place = sources[arc] - low_before
                if 0 <= place < width:
                    before[place] += share * math.exp(forward[frame - 1, place] + weights[arc] - entered)
        before /= max(before.sum(), 1e-30)  # the shares that were left out of the sums would add up over a long clip
        now, before = before, now
    return occupancy, lengths, stays


@kernel
def free_path_scores(scores: Array, stay: Array, leave: Array, states_per_phone: int, entry: float) -> Array:
    """Each frame's score on the best path through any phones in any order. A phone's senones are neighbours."""
    frames, senones = scores.shape
    came_from = np.zeros((frames, senones), np.int16)
    totals = np.zeros(senones)
    for frame in range(frames):
        best_end, end = NEVER, 0
        for last in range(states_per_phone - 1, senones, states_per_phone):
            if totals[last] + leave[last] > best_end:
                best_end, end = totals[last] + leave[last], last
        for senone in range(senones - 1, -1, -1):
            if senone % states_per_phone:
                entered, source = totals[senone - 1] + leave[senone - 1], senone - 1
            else:
                entered, source = best_end + entry, end
            if totals[senone] + stay[senone] >= entered:
                entered, source = totals[senone] + stay[senone], senone
            totals[senone], came_from[frame, senone] = entered + scores[frame, senone], source
    found = np.zeros(frames)
    senone = int(np.argmax(totals))
    for frame in range(frames - 1, -1, -1):
        found[frame] = scores[frame, senone]
        senone = came_from[frame, senone]
    return found


@kernel
def mixed(logs: Array) -> tuple[Array, Array]:
    """Of log densities (frames, components, senones): the largest, and the densities' sum as a multiple of that."""
    frames, components, senones = logs.shape
    bests, totals = np.full((frames, senones), NEVER, np.float32), np.zeros((frames, senones), np.float32)
    for frame in range(frames):
        best, total = bests[frame], totals[frame]
        for component in range(components):
            for senone in range(senones):
                best[senone] = max(best[senone], logs[frame, component, senone])
        for component in range(components):
            for senone in range(senones):
                # (1 + x / n) to the power n stands for exp(x), since a loop of those runs in vector registers.
                gap = max(logs[frame, component, senone] - best[senone], np.float32(-30))
                share = np.float32(1) + gap * np.float32(1 / 2048)
                for _ in range(11):
                    share *= share
                total[senone] += share
    return bests, totals
