"""Statistics of a stream of values, in bounded memory."""

import numpy as np

from preprocess.dsp.types import Array

_EXACT = 1 << 21  # values held for an exact median
_DROPPED_BITS = 11  # past that, bins keep 12 bits of a float32's mantissa, so they are 0.025% wide at most


class Moments:
    """Count, mean, deviation, extremes and median. The same values in the same order give the same figures."""

    def __init__(self) -> None:
        self.count = 0
        self._held: list[Array] = []
        self._folded = 0
        self._mean = self._squares = 0.0
        self._min, self._max = np.inf, -np.inf
        self._histogram: Array | None = None

    def add(self, values: Array) -> None:
        if values.size:
            self._held.append(np.asarray(values, np.float32).ravel())
            self.count += values.size
        if self.count - self._folded > _EXACT:
            self._count(self._fold())

    def result(self) -> dict[str, float] | None:
        """The figures, or None without values; call it once, last. ``std`` divides by n."""
        if not self.count:
            return None
        rest = self._fold()
        if self._histogram is None:
            median = float(np.median(rest.astype(np.float64)))
        else:
            median = min(max(_middle(self._count(rest), self.count), self._min), self._max)
        std = float(np.sqrt(self._squares / self.count))
        extremes = {"min": self._min, "max": self._max}
        return {"mean": self._mean, "std": std, **extremes, "median": median, "count": self.count}

    def _fold(self) -> Array:
        """Merge the held values into the running figures (Chan, Golub and LeVeque) and return them."""
        if not self._held:
            return np.empty(0, np.float32)
        values, self._held = np.concatenate(self._held), []
        shift = float(values.mean(dtype=np.float64)) - self._mean
        self._squares += len(values) * (float(values.var(dtype=np.float64)) + shift**2 * self._folded / self.count)
        self._mean += shift * len(values) / self.count
        self._min = min(self._min, float(values.min()))
        self._max = max(self._max, float(values.max()))
        self._folded = self.count
        return values

    def _count(self, values: Array) -> Array:
        counts = np.bincount(_flip(values.view(np.int32)) // (1 << _DROPPED_BITS) + _ZERO, minlength=2 * _ZERO)
        self._histogram = counts if self._histogram is None else self._histogram + counts
        return self._histogram


_ZERO = 1 << (31 - _DROPPED_BITS)  # the bin of 0.0


def _flip(bits: Array) -> Array:
    """Between a float32's bits and integers that sort as the floats do, in either direction."""
    return np.where(bits < 0, bits ^ np.int32(0x7FFFFFFF), bits)


def _middle(histogram: Array, count: int) -> float:
    bins = np.searchsorted(np.cumsum(histogram), [(count + 1) // 2, count // 2 + 1]) - _ZERO
    centres = np.where(bins == 0, 0, (bins << _DROPPED_BITS) + (1 << (_DROPPED_BITS - 1)))
    return float(_flip(centres.astype(np.int32)).view(np.float32).mean(dtype=np.float64))
