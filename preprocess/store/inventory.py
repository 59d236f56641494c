"""The files that each finished clip rests on, listed so that they can be checked without the corpus or the journal.

The first line holds the list's basis and each feature's path. Every other line is one clip: a token that the engine
chose, its source and that file's signature, its file stem, and each output's size and receipt. The list only saves
time: a clip that it does not vouch for is looked up in the journal.
"""

import contextlib
import pickle
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from preprocess.corpus.walk import STATE_FOLDER
from preprocess.hashing import signature
from preprocess.store.files import Store, to_json_line
from preprocess.store.journal import Entry, Stored

INVENTORY = f"{STATE_FOLDER}/inventory.jsonl"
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
        position = file.seek(start) + len(file.readline())
        for line in file:
            if position > stop:
                return
            position += len(line)
            token, source, seen, stem, outputs = orjson.loads(line)
            try:
                for (prefix, suffix), (size, receipt) in zip(paths, outputs, strict=True):
                    if store.check(prefix + stem + suffix, size, None, receipt) is None:
                        break
                else:
                    if signature(source)[0] == seen:
                        yield token
            except OSError:
                continue


if __name__ == "__main__":  # as one of a survey's processes, which gets its arguments from the one that started it
    sys.stdout.write("\n".join(untouched(*pickle.load(sys.stdin.buffer))))
