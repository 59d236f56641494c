"""How many planted faults the audit finds, and how many clips of untouched corpora it flags.

python -m benchmarks.planted DATA    # holds librispeech, and the other corpora to be audited as they are
"""

import json
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr

from preprocess import load_audio, run

RATE = 16000
LEFT_OUT = {"silent": "silence", "no_text": "speaking_rate"}  # the faults that the run itself finds, before any report
UNTOUCHED = (
    "librispeech",
    "ljspeech",
    "vctk",
    "libritts",
    "an4_kaldi",
    "commonvoice",
    "fsdd",
    "pitch",
    "music",
    "captions",
)


def plant(librispeech, folder, *, faults=True):
    """Copy LibriSpeech as speaker folders, with five faults of each kind. Returns {(check, id or speaker)}."""
    texts = dict(
        x.split(" ", 1) for path in Path(librispeech).rglob("*.trans.txt") for x in path.read_text().splitlines()
    )
    paths = sorted(Path(librispeech).rglob("*.flac"))
    speakers = sorted({path.parts[-3] for path in paths})
    clips = {x: [(load_audio(p), texts[p.stem]) for p in paths if p.parts[-3] == x] for x in speakers}
    planted = set()

    def save(name, samples, text, check=None, rate=RATE, suffix=".flac"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / (name + suffix), np.clip(samples, -1, 1), rate)
        (folder / f"{name}.txt").write_text(text)
        planted.update([(check, name)] if check else [])

    for speaker, own in clips.items():
        for n, clip in enumerate(own):
            save(f"{speaker}/{n}", *clip)
    for k in range(5 if faults else 0):
        a, b, c, d = speakers[4 * k : 4 * k + 4]
        y, text = clips[a][0]
        ceiling = np.quantile(np.abs(y), [0.9, 0.95, 0.98, 0.99, 0.995][k])
        save(f"{a}/0", np.clip(y / ceiling, -1, 1) * (1 if k % 2 else 0.5), text, "clipping")
        y, text = clips[a][1]
        half, hiss = len(y) // 2, np.random.default_rng(k).normal(0, 1e-4, 5 * RATE)
        quiet = [0 * y, y / 1000, np.r_[y, hiss], np.r_[y[:half], 0 * hiss, y[half:]], np.r_[hiss, y]][k]
        save(f"{a}/1", quiet, text, "silence")
        y, text = clips[b][0]
        low = [8000, 8000, 6800, 6000, 10000][k]
        save(f"{b}/0", soxr.resample(soxr.resample(y, RATE, low), low, RATE), text, "bandwidth")
        y, text = clips[b][1]
        copies = [
            (y, RATE, ".flac"),
            (y, RATE, ".wav"),
            (y / 2, RATE, ".flac"),
            (soxr.resample(y, RATE, 44100), 44100, ".wav"),
            (y, RATE, ".mp3"),
        ]
        save(f"{b}/copy", copies[k][0], text, "duplicate", *copies[k][1:])
        y, text = clips[c][0]
        save(f"{c}/0", y, [text * 2, text * 3, text[: len(text) // 3], text[:8], ""][k], "speaking_rate")
        for suffix in (".flac", ".txt"):
            shutil.move(folder / f"{d}/5{suffix}", folder / f"{c}/stranger{suffix}")
        planted.add(("speaker_outlier", f"{c}/stranger"))
        # A whole voice played faster or slower, so that it leaves the range of 65 to 500 Hz.
        factor = [3, 4, 5, 0.3, 0.25][k]
        for n, (y, text) in enumerate(clips[speakers[-1 - k % 4]][:3]):
            moved = soxr.resample(y, RATE * factor, RATE)[: 12 * RATE]
            save(f"moved{k}/{n}", moved, (text * 5)[: round(len(text) * len(moved) / len(y))])
        planted.add(("pitch_range", f"moved{k}"))
    return planted


def audited(corpus, out):
    """The findings for a corpus, and its number of clips. Content is not needed, so only the speaker model is run."""
    summary = run("tts", corpus, out, ["stages.ssl.output=null", "stages.pitch.fmax=500"], quiet=True)
    run(output_dir=out, overrides=["action=report"], quiet=True)
    findings, rejected = (
        [json.loads(line) for line in (out / f"{name}.jsonl").read_text().splitlines()]
        for name in ("audit", "rejected")
    )
    findings += [{"check": LEFT_OUT[x["reason"]], "id": x["id"]} for x in rejected if x["reason"] in LEFT_OUT]
    return findings, sum(summary.splits.values())


def main(data, work):
    planted = plant(data / "librispeech", work / "planted")
    found = {(x["check"], x.get("id", x.get("speaker"))) for x in audited(work / "planted", work / "planted out")[0]}
    print(f"Planted: {len(planted & found)} of {len(planted)} found. Missed: {sorted(planted - found)}")
    for name in UNTOUCHED:
        findings, clips = audited(data / name, work / name)
        print(
            f"{name}: {len({x['id'] for x in findings if 'id' in x})} of {clips} clips flagged",
            dict(Counter(x["check"] for x in findings)),
        )
        for finding in findings[:12]:
            print("   ", *finding.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
