"""Finding the files on a disk that hold the same audio, from as little of them as will do."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable

import soundfile

from preprocess.util.hashing import hash_blocks, hash_bytes, hash_file

_LOSSLESS = (".wav", ".flac")  # these are compared by their samples, and all others by their bytes
_PROBE = 4096  # samples or bytes


def copies_among(sources: Iterable[str]) -> list[list[str]]:
    """Groups of two or more."""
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
