"""The one resampler: soxr at high quality, as in librosa."""

from collections.abc import Iterable, Iterator

import numpy as np

from preprocess.dsp.types import Samples


def resampled_length(length: int, source_rate: int, rate: int) -> int:
    return -(-length * rate // source_rate)


def resample(samples: Samples, source_rate: int, rate: int, skipped: int = 0) -> Samples:
    """Resample the last axis of (n,) or (channels, n) to ceil(n * rate / source_rate) samples.

    ``skipped`` is how many samples of the signal come before these, so that its end comes out the same either way.
    """
    if rate == source_rate:
        return samples
    import soxr

    length = samples.shape[-1]
    given = fit(samples, length + 1) if skipped else samples
    out = soxr.resample(np.ascontiguousarray(given.T), source_rate, rate, quality="HQ").T
    if skipped:  # soxr rounds its length in floating point, and a zero makes up what is then missing
        out = out[..., : int((skipped + length) / (source_rate / rate) + 0.5) - skipped * rate // source_rate]
    return fit(out, resampled_length(length, source_rate, rate))


def fit(samples: Samples, length: int) -> Samples:
    """Cut the last axis to ``length``, or pad it with zeros."""
    short = length - samples.shape[-1]
    if short <= 0:
        return samples[..., :length]
    out = np.empty((*samples.shape[:-1], length), samples.dtype)
    out[..., :-short], out[..., -short:] = samples, 0
    return out


def resampled_pieces(blocks: Iterable[tuple[Samples, int]], rate: int, size: int) -> Iterator[Samples]:
    """A stream of mono blocks, each with its rate, as pieces of ``size`` samples at ``rate`` and a shorter rest."""
    held, count = [], 0
    for block in _resampled_blocks(blocks, rate):
        held.append(block)
        count += len(block)
        if count >= size:
            *whole, rest = np.split(np.concatenate(held), range(size, count + 1, size))
            yield from whole
            held, count = [rest], len(rest)
    if count:
        yield np.concatenate(held)


def _resampled_blocks(blocks: Iterable[tuple[Samples, int]], rate: int) -> Iterator[Samples]:
    import soxr

    stream = None
    for block, source_rate in blocks:
        if source_rate != rate:
            stream = stream or soxr.ResampleStream(source_rate, rate, 1, quality="HQ")
        yield stream.resample_chunk(np.ascontiguousarray(block)) if stream else block
    if stream:
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)
