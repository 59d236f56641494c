"""How far a pipeline's work has come, and where its time went."""

from collections import defaultdict
from dataclasses import dataclass, field

from preprocess.engine.job import Job

_READ_SHARE = 0.9  # of the work on a recording that is done once the device has read it


def _zeros() -> dict[str, float]:
    return defaultdict(float)


@dataclass
class Tally:
    total: int
    weight: float  # of all the jobs
    noun: str
    activity: str = "computing features"
    done: int = 0
    rejected: int = 0
    share: float = 0.0  # of the work, by the size of the sources
    hours: float = 0.0
    streamed: dict[str, Job] = field(default_factory=dict)  # the unfinished jobs that the device has begun to read
    seconds: dict[str, float] = field(default_factory=_zeros)  # spent in each stage, over all workers
    start_up: dict[str, float] = field(default_factory=_zeros)  # the part of that which more audio would not add to
    audio_seconds: dict[str, float] = field(default_factory=_zeros)  # that each stage has processed

    def count_time(self, job: Job) -> None:
        """Each time that a job comes back from a worker."""
        for stage, seconds in job.seconds.items():
            self.seconds[stage] += seconds
        for stage in job.slow_starts:  # such a call says nothing of the stage's speed
            self.start_up[stage] += job.seconds[stage]
            job.stages = tuple(name for name in job.stages if name != stage)
        job.seconds, job.slow_starts = {}, ()

    def note_running(self, jobs: list[Job]) -> None:
        self.streamed |= {job.item.id: job for job in jobs if job.seconds_streamed}

    def with_streamed(self) -> tuple[float, float]:
        """``share`` and ``hours``, with the parts of long recordings that have been read so far."""
        jobs = self.streamed.values()
        share = sum(job.weight * job.seconds_streamed / job.facts.duration / self.weight for job in jobs)
        return min(self.share + _READ_SHARE * share, 1.0), self.hours + sum(job.seconds_streamed for job in jobs) / 3600

    def count_clip(self, job: Job) -> None:
        """Once it is finished or rejected."""
        self.streamed.pop(job.item.id, None)
        self.share = min(self.share + job.weight / self.weight, 1.0)
        if job.entry.reject:
            self.rejected += 1
            return
        seconds = job.facts.duration
        self.done, self.hours = self.done + 1, self.hours + seconds / 3600
        for stage in job.stages:
            self.audio_seconds[stage] += seconds

    @property
    def timings(self) -> dict[str, list[float]]:
        """For each stage, the seconds that it spent and the seconds of audio that those were for."""
        return {x: [self.seconds[x] - self.start_up[x], audio] for x, audio in self.audio_seconds.items()}
