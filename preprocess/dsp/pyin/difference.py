"""YIN's cumulative mean normalised difference function.

Overlapping frames share most of their sample products. The signal is therefore cut into blocks of one hop, each
pair of nearby blocks is correlated once, and the result is added to every frame that holds both. Products are in
the signal's own precision, as in librosa, and all that follows is in float64.
"""

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.types import Array

_TAPS = 8  # samples whose products are added in one pass over the lags
_LANES = 32  # runs of lags are whole multiples of this, so that no scalar remainder loop runs
_PAD = _TAPS + _LANES
_1, _2, _3, _4 = (np.uint64(n) for n in (1, 2, 3, 4))
_TINY = float(np.finfo(np.float64).tiny)


@kernel
def normalized_difference(y: Array, frame_length: int, hop: int, min_period: int, max_period: int) -> Array:
    """The function at periods ``min_period`` to ``max_period`` for every frame of ``y``: (frames, periods)."""
    products = _autocorrelate(y, frame_length, hop, max_period + 1)
    curves = np.empty((len(products), max_period + 1 - min_period))
    difference = np.empty(max_period + 1)
    running = np.empty(max_period + 1)
    for t in range(len(products)):
        _difference(products[t], y[t * hop :], difference, running)
        curve, above, below = curves[t], difference[min_period:], running[min_period:]
        for k in range(len(curve)):
            curve[k] = above[k] * (min_period + k) / (below[k] + _TINY)
    return curves


@kernel
def _difference(products: Array, frame: Array, difference: Array, running: Array) -> None:
    """Fill in the squared difference at each lag, and its running sum."""
    # librosa leaves the first sample's energy out at lag 1 only.
    total = 2.0 * (products[0] - products[1])
    difference[1] = running[1] = total
    energy = frame[0] * frame[0]
    for lag in range(2, len(difference)):
        energy += frame[lag - 1] * frame[lag - 1]
        difference[lag] = 2.0 * (products[0] - products[lag]) - energy
        total += difference[lag]
        running[lag] = total


@kernel
def _autocorrelate(y: Array, frame_length: int, hop: int, n_lags: int) -> Array:
    """Each frame's autocorrelation, (frames, n_lags)."""
    n_frames = 1 + (len(y) - frame_length) // hop
    whole, rest = divmod(frame_length, hop)
    products = np.zeros((n_frames, n_lags))
    shared, spare = np.empty(n_lags + _PAD, y.dtype), np.empty(n_lags + _PAD, y.dtype)
    later = np.zeros(hop + 2 * _PAD, y.dtype)
    for block in range(n_frames + whole - 1 if whole else 0):
        _copy(y[block * hop : (block + 1) * hop], later[_PAD:])
        shared[:] = 0.0
        for back in range(min(whole, block + 1)):
            first = block - back  # the frame that starts here holds every block from it to ``block``
            if (back - 1) * hop < n_lags:
                _correlate(y[first * hop : (first + 1) * hop], later, back * hop, n_lags, shared, spare)
            if first < n_frames:
                _add(shared, products[first])
    if rest:
        tail = np.zeros(rest + 2 * _PAD, y.dtype)
        for t in range(n_frames):
            frame = y[t * hop : t * hop + frame_length]
            _copy(frame[whole * hop :], tail[_PAD:])
            shared[:] = 0.0
            _correlate(frame, tail, whole * hop, n_lags, shared, spare)
            _add(shared, products[t])
    return products


@kernel
def _copy(source: Array, out: Array) -> None:
    """Numba takes seconds to compile a slice assignment, and this runs faster too."""
    for i in range(len(source)):
        out[i] = source[i]


@kernel
def _add(source: Array, out: Array) -> None:
    for i in range(min(len(source), len(out))):
        out[i] += source[i]


@kernel
def _correlate(earlier: Array, later: Array, distance: int, n_lags: int, out: Array, spare: Array) -> None:
    """Add each product of a sample of ``earlier`` and one of ``later`` to ``out`` at their lag.

    ``later`` starts ``distance`` samples after ``earlier`` and has ``_PAD`` zeros on both sides. Loading it is what
    takes the time, so each load serves two groups of taps; the second group's sums go to ``spare``, ``_TAPS`` late.
    """
    size = len(later) - 2 * _PAD
    spare[:] = 0.0
    for n in range(max(0, distance - n_lags + 1), len(earlier), 2 * _TAPS):
        first, second = _four(earlier, n) + _four(earlier, n + 4), _four(earlier, n + 8) + _four(earlier, n + 12)
        low = max(0, distance - n - _TAPS + 1)
        high = min(n_lags + _TAPS, distance + size - n)
        at, to = np.uint64(_PAD + n + low - distance), np.uint64(low)  # unsigned, so no index is checked for a sign
        for k in range(np.uint64((high - low + _LANES - 1) // _LANES * _LANES)):
            i, j = at + k, at + k + _4
            x = (
                later[i],
                later[i + _1],
                later[i + _2],
                later[i + _3],
                later[j],
                later[j + _1],
                later[j + _2],
                later[j + _3],
            )
            out[to + k] += _dot(first, x)
            spare[to + k] += _dot(second, x)
    _add(spare[_TAPS:], out)


@kernel
def _dot(a: tuple[float, ...], x: tuple[float, ...]) -> float:
    return a[0] * x[0] + a[1] * x[1] + a[2] * x[2] + a[3] * x[3] + a[4] * x[4] + a[5] * x[5] + a[6] * x[6] + a[7] * x[7]


@kernel
def _four(x: Array, n: int) -> tuple[float, float, float, float]:
    """Samples n to n + 3, with zeros past the end."""
    left, zero = len(x) - n, x[0] - x[0]  # of the signal's own type
    return (
        x[n] if left > 0 else zero,
        x[n + 1] if left > 1 else zero,
        x[n + 2] if left > 2 else zero,
        x[n + 3] if left > 3 else zero,
    )
