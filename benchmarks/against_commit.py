"""``tts`` without ``ssl`` beside an earlier commit, in turns: a first run on real speech, and one with nothing to do.

python -m benchmarks.against_commit DATA [--commit f602ab3] [--hours 5] [--clips 100000] [--turns 5]

Start it with ``taskset -c 0`` for the speed of one core.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import REPO, code_of, machine, repeated, timed
from benchmarks.scale import make_corpus
from preprocess.store.directory import Directory


def run(code, corpus, out):
    """A run takes both the package and the recipes from the current folder, so ``code`` decides the version."""
    settings = "+recipe=tts", "~stages.ssl", f"corpus.path={corpus}", f"output_dir={out}"
    pitch = "stages.pitch.gate=true", "stages.pitch.fmax=1100"  # whatever that commit's defaults are
    return timed(sys.executable, "-m", "preprocess", *settings, *pitch, cwd=code)


def require_equal(ours, theirs):
    """Every array is the same, but for a thousandth of the frames of pitch."""
    ours, theirs = Directory(ours), Directory(theirs)
    assert [(row["id"], row["num_frames"]) for row in ours.rows()] == [
        (row["id"], row["num_frames"]) for row in theirs.rows()
    ]
    for name in theirs.features:
        sample = range(0, len(ours), len(ours) // 200 + 1)
        differing = np.concatenate([(ours.load(index, name) != theirs.load(index, name)).ravel() for index in sample])
        assert differing.mean() <= 0.001 * (name in ("pitch", "voiced")), f"{name} differs on {differing.mean():.2%}"


def compare(work, versions, corpus, folder, turns, *, fresh):
    outs = [folder / "ours", folder / "theirs"]
    for code, out in zip(versions, outs, strict=True):  # this also compiles, and fills the caches
        run(code, corpus, out)
    require_equal(*outs)
    seconds = [], []
    for turn in range(turns):
        for side in (0, 1) if turn % 2 else (1, 0):
            if fresh:
                shutil.rmtree(outs[side])
            seconds[side].append(run(versions[side], corpus, outs[side]).seconds)
    cells = [f"{statistics.median(x):.2f} s ({min(x):.2f} to {max(x):.2f})" for x in seconds]
    ratio = statistics.median(ours / theirs for ours, theirs in zip(*seconds, strict=True))
    print(f"| {work} | {cells[0]} | {cells[1]} | {ratio:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of FLAC files of speech")
    parser.add_argument("--commit", default="f602ab3")
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--clips", type=int, default=100_000)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{machine()}\n\n| Work | Now | {arguments.commit} | Time, as a share of that commit's |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        code = code_of(arguments.commit, folder / "code")
        if arguments.hours:
            repeated(sorted(arguments.data.rglob("*.flac")), folder / "speech", arguments.hours)
            work = f"First run, {arguments.hours:g} h"
            compare(work, (REPO, code), folder / "speech", folder / "first", arguments.turns, fresh=True)
        if arguments.clips:
            corpus, work = make_corpus(folder / "many", arguments.clips), f"Nothing to do, {arguments.clips:,} clips"
            compare(work, (REPO, code), corpus, folder / "again", arguments.turns, fresh=False)


if __name__ == "__main__":
    main()
