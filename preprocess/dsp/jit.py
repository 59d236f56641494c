"""The one way in which kernels are compiled, and the lock for a library that compiles its own."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from preprocess.util.hashing import hash_value

F = TypeVar("F", bound=Callable[..., Any])

# No reassociation: sums keep their written order, so results do not depend on alignment or vector width.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nnan", "nsz"}}


def kernel(function: F) -> F:
    """Compile with Numba and cache on disk: beside the source, else in the user's cache folder."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable, so every process compiles for itself
        return cast(F, numba.njit(**_OPTIONS)(function))


def compile_once(what: object, first_use: Callable[[], object]) -> None:
    """For a library that caches its kernels: one process calls ``first_use``, and any others wait for it.

    Processes that compile at once can leave a cache that crashes every later run. ``what`` is anything that JSON holds,
    and changes whenever more must be compiled. The note that it is done lies in our own cache, so all who share the
    installation see it, and go on without the lock.
    """
    import llvmlite.binding as llvm
    from filelock import FileLock
    from numba.core.caching import FunctionCache

    try:
        folder = Path(FunctionCache(kernel).cache_path)
    except RuntimeError:  # no folder is writable, so there is no cache to harm
        return
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    note = folder / f"compiled-{hash_value([what, processor, numba.__version__, sys.version])}"
    if not note.exists():
        with FileLock(folder / "compiling.lock"):
            if not note.exists():
                first_use()
                note.touch()
