"""When each word is said, from where Whisper's decoder listens while it reads the text letter by letter.

The method is that of S.-L. Yeh, Y. Meng and H. Tang, "Whisper has an internal word aligner", 2025.
"""

from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import category

import numpy as np
from ctranslate2 import StorageView

from preprocess.dsp.types import Array

STEP_SECONDS = 0.02  # of the encoder
_LEAST_STEPS = 4
_PIECES = 1, 2, 4, 1000  # letters that are given as one token


def spelt(words: Sequence[str], tokens_of: Callable[[str], list[int]], room: int, least: int = 1) -> list[list[int]]:
    """Each word's tokens, in the smallest pieces for which there is ``room``. With none, the result is too long."""
    for size in _PIECES[_PIECES.index(least) :]:
        spelling = [[token for piece in _pieces(word, size) for token in tokens_of(piece)] for word in words]
        if sum(map(len, spelling)) <= room:
            break
    return spelling


def _pieces(word: str, size: int) -> list[str]:
    letters = "".join(x for x in word.lower() if category(x)[0] in "LMN" or x == "'")
    space = " " if word.startswith(" ") else ""
    return [space + letters[:size], *(letters[start : start + size] for start in range(size, len(letters), size))]


def starts_of_tokens(model: Any, states: Array, seconds: float, opening: list[int], tokens: list[int]) -> Array:
    """The second at which each token starts, and then the end."""
    frames = 2 * max(int(seconds / STEP_SECONDS), _LEAST_STEPS)
    (aligned,) = model.align(StorageView.from_array(states), opening, [tokens], frames, median_filter_width=1)
    path = np.array(aligned.alignments)  # rows of a token and a step
    firsts = np.searchsorted(path[:, 0], np.arange(len(tokens) + 1))
    return np.asarray(path[firsts, 1].clip(0) * STEP_SECONDS)
