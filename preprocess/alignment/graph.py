"""All the ways in which a clip's words may be said, as a left-to-right graph of the model's states."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preprocess.alignment.model import STATES, Model
from preprocess.dsp.types import Array
from preprocess.text.symbols import is_pause
from preprocess.text.word import Word

_MOST_PRONUNCIATIONS = 16  # of a word
# How likely a pause is.
_AT_AN_END, _AT_PUNCTUATION, _BETWEEN_WORDS, _BETWEEN_GIVEN_PHONES = 0.8, 0.5, 0.2, 0.01
_Entry = tuple[int, float]  # a state from which the next may be entered, with the log probability


class Phone(NamedTuple):
    label: str  # empty for a pause that the text does not have
    word: int  # its number, or -1 for such a pause


class Graph(NamedTuple):
    """State s belongs to ``phones[s // 3]``. The arrays are as ``trellis`` describes them."""

    phones: Sequence[Phone]
    senones: Array
    arcs: Array
    sources: Array
    logs: Array  # of each arc's probability, once its source is left

    @staticmethod
    def of_words(words: Sequence[Word], model: Model) -> "Graph":
        """With every pronunciation, and a possible pause around each word unless the words state their own."""
        builder = _Builder()
        is_stated = [is_pause(word.pronunciations[0][0]) for word in words]
        is_free = not any(is_stated[1:-1]) or any(word.word for word in words)
        entries = builder.with_pause([(-1, 0.0)], 0 if is_stated[0] else _AT_AN_END)
        for number, word in enumerate(words):
            # Those that differ only in stress sound alike to the model, so the likelier one is taken.
            distinct = {tuple(map(model.number_of, x)): x for x in word.pronunciations[:_MOST_PRONUNCIATIONS][::-1]}
            chains = [[Phone(label, number) for label in phones] for phones in reversed(distinct.values())]
            entries = [builder.add(chain, entries) for chain in chains]
            if number == len(words) - 1:
                entries = builder.with_pause(entries, 0 if is_stated[-1] else _AT_AN_END)
            elif is_free and not any(is_stated[number : number + 2]):
                between = _BETWEEN_WORDS if word.word else _BETWEEN_GIVEN_PHONES
                entries = builder.with_pause(entries, _AT_PUNCTUATION if word.punctuation else between)
        sources, logs = map(np.array, zip(*builder.entries, *entries, strict=True))
        arcs = np.array([*builder.arcs, len(logs)])
        return Graph(builder.phones, _senones(builder.phones, model), arcs, sources, logs)

    @staticmethod
    def of_phones(phones: Sequence[Phone], model: Model) -> "Graph":
        """Exactly these, in a row."""
        senones = _senones(phones, model)
        sources = np.arange(-1, len(senones))
        return Graph(phones, senones, np.arange(len(sources) + 1), sources, np.zeros(len(sources)))

    def transitions(self, model: Model) -> tuple[Array, Array, Array, Array, Array]:
        """What the passes in ``trellis`` take after the scores."""
        leaving = np.where(self.sources < 0, 0.0, np.log1p(-model.stay)[self.senones[self.sources]])
        return self.senones, np.log(model.stay)[self.senones], self.arcs, self.sources, self.logs + leaving


class _Builder:
    def __init__(self) -> None:
        self.phones: list[Phone] = []
        self.entries: list[_Entry] = []
        self.arcs = [0]  # where each state's entries begin

    def add(self, phones: Sequence[Phone], entries: list[_Entry]) -> _Entry:
        """A row of states that any of ``entries`` leads into. Gives the way out of it."""
        first = STATES * len(self.phones)
        self.phones += phones
        last = STATES * len(self.phones) - 1
        self.entries += entries
        # Every later state has one arc, from the state before it.
        self.arcs += range(len(self.entries), len(self.entries) + last - first + 1)
        self.entries += [(state, 0.0) for state in range(first, last)]
        return last, 0.0

    def with_pause(self, entries: list[_Entry], probability: float) -> list[_Entry]:
        if not probability:
            return entries
        paused = self.add([Phone("", -1)], [(state, log + math.log(probability)) for state, log in entries])
        return [paused, *((state, log + math.log(1 - probability)) for state, log in entries)]


def _senones(phones: Sequence[Phone], model: Model) -> Array:
    firsts = np.array([STATES * model.number_of(phone.label) for phone in phones])
    return np.asarray(firsts[:, None] + np.arange(STATES)).ravel()


def window_around(path: Array, states: int, width: int) -> tuple[Array, int]:
    """The lowest state of each frame's window, and the windows' width."""
    width = min(width, states)
    return np.clip(path - width // 2, 0, states - width), width
