"""Statistics of a stream of values, in bounded memory."""

import numpy as np

from preprocess.dsp.types import Array

_EXACT = 1 << 21  # values held for an exact median
_DROPPED_BITS = 11  # past that, bins keep 12 bits of a float32's mantissa, so they are 0.025% wide at most
_BINS_OF_A_SIGN = 1 << (31 - _DROPPED_BITS)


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

    def merge(self, other: "Moments") -> None:
        """Add another's values, before it is asked for its result."""
        if other._histogram is not None:
            self._include(other._folded, other._mean, other._squares, other._min, other._max)
            self._histogram = other._histogram + (0 if self._histogram is None else self._histogram)
            self.count += other._folded
        for values in other._held:
            self.add(values)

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
        """Take the held values into the running figures, and return them."""
        if not self._held:
            return np.empty(0, np.float32)
        values, self._held = np.concatenate(self._held), []
        deviations = values.astype(np.float64)
        mean = float(deviations.mean())
        deviations -= mean
        squares = float(np.square(deviations, out=deviations).sum())
        self._include(len(values), mean, squares, float(values.min()), float(values.max()))
        return values

    def _include(self, count: int, mean: float, squares: float, least: float, greatest: float) -> None:
        """The figures of further values, by the formula of Chan, Golub and LeVeque."""
        shift, total = mean - self._mean, self._folded + count
        self._squares += squares + shift**2 * count * self._folded / total
        self._mean += shift * count / total
        self._min, self._max, self._folded = min(self._min, least), max(self._max, greatest), total

    def _count(self, values: Array) -> Array:
        """A value's bin is its leading bits."""
        if self._histogram is None:
            self._histogram = np.zeros(2 * _BINS_OF_A_SIGN, np.int64)
        np.add.at(self._histogram, values.view(np.uint32) >> _DROPPED_BITS, 1)
        return self._histogram


def _middle(histogram: Array, count: int) -> float:
    positive, negative = np.split(np.arange(len(histogram)), 2)
    rising = np.concatenate([negative[::-1], positive])
    bins = rising[np.searchsorted(np.cumsum(histogram[rising]), [(count + 1) // 2, count // 2 + 1])]
    centres = np.where(bins == 0, 0, (bins << _DROPPED_BITS) + (1 << (_DROPPED_BITS - 1)) - (bins >= _BINS_OF_A_SIGN))
    return float(centres.astype(np.uint32).view(np.float32).mean(dtype=np.float64))
