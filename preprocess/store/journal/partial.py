"""Parts of a long recording's result, which are kept until it is whole, so that a kill loses little."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np

from preprocess.dsp.types import Array
from preprocess.store.ownership.state import remove_state, write_state_bytes
from preprocess.util.paths import STATE_FOLDER

PARTIAL = f"{STATE_FOLDER}/partial"


class PartialResults:
    """``key`` is a hash of all that decides them."""

    def __init__(self, root: Path, scratch: Path, key: str) -> None:
        self._folder, self._scratch = root / PARTIAL / key, scratch

    def get(self, number: int, compute: Callable[[], Array]) -> Array:
        path = self._folder / f"{number}.npy"
        if path.exists():
            return np.asarray(np.load(path))
        np.save(content := io.BytesIO(), array := compute(), allow_pickle=False)
        self._folder.mkdir(parents=True, exist_ok=True)
        write_state_bytes(path, content.getvalue(), self._scratch)
        return array

    def remove(self) -> None:
        remove_state(self._folder)
