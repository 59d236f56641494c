"""Telling a recogniser that goes round in a loop from a speaker who repeats some words, in any script."""

from collections.abc import Sequence

_TURNS = 4  # so many times the same thing
LEAST_TOKENS, LEAST_CHARACTERS = 32, 32  # that those turns fill
_GRAM, _LEAST_GRAMS = 10, 60  # characters in an n-gram, and the n-grams of a text that can be judged
_LEAST_NEW = 0.4  # of a text's n-grams; a sentence that is said three times has a third


def ends_in_loop(symbols: Sequence[object], least: int) -> bool:
    """Whether the last symbols, of which there are at least so many, say one thing over and over."""
    for period in range(1, len(symbols) // _TURNS + 1):
        length = max(_TURNS * period, least)
        if len(symbols) >= length and symbols[period - length :] == symbols[-length:-period]:
            return True
    return False


def is_repetitive(text: str) -> bool:
    """It counts characters, since in a script of three bytes a letter any prose compresses as well as a loop does."""
    grams = [text[start : start + _GRAM] for start in range(len(text) - _GRAM + 1)]
    return len(grams) >= _LEAST_GRAMS and len(set(grams)) < _LEAST_NEW * len(grams)
