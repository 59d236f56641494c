"""Progress on standard error: a bar on a terminal, else a plain line now and then."""

import sys
import time
from contextlib import AbstractContextManager
from typing import Any

from preprocess.engine.work.tally import Tally
from preprocess.util.pace import LINE_SECONDS, time_left


class Progress(AbstractContextManager["Progress"]):
    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._started = self._printed = time.monotonic()
        self._first = True
        self._bar: Any = None
        self._tally: Tally | None = None
        self._text = self._last_line = ""

    def of_clips(self, tally: Tally) -> None:
        if tally is not self._tally:  # another part of the run, with a speed of its own
            self._tally, self._first = tally, True
        count = f"{tally.activity}: {tally.done + tally.rejected:,}/{tally.total:,} {tally.noun}"
        self.show(count, *tally.with_streamed(), "waiting for the first results")

    def show(self, count: str, share: float, hours: float, before_any: str = "waiting") -> None:
        if self._quiet:
            return
        now = time.monotonic()
        if self._first:
            self._started = self._printed = now
        self._first = False
        elapsed = now - self._started
        self._text = f"{count}, {before_any}"
        if share and elapsed:
            speed = hours * 3600 / elapsed
            decimals = 1 if speed < 10 else 0
            self._text = f"{count}, {hours:,.3f} h of audio, {speed:,.{decimals}f}x real time"
            self._text += f", {time_left(elapsed, share)} left"
        if sys.stderr.isatty():
            self._draw(share)
        elif now - self._printed >= LINE_SECONDS and self._text != self._last_line:
            print(f"{share:4.0%} {self._text}", file=sys.stderr, flush=True)
            self._printed, self._last_line = now, self._text

    def _draw(self, share: float) -> None:
        if self._bar is None:
            from rich import progress
            from rich.console import Console

            columns = (
                progress.BarColumn(20),
                progress.TaskProgressColumn(),
                progress.TextColumn("{task.description}", markup=False),
            )
            self._bar = progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
            self._bar.add_task("", total=1.0)
            self._bar.start()
        self._bar.update(0, completed=share, description=self._text)

    def __exit__(self, error: object, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
        elif self._text != self._last_line and error is None:
            print(f"done {self._text.rpartition(',')[0]}", file=sys.stderr, flush=True)
