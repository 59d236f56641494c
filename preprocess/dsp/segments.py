"""Cutting a long recording at its silences, from its level alone."""

from collections.abc import Iterable

import numpy as np

from preprocess.dsp.types import Array, Samples

Span = tuple[int, int]
_NOTHING = 1e-9  # a mean square of -90 dB, which is dither and never sound


def runs(mask: Array) -> list[Span]:
    """The stretches in which it is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def hop_powers(blocks: Iterable[Samples], hop: int) -> Array:
    """The mean square of each ``hop`` samples of a stream, the last perhaps of fewer."""
    powers, rest = [np.empty(0)], np.empty(0, np.float32)
    for block in blocks:
        joined = np.concatenate([rest, block])
        whole, rest = np.split(joined, [len(joined) - len(joined) % hop])
        powers.append(whole.reshape(-1, hop).var(axis=1, dtype=np.float64))  # about the mean, so an offset is no sound
    return np.concatenate([*powers, [rest.var(dtype=np.float64)] if len(rest) else []])


def find_segments(power: Array, *, top_db: float, shortest: int, longest: int, pause: int, margin: int) -> list[Span]:
    """Spans, in hops, of ``shortest`` to ``longest`` that cover all sound.

    Silence is ``top_db`` below the recording's loud parts. A silence of ``pause`` ends a span, and ``margin`` of it
    is kept on each side. Where ``longest`` is under twice ``shortest``, a phrase's last two spans may overlap.
    """
    audible = power[power > _NOTHING]
    if not len(audible):
        return []
    sounding = power > max(np.percentile(audible, 95) * 10 ** (-top_db / 10), _NOTHING)
    phrases = _joined(runs(sounding), pause - 1)
    widened = _joined([_widened(phrase, margin, shortest, len(power)) for phrase in phrases], -1)
    window = np.bartlett(2 * margin + 9)
    smooth = np.convolve(power, window)[len(window) // 2 :][: len(power)]
    return [part for span in widened for part in _divided(span, smooth, shortest, longest)]


def quietest_cuts(samples: Samples, rate: int, longest: float) -> list[Span]:
    """Spans of samples that cover the clip, of up to ``longest`` seconds each."""
    if len(samples) <= longest * rate:
        return [(0, len(samples))]
    hop = rate // 100
    level = np.convolve(hop_powers([samples], hop), np.bartlett(21), "same")
    spans = _divided((0, len(level)), level, int(100 * longest) // 3, int(100 * longest))
    return [(start * hop, min(stop * hop, len(samples))) for start, stop in spans]


def _joined(spans: list[Span], gap: int) -> list[Span]:
    joined: list[Span] = []
    for start, stop in sorted(spans):
        if joined and start - joined[-1][1] <= gap:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        else:
            joined.append((start, stop))
    return joined


def _widened(span: Span, margin: int, shortest: int, total: int) -> Span:
    """With its margins, and with more of the silence around it if it is still too short."""
    start, stop = max(span[0] - margin, 0), min(span[1] + margin, total)
    lacking = max(shortest - (stop - start), 0)
    start = max(min(start - lacking // 2, total - shortest), 0) if lacking else start
    return start, min(max(stop, start + shortest), total)


def _divided(span: Span, level: Array, shortest: int, longest: int) -> list[Span]:
    """Cut at the quietest point that leaves a rest that can itself be divided, until the rest fits."""
    start, stop = span
    parts = []
    while stop - start > longest:
        rests = stop - np.arange(start + shortest, start + longest + 1)
        divisible = -(-rests // longest) * shortest <= rests
        options = level[start + shortest : start + longest + 1]
        options = np.where(divisible, options, np.inf) if divisible.any() else options
        first = int(np.argmin(options))
        equally_quiet = int(np.argmax(np.append(options[first:] > options[first], True)))
        cut = start + shortest + first + (equally_quiet - 1) // 2  # so that digital silence is cut in its middle
        parts.append((start, cut))
        start = cut
    return [*parts, (min(start, max(stop - shortest, span[0])), stop)]
