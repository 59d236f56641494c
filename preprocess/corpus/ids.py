"""Making ids unique, while holding only 8 bytes for each clip whose id has no rival."""

import os
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from preprocess.corpus.item import Item
from preprocess.io.containers import SEPARATOR
from preprocess.util.hashing import hash_number


def path_id(item: Item, extension: str = "") -> str:
    """The id of a clip that the corpus gives none: its path, and for a later segment the start in milliseconds."""
    return item.recording + extension + (f"_{round(item.offset * 1000):08d}" if item.offset else "")


def _folded(name: str) -> int:
    """Equal for names that a case-blind file system takes as one."""
    return hash_number(name.lower() if name.isascii() else unicodedata.normalize("NFD", name.upper().casefold()))


class Ids:
    def __init__(self) -> None:
        self._hashes = array("Q")

    def note(self, items: Iterable[Item]) -> None:
        self._hashes.extend([_folded(item.id) for item in items])

    def settle(self, items: Iterable[Item]) -> dict[int, tuple[str, bool]]:
        """Row number -> (id, whether it clashes by case), for the rows that need either. ``items`` are those noted."""
        hashes, counts = np.unique(np.frombuffer(self._hashes, np.uint64), return_counts=True)
        contested = set(hashes[counts > 1].tolist())
        groups: dict[int, list[tuple[int, str, str]]] = defaultdict(list)
        for row, item in enumerate(items if contested else ()):
            if self._hashes[row] in contested:
                file_name = item.source.rpartition(SEPARATOR)[2] if item.container else item.source
                extension = os.path.splitext(file_name)[1]
                long_id = path_id(item, extension) if item.id == path_id(item) else item.id
                groups[self._hashes[row]].append((row, item.id, long_id))

        def is_listed(name: str) -> bool:
            at = int(np.searchsorted(hashes, np.uint64(_folded(name))))
            return at < len(hashes) and int(hashes[at]) == _folded(name)

        names: dict[int, str] = {}
        spellings: dict[int, set[str]] = defaultdict(set)
        for group in groups.values():
            files: dict[str, set[str]] = defaultdict(set)
            for _, name, long_id in group:
                files[name].add(long_id)
            copies: dict[str, int] = defaultdict(lambda: 1)
            for row, listed, long_id in group:
                name = base = long_id if len(files[listed]) > 1 else listed
                while name in spellings[_folded(name)] or (name != listed and is_listed(name)):
                    copies[base] += 1
                    name = f"{base}~{copies[base]}"
                spellings[_folded(name)].add(name)
                names[row] = name
        return {row: (name, len(spellings[_folded(name)]) > 1) for row, name in names.items()}
