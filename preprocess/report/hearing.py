"""The audio of many clips, read in the order in which it lies.

A row group, an Arrow file or a deflated member can be read only from its start, so any other order would read it again
for clip after clip.
"""

import contextlib
import io
import tempfile
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from preprocess.dsp.types import Samples
from preprocess.errors import ClipError
from preprocess.io.containers import SEPARATOR
from preprocess.io.location import location_of
from preprocess.report.findings import Examined, audio_of
from preprocess.store.directory import Directory


def is_in_container(data: Directory, clip: Examined) -> bool:
    """Whether its audio has to come from a member or a cell."""
    return "audio" not in data.features and SEPARATOR in clip.span[0]


def heard(
    data: Directory, clips: Sequence[Examined], rate: int, seconds: float, *, middle: bool = False
) -> Iterator[tuple[int, Samples]]:
    """Part of each clip that can be read, with its place in ``clips``."""
    order = sorted(range(len(clips)), key=lambda number: _place(data, clips[number]))
    for source, numbers in groupby(order, lambda number: clips[number].span[0]):
        own = list(numbers)
        with contextlib.suppress(OSError, ClipError), contextlib.ExitStack() as opened:
            is_shared = len(own) > 1 and is_in_container(data, clips[own[0]])
            file = opened.enter_context(location_of(source).open()) if is_shared else None
            for number in own:
                samples = audio_of(data, clips[number].index, rate, seconds, middle=middle, file=file)
                if samples is not None:
                    yield number, samples


def _place(data: Directory, clip: Examined) -> tuple[str, int, int]:
    if is_in_container(data, clip):
        with contextlib.suppress(OSError, ClipError):
            location = location_of(clip.span[0])
            return location.container, location.position(), clip.index
    return "", 0, clip.index


class Spool:
    """Samples that are needed again in another order, in a temporary file. It takes no more once its disk is full."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - see close
        self._places: dict[int, tuple[int, int]] = {}

    def put(self, number: int, samples: Samples) -> None:
        with contextlib.suppress(OSError):
            start = self._file.seek(0, io.SEEK_END)
            if self._file.write(samples.tobytes()) == samples.nbytes:
                self._places[number] = start, samples.nbytes

    def get(self, number: int) -> Samples | None:
        if number not in self._places:
            return None
        start, size = self._places[number]
        self._file.seek(start)
        return np.frombuffer(self._file.read(size), np.float32)

    def close(self) -> None:
        self._file.close()
