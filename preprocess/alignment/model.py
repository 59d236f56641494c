"""The acoustic model: three states in a row for each phone, and a mixture of Gaussians (a senone) for each state."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from preprocess.dsp.types import Array, Samples
from preprocess.text.symbols import NOISE, SILENCE, is_pause, without_stress

STATES = 3
# Every model starts with these. The second is speech in general, and stands for any phone that was not in the sample.
FIRST_PHONES = (SILENCE, NOISE)
BLOCK = 128  # frames that are scored at once, whose densities fit in a core's cache


@dataclass(frozen=True)
class Model:
    """Phones have no stress and no tone. Phone p has the senones 3p to 3p + 2."""

    phones: tuple[str, ...]
    means: Array  # (components, senones, 39)
    variances: Array  # likewise
    weights: Array  # (components, senones); 0 where a senone has fewer components
    stay: Array  # (senones,): the probability that a state lasts one more frame

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(tuple(arrays["phones"].tolist()), *(arrays[x] for x in ("means", "variances", "weights", "stay")))

    def arrays(self) -> dict[str, Any]:
        return {name: np.array(getattr(self, name)) for name in ("phones", "means", "variances", "weights", "stay")}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {phone: number for number, phone in enumerate(self.phones)}

    def knows(self, phone: str) -> bool:
        return is_pause(phone) or without_stress(phone) in self._numbers

    def number_of(self, phone: str) -> int:
        return 0 if is_pause(phone) else self._numbers.get(without_stress(phone), 1)

    @cached_property
    def _coefficients(self) -> Samples:
        """A Gaussian's log density is linear in a frame's ``moments``, so one product scores all of them."""
        spreads = (np.log(self.variances) + self.means**2 / self.variances).sum(2)
        constants = np.log(self.weights + 1e-30) - 0.5 * spreads
        rows = np.concatenate([-0.5 / self.variances, self.means / self.variances, constants[..., None]], axis=2)
        return np.ascontiguousarray(rows.reshape(-1, rows.shape[2]).T, np.float32)

    def _logs(self, frames: Samples) -> Samples:
        return (moments(frames) @ self._coefficients).reshape(len(frames), *self.weights.shape)

    def densities(self, frames: Samples) -> Samples:
        """(frames, components, senones), as shares of each senone's largest."""
        logs = self._logs(frames)
        logs -= logs.max(axis=1, keepdims=True)
        np.maximum(logs, -30, out=logs)
        return np.exp(logs, out=logs)

    def scores(self, frames: Samples) -> Samples:
        """Log likelihoods, (frames, senones), up to a constant."""
        from preprocess.alignment.trellis import mixed  # it loads Numba

        scores = np.empty((len(frames), len(self.stay)), np.float32)
        for first in range(0, len(frames), BLOCK):
            best, total = mixed(self._logs(frames[first : first + BLOCK]))
            scores[first : first + BLOCK] = best + np.log(total)
        return scores


def moments(frames: Samples) -> Samples:
    """Each frame's squares, its values and a 1."""
    return np.hstack([frames * frames, frames, np.ones((len(frames), 1), np.float32)])
