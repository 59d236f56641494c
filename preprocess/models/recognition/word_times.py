"""When each word is said, from where Whisper's decoder listens while it reads the text letter by letter.

The method is that of S.-L. Yeh, Y. Meng and H. Tang, "Whisper has an internal word aligner", 2025.
"""

from collections.abc import Callable, Iterable, Sequence
from unicodedata import category

import numpy as np
import torch
from torch import Tensor

from preprocess.dsp.jit import kernel
from preprocess.dsp.types import Array

STEP_SECONDS = 0.02  # of the encoder
_HEADS = 10
_PIECES = 1, 2, 4, 1000  # letters that are given as one token


def spelt(words: Sequence[str], tokens_of: Callable[[str], list[int]], room: int) -> list[list[int]]:
    """Each word's tokens, in the smallest pieces for which there is ``room``. With none, the result is too long."""
    for size in _PIECES:
        spelling = [[token for piece in _pieces(word, size) for token in tokens_of(piece)] for word in words]
        if sum(map(len, spelling)) <= room:
            break
    return spelling


def _pieces(word: str, size: int) -> list[str]:
    letters = "".join(x for x in word.lower() if category(x)[0] in "LMN" or x == "'")
    space = " " if word.startswith(" ") else ""
    return [space + letters[:size], *(letters[start : start + size] for start in range(size, len(letters), size))]


def starts_of_tokens(attention: Iterable[Tensor]) -> Array:
    """The second at which each token starts. ``attention`` has each block's weights, as (heads, tokens, steps).

    A head that follows the speech gives each step to few tokens, so the best ones need no list for each model.
    """
    best: Tensor | None = None
    for weights in attention:
        heads = weights.float() if best is None else torch.cat([best, weights.float()])
        sharpness = heads.square().sum(1).sqrt().sum(1)
        best = heads[sharpness.topk(min(_HEADS, len(heads))).indices]
    assert best is not None
    likeness = torch.nn.functional.normalize(best.mean(0), dim=0)
    return _first_steps(likeness.cpu().numpy().astype(np.float64)) * STEP_SECONDS


@kernel
def _first_steps(likeness: Array) -> Array:
    """Dynamic time warping: the first step of each token on the path that gathers most of (tokens, steps)."""
    tokens, steps = likeness.shape
    totals = np.full((tokens + 1, steps + 1), -1e30)
    totals[0, 0] = 0.0
    for i in range(tokens):
        for j in range(steps):
            totals[i + 1, j + 1] = likeness[i, j] + max(totals[i, j], totals[i + 1, j], totals[i, j + 1])
    firsts = np.zeros(tokens, np.int64)
    i, j = tokens, steps
    while i and j:
        firsts[i - 1] = j - 1
        diagonal, same_token, same_step = totals[i - 1, j - 1], totals[i, j - 1], totals[i - 1, j]
        if diagonal >= max(same_token, same_step):
            i, j = i - 1, j - 1
        elif same_token >= same_step:
            j -= 1
        else:
            i -= 1
    return firsts
