"""Edit distances between strings of letters, which are given as arrays of their code points."""

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.types import Array

# Costs, in wrong letters. Unrelated texts differ in about 0.7 of their letters, and a misheard name in less than half.
_NEW_PASSAGE, _NEW_ASIDE, _ASIDE_LETTER = 7.0, 3.0, 0.5


def code_points(letters: str) -> Array:
    return np.array([ord(letter) for letter in letters], np.int32)


@kernel
def cheapest_passages(heard: Array, is_break: Array, text: Array, edges: Array) -> Array:
    """Explain ``heard`` as passages from anywhere in ``text``, and as asides that are not in it.

    ``is_break`` says where ``heard`` may be divided, and ``edges`` what it costs for a passage to start or end at each
    place in ``text``. Row i of the result describes the last part of the best account of ``heard[:i]``: where it starts
    in ``heard``, and its start and end in ``text``, which are -1 for an aside.
    """
    totals, parts = np.full(len(heard) + 1, np.inf), np.full((len(heard) + 1, 3), -1)
    # For a passage that has come as far as each place: its cost, and where it began in both strings.
    costs, began_heard, began_text = edges + _NEW_PASSAGE, np.zeros(len(edges), np.int64), np.arange(len(edges))
    totals[0], aside, aside_began = 0.0, _NEW_ASIDE, 0
    for i in range(1, len(heard) + 1):
        diagonal = costs[0], began_heard[0], began_text[0]
        costs[0] += 1
        for j in range(1, len(edges)):
            best = diagonal[0] + (heard[i - 1] != text[j - 1]), diagonal[1], diagonal[2]
            diagonal = costs[j], began_heard[j], began_text[j]
            if costs[j] + 1 < best[0]:
                best = costs[j] + 1, began_heard[j], began_text[j]
            if costs[j - 1] + 1 < best[0]:
                best = costs[j - 1] + 1, began_heard[j - 1], began_text[j - 1]
            costs[j], began_heard[j], began_text[j] = best
        aside += _ASIDE_LETTER
        if not is_break[i]:
            continue
        totals[i], parts[i, 0] = aside, aside_began
        for j in range(len(edges)):
            if costs[j] + edges[j] < totals[i]:
                totals[i], parts[i, 0], parts[i, 1], parts[i, 2] = costs[j] + edges[j], began_heard[j], began_text[j], j
        if totals[i] + _NEW_ASIDE < aside:
            aside, aside_began = totals[i] + _NEW_ASIDE, i
        for j in range(len(edges)):
            if totals[i] + _NEW_PASSAGE + edges[j] < costs[j]:
                costs[j], began_heard[j], began_text[j] = totals[i] + _NEW_PASSAGE + edges[j], i, j
    return parts
