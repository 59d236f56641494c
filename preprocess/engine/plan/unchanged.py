"""Finding the clips that are still as the last finished run left them.

That takes a question to the file system for each source and each output, which is most of a run with little to do.
In a large directory, helper processes therefore ask them while this one reads the corpus.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import IO

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.plan.assess import Tokens
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store import inventory
from preprocess.store.files import Store

_BYTES_PER_HELPER = 4 << 20  # of the inventory: about 15,000 clips
_MOST_HELPERS = 8  # not the number of cores, since on a cold or remote disk they mostly wait


class Survey:
    """Begins when it is made. Without ``helpers`` it starts no process, and does its work when asked.

    ``close`` ends any helpers that are still at work.
    """

    def __init__(self, root: Path, store: Store, *, helpers: bool) -> None:
        self._root, self._store = root, store
        self._helpers: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []
        self.close = weakref.finalize(self, _end, self._helpers)
        with contextlib.suppress(OSError):
            size = (root / inventory.INVENTORY).stat().st_size
            count = min(size // _BYTES_PER_HELPER, _MOST_HELPERS) if helpers else 0
            for start, stop in pairwise(size * n // max(count, 1) for n in range(count + 1)):
                self._start(start, stop)

    def _start(self, start: int, stop: int) -> None:
        """A plain process, since one of joblib's would take longer to start than to do its part."""
        with tempfile.TemporaryFile() as arguments:
            pickle.dump((self._root, self._store, start, stop), arguments)
            arguments.seek(0)
            command = sys.executable, "-P", "-m", inventory.__name__
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(x for x in sys.path if isinstance(x, str))}
            tokens = tempfile.TemporaryFile()  # noqa: SIM115 - closed by _end
            helper = subprocess.Popen(
                command, stdin=arguments, stdout=tokens, stderr=subprocess.DEVNULL, env=environment
            )
        self._helpers.append((helper, tokens))

    def result(self, corpus: Corpus, pipeline: Pipeline) -> Callable[[Item], bool] | None:
        """A test for whether a clip is known to be finished, or None if no clip is. Call it once."""
        found, basis = set[str](), inventory.read_basis(self._root)
        if basis and basis == (tokens := Tokens(corpus, pipeline, self._root)).basis:
            for helper, file in self._helpers:
                helper.wait()
                file.seek(0)
                found.update(file.read().decode(errors="replace").split())
            if not self._helpers:
                found.update(inventory.untouched(self._root, self._store, 0, sys.maxsize))
        self.close()
        return (lambda item: tokens.of(item) in found) if found else None


def _end(helpers: list[tuple["subprocess.Popen[bytes]", IO[bytes]]]) -> None:
    for helper, file in helpers:
        helper.kill()
        helper.wait()
        file.close()
