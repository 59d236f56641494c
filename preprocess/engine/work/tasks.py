"""Grouping jobs into the tasks that workers are given."""

from collections import deque
from itertools import groupby

from preprocess.engine.job import Job
from preprocess.engine.plan.jobs import Jobs
from preprocess.io.location import container_of

# A task is large enough to hide the cost of sending it, and small enough that a kill loses little.
_MOST_JOBS, _MOST_BYTES = 32, 8 << 20
_LEAST_SECONDS, _MOST_SECONDS = 15.0, 300.0
_TASKS_LEFT = 4  # for each worker, so that tasks shrink near the end and all workers finish together
_WORTH_A_WORKER = 30.0  # seconds of audio, which a small model scores in the time that a worker takes to start
_LONGEST_STRETCH = 2048  # jobs of one container that a worker takes at once


class TaskQueue:
    """A source's jobs go to one worker, so the file is decoded once. So does a long stretch of a container, since
    reaching a member may cost reading those around it."""

    def __init__(self, jobs: Jobs, most_workers: int) -> None:
        self._batches = jobs.take_batches()
        self._groups: deque[list[Job]] = deque()  # each is one source's jobs
        self._followups: list[Job] = []
        self._seconds_left = 0.0  # in the groups, where the corpus gives durations
        self._refill()
        self.workers = min(most_workers, self._useful_workers())

    def _refill(self) -> None:
        if not self._groups:
            self._groups.extend(list(x) for _, x in groupby(next(self._batches, ()), lambda job: job.item.source))
            self._seconds_left = sum(map(_seconds, self._groups))

    def _useful_workers(self) -> int:
        """One for each source, or for each stretch of a long one that is worth a worker's start."""
        jobs = [job for group in self._groups for job in group]
        return min(max(len(self._groups), int(self._seconds_left / _WORTH_A_WORKER)), len(jobs))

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
        tasks_left = _TASKS_LEFT * max(self.workers, 1)
        share = len(self._groups) // tasks_left + 1
        while self._groups and len(jobs) < min(share, _MOST_JOBS) and sum(job.weight for job in jobs) < _MOST_BYTES:
            jobs += self._groups.popleft()
        container = container_of(jobs[-1].item.source)
        while self._groups and len(jobs) < min(share, _LONGEST_STRETCH):
            if container_of(self._groups[0][0].item.source) != container:
                break
            jobs += self._groups.popleft()
        self._seconds_left -= _seconds(jobs)
        self._refill()
        return _as_tasks(jobs, self._seconds_left + _seconds(jobs), tasks_left)


def _seconds(jobs: list[Job]) -> float:
    return sum(job.item.duration or 0.0 for job in jobs)


def _as_tasks(jobs: list[Job], seconds_left: float, tasks_left: int) -> list[list[Job]]:
    """``seconds_left`` includes those of these jobs."""
    tasks: list[list[Job]] = []
    seconds = size = 0.0
    for job in jobs:
        is_large = bool(tasks) and size >= _MOST_BYTES and job.item.source != tasks[-1][-1].item.source
        is_long = seconds >= min(max(seconds_left / tasks_left, _LEAST_SECONDS), _MOST_SECONDS)
        if not tasks or len(tasks[-1]) >= _MOST_JOBS or is_long or is_large:
            tasks.append([])
            seconds_left -= seconds
            seconds = size = 0.0
        tasks[-1].append(job)
        seconds, size = seconds + (job.item.duration or 0.0), size + job.weight
    return tasks


def take_later_half(backlogs: list[deque[list[Job]]]) -> list[list[Job]]:
    """For a worker that would be idle, from the longest backlog. Each of the two then still reads straight on."""
    longest = max(backlogs, key=len)
    return [longest.pop() for _ in range((len(longest) + 1) // 2)][::-1]
