"""The Fourier transforms of ``LANES`` real signals at once, for correlating them.

A signal of n samples is taken as a polynomial, and evaluated at the n roots of x^n = i. Those are half of the roots of
x^2n = -1, and the others give the conjugates. So this is a real transform of length 2n, which is what a correlation
needs, for the price of a complex one of length n and with no unpacking. The frequencies come in no useful order.

Values are (n, 2, LANES): for each sample or frequency, the real parts and then the imaginary ones.
"""

from functools import lru_cache

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.simd import LANES, load, splat, store
from preprocess.dsp.types import Array

COMPLEX = 2 * LANES  # floats from one sample or frequency to the next


@lru_cache(maxsize=8)
def root_angles(size: int) -> Array:
    """A binary tree, (2 * size,), with its top at 1. The last ``size`` are the frequencies, in radians a sample.

    Node k stands for the polynomial x^m - exp(i * angle[k]), and nodes 2k and 2k + 1 for its two factors.
    """
    angles = np.full(2 * size, np.pi / 2)
    for node in range(1, size):
        angles[2 * node] = angles[node] / 2
        angles[2 * node + 1] = angles[node] / 2 + np.pi
    return angles


@kernel
def transform(values: Array, twiddles: Array) -> None:
    """In place. ``twiddles[k]`` is exp(i * angle[2k]), and ``len(values)`` a power of two."""
    node, half = 1, values.size // 2
    while half >= COMPLEX:
        for start in range(0, values.size, 2 * half):
            cos, sin = splat(values, twiddles[node].real), splat(values, twiddles[node].imag)
            node += 1
            a = start
            while a < start + half:
                b = a + half
                a_real, a_imag = load(values, a), load(values, a + LANES)
                b_real, b_imag = load(values, b), load(values, b + LANES)
                real, imag = b_real * cos - b_imag * sin, b_real * sin + b_imag * cos
                store(values, a, a_real + real)
                store(values, a + LANES, a_imag + imag)
                store(values, b, a_real - real)
                store(values, b + LANES, a_imag - imag)
                a += COMPLEX
        half //= 2


@kernel
def transform_back(values: Array, twiddles: Array) -> None:
    """The inverse, times ``len(values)``."""
    first_node, half = len(values) // 2, COMPLEX
    while first_node:
        for node in range(first_node, 2 * first_node):
            cos, sin = splat(values, twiddles[node].real), splat(values, twiddles[node].imag)
            a = start = (node - first_node) * 2 * half
            while a < start + half:
                b = a + half
                a_real, a_imag = load(values, a), load(values, a + LANES)
                b_real, b_imag = load(values, b), load(values, b + LANES)
                real, imag = a_real - b_real, a_imag - b_imag
                store(values, a, a_real + b_real)
                store(values, a + LANES, a_imag + b_imag)
                store(values, b, real * cos + imag * sin)
                store(values, b + LANES, imag * cos - real * sin)
                a += COMPLEX
        first_node, half = first_node // 2, half * 2
