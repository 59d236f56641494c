"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# No reassociation: sums keep their written order, so results do not depend on alignment or vector width.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nnan", "nsz"}}


def kernel(function: F) -> F:
    """Compile with Numba and cache on disk: beside the source, else in the user's cache folder."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable, so every process compiles for itself
        return cast(F, numba.njit(**_OPTIONS)(function))
