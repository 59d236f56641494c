"""Mimi's codes beside stock transformers', and the units' k-means beside scikit-learn's.

python -m benchmarks.tokens DATA [--only mimi,long,units]

DATA holds librispeech and music. Both sides of a comparison have all the cores.
"""

import json
import sys
import time
from subprocess import DEVNULL

import numpy as np
import psutil
import soundfile
import torch

from benchmarks.harness import machine, parser_for, peak_mb, run_benches
from preprocess import load_audio, run
from preprocess.models.checkpoint import locate
from preprocess.models.codecs.codec import CodecEncoder
from preprocess.models.encoders.content import UnitModel
from preprocess.models.loading import load_pretrained


def bench_mimi(data, work, arguments):
    clips = [load_audio(x, sample_rate=24000) for x in sorted(data.glob("librispeech/*/*/*/*.flac"))[::8]]
    clips += [load_audio(x, sample_rate=24000, duration=24) for x in sorted(data.glob("music/Kevin*.ogg"))]
    clips.sort(key=len, reverse=True)
    seconds, checkpoint = sum(map(len, clips)) / 24000, locate("kyutai/mimi")
    stock, ours = load_pretrained(checkpoint, "AutoModel", "cpu"), CodecEncoder(checkpoint, 8, "cpu", "float32")

    def by_stock(batch):
        with torch.inference_mode():
            return [stock.encode(torch.tensor(x)[None, None], num_quantizers=8).audio_codes[0].numpy() for x in batch]

    codes, speeds = {}, {}
    for name, encode in {"stock": by_stock, "ours": lambda x: [y["codes"] for y in ours.run(x, "codes")]}.items():
        encode(clips[-2:])
        started = time.perf_counter()
        codes[name] = np.concatenate(encode(clips), 1)
        speeds[name] = seconds / (time.perf_counter() - started)
    equal = codes["ours"] == codes["stock"]
    print(f"Mimi on {len(clips)} clips, {seconds:.0f} s: {equal.mean():.3%} of {equal.size:,} codes are equal")
    print(f"  {speeds['ours']:.1f}x real time against {speeds['stock']:.1f}x: {speeds['ours'] / speeds['stock']:.2f}x")


def bench_long(data, work, arguments):
    song = load_audio(data / "music/Fantasma_-_Los_Rombos.mp3", sample_rate=24000)
    for seconds in (30, 590):
        soundfile.write(path := work / f"{seconds}.flac", np.resize(song / 2, seconds * 24000), 24000)
        arguments = "+recipe=codec", f"corpus.path={path}", f"output_dir={work}/codes{seconds}", "workers=0"
        process, peak = (
            psutil.Popen([sys.executable, "-m", "preprocess", *arguments], stdout=DEVNULL, stderr=DEVNULL),
            0,
        )
        while process.poll() is None:
            peak = max(peak, peak_mb(process))
            time.sleep(0.2)
        print(f"A clip of {seconds} s: the run ends with {process.returncode} and peaks at {peak:.0f} MB")


def bench_units(data, work, arguments):
    from sklearn.cluster import KMeans, MiniBatchKMeans

    summary = run("units", data / "librispeech", work / "units", ["corpus.limit=40"], quiet=True)
    rows = map(json.loads, (work / "units/manifest.jsonl").read_text().splitlines())
    clips = [load_audio(row["source"], sample_rate=16000) for row in rows if row["split"] == "train"]
    model = UnitModel(locate("facebook/wav2vec2-base-960h"), 6, "cpu", "float32", 30)
    steps = np.concatenate(model.steps(clips))
    centres = torch.tensor(np.load(work / "units/fitted/units.npz")["centres"])
    ours = torch.cdist(torch.tensor(steps), centres).min(1).values.square().sum().item()
    print(f"100 units on {len(steps):,} steps, fitted in {summary.stage_seconds['fit']:.0f} s")
    for peer in KMeans(100, n_init=3, random_state=1), MiniBatchKMeans(100, batch_size=10_000, random_state=1):
        print(f"  The squared error is {ours / -peer.fit(steps).score(steps) - 1:+.2%} from {peer}")


def main():
    arguments = parser_for(globals()).parse_args()
    print(machine())
    run_benches(arguments, arguments.data.resolve())


if __name__ == "__main__":
    main()
