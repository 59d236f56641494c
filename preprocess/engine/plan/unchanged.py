"""Finding the clips that are still as the last finished run left them.

That takes a question to the file system for each source and each output, which is most of a run with little to do.
In a large directory, helper processes therefore ask them while this one reads the corpus. For 50,000 clips with three
features on a warm disk, this process then takes 1.2 s of CPU time. It takes 2.1 s if it asks by itself, and 2.2 s with
a thread, which the interpreter's lock keeps from working alongside.
"""

import contextlib
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import orjson

from preprocess._version import __version__
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.settings import Settings
from preprocess.engine.shards.shard import Resolved
from preprocess.store.compact import HashSet
from preprocess.store.journal import inventory
from preprocess.store.journal.journal import REVISION, journal_digest
from preprocess.util.hashing import hash_bytes, hash_value
from preprocess.util.subprocesses import start_process

_BYTES_PER_HELPER = 6 << 20  # of the inventory: about 25,000 clips
_MOST_HELPERS = 8  # not the number of cores, since on a cold or remote disk they mostly wait


class ClipHashes:
    """For the inventory: a clip's hash covers all that ``Assessor.assess`` reads, but for the state of its files."""

    def __init__(self, corpus: Corpus, pipeline: Pipeline, root: Path) -> None:
        recipe = pipeline.key, pipeline.facts_key, pipeline.repairs, pipeline.shortest, pipeline.layout.flat
        # With the corpus's places, no run waits on a disk that the corpus has left.
        self.valid_for = hash_value([__version__, REVISION, str(root), corpus.places, recipe, journal_digest(root)])
        self._fields = pipeline.listed_fields

    def of(self, item: Item) -> str:
        span = item.offset, item.duration, item.rounded, item.channel, item.variant and item.variant.key
        fields = hash_value([item.get(name) for name in self._fields]) if self._fields else None
        if item.corrected and item.corrected.fields:
            fields = hash_value([fields, item.corrected.fields])
        return hash_bytes(orjson.dumps((self.valid_for, item.id, item.clashes, item.source, span, fields)))


class UnchangedClips:
    """Begins to look when it is made. With ``workers=0`` it starts no process, and does its work when asked.

    It covers every clip, so it is of no use to a shard, or to a process that only submits the work. ``close`` ends any
    helpers that are still at work.
    """

    def __init__(self, settings: Settings, resolved: Resolved) -> None:
        self._root = resolved.root
        self._store = settings.layout.store(str(self._root), "")
        self._is_of_use = resolved.shard.count == 1 and settings.launcher.is_local
        self._helpers: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []
        self.close = weakref.finalize(self, _end, self._helpers)
        if self._is_of_use and settings.workers != 0:
            with contextlib.suppress(OSError):
                self._start_helpers()

    def _start_helpers(self) -> None:
        size = (self._root / inventory.INVENTORY).stat().st_size
        count = min(size // _BYTES_PER_HELPER, _MOST_HELPERS)
        for number in range(count):
            start, stop = size * number // count, size * (number + 1) // count
            call = partial(inventory.print_untouched, self._root, self._store, start, stop)
            hashes = tempfile.TemporaryFile()  # noqa: SIM115 - closed by _end
            self._helpers.append((start_process(call, hashes, subprocess.DEVNULL), hashes))

    def result(self, corpus: Corpus, pipeline: Pipeline) -> Callable[[Item], bool] | None:
        """A test for whether a clip is known to be finished, or None if no clip is."""
        valid_for = inventory.valid_for(self._root) if self._is_of_use else None
        self._is_of_use = False  # it describes the directory as it was before this run
        found = None
        if valid_for:
            hashes = ClipHashes(corpus, pipeline, self._root)
            if hashes.valid_for == valid_for:
                found = HashSet(self._untouched())
        self.close()
        if not found:
            return None
        return lambda item: int(hashes.of(item), 16) in found

    def _untouched(self) -> Iterator[int]:
        for helper, file in self._helpers:
            helper.wait()
            file.seek(0)
            with contextlib.suppress(ValueError):  # a module that it imports has printed something
                yield from (int(line, 16) for line in file)
        if not self._helpers:
            with contextlib.suppress(ValueError, TypeError):  # the inventory is damaged
                yield from (int(x, 16) for x in inventory.untouched(self._root, self._store, 0, sys.maxsize))


def _end(helpers: list[tuple["subprocess.Popen[bytes]", IO[bytes]]]) -> None:
    for helper, file in helpers:
        helper.kill()
        helper.wait()
        file.close()
