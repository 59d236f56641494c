"""What the main process spends on each second of audio when a model costs nothing, which bounds how fast a GPU is fed.

python -m benchmarks.feeding [--hours 1]
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import machine, repeated
from preprocess import load_audio, run
from preprocess.stages import DeviceStage, Output
from preprocess.util import resources

WIDTH, RATE, SAMPLE_RATE, CLIP_SECONDS = 768, 50, 16000, 10


@dataclass(frozen=True)
class FreeModel(DeviceStage):
    """Its results have the shapes and the order in memory of the ssl stage's."""

    batch_seconds: float = 400.0
    outputs = (Output("content", ("channels", "steps"), rate=RATE), Output("speaker_embedding", ("channels",)))

    def load(self, device):
        return np.random.default_rng(0).standard_normal((RATE * CLIP_SECONDS, WIDTH), np.float32)

    def compute_batch(self, model, batch, wanted):
        return [{"content": model[: len(x) * RATE // SAMPLE_RATE].T, "speaker_embedding": model[0]} for x in batch]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=1)
    arguments = parser.parse_args()
    print(f"{machine()}\n\n| Main thread, ms for each second | All its process's threads | Times real time |")
    with tempfile.TemporaryDirectory() as name:
        folder, speech = Path(name), load_audio(resources.SAMPLE / "austen/0870.flac")
        soundfile.write(folder / "clip.wav", np.resize(speech, CLIP_SECONDS * SAMPLE_RATE), SAMPLE_RATE)
        seconds = repeated([folder / "clip.wav"], folder / "in", arguments.hours)
        settings = ["stages.free._target_=benchmarks.feeding.FreeModel", f"sample_rate={SAMPLE_RATE}", "device=cpu"]
        run(None, folder / "in", folder / "warm", [*settings, "corpus.limit=4"], quiet=True)
        for turn in range(3):
            clocks = time.thread_time, time.process_time, time.perf_counter
            before = [clock() for clock in clocks]
            run(None, folder / "in", folder / f"out{turn}", settings, quiet=True)
            thread, process, elapsed = (clock() - start for clock, start in zip(clocks, before, strict=True))
            print(f"| {1000 * thread / seconds:.3f} | {1000 * process / seconds:.3f} | {seconds / elapsed:,.0f} |")


if __name__ == "__main__":
    main()
