"""A large corpus, read once and divided among the shards, so that each reads only its own part.

The file holds blocks of clips as lines of JSON, then a header that says where each shard's blocks are, and last the
header's position. It only saves time. The process that finishes the directory reads the corpus itself, so a change that
the file has missed is never lost.
"""

import contextlib
import dataclasses
import logging
import os
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, Self

import orjson

from preprocess._version import __version__
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.filters import Filters
from preprocess.corpus.item import Item
from preprocess.corpus.sources import allow_addresses_in
from preprocess.corpus.spool import listed_values
from preprocess.engine.settings import Settings
from preprocess.engine.shards.shard import Division
from preprocess.errors import PreprocessError
from preprocess.io.location import location_of
from preprocess.store.ownership.state import new_state_file
from preprocess.util.hashing import hash_value
from preprocess.util.paths import STATE_FOLDER

log = logging.getLogger(__name__)

DIVIDED = f"{STATE_FOLDER}/divided.jsonl"
LEAST_CLIPS = 20_000  # a smaller corpus on a disk is read as quickly as its part would be
_HELD = 100_000  # clips, before each shard's are written as a block
_POSITION_DIGITS = 20
_LAST_CLIPS = 5  # of a part, which show whether its shard has ended
_DESCRIBED = (
    "content",
    "digest",
    "filters_key",
    "places",
    "splits",
    "roots",
    "has_text",
    "description",
    "is_in_bucket",
    "read_from",
)


def save_divided(root: Path, corpus: Corpus, settings: Settings, count: int) -> None:
    if count == 1 or corpus.limited or (len(corpus) < LEAST_CLIPS and not corpus.is_in_bucket):
        return
    header = {name: getattr(corpus, name) for name in _DESCRIBED} | {
        "key": _key(settings, count),
        "clips": len(corpus),
        "fields": sorted(corpus.fields),
        "marked_ids": sorted(corpus.marked_ids),
        "listings": list(map(str, corpus.listings)),
    }
    # What JSON cannot hold, the manifest cannot either, and finishing says so.
    with contextlib.suppress(orjson.JSONEncodeError), new_state_file(root / DIVIDED) as file:
        header["blocks"] = _write_blocks(file, corpus, Division(count, corpus.container_sizes))
        position = file.tell()
        file.write(orjson.dumps(header) + b"\n%0*d" % (_POSITION_DIGITS, position))


def _write_blocks(file: IO[bytes], items: Iterable[Item], shards: Division) -> list[list[tuple[int, int]]]:
    """For each shard, the position and size of its blocks."""
    blocks: list[list[tuple[int, int]]] = [[] for _ in range(shards.count)]
    held: dict[int, list[tuple[Any, ...]]] = defaultdict(list)

    def write_held() -> None:
        for index, values in held.items():
            position = file.tell()
            size = file.write(orjson.dumps(values, option=orjson.OPT_APPEND_NEWLINE))
            blocks[index].append((position, size))
        held.clear()

    for number, item in enumerate(items, 1):
        held[shards.owner_of(item)].append(listed_values(item))
        if number % _HELD == 0:
            write_held()
    write_held()
    return blocks


def _key(settings: Settings, count: int) -> str:
    """Relative paths make the current folder one of the settings."""
    excluded = sorted(Filters(settings.corpus).ids)
    told = [dataclasses.asdict(settings.corpus), vars(settings.split), excluded, os.fsencode(os.getcwd()).hex()]
    return hash_value([__version__, count, settings.language, told])


class DividedCorpus(Corpus):
    """The corpus as ``save_divided`` found it. It gives its clips shard by shard, and not in the listing's order."""

    def __init__(self, file: IO[bytes], header: dict[str, Any], settings: Settings) -> None:
        self._file, self._blocks = file, header["blocks"]
        self.filters = Filters(settings.corpus)
        self._count, self.limited = header["clips"], False
        self.fields, self.marked_ids = set(header["fields"]), set(header["marked_ids"])
        self.listings = list(map(Path, header["listings"]))
        vars(self).update({name: header[name] for name in _DESCRIBED})

    @classmethod
    def saved_in(cls, root: Path, settings: Settings, count: int) -> Self | None:
        """None unless it was saved with these settings, from listings and containers that are still the same."""
        allow_addresses_in(settings.corpus)
        with (
            contextlib.suppress(OSError, ValueError, TypeError, KeyError, PreprocessError),
            open(root / DIVIDED, "rb") as file,
        ):
            file.seek(-_POSITION_DIGITS, os.SEEK_END)
            file.seek(int(file.read()))
            header = orjson.loads(file.readline())
            is_current = (location_of(path).signature()[0] == seen for path, seen in header["read_from"].items())
            if header["key"] == _key(settings, count) and all(is_current):
                kept = os.fdopen(os.dup(file.fileno()), "rb")
                corpus = cls(kept, header, settings)
                weakref.finalize(corpus, kept.close)
                return corpus
        return None

    def say_what_was_read(self) -> None:
        log.info("The corpus has been read for all shards, and is %s.", self.description)

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(map(self.part, range(len(self._blocks))))

    def sources(self, *, beyond_limit: bool) -> Iterator[str]:
        return (item.source for item in self)

    def part(self, index: int) -> Iterator[Item]:
        return chain.from_iterable(map(self._read_block, self._blocks[index]))

    def last_clips(self) -> Iterator[Item]:
        """A few from the end of each part. While any of them has work left, the run is not ready to be finished."""
        for blocks in filter(None, self._blocks):
            yield from self._read_block(blocks[-1])[-_LAST_CLIPS:]

    def _read_block(self, block: tuple[int, int]) -> list[Item]:
        self._file.seek(block[0])
        items = [Item(*values) for values in orjson.loads(self._file.read(block[1]))]
        for item in items:
            item.aliases = ()
            if item.problem:  # JSON has made it a list
                item.problem = item.problem[0], item.problem[1]
        return items
