from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from preprocess.engine.work.clip_work import _JobContents
from preprocess.engine.work.tasks import TaskQueue

pytestmark = pytest.mark.quick


@dataclass
class Listed:
    jobs: list

    def take_batches(self):
        yield self.jobs


def segments(count):
    item = SimpleNamespace(source="talk.mp3", duration=10.0)
    return Listed([SimpleNamespace(item=item, weight=1000) for _ in range(count)])


def test_the_tasks_of_one_recording_shrink_towards_its_end():
    queue = TaskQueue(segments(360), 2)
    sizes = [len(task) for task in queue.take(new=True)]
    assert queue.workers == 2 and sum(sizes) == 360
    assert sizes == sorted(sizes, reverse=True) and sizes[0] == 30 and max(sizes[-4:]) == 2


def test_a_few_minutes_of_one_recording_are_shared_among_workers():
    assert [TaskQueue(segments(count), 8).workers for count in (5, 17, 360)] == [1, 5, 8]


def test_audio_that_is_only_read_ahead_is_no_progress():
    job = SimpleNamespace(seconds_streamed=0.0)
    audio = SimpleNamespace(blocks=lambda: iter([(np.zeros(100), 10)] * 3))
    contents = _JobContents(job, audio, None, lambda: None, None)
    assert len(list(contents.blocks())) == 3
    assert contents.resumable(0, lambda: job.seconds_streamed) == 0
    assert job.seconds_streamed == 30
