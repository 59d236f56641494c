"""Whether rows that are described alike have the same audio, learnt from as little of it as will do."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

import numpy as np

from preprocess.audio.file import AudioFile
from preprocess.dsp.types import Array
from preprocess.errors import ClipError, CorpusError
from preprocess.io.errors import io_error
from preprocess.io.location import container_of, location_of
from preprocess.io.remote import remembered
from preprocess.util.hashing import hash_bytes, hash_number
from preprocess.util.pace import with_time_left

_PROBES, _MOST_PROBES = 16, 128  # rows that are sampled from each subset, and from all
_RIVALS = 4  # rows of other subsets that each is compared with
_SECONDS = 30  # of a recording that are compared


class Namesakes:
    """The ``rows`` whose key is found in more than one of the ``places``, which like ``subsets`` has every row's."""

    def __init__(
        self, rows: Array, keys: Array, places: Array, subsets: Array, sources_of: Callable[[Array], list[str]]
    ) -> None:
        is_shared = np.isin(keys, keys[is_elsewhere_first(keys, places[rows])])
        self._rows, self._keys = rows[is_shared], keys[is_shared]
        self._places, self._subsets = places[self._rows], subsets[self._rows]
        self._sources_of = sources_of

    def told_apart(self) -> tuple[Array, Array]:
        """The rows that may be repeats, and for each a key that only the same audio shares.

        A sample decides whether the keys mean the same audio always or never. If neither, all the rows are read.
        """
        sample = self._sample()
        sounds = self._read(sample, _hash_of_samples)
        sample, sounds = sample[sounds != 0], sounds[sounds != 0]
        clips = self._keys[sample] ^ sounds
        if not is_elsewhere_first(clips, self._places[sample]).any():
            return self._rows[:0], self._keys[:0]
        if len(set(clips)) == len(set(self._keys[sample])):
            return self._rows, self._keys
        sounds = self._read(np.arange(len(self._rows)), _hash_of_bytes)
        return self._rows[sounds != 0], (self._keys ^ sounds)[sounds != 0]

    def _sample(self) -> Array:
        """Positions from all through each subset, and of some rows that share their keys."""
        by_subset = (np.flatnonzero(self._subsets == subset) for subset in np.unique(self._subsets))
        probes = np.array([at for positions in by_subset for at in _spread(positions, _PROBES)], int)
        chosen = set()
        for probe in _spread(probes, _MOST_PROBES):
            rivals = np.flatnonzero((self._keys == self._keys[probe]) & (self._places != self._places[probe]))
            first_of_each_subset = np.unique(self._subsets[rivals], return_index=True)[1]
            chosen.update([probe, *_spread(rivals[first_of_each_subset], _RIVALS)])
        return np.array(sorted(chosen), int)

    def _read(self, positions: Array, hash_of: Callable[[str], str]) -> Array:
        """A number for each one's audio, or 0 if that is missing or damaged. Containers are read in order."""
        order = np.argsort(self._rows[positions])
        sources = self._sources_of(self._rows[positions]) if len(positions) else []
        groups = [(container, list(inside)) for container, inside in groupby(sources, container_of)]
        hashes: list[str] = []
        for container, inside in with_time_left(groups, "comparing clips that are listed alike", "files"):
            try:
                what = f"{hash_of.__name__} {inside}"
                hashes += remembered(location_of(container), what, partial(_hashes, inside, hash_of))
            except OSError as error:
                raise CorpusError(io_error(container, error).message) from None
        sounds = np.zeros(len(positions), np.int64)
        sounds[order] = [hash_number(text) >> 1 if text else 0 for text in hashes]
        return sounds


def is_elsewhere_first(keys: Array, places: Array) -> Array:
    """For each row, whether the first row with its key is in another place."""
    _, first, key_of_row = np.unique(keys, return_index=True, return_inverse=True)
    is_elsewhere: Array = places != places[first][key_of_row]
    return is_elsewhere


def _spread(values: Array, most: int) -> Array:
    return values[np.linspace(0, len(values) - 1, min(most, len(values)), dtype=int)]


def _hashes(sources: list[str], hash_of: Callable[[str], str]) -> Iterator[str]:
    """A fault that may pass is raised, or it would decide a clip's split."""
    for source in sources:
        try:
            yield hash_of(source)
        except (ClipError, FileNotFoundError):
            yield ""


def _hash_of_bytes(source: str) -> str:
    return location_of(source).content_hash()


def _hash_of_samples(source: str) -> str:
    """Equal for a WAV and the FLAC that was made from it."""
    with contextlib.suppress(ClipError), AudioFile(source) as file:
        samples = file.read(0, _SECONDS * file.sample_rate)
        return f"{file.stated_length} {hash_bytes(samples.tobytes())}"
    return _hash_of_bytes(source)
