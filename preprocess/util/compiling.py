"""Compiling kernels beside a first run's start, while models download and load, and not in each worker afterwards."""

import contextlib
import logging
import os
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from preprocess.util.hashing import hash_value, signature
from preprocess.util.paths import cache_folder
from preprocess.util.subprocesses import start_process

log = logging.getLogger(__name__)


@cache
def compile_ahead(what: str, first_use: Callable[[], object]) -> None:
    """``first_use`` runs the kernels. Its process writes only Numba's cache, so it is left to end by itself."""
    note = _note(first_use)
    if note.exists():
        return
    with contextlib.suppress(OSError):  # without a cache folder, each worker compiles what it needs
        note.parent.mkdir(parents=True, exist_ok=True)
        note.with_suffix(".lock").touch()
        log.info("Compiling %s for this machine. That takes 10 to 20 s, once after installing.", what)
        with open(os.devnull, "wb") as nowhere:
            start_process(partial(await_compiling, first_use), nowhere, subprocess.DEVNULL)


@cache
def await_compiling(first_use: Callable[[], object]) -> None:
    """The first process to come compiles, and the others wait for it."""
    note = _note(first_use)
    if not note.exists():
        from filelock import FileLock

        with contextlib.suppress(OSError), FileLock(note.with_suffix(".lock")):
            if not note.exists():
                first_use()
                note.touch()


def _note(first_use: Callable[[], object]) -> Path:
    """It says that the kernels are compiled. Asking Numba would double the time of a run with nothing to do."""
    installation = signature(__file__)[0], os.environ.get("NUMBA_CACHE_DIR")
    return cache_folder() / "compiled" / hash_value([first_use.__name__, installation])
