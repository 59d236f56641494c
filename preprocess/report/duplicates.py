"""The check for the same audio under two names, bit for bit or re-encoded."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from preprocess.dsp.measures import OUTLINE_POINTS, OUTLINE_STEPS_PER_DB
from preprocess.dsp.types import Array
from preprocess.report.findings import Examined, Finding
from preprocess.report.signal_checks import measured
from preprocess.store.directory import Directory

_SAME_SECONDS = 0.08  # what a lossy encoder's padding can add
_DIFFERENCE = 0.12  # between two outlines, relative to how much one varies
_LEAST_VARIATION_DB, _LEAST_SOUNDING = 2.0, 0.5  # flat or mostly silent outlines all look alike
_ROWS, _COLUMNS = 512, 16384


def duplicate(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    distinct = {
        clip.span: (clip, measures)
        for clip, measures in reversed(measured(clips))
        if measures["sounding_seconds"] and measures["level_db"] > -90
    }
    if not distinct:
        return
    listed = sorted(distinct.values(), key=lambda x: x[0].duration)
    first: dict[str, int] = {}
    pairs = [np.array([(first.setdefault(m["samples_hash"], n), n) for n, (_, m) in enumerate(listed)])]
    codes = np.frombuffer(b"".join(base64.b64decode(m["outline"]) for _, m in listed), np.uint8).reshape(
        -1, OUTLINE_POINTS
    )
    unique = np.fromiter(first.values(), np.int64)
    pairs += [unique[x] for x in _alike(codes[unique], np.array([listed[n][0].duration for n in unique]))]
    edges = np.concatenate(pairs).T
    groups = defaultdict(list)
    for label, (clip, _) in zip(
        connected_components(coo_array((np.ones(edges.shape[1]), edges), (len(listed),) * 2))[1], listed, strict=True
    ):
        groups[label].append(clip)
    for group in (x for x in groups.values() if len(x) > 1):
        group.sort(key=lambda clip: (clip.split == "train", clip.index))  # evaluation keeps its copy
        leaks = len({clip.split for clip in group}) > 1
        for clip in group:
            other = group[clip is group[0]]
            message = f"It is the same audio as {other.id}" + (
                f", which is in {other.split}, not {clip.split}." if other.split != clip.split else "."
            )
            yield Finding("duplicate", message, float(leaks), clip, keep=clip is group[0])


def _alike(codes: Array, seconds: Array) -> Iterator[Array]:
    """Pairs of rows, which are sorted by ``seconds``, whose lengths and outlines agree."""
    outlines = codes.astype(np.float32) / OUTLINE_STEPS_PER_DB
    usable = np.flatnonzero((outlines.std(1) >= _LEAST_VARIATION_DB) & ((outlines < 40).mean(1) >= _LEAST_SOUNDING))
    outlines, seconds = outlines[usable] - outlines[usable].mean(1, keepdims=True), seconds[usable]
    squares = (outlines**2).sum(1)
    for top in range(0, len(usable), _ROWS):
        rows = slice(top, top + _ROWS)
        end = int(np.searchsorted(seconds, seconds[rows][-1] + _SAME_SECONDS, "right"))
        for left in range(top, end, _COLUMNS):
            columns = slice(left, min(left + _COLUMNS, end))
            distances = squares[columns] - 2 * outlines[rows] @ outlines[columns].T
            a, b = np.nonzero(distances < (_DIFFERENCE**2 - 1) * squares[rows, None])
            close = np.abs(seconds[a + top] - seconds[b + left]) <= _SAME_SECONDS
            yield usable[np.stack([a + top, b + left], 1)[close]]
