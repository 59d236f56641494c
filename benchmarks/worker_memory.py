"""Whether a DataLoader worker's memory grows with the dataset's rows. Linux only.

    python -m benchmarks.worker_memory [--rows 10000 100000]

One worker reads every item once. The figure is the memory that it has written to and shares with no other process
(Private_Dirty), at the end. Files that it maps are left out, since all workers share them.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from torch.utils.data import DataLoader

from benchmarks.harness import ONE_THREAD, machine
from preprocess import run
from preprocess.datasets import AudioTextDataset, Blend, BucketSampler, ChunkDataset, OfflineDataset

KINDS = "Blend", "AudioTextDataset", "ChunkDataset", "OfflineDataset"
RATE, SAMPLES = 24000, 2400


def make_corpus(folder, rows):
    """A listing with 300 characters of text for each clip. The files are hard links, to spare the disk."""
    with open(folder / "all.jsonl", "w") as listing:
        for n in range(rows):
            path = folder / f"audio/{n // 1000}/{n}.wav"
            if n % 1000 == 0:
                path.parent.mkdir(parents=True)
                soundfile.write(first := path, np.sin(np.arange(SAMPLES) / 9) / 2, RATE)
            else:
                os.link(first, path)
            row = {"audio_filepath": str(path), "speaker": n % 10, "text": f"{n} " + "word " * 60}
            print(json.dumps(row), file=listing)
    overrides = ["layout=packed", "~stages.mel", "workers=0"]
    run("vocoder", folder / "all.jsonl", folder / "out", overrides, quiet=True)


def open_dataset(kind, folder):
    if kind == "OfflineDataset":
        return OfflineDataset(folder / "out", "all")
    if kind == "ChunkDataset":
        return ChunkDataset(folder / "all.jsonl", SAMPLES, split="all", sample_rate=RATE, channels=1, cache_dir=folder)
    blend = Blend({"all": folder / "all.jsonl"})
    if kind == "Blend":
        return blend
    return AudioTextDataset(blend, "google-t5/t5-small", sample_rate=RATE, window_seconds=SAMPLES / RATE)


def own_megabytes(items):
    """As a ``collate_fn``, this runs in the worker."""
    total, private = 0, False
    for line in Path("/proc/self/smaps").read_text().splitlines():
        name, *values = line.split()
        if not name.endswith(":"):
            private = values[0].endswith("p")  # a private mapping, as opposed to a shared file
        elif name == "Private_Dirty:" and private:
            total += int(values[0])
    return total * 1024 / 1e6


def collect_garbage(worker):
    """A forked worker's first full collection copies the pages of every imported module. It comes sooner or later, so
    it is made to come in short epochs too."""
    gc.collect()


def measure(kind, folder, start_method):
    data = open_dataset(kind, folder)
    sampler = BucketSampler(np.ones(len(data)), 500)
    loader = DataLoader(
        data,
        batch_sampler=sampler,
        collate_fn=own_megabytes,
        num_workers=1,
        worker_init_fn=collect_garbage,
        multiprocessing_context=start_method,
    )
    return list(loader)[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        kind, folder, start_method = arguments.one
        print(f"{measure(kind, Path(folder), start_method):.0f} MB")
        return
    print(f"{machine()}\n\n| Dataset | Rows | Forked worker | Spawned worker |\n| --- | --: | --: | --: |")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            make_corpus(Path(folder), rows)
            for kind in KINDS:
                command = [sys.executable, "-m", "benchmarks.worker_memory", "--one", kind, folder]
                cells = [
                    subprocess.check_output([*command, method], env=os.environ | ONE_THREAD, text=True).strip()
                    for method in ("fork", "spawn")
                ]
                print(f"| `{kind}` | {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
