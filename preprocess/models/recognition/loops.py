"""Telling a recogniser that goes round in a loop from a speaker who repeats some words, in any script."""

from collections.abc import Callable, Sequence

_TURNS = 4  # so many times the same thing
_LEAST_SYMBOLS = 32  # tokens or characters that those turns fill
_GRAM, _LEAST_GRAMS = 10, 60  # characters in an n-gram, and the n-grams of a text that can be judged
_LEAST_NEW = 0.4  # of a text's n-grams; a sentence that is said three times has a third


def has_begun(tokens: list[int], text_of: Callable[[list[int]], str]) -> bool:
    """Whether these end in a loop. In some scripts many tokens are only a few letters, so the text must agree."""
    return ends_in_loop(tokens) and ends_in_loop(text_of(tokens))


def ends_in_loop(symbols: Sequence[object]) -> bool:
    for period in range(1, len(symbols) // _TURNS + 1):
        length = max(_TURNS * period, _LEAST_SYMBOLS)
        if len(symbols) >= length and symbols[period - length :] == symbols[-length:-period]:
            return True
    return False


def is_repetitive(text: str) -> bool:
    """It counts characters, since in a script of three bytes a letter any prose compresses as well as a loop does."""
    grams = [text[start : start + _GRAM] for start in range(len(text) - _GRAM + 1)]
    return len(grams) >= _LEAST_GRAMS and len(set(grams)) < _LEAST_NEW * len(grams)
