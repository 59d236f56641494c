"""Finding what a recogniser heard in the text of a whole recording, such as a chapter of a book."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from preprocess.curation.edits import cheapest_passages, code_points
from preprocess.dsp.types import Array
from preprocess.text.letters import joined, length_in_letters, spoken_words
from preprocess.text.word import Word

_MARKUP = re.compile(r"\[\d+\]|\[(?:Illustration|Sidenote|Pg)\b[^\[\]]{0,1000}\]", re.IGNORECASE)  # as Gutenberg's
_UNMARKED_EDGE = 1.5  # in wrong letters: a segment ends at a pause, and most pauses are at punctuation
_MOST_WRONG, _MOST_WRONG_IF_SHORT = 0.3, 0.1  # of a passage's letters
_SHORT = 20  # letters, of which a long text has a near likeness by chance
_GRAM, _BLOCK, _BLOCKS = 5, 500, 6  # the search covers the blocks of letters that share most n-grams, and those beside


class Part(NamedTuple):
    text: str
    span: tuple[int, int] | None  # in the book's characters; None for heard words that are not in the book


class Book:
    def __init__(self, text: str, language: str) -> None:
        self._text, self._language = text, language
        words = spoken_words(_MARKUP.sub(lambda mark: " " * len(mark[0]), text), language)
        self._spoken = joined(words)
        self._letters = code_points(self._spoken)
        self._starting, self._ending = _words_by_place(words)
        self._edges = np.full(len(self._letters) + 1, np.inf)
        for place, word in self._ending.items():
            self._edges[place] = 0.0 if word.punctuation else _UNMARKED_EDGE
        self._edges[[0, -1]] = 0.0
        grams = _grams(self._letters)
        self._places = np.argsort(grams)
        self._sorted_grams = grams[self._places]

    def find(self, heard: str) -> list[Part]:
        """``heard`` in the book's own words, but for any part of it that the book does not have."""
        words = spoken_words(heard, self._language)
        spoken, (starting, ending) = joined(words), _words_by_place(words)
        parts, done = [], 0
        for start, stop, first, last in [*self._passages(spoken, list(ending)), (len(spoken), len(spoken), 0, 0)]:
            if start > done:
                parts.append(Part(heard[slice(*_with_marks(heard, starting[done], ending[start]))], None))
            if stop > start:
                span = _with_marks(self._text, self._starting[first], self._ending[last])
                parts.append(Part(_plain(self._text[slice(*span)]), span))
            done = stop
        return parts

    def _passages(self, spoken: str, breaks: list[int]) -> list[tuple[int, int, int, int]]:
        """For each, its letters in ``spoken`` and then in the book."""
        letters, is_break = code_points(spoken), np.isin(np.arange(len(spoken) + 1), breaks)
        places = self._likely_places(letters)
        parts = cheapest_passages(letters, is_break, self._letters[places[:-1]], self._edges[places])
        passages, stop = [], len(letters)
        while stop:
            start, first, last = parts[stop].tolist()
            if last > first:
                first, last = int(places[first]), int(places[last])
                most = _MOST_WRONG if length_in_letters(spoken[start:stop]) >= _SHORT else _MOST_WRONG_IF_SHORT
                if Levenshtein.distance(spoken[start:stop], self._spoken[first:last]) <= most * (stop - start):
                    passages.append((start, stop, first, last))
            stop = start
        return passages[::-1]

    def _likely_places(self, letters: Array) -> Array:
        """A rare n-gram counts for more than a common one."""
        votes, grams = np.zeros(len(self._letters) // _BLOCK + 1), _grams(letters)
        lows, highs = (np.searchsorted(self._sorted_grams, grams, side) for side in ("left", "right"))
        for low, high in zip(lows, highs, strict=True):
            votes[self._places[low:high] // _BLOCK] += 1 / np.sqrt(max(high - low, 1))
        is_likely = np.zeros(len(votes), bool)
        for block in np.argsort(-votes, kind="stable")[: _BLOCKS + len(letters) // _BLOCK]:
            is_likely[max(block - 1, 0) : block + 2] = True
        return np.flatnonzero(np.repeat(is_likely, _BLOCK)[: len(self._edges)])


def _plain(passage: str) -> str:
    """On one line, without the underscores, footnote marks and notes of a book in plain text."""
    return " ".join(_MARKUP.sub("", passage).replace("_", "").split())


def _words_by_place(words: Sequence[Word]) -> tuple[dict[int, Word], dict[int, Word]]:
    """By the letter at which each starts, and at which it ends. The words that "$5" stands for are never parted."""
    starting, ending, place = {}, {}, 0
    for word, following in pairwise([*words, None]):
        assert word is not None
        if place == 0 or place in ending:
            starting[place] = word
        place += len(word.word)
        if following is None or following.start != word.start:
            ending[place] = word
    return starting, ending


def _grams(letters: Array) -> Array:
    """A hash of the n-gram that starts at each letter."""
    hashes = np.zeros(max(len(letters) - _GRAM + 1, 0), np.int64)
    for shift in range(_GRAM):
        hashes = hashes * 4099 + letters[shift : shift + len(hashes)]
    return hashes


def _with_marks(text: str, first: Word, last: Word) -> tuple[int, int]:
    """The span of these words, with the marks that open before them and those that follow."""
    start, end = first.start, last.end
    while start and (text[start - 1] in "\"'" or _opens(text[start - 1])):
        start -= 1
    while end < len(text) and unicodedata.category(text[end])[0] == "P":
        if _opens(text[end]) and text[end + 1 : end + 2].isalnum():
            break
        end += 1
    return start, end


def _opens(mark: str) -> bool:
    return unicodedata.category(mark) in ("Ps", "Pi") or mark in "\u00bf\u00a1\u00bb"
