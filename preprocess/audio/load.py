"""The public loader."""

import math
from typing import Literal

import numpy as np

from preprocess.audio.encoded import Readable
from preprocess.audio.file import AudioFile, join
from preprocess.audio.resample import resample, resampled_length
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError

_FILTER_REACH = 512  # samples of the lower rate over which the resampler's filter dies away


def load_audio(
    path: Readable,
    *,
    sample_rate: int | None = None,
    offset: float = 0,
    duration: float | None = None,
    channels: int = 1,
    channel: int | None = None,
    unit: Literal["seconds", "samples"] = "seconds",
    overrun: Literal["cut", "shift", "error"] = "cut",
) -> Samples:
    """Decode a file, or a window of it, to float32: (n,) for ``channels=1``, else (channels, n).

    ``path`` may name a member, as in ``shard.tar::ann/1.flac``. It may also be a ``Location``, or a seekable binary
    file object, which is read from its start and left open.

    The window equals the same slice of the whole file loaded at ``sample_rate`` (by default the file's own), and
    ``unit="samples"`` counts at that rate. Mono is the mean of all channels, or the one that ``channel`` names; a
    mono file is repeated to fill ``channels``. A window that passes the end is cut there, moved back inside
    (``overrun="shift"``) or refused. A file that cannot be decoded raises ``ClipError``.
    """
    if unit not in ("seconds", "samples") or overrun not in ("cut", "shift", "error"):
        raise ValueError("unit must be 'seconds' or 'samples', and overrun 'cut', 'shift' or 'error'")
    if not 0 <= offset < math.inf or (duration is not None and not 0 < duration < math.inf):
        raise ValueError(f"offset must be 0 or more and duration above 0, not {offset} and {duration}")
    if channels < 1 or (sample_rate is not None and sample_rate < 1):
        raise ValueError(f"channels and sample_rate must be 1 or more, not {channels} and {sample_rate}")
    with AudioFile(path) as file:
        rate = sample_rate or file.sample_rate
        scale = rate if unit == "seconds" else 1
        start = round(offset * scale)
        count = None if duration is None else round(duration * scale)
        samples = read_window(file, rate, start, count, channels, channel)
        if samples.shape[-1] < (1 if count is None else count):
            total = resampled_length(file.length(), file.sample_rate, rate)
            if total == 0:
                raise ClipError("empty", f"{file.path} holds no samples. Replace the file or leave it out.")
            if overrun == "shift" and count is not None:
                return read_window(file, rate, max(total - count, 0), count, channels, channel)
            if overrun == "error" or start >= total:
                raise ClipError(
                    "bad_span",
                    f"{file.path} ends at {total / rate:.3f} s, before the window at {start / rate:.3f} s does. "
                    "Ask for an earlier one, or give a duration and overrun='shift'.",
                )
        return samples


def read_window(
    file: AudioFile, rate: int, start: int, count: int | None, channels: int, channel: int | None
) -> Samples:
    """``count`` samples from ``start``, both counted at ``rate``, or as many as the file has."""
    # Decoding starts where both rates have a sample, early enough for the filter to settle.
    common = math.gcd(rate, file.sample_rate)
    step, source_step = rate // common, file.sample_rate // common
    reach = 0 if rate == file.sample_rate else _FILTER_REACH * math.ceil(rate / file.sample_rate)
    first = max(start - reach, 0) // step
    stop = None if count is None else resampled_length(start + count + reach, rate, file.sample_rate)
    mono = channels == 1 or channel is not None or file.channels == 1
    blocks = [
        file.mono(block, channel) if mono else _mix(file, block, channels)
        for block in file.blocks(first * source_step, stop)
    ]
    samples = resample(join(blocks), file.sample_rate, rate, first * source_step)
    run_up = start - first * step
    samples = samples[..., run_up:][..., :count]
    return np.tile(samples, (channels, 1)) if mono and channels > 1 else np.ascontiguousarray(samples)


def _mix(file: AudioFile, block: Samples, channels: int) -> Samples:
    """Surround sound has no one layout, so each output channel gets the mean of all: nothing is dropped."""
    return block if file.channels == channels else np.tile(file.mono(block, None), (channels, 1))
