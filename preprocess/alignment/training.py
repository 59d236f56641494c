"""Training the acoustic model from nothing but words and audio, by Baum-Welch from a flat start.

The acoustic scale rises from round to round, so that the first rounds commit to no boundary: N. Ueda and R. Nakano,
"Deterministic annealing EM algorithm", Neural Networks, 1998. Variances and durations are drawn towards those of all
speech, which is what makes a few minutes of audio enough.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from preprocess.alignment import trellis
from preprocess.alignment.features import GRID, WIDTH
from preprocess.alignment.graph import Graph, window_around
from preprocess.alignment.model import BLOCK, FIRST_PHONES, STATES, Model, moments
from preprocess.dsp.types import Array, Samples
from preprocess.text.symbols import is_pause, without_stress
from preprocess.text.word import Word
from preprocess.util.pace import with_time_left

_SCALES = np.geomspace(0.05, 0.25, 12)  # of the acoustic scores, in the rounds with one Gaussian for each state
_FLAT_ROUNDS = 6  # in which all phones share their variances, and the path is not yet known
_SPLITS, _ROUNDS_AFTER_SPLIT, _FRAMES_TO_SPLIT = 3, 2, 80
_START_SECONDS, _SHORT_SECONDS = 600, 20  # the rounds with one Gaussian take so much audio, from short clips first
_FLAT_WINDOW, _WINDOW = 600, 120  # states
_STAY, _STAY_IN_SILENCE = 0.6, 0.85
# The weights of the priors, in frames.
_MEAN_PRIOR, _VARIANCE_PRIOR, _STAY_PRIOR = 2.0, 300.0, 200.0
_LEAST_VARIANCE = 0.02
_SILENCE = slice(STATES)  # senones, as are the next two
_ANY = slice(STATES, 2 * STATES)
_PHONES = slice(2 * STATES, None)


class Example(NamedTuple):
    frames: Samples
    words: Sequence[Word]


class _Counts(NamedTuple):
    """Sums over frames, each weighted by how likely it is to belong there."""

    moments: Array  # (components, senones, 79)
    frames: Array  # (senones,)
    stays: Array  # (senones,)


def train(examples: Sequence[Example]) -> Model:
    """Raises ``ValueError`` if no example can be aligned."""
    model = _flat_model(examples)
    clips = [(example.frames, Graph.of_words(example.words, model)) for example in examples]
    by_length = sorted(clips, key=lambda clip: max(len(clip[0]) / GRID.frame_rate, _SHORT_SECONDS))
    ends = np.cumsum([len(frames) for frames, _ in by_length]) / GRID.frame_rate
    first_clips = by_length[: np.searchsorted(ends, _START_SECONDS) + 1]
    for number, scale in enumerate(with_time_left(list(_SCALES), "fitting a first aligner", "rounds")):
        is_flat = number < _FLAT_ROUNDS
        counts = _count(model, clips if number == len(_SCALES) - 1 else first_clips, scale, is_flat=is_flat)
        model = _estimate(model, counts, share_variances=is_flat)
    for number in with_time_left(range(_SPLITS * _ROUNDS_AFTER_SPLIT), "fitting the aligner", "rounds"):
        if number % _ROUNDS_AFTER_SPLIT == 0:
            model = _split(model, counts.moments[..., -1] >= _FRAMES_TO_SPLIT)
        counts = _count(model, clips, _SCALES[-1], is_flat=False)
        model = _estimate(model, counts, share_variances=False)
    return model


def _flat_model(examples: Sequence[Example]) -> Model:
    """Every phone is the average of all speech, and silence is that of each clip's quietest tenth."""
    labels = {label for example in examples for word in example.words for x in word.pronunciations for label in x}
    phones = (*FIRST_PHONES, *sorted({without_stress(x) for x in labels if not is_pause(x)} - set(FIRST_PHONES)))
    shape = 1, STATES * len(phones), WIDTH
    means, variances = np.zeros(shape), np.ones(shape)
    quiet = np.vstack([x.frames[x.frames[:, 0] <= np.quantile(x.frames[:, 0], 0.1)] for x in examples])
    means[:, _SILENCE] = quiet.mean(axis=0)
    variances[:, _SILENCE] = np.maximum(quiet.var(axis=0), _LEAST_VARIANCE)
    stay = np.full(shape[1], _STAY)
    stay[_SILENCE] = _STAY_IN_SILENCE
    return Model(phones, means, variances, np.ones(shape[:2]), stay)


