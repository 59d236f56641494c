"""Who speaks when in one recording, from a vector for each moment of its speech."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preprocess.curation import voices
from preprocess.dsp.types import Array, Samples

_ROWS = 4096  # vectors that are held in float32 at once
_NEAR_SECONDS = 0.6  # moments that are so far apart have other sounds and the same speaker
# In natural logarithms: the most that one moment can say against a voice, and what a change of voice costs.
_MOST_EVIDENCE, _CHANGE, _CHANGE_AT_PAUSE = 3.0, 4.0, 1.5
_JUDGED_SECONDS = 0.8  # over which a doubt must last
_TOWARDS_ANOTHER = 0.25  # of the way from a voice to another
_UNLIKE = 1.9  # times the voice's median squared distance from its own mean


class View(NamedTuple):
    """One kind of vector."""

    vectors: Array  # (moments, width)
    weight: float
    window: float  # the seconds that each describes


class Labels(NamedTuple):
    speakers: Array  # for each moment, from 0
    is_doubtful: Array  # it may be another's, two at once, or none of them


def diarize(views: Sequence[View], times: Array, hop: float, distance: float, count: int | None) -> Labels:
    """``times`` are the moments' centres in seconds, which lie ``hop`` apart within a stretch of speech."""
    blocks = voices.blocks_of(times, hop)
    space = _Space(views, blocks, hop)
    labels = voices.clustered(space.blocks, np.array([times[block].mean() for block in blocks]), distance, count)
    centres = np.array([space.blocks[labels == label].mean(0) for label in np.unique(labels[labels >= 0])])
    products = space.products(centres)
    is_after_pause = np.diff(times, prepend=-np.inf) > 1.5 * hop
    speakers = _likeliest(_evidence(products, (products - np.square(centres).sum(1) / 2).argmax(1)), is_after_pause)
    speakers = _likeliest(_evidence(products, speakers), is_after_pause)
    size = max(round(_JUDGED_SECONDS / hop), 1)
    return Labels(speakers, _is_between(products, speakers, size) | space.is_unlike(centres, speakers, size))


class _Space:
    """The views side by side, each whitened and weighted."""

    def __init__(self, views: Sequence[View], blocks: Sequence[slice], hop: float) -> None:
        self._parts, self._length, means = [], len(views[0].vectors), []
        for vectors, weight, window in views:
            mean, matrix = voices.whitening(vectors, max(round(max(window, _NEAR_SECONDS) / hop), 1))
            points = (np.array([vectors[block].mean(0, dtype=np.float32) for block in blocks]) - mean) @ matrix
            scale = weight / voices.spread(points)
            self._parts.append((vectors, mean, scale * matrix))
            means.append(scale * points)
        self.blocks = np.hstack(means)

    def _points(self, start: int, stop: int) -> Samples:
        return np.hstack([(vectors[start:stop] - mean) @ matrix for vectors, mean, matrix in self._parts])

    def products(self, centres: Samples) -> Samples:
        """(moments, voices)"""
        return np.concatenate([self._points(x, x + _ROWS) @ centres.T for x in range(0, self._length, _ROWS)])

    def is_unlike(self, centres: Samples, speakers: Array, size: int) -> Array:
        """Whether the ``size`` moments around each are far from their voice, as a stranger's or a noise would be."""
        from scipy.ndimage import uniform_filter1d

        squares = np.zeros(self._length)
        for start in range(0, self._length, _ROWS):
            offsets = self._points(start, start + _ROWS) - centres[speakers[start : start + _ROWS]]
            squares[start : start + _ROWS] = np.square(uniform_filter1d(offsets, size, axis=0, mode="constant")).sum(1)
        usual = {speaker: np.median(squares[speakers == speaker]) for speaker in np.unique(speakers)}
        return np.asarray(squares > _UNLIKE * np.array([usual[speaker] for speaker in speakers]))


def _discriminant(products: Samples, speakers: Array) -> tuple[Array, Array]:
    """The moments and the voices' means, in axes along which each voice's moments have a variance of 1."""
    members = np.arange(products.shape[1])[:, None] == speakers
    means = members @ products / np.maximum(members.sum(1, keepdims=True), 1)
    offsets = products - means[speakers]
    variances, directions = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    matrix = directions / np.sqrt(np.maximum(variances, 0) + 0.01 * variances.max() + 1e-12)
    return products @ matrix, means @ matrix


def _evidence(products: Samples, speakers: Array) -> Array:
    """Log likelihoods, (moments, voices), with the best at 0."""
    points, means = _discriminant(products, speakers)
    logs = points @ means.T - np.square(means).sum(1) / 2
    logs[:, np.bincount(speakers, minlength=len(means)) == 0] = -np.inf
    return np.asarray(np.maximum(logs - logs.max(1, keepdims=True), -_MOST_EVIDENCE))


def _likeliest(evidence: Array, is_after_pause: Array) -> Array:
    """The Viterbi path."""
    came_from, totals = np.zeros(evidence.shape, np.int16), np.zeros(evidence.shape[1])
    for moment, cost in enumerate(np.where(is_after_pause, _CHANGE_AT_PAUSE, _CHANGE)):
        leader = totals.argmax()
        came_from[moment] = np.where(totals >= totals[leader] - cost, range(len(totals)), leader)
        totals = np.maximum(totals, totals[leader] - cost) + evidence[moment]
    path = np.full(len(evidence), totals.argmax())
    for moment in range(len(path) - 1, 0, -1):
        path[moment - 1] = came_from[moment, path[moment]]
    return path


def _is_between(products: Samples, speakers: Array, size: int) -> Array:
    """Whether the ``size`` moments around each lie between their own voice and another, as two at once do."""
    from scipy.ndimage import uniform_filter1d

    points, means = _discriminant(products, speakers)
    own, found = means[speakers], np.zeros(len(speakers), bool)
    for other in means[np.unique(speakers)]:
        along = ((points - own) * (other - own)).sum(1) / (np.square(other - own).sum(1) + 1e-12)
        found |= uniform_filter1d(along, size, mode="constant") > _TOWARDS_ANOTHER
    return found
