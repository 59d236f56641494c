"""Scoring curate on real conversations against their corpus's own turns, frame by frame and with no collar."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

FRAMES = 100  # a second


def activity(turns):
    """(speakers, frames) from rows of start, end and speaker."""
    names = sorted({name for *_, name in turns})
    active = np.zeros((len(names), round(FRAMES * max((end for _, end, _ in turns), default=0))), bool)
    for start, end, name in turns:
        active[names.index(name), round(FRAMES * start) : round(FRAMES * end)] = True
    return active


def read_rttm(path):
    lines = map(str.split, Path(path).read_text("utf-8").splitlines())
    return activity([(float(x[3]), float(x[3]) + float(x[4]), x[7]) for x in lines])


def matched(found, true):
    """Both at one length, and the frames that they share under the best pairing of their speakers."""
    length = max(found.shape[1], true.shape[1])
    found, true = (np.pad(x, ((0, 0), (0, length - x.shape[1]))) for x in (found, true))
    shared = found.astype(float) @ true.T
    return found, true, shared[linear_sum_assignment(shared, maximize=True)].sum()


def segment_counts(rows, true):
    """A segment is clean if all but its main voice together last under half a second."""
    segments = [(row["offset"], row["offset"] + row["duration"], row["speaker"]) for row in rows]
    found, true, right = matched(activity(segments), true)
    is_kept, is_single = found.any(0), true.sum(0) == 1
    counts = Counter(right=right, speech=(true.any(0) & is_kept).sum(), segments=len(rows))
    counts.update(kept=(is_single & is_kept).sum(), single=is_single.sum())
    for start, end, _ in segments:
        within = true[:, round(FRAMES * start) : round(FRAMES * end)]
        counts["clean"] += np.delete(within, within.sum(1).argmax(), 0).any(0).sum() < FRAMES / 2
    return counts


def scores(out, references):
    """The shares of kept time with the right speaker, of clean segments and of single speech that is kept, and the
    diarization error of all turns."""
    rows = [json.loads(line) for line in (out / "manifest.jsonl").read_text().splitlines()]
    counts = Counter()
    for path in references:
        true = read_rttm(path)
        counts.update(segment_counts([row for row in rows if Path(row["source"]).stem == path.stem], true))
        stored = out / f"uncut/0/speaker_activity/{path.stem}.npy"
        found, true, right = matched(activity(np.load(stored).T.tolist() if stored.exists() else []), true)
        counts.update(wrong=np.maximum(found.sum(0), true.sum(0)).sum() - right, spoken=true.sum())
    shares = {"right": "speech", "clean": "segments", "kept": "single", "wrong": "spoken"}
    return {name: counts[name] / counts[whole] for name, whole in shares.items()}
