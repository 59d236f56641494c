"""Utterances: the few seconds of one track, of which each gets a vector of its voice. Times are in steps."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from preprocess.curation.speech import HOP, steps
from preprocess.dsp.segments import Span, runs
from preprocess.dsp.types import Array, Samples

SPEAKS = 50  # percent
_LONGEST_GAP = 0.3  # seconds within an utterance
_SECONDS, _SOUGHT = 3.0, 0.6  # the usual length, and how far from that its end may move to a quiet place
_SHORTEST, _LEAST_ALONE = 0.15, 0.4  # seconds; with less of a voice alone, the speaker model hears the overlap too
_PROBE_SECONDS, _PROBE_SPEECH = 0.8, 0.6  # and the share of it that must be speech


class Utterance(NamedTuple):
    track: int
    start: int
    stop: int
    alone: int  # so many of its steps have no other voice


def find_utterances(tracks: Array, level: Array, is_speech: Array) -> list[Utterance]:
    """In the order of their starts. The segmentation model also hears song, so each must hold some of ``is_speech``."""
    speaks = tracks >= SPEAKS
    is_alone = speaks & (speaks.sum(0) == 1)
    found = []
    for track, own in enumerate(speaks):
        for stretch in bridged(own, steps(_LONGEST_GAP)):
            if own[slice(*stretch)].sum() >= steps(_SHORTEST):
                found += [Utterance(track, *x, int(is_alone[track, slice(*x)].sum())) for x in _parts(stretch, level)]
    is_spoken = speaks & is_speech
    return sorted((x for x in found if is_spoken[x.track, x.start : x.stop].any()), key=lambda x: x.start)


def find_probes(utterances: Sequence[Utterance], tracks: Array, is_speech: Array) -> tuple[list[Utterance], Array]:
    """Parts of under a second, and the number of each one's utterance. Their vectors are too rough to say whose they
    are, but show a word of another speaker that the segmentation model has missed."""
    size, probes, owners = steps(_PROBE_SECONDS), [], []
    for number, (track, start, stop, _) in enumerate(utterances):
        count = round((stop - start) / size) if stop - start >= size else 0
        for first in np.linspace(start, stop - size, count, dtype=int).tolist():
            span = slice(first, first + size)
            if np.mean(is_speech[span] & (tracks[track, span] >= SPEAKS)) >= _PROBE_SPEECH:
                probes.append(Utterance(track, first, first + size, 0))
                owners.append(number)
    return probes, np.array(owners, int)


def bridged(mask: Array, gap: int) -> list[Span]:
    """The stretches in which it is true, joined over gaps that are no longer than ``gap``."""
    found: list[Span] = []
    for start, stop in runs(mask):
        if found and start - found[-1][1] <= gap:
            start = found.pop()[0]
        found.append((start, stop))
    return found


def _parts(stretch: Span, level: Array) -> Iterator[Span]:
    start, stop = stretch
    count = max(round((stop - start) / steps(_SECONDS)), 1)
    edges = [start]
    for ideal in np.linspace(start, stop, count + 1)[1:-1].astype(int).tolist():
        first = ideal - steps(_SOUGHT)
        smooth = np.convolve(level[first : ideal + steps(_SOUGHT)], np.ones(steps(0.1)), "valid")
        edges.append(first + steps(0.05) + int(smooth.argmin()))
    return pairwise([*edges, stop])


def voice_of(utterance: Utterance, tracks: Array, samples: Samples) -> Samples:
    """What a speaker model should hear of it. ``samples`` begin where it does."""
    speaks = tracks[:, utterance.start : utterance.stop] >= SPEAKS
    wanted = speaks[utterance.track]
    if utterance.alone >= steps(_LEAST_ALONE):
        wanted = wanted & (speaks.sum(0) == 1)
    return samples[np.flatnonzero(np.repeat(wanted, HOP)[: len(samples)])]
