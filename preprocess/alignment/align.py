"""Aligning one clip with its words, and scoring how well they fit."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from preprocess.alignment import trellis
from preprocess.alignment.features import GRID, features, sounding_span
from preprocess.alignment.graph import Graph, Phone, window_around
from preprocess.alignment.model import STATES, Model
from preprocess.alignment.textgrid import Alignment, Interval
from preprocess.dsp.types import Array, Samples
from preprocess.text.symbols import is_pause
from preprocess.text.word import Word

# Neighbouring frames are far from independent, so their scores count for much less than they claim.
_PATH_SCALE, _BOUNDARY_SCALE = np.float32(0.25), np.float32(0.08)
_WINDOW = 32  # states around the best path
_SCORED_FRAMES = 20


def least_samples(words: Sequence[Word]) -> int:
    """Each state takes a frame."""
    return STATES * sum(min(map(len, word.pronunciations)) for word in words) * GRID.hop_length


def align(samples: Samples, words: Sequence[Word], model: Model) -> tuple[Alignment, float] | None:
    """The alignment of samples at 16 kHz and its score, or None if the words cannot be fitted into them.

    The best path chooses the pronunciations and the pauses. Each boundary is then its mean over all paths through
    those, which is more exact than the best path's and not tied to the frames.
    """
    start, stop = sounding_span(samples)
    if stop - start < least_samples(words):
        return None
    scores, graph = model.scores(features(samples[start:stop])), Graph.of_words(words, model)
    path = trellis.best_path(scores * _PATH_SCALE, *graph.transitions(model), trellis.SEARCHED_STATES)
    if not len(path):
        return None
    visited, places = np.unique(path, return_inverse=True)
    chosen = Graph.of_phones([graph.phones[number] for number in (visited[::STATES] // STATES).tolist()], model)
    window = window_around(places, len(visited), _WINDOW)
    lengths = trellis.posteriors(scores * _BOUNDARY_SCALE, *chosen.transitions(model), *window)[1]
    # A boundary lies midway between the centres of two frames.
    inner = (np.cumsum(lengths)[STATES - 1 : -1 : STATES] - 0.5) * GRID.hop_length + start
    first, last = chosen.phones[0].label, chosen.phones[-1].label
    edges = np.hstack([0 if is_pause(first) else start, inner, len(samples) if is_pause(last) else stop])
    seconds = (edges / GRID.sample_rate).round(4).tolist()
    return _alignment(chosen.phones, seconds, words), _score(scores, graph.senones[path], model)


def _alignment(phones: Sequence[Phone], edges: Sequence[float], words: Sequence[Word]) -> Alignment:
    timed = [(phone, Interval(edges[n], edges[n + 1], phone.label)) for n, phone in enumerate(phones) if phone.label]
    timed_words = []
    for number, group in groupby(timed, lambda pair: pair[0].word):
        own = [interval for _, interval in group]
        if words[number].word:
            timed_words.append(Interval(own[0].start, own[-1].end, words[number].word))
    return Alignment(timed_words, [interval for _, interval in timed])


def _score(scores: Samples, senones: Array, model: Model) -> float:
    """The log likelihood per frame that the text loses against any phones at all: over its worst 200 ms, which shows
    a wrong word, plus twice that over the whole clip, which shows a wrong text."""
    stay, leave = np.log(model.stay), np.log1p(-model.stay)
    free = trellis.free_path_scores(scores * _PATH_SCALE, stay, leave, STATES, -math.log(len(model.phones)))
    lost = scores[np.arange(len(senones)), senones] - free / _PATH_SCALE
    frames = min(_SCORED_FRAMES, len(lost))
    worst = np.convolve(lost, np.ones(frames), "valid").min() / frames
    return round(min(float(worst + 2 * lost.mean()), 0.0), 3)
