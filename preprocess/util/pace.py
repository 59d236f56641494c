"""Saying how far a long loop has come, where there is no progress bar."""

import logging
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
LINE_SECONDS = 10.0  # between two lines of progress


def time_left(elapsed: float, share: float) -> timedelta:
    return timedelta(seconds=round(elapsed * (1 - share) / share))


class Pace:
    """Logs a line now and then with the time that is left. Work that ends within seconds says nothing."""

    def __init__(self, activity: str, noun: str) -> None:
        self._activity, self._noun = activity, noun
        self._started = self._said = time.monotonic()

    def note(self, done: int, total: int) -> None:
        now = time.monotonic()
        if 0 < done < total and now - self._said >= LINE_SECONDS:
            self._said = now
            share = done / total
            left = time_left(now - self._started, share)
            log.info("%s", f"{share:4.0%} {self._activity}: {done:,}/{total:,} {self._noun}, {left} left")


def with_time_left(steps: Sequence[T], activity: str, noun: str) -> Iterator[T]:
    """The steps should take about equally long."""
    pace = Pace(activity, noun)
    for done, step in enumerate(steps):
        pace.note(done, len(steps))
        yield step
