"""All the ways in which a clip's words may be said, as a left-to-right graph of the model's states."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from preprocess.alignment.model import STATES, Model
from preprocess.dsp.types import Array
from preprocess.text.symbols import is_pause
from preprocess.text.word import Word

_MOST_PRONUNCIATIONS = 16  # of a word
# How likely a pause is.
_AT_AN_END, _AT_PUNCTUATION, _BETWEEN_WORDS, _BETWEEN_GIVEN_PHONES = 0.8, 0.5, 0.2, 0.01
_Entries = list[tuple[int, float]]  # states from which the next may be entered, with log probabilities


class Phone(NamedTuple):
    label: str  # empty for a pause that the text does not have
    word: int  # its number, or -1 for such a pause


class Graph:
    """State s belongs to ``phones[s // 3]``."""

    def __init__(self, model: Model) -> None:
        self._number_of = model.number_of
        self.phones: list[Phone] = []
        self.senones: Array
        self._starts: Array
        self._sources: Array
        self._logs: Array
        self._senones: list[int] = []
        self._arcs, self._entry_sources, self._entry_logs = [0], list[int](), list[float]()

    @classmethod
    def of_words(cls, words: Sequence[Word], model: Model) -> Self:
        """With every pronunciation, and a possible pause around each word unless the words state their own."""
        graph, is_stated = cls(model), [is_pause(word.pronunciations[0][0]) for word in words]
        is_free = not any(is_stated[1:-1]) or any(word.word for word in words)
        entries = graph._with_pause([(-1, 0.0)], 0 if is_stated[0] else _AT_AN_END)
        for number, word in enumerate(words):
            # Those that differ only in stress sound alike to the model, so the likelier one is taken.
            distinct = {tuple(map(model.number_of, x)): x for x in word.pronunciations[:_MOST_PRONUNCIATIONS][::-1]}
            chains = [[Phone(label, number) for label in phones] for phones in reversed(distinct.values())]
            entries = [entry for chain in chains for entry in graph._add(chain, entries)]
            if number == len(words) - 1:
                entries = graph._with_pause(entries, 0 if is_stated[-1] else _AT_AN_END)
            elif is_free and not any(is_stated[number : number + 2]):
                between = _BETWEEN_WORDS if word.word else _BETWEEN_GIVEN_PHONES
                entries = graph._with_pause(entries, _AT_PUNCTUATION if word.punctuation else between)
        return graph._closed(entries)

    @classmethod
    def of_phones(cls, phones: Sequence[Phone], model: Model) -> Self:
        """Exactly these, in a row."""
        graph = cls(model)
        firsts = np.array([STATES * model.number_of(phone.label) for phone in phones])
        graph.phones, graph.senones = list(phones), (firsts[:, None] + np.arange(STATES)).ravel()
        states = len(graph.senones)
        graph._starts, graph._sources, graph._logs = np.arange(states + 2), np.arange(-1, states), np.zeros(states + 1)
        return graph

    def _add(self, phones: Sequence[Phone], entries: _Entries) -> _Entries:
        first = len(self._senones)
        self.phones += phones
        self._senones += [STATES * self._number_of(x.label) + state for x in phones for state in range(STATES)]
        for source, log in entries:
            self._entry_sources.append(source)
            self._entry_logs.append(log)
        # Every later state has one arc, from the state before it.
        later = range(first, len(self._senones) - 1)
        self._arcs += range(len(self._entry_logs), len(self._entry_logs) + len(later) + 1)
        self._entry_sources += later
        self._entry_logs += [0.0] * len(later)
        return [(len(self._senones) - 1, 0.0)]

    def _with_pause(self, entries: _Entries, probability: float) -> _Entries:
        if not probability:
            return entries
        paused = self._add([Phone("", -1)], [(state, log + math.log(probability)) for state, log in entries])
        return paused + [(state, log + math.log(1 - probability)) for state, log in entries]

    def _closed(self, entries: _Entries) -> Self:
        self._sources = np.array(self._entry_sources + [source for source, _ in entries])
        self._logs = np.array(self._entry_logs + [log for _, log in entries])
        self.senones, self._starts = np.array(self._senones), np.array([*self._arcs, len(self._logs)])
        self._senones, self._arcs, self._entry_sources, self._entry_logs = [], [], [], []
        return self

    def transitions(self, model: Model) -> tuple[Array, Array, Array, Array, Array]:
        """What the passes in ``trellis`` take after the scores."""
        leaving = np.where(self._sources < 0, 0.0, np.log1p(-model.stay)[self.senones[self._sources]])
        return self.senones, np.log(model.stay)[self.senones], self._starts, self._sources, self._logs + leaving


def window_around(path: Array, states: int, width: int) -> tuple[Array, int]:
    """The lowest state of each frame's window, and the windows' width."""
    width = min(width, states)
    return np.clip(path - width // 2, 0, states - width), width
