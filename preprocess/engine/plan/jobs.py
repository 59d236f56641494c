"""The jobs of a plan, in the order in which their audio is best read, and in bounded memory."""

import contextlib
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from preprocess.engine.job import Job
from preprocess.errors import ClipError
from preprocess.io.location import container_of, location_of

BATCH = 20_000  # jobs, of about 2 kB each


class Jobs:
    """All but the last batch wait in a temporary file. ``check`` sees each batch before it is put away."""

    def __init__(self, check: Callable[[list[Job]], None] = lambda batch: None) -> None:
        self._check, self._count = check, 0
        self._last: list[Job] = []
        self._spool: IO[bytes] | None = None
        self._spooled = 0
        self.weight = 0.0  # of them all, once ``end`` is called

    def __len__(self) -> int:
        return self._count

    def add(self, job: Job) -> None:
        # A source whose jobs are in two batches is decoded twice, so a batch may grow to avoid that.
        if len(self._last) >= BATCH and (job.item.source != self._last[-1].item.source or len(self._last) >= 2 * BATCH):
            self.end()
            self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115 - closed by take_batches
            pickle.dump(self._last, self._spool)
            self._last, self._spooled = [], self._spooled + 1
        self._last.append(job)
        self._count += 1

    def end(self) -> None:
        """Call it after the last ``add``."""
        self._check(self._last)
        self._last = _in_reading_order(self._last)
        self.weight += sum(job.weight for job in self._last)

    def take_batches(self) -> Iterator[list[Job]]:
        """Only once, so that each job is let go when it is done."""
        if self._spool:
            with self._spool:
                self._spool.seek(0)
                for _ in range(self._spooled):
                    yield pickle.load(self._spool)  # the file is this process's own, and has no name
        if self._last:
            yield self._take_last()

    def _take_last(self) -> list[Job]:
        last, self._last = self._last, []
        return last


def _in_reading_order(jobs: list[Job]) -> list[Job]:
    """A source's jobs follow each other by their offsets, and a container's sources by their places in it."""
    sources: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        sources[job.item.source].append(job)
    for group in sources.values():
        group.sort(key=lambda job: job.item.offset)
        for job in group:
            job.weight = max(job.source_bytes, 1) / len(group)
    return [job for source in _by_container(sources) for job in sources[source]]


def _by_container(sources: Iterable[str]) -> Iterator[str]:
    containers: dict[str, list[str]] = defaultdict(list)
    for source in sources:
        containers[container_of(source)].append(source)
    for members in containers.values():
        if len(members) > 1:
            with contextlib.suppress(OSError, ClipError):  # a worker meets the same fault, and reports it
                members.sort(key=lambda source: location_of(source).position())
        yield from members
