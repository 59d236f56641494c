"""Whether time and memory per clip grow with the corpus: ``tts`` without ``ssl`` on many short clips of real speech.

    python -m benchmarks.scale [--clips 10000 100000] [--listed 1000000] [--cold]

--cold also times a run with nothing to do after emptying the whole machine's file caches, which needs Linux and root.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import soundfile

from benchmarks.harness import machine, ours
from preprocess import load_audio, run
from preprocess.util import resources

SECONDS = 0.25


def make_corpus(folder, clips):
    """A listing of separate files, 50 for each speaker. They are hard links, to spare the disk."""
    speech = load_audio(resources.SAMPLE / "austen/0870.flac", offset=1, duration=SECONDS)
    folder.mkdir()
    with open(folder / "all.jsonl", "w") as listing:
        for n in range(clips):
            path = folder / f"s{n // 50}/{n}.wav"
            if n % 50 == 0:
                path.parent.mkdir()
                soundfile.write(first := path, speech, 16000)
            else:
                os.link(first, path)
            row = {
                "audio_filepath": f"s{n // 50}/{n}.wav",
                "speaker": n // 50,
                "text": "about ten words, as a transcript of one clip has",
            }
            print(json.dumps(row), file=listing)
    return folder / "all.jsonl"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument(
        "--listed", type=int, default=1_000_000, help="clips in the listing of which one shard of 100 is run"
    )
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    print(
        f"{machine()}\n\n| Clips | First run | Per clip | Main process | Worker | Nothing to do | "
        "Repeated, median of 3 | Cold | Journal per clip | Report |"
    )
    for clips in arguments.clips:
        with tempfile.TemporaryDirectory() as work:
            corpus, out = make_corpus(Path(work, "in"), clips), Path(work, "out")
            first, again = ours(corpus, out, "~stages.ssl"), ours(corpus, out, "~stages.ssl", fresh=False)
            assert f"{clips:,} done" in first.output and f"{clips:,} reused" in again.output
            repeats = sorted(ours(corpus, out, "~stages.ssl", fresh=False).seconds for _ in range(3))
            cold = "not run"
            if arguments.cold:
                Path("/proc/sys/vm/drop_caches").write_text("3")
                cold = f"{ours(corpus, out, '~stages.ssl', fresh=False).seconds:.1f} s"
            journal = sum(x.stat().st_size for x in out.glob(".preprocess/journal/*/records.jsonl"))
            run(output_dir=out, overrides=["action=report"], quiet=True)
            cells = (
                f"{first.seconds:.0f} s",
                f"{1000 * first.seconds / clips:.2f} ms",
                f"{first.main_mb:.0f} MB",
                f"{first.worker_mb:.0f} MB",
            )
            later = (
                f"{again.seconds:.1f} s, {again.main_mb:.0f} MB",
                f"{repeats[1]:.1f} s ({repeats[0]:.1f} to {repeats[2]:.1f})",
                cold,
                f"{journal / clips:.0f} B",
                f"{(out / 'report.html').stat().st_size / 1e6:.1f} MB",
            )
            print(f"| {clips:,} | " + " | ".join(cells + later) + " |", flush=True)
    if arguments.listed:
        with tempfile.TemporaryDirectory() as work:
            shard = ours(
                make_corpus(Path(work, "in"), arguments.listed),
                Path(work, "out"),
                "~stages.ssl",
                "shard.index=0",
                "shard.count=100",
            )
            print(
                f"\nOne shard of 100 over {arguments.listed:,} clips: {shard.seconds:.0f} s, main "
                f"process {shard.main_mb:.0f} MB"
            )


if __name__ == "__main__":
    main()
