"""Grouping jobs into the tasks that workers are given."""

from collections import deque
from itertools import groupby

from preprocess.engine.job import Job
from preprocess.engine.plan.jobs import Jobs
from preprocess.io.location import container_of

# A task is large enough to hide the cost of sending it, and small enough that a kill loses little.
_MOST_JOBS, _MOST_BYTES = 32, 8 << 20
_MOST_SECONDS = 300.0
_LONGEST_STRETCH = 2048  # jobs of one container that a worker takes at once


class TaskQueue:
    """A source's jobs go to one worker, so the file is decoded once. So does a long stretch of a container, since
    reaching a member may cost reading those around it."""

    def __init__(self, jobs: Jobs, most_workers: int) -> None:
        self._batches = jobs.take_batches()
        self._groups: deque[list[Job]] = deque()  # each is one source's jobs
        self._followups: list[Job] = []
        self._refill()
        self.workers = min(most_workers, self._useful_workers())

    def _refill(self) -> None:
        if not self._groups:
            self._groups.extend(list(x) for _, x in groupby(next(self._batches, ()), lambda job: job.item.source))

    def _useful_workers(self) -> int:
        """One for each source, or for each stretch of a long one that is worth a worker's start."""
        jobs = [job for group in self._groups for job in group]
        seconds = sum(job.item.duration or 0.0 for job in jobs)
        return min(max(len(self._groups), int(seconds / (2 * _MOST_SECONDS))), len(jobs))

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
        if not new or not self._groups:
            return []
        jobs: list[Job] = []
        share = len(self._groups) // (4 * max(self.workers, 1)) + 1  # smaller near the end, to finish together
        while self._groups and len(jobs) < min(share, _MOST_JOBS) and sum(job.weight for job in jobs) < _MOST_BYTES:
            jobs += self._groups.popleft()
        container = container_of(jobs[-1].item.source)
        while self._groups and len(jobs) < min(share, _LONGEST_STRETCH):
            if container_of(self._groups[0][0].item.source) != container:
                break
            jobs += self._groups.popleft()
        self._refill()
        return _as_tasks(jobs)


def _as_tasks(jobs: list[Job]) -> list[list[Job]]:
    tasks: list[list[Job]] = []
    seconds = size = 0.0
    for job in jobs:
        is_large = bool(tasks) and size >= _MOST_BYTES and job.item.source != tasks[-1][-1].item.source
        if not tasks or len(tasks[-1]) >= _MOST_JOBS or seconds >= _MOST_SECONDS or is_large:
            tasks.append([])
            seconds = size = 0.0
        tasks[-1].append(job)
        seconds, size = seconds + (job.item.duration or 0.0), size + job.weight
    return tasks


def take_later_half(backlogs: list[deque[list[Job]]]) -> list[list[Job]]:
    """For a worker that would be idle, from the longest backlog. Each of the two then still reads straight on."""
    longest = max(backlogs, key=len)
    return [longest.pop() for _ in range(len(longest) // 2)][::-1]
