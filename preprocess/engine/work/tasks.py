"""Grouping jobs into the tasks that workers are given."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from preprocess.audio.location import container_of, location_of
from preprocess.engine.job import Job
from preprocess.errors import ClipError

# A task is large enough to hide the cost of sending it, and small enough that a kill loses little.
_MOST_JOBS, _MOST_BYTES = 32, 8 << 20
_MOST_SECONDS = 300.0


class TaskQueue:
    """A source's jobs go to one worker, in the order of their offsets, so the file is decoded once.

    The sources in one container follow one another in its own order, so each task reads one stretch of it.
    """

    def __init__(self, jobs: list[Job], workers: int) -> None:
        sources: dict[str, list[Job]] = defaultdict(list)
        for job in jobs:
            sources[job.item.source].append(job)
        for group in sources.values():
            group.sort(key=lambda job: job.item.offset)
            for job in group:
                job.weight = max(job.source_bytes, 1) / len(group)
        self._groups, self._workers = deque(sources[source] for source in _by_container(sources)), workers
        self._followups: list[Job] = []

    def __bool__(self) -> bool:
        return bool(self._groups or self._followups)

    def follow_up(self, job: Job) -> None:
        """A job that is back from the device with CPU stages left."""
        self._followups.append(job)

    def take(self, *, new: bool) -> list[list[Job]]:
        """The next task, or for a long recording several that one worker must run in turn; [] if there is none."""
        if self._followups:
            task, self._followups = self._followups[:_MOST_JOBS], self._followups[_MOST_JOBS:]
            return [task]
        jobs: list[Job] = []
        most = min(_MOST_JOBS, len(self._groups) // (4 * self._workers) + 1)  # smaller near the end, to finish together
        while new and self._groups and len(jobs) < most and sum(job.weight for job in jobs) < _MOST_BYTES:
            jobs += self._groups.popleft()
        tasks: list[list[Job]] = []
        seconds = 0.0
        for job in jobs:
            if not tasks or len(tasks[-1]) >= _MOST_JOBS or seconds >= _MOST_SECONDS:
                tasks.append([])
                seconds = 0.0
            tasks[-1].append(job)
            seconds += job.item.duration or 0.0
        return tasks


def useful_workers(jobs: list[Job]) -> int:
    """One for each source, or for each stretch of a long one that is worth a worker's start."""
    seconds = sum(job.item.duration or 0.0 for job in jobs)
    return min(max(len({job.item.source for job in jobs}), int(seconds / (2 * _MOST_SECONDS))), len(jobs))


def take_later_half(backlogs: list[deque[list[Job]]]) -> list[list[Job]]:
    """For a worker that would be idle, from the longest backlog. Each of the two then still reads straight on."""
    longest = max(backlogs, key=len)
    return [longest.pop() for _ in range(len(longest) // 2)][::-1]


def _by_container(sources: Iterable[str]) -> Iterator[str]:
    containers: dict[str, list[str]] = defaultdict(list)
    for source in sources:
        containers[container_of(source)].append(source)
    for members in containers.values():
        if len(members) > 1:
            with contextlib.suppress(OSError, ClipError):  # a worker meets the same fault, and reports it
                members.sort(key=lambda source: location_of(source).position())
        yield from members
