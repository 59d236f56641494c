"""YIN's cumulative mean normalised difference function.

Overlapping frames share most of their samples. The signal is therefore cut into blocks of one hop, each block is
transformed once, and a frame's autocorrelation comes from the products of its blocks' spectra. ``LANES`` stretches of
the signal go through side by side. All of it is in the signal's own precision, as in librosa.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.pitch.pyin.fourier import COMPLEX, root_angles, transform, transform_back
from preprocess.dsp.simd import LANES, aligned, load, splat, store
from preprocess.dsp.types import Array

MARGIN = LANES  # values after each curve that are above all of it, so that a vector may pass its end
_HIGHEST = 1e30  # where the running sum is rounding noise about 0, the quotient must still be finite


class Difference:
    """The function at periods ``min_period`` to ``max_period``, with room for ``most_frames`` at a time."""

    def __init__(
        self, frame_length: int, hop: int, min_period: int, max_period: int, most_frames: int, dtype: Any
    ) -> None:
        self._frame_length, self._hop, self._min_period = frame_length, hop, min_period
        block = min(hop, frame_length)
        size, steps = 1 << (block - 1).bit_length(), -(-most_frames // LANES)
        self._tables = _tables(size, block, dtype)
        self._stretches = aligned(((steps - 1) * hop + frame_length, LANES), dtype)
        self._spectra = aligned((size, -(-frame_length // block), 2, LANES), dtype)
        self._lags = aligned((max_period // block + 1, size, 2, LANES), dtype)
        self._curve = aligned((max_period + 1, LANES), dtype)
        self._curves = aligned((steps * LANES, max_period + 1 - min_period + MARGIN), dtype)
        self._curves[:, -MARGIN:] = 2 * _HIGHEST

    def __call__(self, y: Array) -> Array:
        """For every frame of ``y``, (frames, periods + MARGIN), until the next call."""
        n_frames = 1 + (len(y) - self._frame_length) // self._hop
        steps = -(-n_frames // LANES)
        _interleave(y, steps * self._hop, self._stretches[: (steps - 1) * self._hop + self._frame_length])
        framing = self._frame_length, self._hop, self._min_period, steps
        _curves(self._stretches, *framing, *self._tables, self._spectra, self._lags, self._curve, self._curves)
        return self._curves[:n_frames]


@lru_cache(maxsize=8)
def _tables(size: int, block: int, dtype: Any) -> tuple[Array, Array]:
    """The transform's twiddles, and what a delay of one block does to each frequency."""
    angles, complex_type = root_angles(size), np.result_type(dtype, np.complex64)
    return np.exp(1j * angles[::2]).astype(complex_type), np.exp(1j * block * angles[size:]).astype(complex_type)


@kernel
def _interleave(y: Array, distance: int, stretches: Array) -> None:
    """Lane k gets ``y`` from k times ``distance`` on, and zeros past its end."""
    for first in range(0, len(stretches), 128):
        part = stretches[first : first + 128]
        for lane in range(LANES):
            source = y[lane * distance + first :][: len(part)]
            for i in range(len(source)):
                part[i, lane] = source[i]
            for i in range(len(source), len(part)):
                part[i, lane] = 0.0


@kernel
def _curves(
    stretches: Array,
    frame_length: int,
    hop: int,
    min_period: int,
    steps: int,
    twiddles: Array,
    delay: Array,
    spectra: Array,
    lags: Array,
    curve: Array,
    curves: Array,
) -> None:
    """Step s makes frame s of each stretch. ``spectra`` holds the frame's whole blocks as a ring, and then its rest."""
    block = min(hop, frame_length)
    whole, rest = frame_length // block, frame_length % block
    places = np.empty(spectra.shape[1], np.int64)
    places[-1] = whole * COMPLEX
    for step in range(steps):
        frame = stretches[step * hop :]
        for number in range(whole):
            places[number] = (step + number) % whole * COMPLEX
        for number in range(whole - 1 if step else 0, len(places)):
            samples = frame[number * block :][: block if number < whole else rest]
            _spectrum(samples, twiddles, lags[0], spectra, places[number])
        _cross_spectra(spectra, places, delay, lags)
        for part in range(len(lags)):
            transform_back(lags[part], twiddles)
        _normalize(lags, block, frame, curve)
        wanted = curve[min_period:]
        for lane in range(LANES):
            row = curves[lane * steps + step]
            for k in range(len(wanted)):
                row[k] = wanted[k, lane]


@kernel
def _spectrum(samples: Array, twiddles: Array, spare: Array, spectra: Array, place: int) -> None:
    zero, stride = splat(spare, 0.0), spectra.size // len(spectra)
    for n in range(len(spare)):
        store(spare, n * COMPLEX, load(samples, n * LANES) if n < len(samples) else zero)
        store(spare, n * COMPLEX + LANES, zero)
    transform(spare, twiddles)
    for k in range(len(spare)):
        store(spectra, k * stride + place, load(spare, k * COMPLEX))
        store(spectra, k * stride + place + LANES, load(spare, k * COMPLEX + LANES))


@kernel
def _cross_spectra(spectra: Array, places: Array, delay: Array, lags: Array) -> None:
    """The spectrum of each part of the autocorrelation, where part d is the lags from d blocks to d + 1.

    Those come from the pairs of blocks that are d apart, and from those that are d + 1 apart, delayed by a block.
    """
    zero = splat(lags, 0.0)
    size, stride = len(spectra), spectra.size // len(spectra)
    for k in range(size):
        cos, sin = splat(lags, delay[k].real), splat(lags, delay[k].imag)
        nearer_real = nearer_imag = zero
        for apart in range(len(lags) + 1):
            real = imag = zero
            for first in range(len(places) - apart):
                a, b = k * stride + places[np.uint64(first)], k * stride + places[np.uint64(first + apart)]
                a_real, a_imag = load(spectra, a), load(spectra, a + LANES)
                b_real, b_imag = load(spectra, b), load(spectra, b + LANES)
                real = real + a_real * b_real + a_imag * b_imag
                imag = imag + a_real * b_imag - a_imag * b_real
            if apart:
                at = ((apart - 1) * size + k) * COMPLEX
                store(lags, at, nearer_real + real * cos - imag * sin)
                store(lags, at + LANES, nearer_imag + real * sin + imag * cos)
            nearer_real, nearer_imag = real, imag


@kernel
def _normalize(lags: Array, block: int, frame: Array, curve: Array) -> None:
    """From the autocorrelation to the squared difference at each lag, over its mean up to that lag."""
    size = lags.shape[1]
    twice = splat(curve, 2 / size)
    tiny = splat(curve, np.finfo(curve.dtype).tiny)
    lowest, highest = splat(curve, -_HIGHEST), splat(curve, _HIGHEST)
    power = load(lags, 0)
    energy = total = splat(curve, 0.0)
    for part in range(len(lags)):
        for lag in range(max(part * block, 1), min((part + 1) * block, len(curve))):
            sample = load(frame, (lag - 1) * LANES)
            energy = energy + sample * sample
            difference = twice * (power - load(lags, (part * (size - block) + lag) * COMPLEX))
            if lag > 1:  # librosa leaves the first sample's energy out at lag 1 only
                difference = difference - energy
            total = total + difference
            store(curve, lag * LANES, min(max(difference * splat(curve, lag) / (total + tiny), lowest), highest))
