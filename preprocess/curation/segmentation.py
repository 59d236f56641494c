"""Which of up to three voices speak at each moment, by pyannote's segmentation model.

A. Plaquet and H. Bredin, "Powerset multi-class cross entropy loss for neural speaker diarization", Interspeech 2023.
The model hears 10 s, so a track keeps its voice only for about that long. Who it is, is for a speaker model to say.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from preprocess.curation import extra
from preprocess.curation.speech import HOP
from preprocess.dsp.types import Array, Samples
from preprocess.util.cores import usable_cpus

TRACKS = 3
PIECE = 312 * HOP  # samples from one window to the next, about 2.5 s
_WINDOW = 4 * PIECE
_MOST_THREADS, _READ_AHEAD = 4, 16  # threads, and windows
_FRAME_HOP, _FRAME_CENTRE = 270, 495  # samples, of the model's frames
# The model's classes are nobody, each voice alone, and each pair.
_VOICES_OF_CLASS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)


def voice_tracks(pieces: Iterable[Samples], model: Path, steps: int) -> Array:
    """(tracks, steps), in percent. All pieces but the last have ``PIECE`` samples."""
    from scipy.optimize import linear_sum_assignment

    size = _WINDOW // HOP
    sums = np.zeros((TRACKS, steps + size), np.float32)
    weights = np.zeros(steps + size, np.float32)
    taper = np.hamming(size)  # the model is surest where it hears both sides
    for number, voices in enumerate(_heard_in_each(_windows(pieces), model)):
        span = slice(number * PIECE // HOP, number * PIECE // HOP + size)
        heard = voices * taper
        order = linear_sum_assignment(sums[:, span] @ heard.T, maximize=True)[1]
        sums[:, span] += heard[order]
        weights[span] += taper
    return np.asarray(np.round(100 * sums / np.maximum(weights, 1e-6))[:, :steps], np.int8)


def _windows(pieces: Iterable[Samples]) -> Iterator[Samples]:
    held = np.zeros(0, np.float32)
    for piece in pieces:
        if len(held) == _WINDOW:
            yield held
            held = held[PIECE:]
        held = np.concatenate([held, piece])
    yield np.pad(held, (0, _WINDOW - len(held)))


def _heard_in_each(windows: Iterator[Samples], model: Path) -> Iterator[Array]:
    """On a few threads, since a run often has fewer recordings than cores, or one that is much the longest."""
    extra.session(model)  # or each thread would load its own
    with ThreadPoolExecutor(min(usable_cpus(), _MOST_THREADS)) as pool:
        while group := list(islice(windows, _READ_AHEAD)):
            yield from pool.map(partial(_heard_in, model=model), group)


def _heard_in(window: Samples, model: Path) -> Array:
    """Each voice's probability in each step."""
    centres = (np.arange(_WINDOW // HOP) + 0.5) * HOP
    if not window.any():
        return np.zeros((TRACKS, len(centres)))
    session = extra.session(model)
    # The model normalises the level too, but not that of a faint recording, which lies under its epsilon.
    samples = window * np.float32(0.1 / max(window.std(), 1e-9))
    logs = session.run(None, {session.get_inputs()[0].name: samples[None, None]})[0][0]
    frames = _FRAME_CENTRE + _FRAME_HOP * np.arange(len(logs))
    return np.array([np.interp(centres, frames, voice) for voice in (np.exp(logs) @ _VOICES_OF_CLASS).T])
