"""The one resampler: soxr at high quality, as in librosa."""

import numpy as np

from preprocess.dsp.types import Samples


def resampled_length(length: int, source_rate: int, rate: int) -> int:
    return -(-length * rate // source_rate)


def resample(samples: Samples, source_rate: int, rate: int, skipped: int = 0) -> Samples:
    """Resample the last axis of (n,) or (channels, n) to ceil(n * rate / source_rate) samples.

    ``skipped`` is how many samples of the signal come before these, so that its end comes out the same either way.
    """
    if rate == source_rate:
        return samples
    import soxr

    length = samples.shape[-1]
    given = fit(samples, length + 1) if skipped else samples
    out = soxr.resample(np.ascontiguousarray(given.T), source_rate, rate, quality="HQ").T
    if skipped:  # soxr rounds its length in floating point, and a zero makes up what is then missing
        out = out[..., : int((skipped + length) / (source_rate / rate) + 0.5) - skipped * rate // source_rate]
    return fit(out, resampled_length(length, source_rate, rate))


def fit(samples: Samples, length: int) -> Samples:
    """Cut the last axis to ``length``, or pad it with zeros."""
    if (short := length - samples.shape[-1]) <= 0:
        return samples[..., :length]
    out = np.empty((*samples.shape[:-1], length), samples.dtype)
    out[..., :-short], out[..., -short:] = samples, 0
    return out