def _count(model: Model, clips: Sequence[tuple[Samples, Graph]], scale: float, *, is_flat: bool) -> _Counts:
    senones = len(model.stay)
    counts = _Counts(np.zeros((*model.weights.shape, 2 * WIDTH + 1)), np.zeros(senones), np.zeros(senones))
    for frames, graph in clips:
        scores = model.scores(frames) * np.float32(scale)
        transitions, states = graph.transitions(model), len(graph.senones)
        if is_flat:
            path = np.linspace(0, states - 1, len(frames)).astype(np.int64)
        else:
            path = trellis.best_path(scores, *transitions, trellis.SEARCHED_STATES)
        if not len(path):
            continue
        window = window_around(path, states, _FLAT_WINDOW if is_flat else _WINDOW)
        occupancy, lengths, stays = trellis.posteriors(scores, *transitions, *window)
        counts.frames[:] += np.bincount(graph.senones, lengths, senones)
        counts.stays[:] += np.bincount(graph.senones, stays, senones)
        for first in range(0, len(frames), BLOCK):
            block = slice(first, first + BLOCK)
            shares = model.densities(frames[block])
            shares *= (occupancy[block] / shares.sum(axis=1))[:, None]
            sums = shares.reshape(len(shares), -1).T @ moments(frames[block])
            counts.moments[:] += sums.reshape(counts.moments.shape)
    if not counts.frames[_PHONES].any():
        raise ValueError("no clip of the sample can be aligned with its text")
    # The three states of silence are one, which only gives a pause its least length.
    counts.moments[:, _SILENCE] = counts.moments[:, _SILENCE].sum(axis=1, keepdims=True)
    counts.frames[_SILENCE], counts.stays[_SILENCE] = counts.frames[_SILENCE].sum(), counts.stays[_SILENCE].sum()
    return counts


def _estimate(model: Model, counts: _Counts, *, share_variances: bool) -> Model:
    squares, sums, frames = np.split(counts.moments, [WIDTH, 2 * WIDTH], axis=2)
    senone_means = sums.sum(axis=0) / (frames.sum(axis=0) + _MEAN_PRIOR)
    means = (sums + _MEAN_PRIOR * senone_means) / (frames + _MEAN_PRIOR)
    scatter = squares - 2 * means * sums + frames * means**2
    shared = scatter[:, _PHONES].sum(axis=(0, 1)) / frames[:, _PHONES].sum()
    variances = (scatter + _VARIANCE_PRIOR * shared) / (frames + _VARIANCE_PRIOR)
    if share_variances:
        variances[:, _PHONES] = shared
    means[:, _ANY], variances[:, _ANY] = 0.0, 1.0
    weights = frames[..., 0] + np.where(model.weights > 0, 1e-3, 0.0)
    stay = np.clip((counts.stays + _STAY * _STAY_PRIOR) / (counts.frames + _STAY_PRIOR), 0.1, 0.95)
    return Model(model.phones, means, np.maximum(variances, _LEAST_VARIANCE), weights / weights.sum(axis=0), stay)


def _split(model: Model, is_split: Array) -> Model:
    """Twice the components. Those that are not split get a twin of no weight."""
    step = 0.2 * np.sqrt(model.variances) * is_split[..., None]
    halves = model.weights * is_split / 2
    return replace(
        model,
        means=np.concatenate([model.means + step, model.means - step]),
        variances=np.concatenate([model.variances, model.variances]),
        weights=np.concatenate([model.weights - halves, halves]),
    )
