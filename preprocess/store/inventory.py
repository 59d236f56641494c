"""The files that each finished clip rests on, listed so that they can be checked without the corpus or the journal.

The first line holds the list's basis and each feature's path. Every other line is one clip: a token that the engine
chose, its source and that file's signature, its file stem, and each output's size and receipt. The list only saves
time: a clip that it does not vouch for is looked up in the journal.
"""

import contextlib
import gc
import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import IO, Any

import orjson

from preprocess.corpus.walk import STATE_FOLDER
from preprocess.hashing import signature
from preprocess.store.files import Store
from preprocess.store.journal import Entry, Stored
from preprocess.store.serialization import to_json_line

INVENTORY = f"{STATE_FOLDER}/inventory.jsonl"
_BATCH_BYTES = 1 << 16
_SIZE, _RECEIPT = (Stored._fields.index(name) for name in ("size", "receipt"))


def header_line(basis: str, paths: Sequence[str]) -> bytes:
    """``paths`` have ``{}`` for the file stem."""
    return to_json_line({"basis": basis, "paths": paths})


def clip_line(token: str, source: str, entry: Entry, outputs: Sequence[Sequence[Any]]) -> bytes:
    return to_json_line([token, source, entry.seen, entry.stem, [(x[_SIZE], x[_RECEIPT]) for x in outputs]])


def read_basis(root: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError), open(root / INVENTORY, "rb") as file:
        return str(orjson.loads(file.readline())["basis"])
    return None


def untouched(root: Path, store: Store, start: int, stop: int) -> Iterator[str]:
    """The tokens of the clips whose files are all as listed, among the lines that begin after byte ``start`` and
    no later than ``stop``. Whatever is damaged or cannot be read vouches for nothing."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError), open(root / INVENTORY, "rb") as file:
        paths = [path.split("{}") for path in orjson.loads(file.readline())["paths"]]
        file.seek(start)
        file.readline()
        # Many clips at a time and one feature after another, which keeps each loop short and each folder cached.
        while (room := stop - file.tell()) >= 0 and (lines := _lines(file, min(room, _BATCH_BYTES))):
            tokens, sources, seen, stems, outputs = zip(*map(orjson.loads, lines), strict=True)
            answers = [list(map(_is_as_seen, sources, seen))]
            for (prefix, suffix), listed in zip(paths, zip(*outputs, strict=True), strict=True):
                answers.append(list(store.unchanged([prefix + stem + suffix for stem in stems], listed)))
            yield from compress(tokens, map(all, zip(*answers, strict=True)))


def _lines(file: IO[bytes], within: int) -> list[bytes]:
    """The whole lines that begin at most so many bytes from here."""
    return (file.read(within) + file.readline()).splitlines()


def _is_as_seen(source: str, seen: str) -> bool:
    try:
        return signature(source)[0] == seen
    except OSError:
        return False


if __name__ == "__main__":  # as one of a survey's processes, which gets its arguments from the one that started it
    os.nice(10)  # that process reads the corpus meanwhile, which no second core can speed up
    gc.disable()  # nothing here makes cycles
    sys.stdout.write("\n".join(untouched(*pickle.load(sys.stdin.buffer))))
