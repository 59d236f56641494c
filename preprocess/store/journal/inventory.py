"""The files that each finished clip rests on, listed so that they can be checked without the corpus or the journal.

The first line holds a hash of the recipe and journal that the list is valid for, and each feature's path. Every other
line is one clip: the hash of its listing, its source and that file's signature, its file stem, and each feature's size
and handle. The list only saves time: a clip that is not in it, or not as listed, is looked up in the journal.
"""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import IO

import orjson

from preprocess.errors import PreprocessError
from preprocess.io.location import location_of
from preprocess.store.files import Store
from preprocess.store.format.info import to_json_line
from preprocess.store.journal.journal import Entry, Stored
from preprocess.util.paths import STATE_FOLDER

INVENTORY = f"{STATE_FOLDER}/inventory.jsonl"
_BATCH_BYTES = 1 << 16


def header_line(valid_for: str, paths: Sequence[str]) -> bytes:
    """``paths`` have ``{}`` for the file stem."""
    return to_json_line({"valid_for": valid_for, "paths": paths})


def clip_line(clip_hash: str, source: str, entry: Entry, features: Sequence[Stored]) -> bytes:
    return to_json_line([clip_hash, source, entry.seen, entry.stem, [(x.size, x.handle) for x in features]])


def valid_for(root: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError), open(root / INVENTORY, "rb") as file:
        return str(orjson.loads(file.readline())["valid_for"])
    return None


def untouched(root: Path, store: Store, start: int, stop: int) -> Iterator[str]:
    """The hashes of the clips whose files are all as listed, among the lines that begin after byte ``start`` and
    no later than ``stop``. Whatever is damaged or cannot be read is left out."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError), open(root / INVENTORY, "rb") as file:
        paths = [path.split("{}") for path in orjson.loads(file.readline())["paths"]]
        file.seek(start)
        file.readline()
        # Many clips at a time and one feature after another, which keeps each loop short and each folder cached.
        for lines in _batches(file, stop):
            hashes, sources, seen, stems, outputs = zip(*map(orjson.loads, lines), strict=True)
            answers = [list(map(_is_as_seen, sources, seen))]
            for (prefix, suffix), listed in zip(paths, zip(*outputs, strict=True), strict=True):
                answers.append(list(store.unchanged([prefix + stem + suffix for stem in stems], listed)))
            yield from compress(hashes, map(all, zip(*answers, strict=True)))


def _batches(file: IO[bytes], stop: int) -> Iterator[list[bytes]]:
    """The whole lines that begin no later than byte ``stop``."""
    while file.tell() <= stop:
        block = file.read(min(stop - file.tell(), _BATCH_BYTES)) + file.readline()
        if not block:
            return
        yield block.splitlines()


def _is_as_seen(source: str, seen: str) -> bool:
    try:
        return location_of(source).signature()[0] == seen
    except (OSError, PreprocessError):
        return False


def print_untouched(root: Path, store: Store, start: int, stop: int) -> None:
    """The whole work of a helper process."""
    if sys.platform != "win32":
        os.nice(10)  # the process that started it reads the corpus meanwhile, which no second core can speed up
    gc.disable()  # nothing here makes cycles
    sys.stdout.write("\n".join(untouched(root, store, start, stop)))
