"""Aligning one clip with its words, and scoring how well they fit."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from preprocess.alignment import trellis
from preprocess.alignment.features import GRID, features, sounding_span
from preprocess.alignment.graph import Graph, Phone, window_around
from preprocess.alignment.model import FIRST_PHONES, STATES, Model
from preprocess.alignment.textgrid import Alignment, Interval
from preprocess.dsp.types import Array, Samples
from preprocess.text.symbols import is_pause
from preprocess.text.word import Word

# Neighbouring frames are far from independent, so their scores count for much less than they claim.
_PATH_SCALE, _BOUNDARY_SCALE = np.float32(0.25), np.float32(0.08)
_WINDOW = 32  # states around the best path
_SCORED_FRAMES = 20
_ROUNDING = 1e-3  # of a log likelihood


class Aligned(NamedTuple):
    alignment: Alignment
    score: float
    misfit: float


def least_samples(words: Sequence[Word]) -> int:
    """Each state takes a frame."""
    return STATES * sum(min(map(len, word.pronunciations)) for word in words) * GRID.hop_length


def align(samples: Samples, words: Sequence[Word], model: Model) -> Aligned | None:
    """The alignment of samples at 16 kHz and its scores, or None if the words cannot be fitted into them.

    The best path chooses the pronunciations and the pauses. Each boundary is then its mean over all paths through
    those, which is more exact than the best path's and not tied to the frames.
    """
    start, stop = sounding_span(samples)
    if stop - start < least_samples(words):
        return None
    scores = model.scores(features(samples[start:stop]))
    graph = Graph.of_words(words, model)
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
    senones, free = graph.senones[path], _free_scores(scores, model)
    lost = scores[np.arange(len(senones)), senones] - free
    return Aligned(_alignment(chosen.phones, seconds, words), _score(lost), _misfit(lost, free, scores, senones))


def _alignment(phones: Sequence[Phone], edges: Sequence[float], words: Sequence[Word]) -> Alignment:
    timed = [(phone, Interval(edges[n], edges[n + 1], phone.label)) for n, phone in enumerate(phones) if phone.label]
    timed_words = []
    for number, group in groupby(timed, lambda pair: pair[0].word):
        own = [interval for _, interval in group]
        if words[number].word:
            timed_words.append(Interval(own[0].start, own[-1].end, words[number].word))
    return Alignment(timed_words, [interval for _, interval in timed])


def _free_scores(scores: Samples, model: Model) -> Array:
    """Each frame's log likelihood on the best path through any phones at all."""
    stay, leave = np.log(model.stay), np.log1p(-model.stay)
    free = trellis.free_path_scores(scores * _PATH_SCALE, stay, leave, STATES, -math.log(len(model.phones)))
    return np.asarray(free / _PATH_SCALE)


def _score(lost: Array) -> float:
    """The log likelihood per frame that the text loses against any phones at all: over its worst 200 ms, which shows
    a wrong word, plus twice that over the whole clip, which shows a wrong text."""
    frames = min(_SCORED_FRAMES, len(lost))
    worst = np.convolve(lost, np.ones(frames), "valid").min() / frames
    return round(min(float(worst + 2 * lost.mean()), 0.0), 3)


def _misfit(lost: Array, free: Array, scores: Samples, senones: Array) -> float:
    """Of what a free choice of phones gains over the model of speech in general, the share that the text loses.

    Noise and a strange voice shrink the gain and the loss alike, so the share depends little on the recording. Frames
    that both paths take for silence tell nothing, and neither do those of a word that has no phones.
    """
    silence, general = scores[:, 0], scores[:, STATES]
    is_telling = (senones >= STATES * len(FIRST_PHONES)) | ((senones < STATES) & (free > silence + _ROUNDING))
    gain, loss = (free - general)[is_telling].sum(), -lost[is_telling].sum()
    return round(float(np.clip(loss / max(gain, _ROUNDING), 0, 1)), 3)
