"""Holding a corpus's items, in a temporary file once they are many."""

import dataclasses
import operator
import pickle
import tempfile
from collections.abc import Iterator
from itertools import starmap

from preprocess.corpus.item import Item
from preprocess.util.hashing import hash_bytes

_LISTED = [field.name for field in dataclasses.fields(Item) if field.name not in ("variant", "side_inputs")]
listed_values = operator.attrgetter(*_LISTED)


class Spool:
    """It is filled first, and then iterated as often as needed."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=1 << 26)  # noqa: SIM115 - it lives as long as this does
        self._sizes: list[int] = []

    def add(self, batch: list[Item]) -> str:
        """Returns the hash of what was added."""
        pickled = pickle.dumps(list(map(listed_values, batch)))
        self._sizes.append(self._file.write(pickled))
        return hash_bytes(pickled)

    def __iter__(self) -> Iterator[Item]:
        position = 0
        for size in self._sizes:
            self._file.seek(position)
            position += size
            # The file is this process's own, and nameless.
            yield from starmap(Item, pickle.loads(self._file.read(size)))
