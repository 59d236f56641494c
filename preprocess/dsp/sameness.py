"""Whether two waveforms are one recording, perhaps re-encoded, resampled, scaled or clipped."""

import math

import numpy as np
from scipy import fft, signal

from preprocess.dsp.types import Array, Samples

RATE = 8000  # at which waveforms are compared; every codec keeps this band
BANDS = 128
_MOST_LAG = round(0.16 * RATE)  # encoder delay
_PART = RATE // 4
_LOUD_PART = 0.05  # of the loudest part's energy
_LEAST_CORRELATION, _LEAST_IF_LOSSLESS, _LEAST_IN_A_PART = 0.9, 0.98, 0.7
# One part may differ so many times more than is usual, and by such a share of its power besides.
_UNEVEN, _SLIGHT_IF_LOSSY, _SLIGHT = 20.0, 0.03, 0.003
_LEAST_EVIDENCE = 40.0  # nats
_FITTED = 4  # frequencies that agree for nothing: a note's pitch, and the gain and delay that are fitted
_ROUNDING = 1e-5  # of the power; a difference this small is no other sound, however plain the two are
_FRAME, _SHORTEST_SECONDS = RATE // 50, 0.25


def coarse_spectrum(samples: Samples) -> Array:
    """A unit vector of BANDS values. Copies of one recording have nearly the same, but so may other sounds."""
    size = 2 * BANDS
    padded = np.pad(samples - samples.mean(), (size // 2, size + -len(samples) % size))
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[:: size // 2] * np.hanning(size).astype(np.float32)
    loudness = np.square(np.abs(fft.rfft(frames)[:, :BANDS])).sum(0) ** 0.25
    return np.asarray(loudness / max(np.linalg.norm(loudness), 1e-12), np.float32)


def same_sound(first: Samples, second: Samples, *, lossy: bool, clipped: bool) -> bool:
    """At their best alignment, the waveforms must agree as a whole and in every loud quarter of a second.

    Two notes of one pitch can agree closely by chance, and two utterances cannot. So the fewer frequencies a sound
    has, the closer the agreement must be. A difference needs an explanation, since it may be another voice over the
    same music: a ``lossy`` codec leaves one throughout, and a ``clipped`` copy one in places.
    """
    a, b = _aligned(first - first.mean(), second - second.mean())
    correlation = float(a @ b) / max(math.sqrt(float(a @ a) * float(b @ b)), 1e-30)
    if correlation < (_LEAST_CORRELATION if lossy or clipped else _LEAST_IF_LOSSLESS):
        return False
    unexplained = 1 - correlation**2
    if unexplained > _ROUNDING and -math.log(unexplained) * (_frequencies_in(a) - _FITTED) < _LEAST_EVIDENCE:
        return False
    a, b = (np.pad(x, (0, -len(x) % _PART)).reshape(-1, _PART) for x in (a, b))
    own, other, shared = (np.einsum("pn,pn->p", x, y) for x, y in ((a, a), (b, b), (a, b)))
    loud = (own > _LOUD_PART * own.max()) | (other > _LOUD_PART * other.max())
    parts = shared[loud] / np.maximum(np.sqrt(own * other)[loud], 1e-30)
    differences = 1 - parts**2
    is_even = differences.max() <= _UNEVEN * np.median(differences) + (_SLIGHT_IF_LOSSY if lossy else _SLIGHT)
    return bool(parts.min() > _LEAST_IN_A_PART and (is_even or clipped))


def _aligned(first: Samples, second: Samples) -> tuple[Array, Array]:
    """Both, of one length, with ``second`` moved and signed to fit ``first`` best."""
    length = max(len(first), len(second)) + 2 * _MOST_LAG
    size = fft.next_fast_len(length, real=True)
    a, b = (fft.rfft(x.astype(np.float64), size) for x in (first, second))
    products = fft.irfft(a * b.conj(), size)
    near = np.concatenate([products[-_MOST_LAG - 16 :], products[: _MOST_LAG + 16]])
    fine = signal.resample(near, 16 * len(near))  # a delay at another rate is no whole number of samples here
    best = int(np.abs(fine).argmax())
    lag = best / 16 - _MOST_LAG - 16
    moved = b * np.exp(-2j * np.pi * lag * np.arange(len(b)) / size) * np.sign(fine[best])
    return fft.irfft(a, size), fft.irfft(moved, size)


def _frequencies_in(samples: Array) -> float:
    """The number of equally strong, independent frequencies that would be as spread out as this sound's power is."""
    energies = np.add.reduceat(np.square(samples), np.arange(0, len(samples), _FRAME))
    seconds = max(_spread(energies) * _FRAME / RATE, _SHORTEST_SECONDS)  # the silence after a note adds no frequencies
    power = np.square(np.abs(fft.rfft(samples)))
    per_bin = max(round(len(samples) / RATE / seconds), 1)
    return _spread(np.add.reduceat(power, np.arange(0, len(power), per_bin)))


def _spread(values: Array) -> float:
    """How many equal values would be spread as widely."""
    return float(values.sum() ** 2 / max(np.square(values).sum(), 1e-300))
