"""The true lengths of many files, cached in the user's cache folder and never in the corpus."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from preprocess.audio.file import AudioFile
from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.io.errors import io_error
from preprocess.io.location import location_of
from preprocess.util.hashing import hash_value
from preprocess.util.paths import cache_folder, write_cache

_VERSION = 3  # raised when decoding gives other lengths
_BATCH = 2000  # files measured between saves, so that an interrupted first scan is not lost
_PARALLEL_BYTES = 200_000_000


class Length(NamedTuple):
    samples: int
    sample_rate: int
    marks: Array  # see ``AudioFile.marks``


def lengths_of(
    paths: Iterable[str], name: object, cache_dir: str | os.PathLike[str] | None
) -> dict[str, Length | ClipError]:
    """``name`` tells this collection's cache from others. A file is measured again when its size or times change."""
    cache = Path(cache_dir or cache_folder(), f"lengths-{hash_value([_VERSION, name])}.json")
    known: dict[str, list[Any]] = {}  # a file's signature, and then what ``_measure`` gave
    with contextlib.suppress(OSError, ValueError, TypeError):
        known = dict(orjson.loads(cache.read_bytes()))
    found: dict[str, Length | ClipError] = {}
    seen: dict[str, tuple[str, int]] = {}
    for path in dict.fromkeys(paths):
        try:
            seen[path] = location_of(path).signature()
        except OSError as error:
            found[path] = io_error(path, error)
        except ClipError as error:
            found[path] = error
    stale = [path for path in seen if known.get(path, [None])[0] != seen[path][0]]
    for first in range(0, len(stale), _BATCH):
        from joblib import Parallel, delayed

        batch = stale[first : first + _BATCH]
        jobs = -1 if sum(seen[path][1] for path in batch) > _PARALLEL_BYTES else 1
        for path, result in zip(batch, Parallel(jobs)(delayed(_measure)(path) for path in batch), strict=True):
            known[path] = [None if result[0] == "io_error" else seen[path][0], *result]
        write_cache(cache, orjson.dumps({path: known[path] for path in seen if path in known}))
    for path in seen:
        _, *result = known[path]
        if isinstance(result[0], str):
            found[path] = ClipError(*result)
        else:
            samples, rate, marks = result
            found[path] = Length(samples, rate, np.frombuffer(bytes.fromhex(marks), "<i8").reshape(-1, 2))
    return found


def _measure(path: str) -> list[Any]:
    try:
        with AudioFile(path) as file:
            return [file.length(), file.sample_rate, np.array(file.marks, "<i8").tobytes().hex()]
    except ClipError as error:
        return [error.reason, error.message]
