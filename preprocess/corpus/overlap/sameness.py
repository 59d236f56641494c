"""Whether files, or rows that are described alike, have the same audio, learnt from as little of it as will do."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

import numpy as np
import soundfile

from preprocess.audio.file import AudioFile
from preprocess.dsp.types import Array
from preprocess.errors import ClipError, CorpusError
from preprocess.io.errors import io_error
from preprocess.io.location import container_of, location_of
from preprocess.io.remote import remembered
from preprocess.util.hashing import hash_blocks, hash_bytes, hash_file, hash_number
from preprocess.util.pace import with_time_left

_PROBES, _MOST_PROBES = 16, 128  # rows that are sampled from each subset, and from all
_RIVALS = 4  # rows of other subsets that each is compared with
_SECONDS = 30  # of a recording that are compared
_LOSSLESS = (".wav", ".flac")  # these are compared by their samples, and all others by their bytes
_PROBE = 4096  # samples or bytes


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


def copies_among(sources: Iterable[str]) -> list[list[str]]:
    """Groups of two or more files on a disk."""
    groups = [[source for source in sources if os.path.isfile(source)]]
    for describe in _middle, _whole:
        groups = [alike for group in groups for alike in _alike(group, describe)]
    return groups


def _alike(paths: list[str], describe: Callable[[str], str]) -> list[list[str]]:
    if len(paths) < 2:
        return []
    groups = defaultdict(list)
    for path in paths:
        with contextlib.suppress(OSError, soundfile.SoundFileError):  # a worker meets the same fault, and reports it
            groups[describe(path)].append(path)
    return [group for group in groups.values() if len(group) > 1]


def _middle(path: str) -> str:
    """The length, and the hash of a short stretch."""
    if path.lower().endswith(_LOSSLESS):
        with soundfile.SoundFile(os.fsencode(path)) as sound:
            sound.seek(sound.frames // 2)
            return f"{sound.samplerate} {sound.frames} {hash_bytes(sound.read(_PROBE, 'float32').tobytes())}"
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        file.seek(size // 2)
        return f"{size} {hash_bytes(file.read(_PROBE))}"


def _whole(path: str) -> str:
    if path.lower().endswith(_LOSSLESS):
        with soundfile.SoundFile(os.fsencode(path)) as sound:
            return hash_blocks(block.tobytes() for block in sound.blocks(1 << 18, dtype="float32"))
    return hash_file(path)
