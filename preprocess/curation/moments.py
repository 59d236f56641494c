"""Moments: the stretches of a fraction of a second, end to end, of which each gets a vector of its voice."""

from itertools import pairwise

import numpy as np

from preprocess.curation.speech import RATE, steps
from preprocess.dsp.grid import Grid
from preprocess.dsp.mel import mel_filters
from preprocess.dsp.segments import Span, runs
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Array, Samples

PIECE = 96 * RATE  # samples that are worked on at once, which are a whole number of moments
BANDS = 128
_GRID, _STFT = Grid(RATE, 320), Stft(n_fft=1024, pad_mode="zeros")
_LEAST_SPEECH = 0.4  # of a moment
_STRETCH_SECONDS = 4.0  # that a frame encoder hears at once; it blurs voices that it hears together


def spoken(speech: Array, hop: float) -> Array:
    """Whether each moment of ``hop`` seconds is speech."""
    size = steps(hop)
    return np.asarray(speech[: len(speech) // size * size].reshape(-1, size).mean(1) > _LEAST_SPEECH)


def stretches(is_spoken: Array, hop: float) -> list[Span]:
    """Runs of moments that cover those with speech."""
    found: list[Span] = []
    for start, stop in runs(is_spoken):
        count = int(np.ceil((stop - start) * hop / _STRETCH_SECONDS))
        found += pairwise(np.linspace(start, stop, count + 1).round().astype(int).tolist())
    return found


def windows(is_spoken: Array, hop: float, seconds: float, rate: int, length: int) -> list[slice]:
    """The samples around each moment with speech. A window stays within its run of speech if that is long enough."""
    size, found = round(seconds * rate), []
    for start, stop in runs(is_spoken):
        centres = (np.arange(start, stop) + 0.5) * hop
        if (stop - start) * hop >= seconds:
            centres = centres.clip(start * hop + seconds / 2, stop * hop - seconds / 2)
        firsts = (centres * rate - size / 2).clip(0, max(length - size, 0)).astype(int).tolist()
        found += [slice(first, first + size) for first in firsts]
    return found


def spectra(samples: Samples, is_spoken: Array, hop: float) -> Array:
    """The shape of the log mel spectrum of each moment with speech. Speech encoders take most of that out, and it
    tells microphones, rooms and pitches apart."""
    filters = mel_filters(RATE, _STFT.n_fft, BANDS, 0.0, RATE / 2, False, True)
    logs, each = np.log(np.square(magnitudes(samples, _GRID, _STFT)) @ filters.weights.T + 1e-9), round(hop * 50)
    logs = np.pad(logs, ((0, each), (0, 0)), "edge")[: len(is_spoken) * each]
    means = logs.reshape(-1, each, BANDS).mean(1)[is_spoken]
    return np.asarray(means - means.mean(1, keepdims=True))
