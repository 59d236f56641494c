"""A short span of an MP3 that has been decoded whole before, as datasets of chunks read it.

Demuxing and decoding frame by frame costs half as much again in Python as the decoding itself. Here the bytes between
two marks go to the decoder in one call.
"""

import bisect
from collections.abc import Sequence
from typing import Any, BinaryIO

import av
import numpy as np

from preprocess.dsp.types import Samples

_MOST_MARKS = 8  # a longer span is decoded in blocks


def between_marks(
    file: BinaryIO, marks: Sequence[Sequence[int]], early: int, start: int, stop: int, frame_samples: int
) -> Samples | None:
    """(channels, stop - start), decoded from ``early`` on. None near either end of the file, and at damage."""
    first = bisect.bisect(marks, early, key=lambda mark: mark[0]) - 1
    last = bisect.bisect(marks, stop + frame_samples, key=lambda mark: mark[0])
    if first < 0 or last >= len(marks) - 1 or last - first > _MOST_MARKS or start >= stop:
        return None
    position, byte = marks[first]
    run_up = (early - position) // frame_samples
    begins, lead = divmod(start - position, frame_samples)
    ends, tail = divmod(stop - position, frame_samples)
    file.seek(byte)
    decoder: Any = av.CodecContext.create("mp3float", "r")
    try:
        packets = decoder.parse(file.read(marks[last][1] - byte))
        frames = decoder.decode(av.Packet(b"".join(packets[run_up : ends + 1])))[begins - run_up :]
    except av.FFmpegError:
        return None
    if len(frames) != ends + 1 - begins:
        return None
    samples = np.empty((frames[0].layout.nb_channels, stop - start), np.float32)
    for channel, planes in enumerate(zip(*(frame.planes for frame in frames), strict=True)):
        pieces = [np.frombuffer(plane, np.float32, frame_samples) for plane in planes]
        pieces[-1] = pieces[-1][:tail]
        pieces[0] = pieces[0][lead:]
        np.concatenate(pieces, out=samples[channel])
    return samples
