"""Silence and loudness."""

from typing import Literal

import numpy as np

from preprocess.dsp.types import Array, Samples

_GATE_SECONDS = 0.4  # the block of ITU-R BS.1770
_LIMITER_SECONDS = 0.01  # on each side, which spans a low voice's period, so that the gain does not follow its pulses
_OFFSET_SHARE = 0.25  # of the power at which silence ends; a smaller offset hardly moves a cut


def sounding_span(samples: Samples, *, top_db: float, hop_length: int) -> tuple[int, int]:
    """Start and end, in samples, of the part whose level comes within ``top_db`` of the loudest.

    Levels are mean squares over centred windows of four hops. Where a constant offset is large enough to pass for
    sound, they are taken about each window's mean. Digital silence is kept whole.
    """
    _, power = _window_moments(samples, hop_length, "constant")
    means, with_offset = _window_moments(samples, hop_length, "edge")  # zeros beside an offset would be a step
    variance = with_offset - means**2
    share = 10 ** (-top_db / 10)
    harmless = _OFFSET_SHARE * share * variance.max()  # as the power of an offset
    if power.any() and harmless > 0 and np.median(means[power > 0]) ** 2 > harmless:
        power = variance
    loud = np.flatnonzero(power > power.max() * share)
    if len(loud) == 0:
        return 0, len(samples)
    return int(loud[0]) * hop_length, min((int(loud[-1]) + 1) * hop_length, len(samples))


def _window_moments(samples: Samples, hop_length: int, pad_mode: Literal["constant", "edge"]) -> tuple[Array, Array]:
    """The mean and the mean square of each centred window of four hops."""
    hops = len(samples) // hop_length + 1
    padding = 2 * hop_length, (hops + 1) * hop_length - len(samples)
    padded = np.pad(samples, padding, pad_mode if len(samples) else "constant").reshape(-1, hop_length)
    sums, squares = padded.sum(1, dtype=np.float64), np.einsum("tn,tn->t", padded, padded, dtype=np.float64)
    window = np.ones(4) / (4 * hop_length)
    return np.convolve(sums, window, "valid"), np.convolve(squares, window, "valid")


def peak(samples: Samples) -> float:
    return float(max(samples.max(initial=0.0), -samples.min(initial=0.0)))


def limited(samples: Samples, sample_rate: int, ceiling: float) -> Samples:
    """Turned down around each peak that passes ``ceiling``, smoothly and with no delay. The rest is unchanged."""
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    size = 2 * round(_LIMITER_SECONDS * sample_rate) + 1
    allowed = ceiling / np.maximum(np.abs(samples), ceiling)
    return np.asarray(samples * uniform_filter1d(minimum_filter1d(allowed, size), size), np.float32)


def loudness(samples: Samples, sample_rate: int) -> float:
    """Integrated loudness in LUFS (ITU-R BS.1770), or -inf for silence. A clip under one block is measured looped."""
    import pyloudnorm

    looped = np.resize(samples, max(len(samples), int(_GATE_SECONDS * sample_rate) + 1))
    return float(pyloudnorm.Meter(sample_rate).integrated_loudness(looped.astype(np.float64)))
