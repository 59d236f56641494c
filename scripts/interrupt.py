"""Press Ctrl-C at random times in real runs, fits and exports, and check the status and what a rerun gives.

python -m scripts.interrupt [--presses 100] [--seed 0] [--corpus FOLDER]
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import SAMPLE, command, content, environment, exported_files

_RUNS = {
    "run": ["+recipe=tts", "~stages.ssl", "workers=2"],
    "run in one process": ["+recipe=tts", "~stages.ssl", "workers=0", "layout=packed"],
    "fit": ["+recipe=align", "workers=0"],
    "fit with workers": ["+recipe=fastspeech2", "stages.pitch.method=pyin", "workers=2"],
}
_EXPORTS = ("webdataset", "parquet", "ljspeech")


@dataclass
class Work:
    name: str
    arguments: list[str]
    target: Path
    seconds: float = 0.0
    expected: object = None

    def start(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            command(*self.arguments),
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,  # a terminal sends the signal to the whole group
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def finish(self) -> object:
        """Gives the result, and removes it."""
        started, process = time.monotonic(), self.start()
        said = process.communicate()[0]
        assert process.returncode == 0, said
        self.seconds = time.monotonic() - started
        result = exported_files(self.target) if self.name in _EXPORTS else content(self.target)
        shutil.rmtree(self.target)
        return result


def press(work: Work, chance: random.Random, seconds: float) -> tuple[int, str, float]:
    """Once, or several times as an impatient user does. Gives the status, the output and the time to stop."""
    process = work.start()
    while psutil.Process(process.pid).num_threads() == 1:  # Python itself is still starting
        time.sleep(0.002)
    time.sleep(chance.uniform(0, seconds))
    pressed = time.monotonic()
    for _ in range(chance.choice([1, 1, 5])):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            time.sleep(chance.uniform(0, 0.05))
    said = process.communicate(timeout=60)[0]
    return process.returncode, said, time.monotonic() - pressed


def all_work(corpus: Path, folder: Path) -> list[Work]:
    made, target = folder / "made", folder / "target"
    places = f"corpus.path={corpus}", f"output_dir={target}"
    works = [Work(name, [*settings, *places], target) for name, settings in _RUNS.items()]
    Work("", [*_RUNS["run"], f"corpus.path={corpus}", f"output_dir={made}"], made).start().communicate()
    for name in _EXPORTS:
        settings = (
            f"export.format={name}",
            f"export.path={target}",
            "export.file_megabytes=2",
            "export.sample_rate=48000",
        )
        works.append(Work(name, ["action=export", f"output_dir={made}", *settings], target))
    return works


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presses", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--corpus", type=Path, default=SAMPLE, help="English clips with their text")
    arguments = parser.parse_args()
    chance, counts, slowest = random.Random(arguments.seed), Counter[str](), 0.0
    with tempfile.TemporaryDirectory() as folder:
        works, seconds = all_work(arguments.corpus, Path(folder)), {}
        for work in works * 2:  # the first time, kernels are compiled
            work.expected, seconds[work.name] = work.finish(), work.seconds
        while counts.total() < arguments.presses:
            work = works[counts.total() % len(works)]
            status, said, took = press(work, chance, seconds[work.name])
            had_ended = status == 0 and ("Ready: " in said or "Exported: " in said)
            if not had_ended and (status != 130 or "Traceback" in said):
                sys.exit(f"{work.name} ended with {status}:\n{said}")
            if had_ended and took > 1.5:
                sys.exit(f"{work.name} went on for {took:.1f} s to its end:\n{said}")
            if work.finish() != work.expected:
                sys.exit(f"After Ctrl-C, a rerun of {work.name} differs from a clean one:\n{said}")
            counts[work.name] += not had_ended
            slowest = max(slowest, took)
    print(f"{counts.total()} presses ended with 130 within {slowest:.1f} s, and each rerun was right: {dict(counts)}")


if __name__ == "__main__":
    main()
