"""WORLD analysis on the frame grid, through the optional pyworld.

M. Morise, F. Yokomori and K. Ozawa, "WORLD: a vocoder-based high-quality speech synthesis system for real-time
applications", IEICE Transactions, 2016.
"""

import importlib.machinery
import importlib.util
import sys
from functools import cache
from typing import Any

import numpy as np

from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array, Samples
from preprocess.util.extras import require_extra

_SHORTEST = 64  # samples; Harvest writes out of bounds on very short input


def require_installed() -> None:
    require_extra("world", "pyworld", needed_by="WORLD")


@cache
def library() -> Any:
    """pyworld's compiled module alone: the package around it imports pkg_resources, which setuptools has dropped."""
    if "pyworld.pyworld" in sys.modules:
        return sys.modules["pyworld.pyworld"]
    package = importlib.util.find_spec("pyworld")
    spec = package and importlib.machinery.PathFinder.find_spec("pyworld.pyworld", package.submodule_search_locations)
    if not spec or not spec.loader:
        raise ImportError("pyworld is not installed")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def as_double(samples: Samples) -> Array:
    return np.pad(samples.astype(np.float64), (0, max(_SHORTEST - len(samples), 0)))


def track(samples: Samples, grid: Grid, method: str, *, fmin: float, fmax: float) -> Array:
    """F0 in Hz at the centre of each of the grid's frames, by DIO with StoneMask or by Harvest."""
    world, signal, rate = library(), as_double(samples), grid.sample_rate
    # WORLD's frames start at time 0, so frames centred half a hop later are every other one of a finer track.
    step = 1 if grid.center else 2
    period = 1000 / grid.frame_rate / step
    # The period is a hair short, or rounding would lose the last frame of some exact multiples of the hop.
    f0, times = getattr(world, method)(signal, rate, f0_floor=fmin, f0_ceil=fmax, frame_period=period * (1 - 1e-13))
    if method == "dio":
        f0 = world.stonemask(signal, f0, times, rate)
    return np.asarray(f0[step - 1 :: step][: grid.frames(len(samples))])
