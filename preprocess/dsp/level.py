"""Silence and loudness."""

import numpy as np

from preprocess.dsp.types import Samples

_GATE_SECONDS = 0.4  # the block of ITU-R BS.1770


def sounding_span(samples: Samples, *, top_db: float, hop_length: int) -> tuple[int, int]:
    """Start and end, in samples, of the part whose level comes within ``top_db`` of the loudest.

    Levels are mean squares over centred windows of four hops. Digital silence is kept whole.
    """
    hops = len(samples) // hop_length + 1
    padded = np.pad(samples, (2 * hop_length, (hops + 1) * hop_length - len(samples))).reshape(-1, hop_length)
    power = np.convolve(np.einsum("tn,tn->t", padded, padded, dtype=np.float64), np.ones(4), "valid")
    loud = np.flatnonzero(power > power.max() * 10 ** (-top_db / 10))
    if len(loud) == 0:
        return 0, len(samples)
    return int(loud[0]) * hop_length, min((int(loud[-1]) + 1) * hop_length, len(samples))


def peak(samples: Samples) -> float:
    return float(max(samples.max(initial=0.0), -samples.min(initial=0.0)))


def loudness(samples: Samples, sample_rate: int) -> float:
    """Integrated loudness in LUFS (ITU-R BS.1770), or -inf for silence. A clip under one block is measured looped."""
    import pyloudnorm

    looped = np.resize(samples, max(len(samples), int(_GATE_SECONDS * sample_rate) + 1))
    return float(pyloudnorm.Meter(sample_rate).integrated_loudness(looped.astype(np.float64)))
