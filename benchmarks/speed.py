"""Us beside the peers, on the same real audio, in one run. Outputs are compared before any ratio is printed.

    python -m benchmarks.speed DATA [--only pyin,files,mel,segments,model,whisper,tts,chunks,limits]

DATA holds librispeech (FLAC) and music/*.mp3. The peers are installed in .venv-peers and .venv-librosa1.
On a processor with AVX-512, set NUMBA_CPU_NAME=haswell and an empty NUMBA_CPU_FEATURES to time pYIN with AVX2 alone.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from subprocess import PIPE

import numpy as np
import soundfile

from benchmarks import harness
from benchmarks.harness import JOBS, ONE_THREAD, mean_seconds, ours, parser_for, repeated, row, run_benches, timed
from benchmarks.peers import C2, LAYERS, MODEL
from preprocess import load_audio, pyin

PEERS = "-P", Path(__file__).with_name("peers.py")  # or our cuda.py would stand in for the package that PyTorch imports
NO_SSL, MEL_ONLY = "~stages.ssl", ["~stages.ssl", "~stages.pitch", "~stages.energy", "~stages.audio"]
UNGATED = "stages.pitch.gate=false"  # librosa has no gate


def best_of(count, function):
    times = []
    for _ in range(count):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def require_agreement(mine, theirs, tolerances):
    for name, tolerance in tolerances.items():
        pairs = [(np.load(next((mine / name).rglob(x.name))), np.load(x)) for x in (theirs / name).rglob("*.npy")]
        off = np.concatenate([(np.abs(a.astype(float) - b) > tolerance).ravel() for a, b in pairs]).mean()
        assert off <= 0.001 * (name in ("pitch", "voiced")), f"{name} differs on {off:.2%} of its values"


def bench_pyin(speech, work, arguments):
    newer = harness.environment("librosa1", arguments.python312, "librosa==1.0.*")
    for fmax, clips, rivals in (
        (500, speech[::18], {"0.11": harness.peers(), "1.0": newer}),
        (2093.005, speech[::48], {"0.11": harness.peers()}),
    ):
        clips = [load_audio(path, sample_rate=22050) for path in clips]
        np.savez(work / "clips.npz", *clips)
        seconds = sum(map(len, clips)) / 22050

        for version, python in rivals.items():
            if python is None:
                print(f"| pYIN | librosa {version} | | | | not run: give --python312 |")
                continue
            mine, theirs, f0 = _pyin_in_turns(python, clips, fmax, work, rounds=3 if version == "1.0" else 1)
            equal = np.mean(np.load(work / "f0.npy") == f0)
            assert equal >= (0.999 if version == "0.11" else 0.99)
            note = f"{equal:.2%} of {len(f0):,} frames equal"
            row(f"pYIN, one core, 65-{fmax:.0f} Hz", f"librosa {version}", seconds / mine, seconds / theirs, note)


def _pyin_in_turns(python, clips, fmax, work, rounds):
    """Clip by clip, so that both meet the same drift in the machine's speed. Returns both times and our track."""
    command = [python, *PEERS, "pyin", work / "clips.npz", str(fmax), work / "f0.npy"]
    track, mine, theirs, tracks = partial(pyin, fmin=C2, fmax=fmax, frame_length=1024, fill_na=0.0), 0.0, 0.0, {}
    track(clips[0])
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=os.environ | ONE_THREAD) as peer:
        for number, clip in list(enumerate(clips)) * rounds:
            print(number, file=peer.stdin, flush=True)
            theirs += float(peer.stdout.readline())
            spent, (tracks[number], _, _) = mean_seconds(partial(track, clip), 0.5)
            mine += spent
    return mine / rounds, theirs / rounds, np.concatenate(list(tracks.values()))


def bench_files(speech, work, arguments):
    part, whole = repeated(speech, work / "part", 0.1), repeated(speech, work / "hours", arguments.hours)
    script = timed(harness.peers(), *PEERS, "script", work / "part", work / "theirs", JOBS, env=ONE_THREAD)
    ours_with = partial(ours, work / "hours", work / "ours", NO_SSL)
    gated = min(ours_with(f"workers={JOBS}") for _ in range(2))
    runs = {n: min(ours_with(UNGATED, f"workers={n}") for _ in range(2)) for n in {1, 2, JOBS}}
    require_agreement(work / "ours", work / "theirs", {"mel": 5e-3, "energy": 1e-3, "pitch": 1e-3, "voiced": 0})
    note = f"{runs[JOBS].seconds:.1f} s, {runs[JOBS].worker_mb:.0f} MB per worker"
    note += f"; the script on {part / 60:.0f} min, less start-up"
    row(
        f"`tts` without `ssl` or the gate, {arguments.hours:g} h",
        "librosa script",
        whole / runs[JOBS].seconds,
        part / float(script.output.split()[-1]),
        note,
    )
    row("The same, two workers", "one worker", whole / runs[2].seconds, whole / runs[1].seconds)
    row("The same with the gate", "no gate", whole / gated.seconds, whole / runs[JOBS].seconds)


def bench_mel(speech, work, arguments):
    seconds, theirs = repeated(speech, work / "hours", arguments.hours), []
    for _ in range(2):
        shutil.rmtree(work / "theirs", ignore_errors=True)
        theirs.append(timed(harness.peers(), *PEERS, "lhotse", work / "hours", work / "theirs", JOBS, env=ONE_THREAD))
    mine = min(
        ours(
            work / "hours",
            work / "ours",
            *MEL_ONLY,
            "sample_rate=16000",
            "stages.mel.preset=hifigan",
            "stages.mel.scale=htk",
        )
        for _ in range(2)
    )
    # Kaldi-style banks take the log of power after pre-emphasis, so the two can agree only in how each band moves.
    cut = json.loads((work / "theirs/cuts.jsonl").read_text().splitlines()[0])
    other = np.load(Path(cut["features"]["storage_path"], cut["features"]["storage_key"])).T
    mel = np.load(next((work / "ours/mel").rglob(f"{cut['recording']['id']}.npy")))
    likeness = np.mean([np.corrcoef(a, b[: len(a)])[0, 1] for a, b in zip(mel, other, strict=True)])
    assert likeness > 0.95 and other.shape[1] - mel.shape[1] in (0, 1)
    note = f"{mine.seconds:.1f} s and {min(theirs).seconds:.1f} s; bands correlate at {likeness:.3f}"
    row(f"Mel only, {arguments.hours:g} h", "Lhotse 1.33", seconds / mine.seconds, seconds / min(theirs).seconds, note)


def bench_segments(speech, work, arguments):
    """One recording of three hours, with a segment listed for every ten seconds."""
    samples, seconds = np.concatenate([load_audio(path) for path in speech]), 3 * 3600
    for suffix in arguments.formats.split(","):
        with soundfile.SoundFile(work / f"long.{suffix}", "w", 16000, 1) as file:
            for first in range(0, seconds * 16000, 160_000):
                file.write(samples.take(range(first, first + 160_000), mode="wrap"))
        spans = [f"long.{suffix},{start},{start + 10}" for start in range(0, seconds, 10)]
        (work / "list.csv").write_text("\n".join(["path,start,end", *spans]))
        spent = Counter()
        for workers in (1, 2, 2, 1):
            spent[workers] += ours(work / "list.csv", work / f"out{workers}", NO_SSL, f"workers={workers}").seconds / 2
        require_agreement(work / "out2", work / "out1", {"mel": 0, "pitch": 0})
        row(
            f"{len(spans):,} segments of one {suffix.upper()} file, two workers",
            "one worker",
            seconds / spent[2],
            seconds / spent[1],
        )


def bench_model(speech, work, arguments):
    import torch

    from benchmarks.model import compare

    has_bfloat16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    precisions = ["float32", "bfloat16"] if has_bfloat16 else ["float32"]
    compare("wav2vec2 content", MODEL, [load_audio(path) for path in speech[::4]], precisions, 6 * JOBS)


def bench_whisper(speech, work, arguments):
    from benchmarks.model import compare

    compare(
        "Whisper small's encoder", "openai/whisper-small", [load_audio(x) for x in speech[::12]], ["float32"], 2 * JOBS
    )


def bench_tts(speech, work, arguments):
    """The script has one thread and a sixth of the clips, and its speed is multiplied by the number of cores."""
    from benchmarks import model

    seconds = repeated(speech, work / "all", arguments.tts_hours)
    paths = sorted((work / "all").rglob("*.flac"))
    (work / "part").mkdir()
    for path in paths[::6]:
        (work / "part" / path.name).symlink_to(path.resolve())
    part, mine, theirs, speeds = sum(soundfile.info(x).duration for x in paths[::6]), [], [], Counter()
    ours(work / "part", work / "ours", "device=cpu", "corpus.limit=1")  # so that the kernels are compiled
    for _ in range(3):
        script = timed(harness.peers(), *PEERS, "script", work / "part", work / "theirs", 1, "ssl", env=ONE_THREAD)
        theirs.append(float(script.output.split()[-1]) / JOBS)
        speeds.update(model.product_speeds())
        mine.append(ours(work / "all", work / "ours", UNGATED, "stages.ssl.speaker_model=null", "device=cpu").seconds)
        speeds.update(model.product_speeds())
    require_agreement(work / "ours", work / "theirs", {"mel": 5e-3, "pitch": 1e-3, "content": 2e-3})
    title, note = (
        f"All of `tts` but the gate and GE2E, {seconds / 60:.0f} min",
        f"{min(mine):.0f} to {max(mine):.0f} s, start-up included",
    )
    row(title, "that script and transformers", seconds / np.mean(mine), part / np.mean(theirs), note)
    needed = model.operations(MODEL, [soundfile.info(path).frames for path in paths], num_hidden_layers=LAYERS)
    model.ceiling_row(title, seconds, np.mean(mine), needed, speeds, 2 * len(mine))


def bench_chunks(speech, work, arguments):
    import librosa

    from preprocess.datasets import ChunkDataset

    song, size = max(arguments.data.glob("music/*.mp3"), key=os.path.getsize), 262_144
    data = ChunkDataset(song, size, split="all", cache_dir=work)
    spent, chunks = best_of(5, lambda: list(data))
    spans = [{"offset": (x["start"] + 0.5) / 44100, "duration": (size + 0.5) / 44100} for x in chunks]
    plain, expected = best_of(5, lambda: [librosa.load(song, sr=44100, mono=False, **span)[0] for span in spans])
    assert all(np.abs(x["audio"].numpy() - y)[:, 8000:].max() < 1e-4 for x, y in zip(chunks, expected, strict=True))
    first, last = (best_of(20, lambda index=index: data[index])[0] * 1000 for index in (1, -2))
    note = f"{len(data) / spent:.0f} and {len(data) / plain:.0f} chunks a second"
    note += f"; {first:.1f} ms at the start, {last:.1f} ms at the end"
    seconds = len(data) * size / 44100
    row("6 s stereo chunks of an MP3", "`librosa.load`", seconds / spent, seconds / plain, note)


def bench_limits(speech, work, arguments):
    program = sys.executable, "-m", "preprocess"
    quick = [
        min(timed(*program, *x, status=status) for _ in range(3)).seconds
        for x, status in ((["--help"], 0), (["+recipe=tts", "stages.mel.nmels=3"], 2))
    ]
    soundfile.write(
        work / "long.flac", np.resize(np.concatenate([load_audio(x) for x in speech[:70]]), 600 * 16000), 16000
    )
    long = ours(work / "long.flac", work / "ours", NO_SSL, "stages.pitch.fmax=2093")
    print(
        f"\n--help {quick[0]:.2f} s; a settings error {quick[1]:.2f} s; a 600 s clip, 65-2093 Hz: "
        f"{long.worker_mb:.0f} MB"
    )


def main():
    parser = parser_for(globals())
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--tts-hours", type=float, default=13 / 60)
    parser.add_argument("--formats", default="wav,flac,mp3", help="of the recording whose segments are read")
    parser.add_argument("--python312", help="librosa 1.0 needs Python 3.12 or later")
    arguments = parser.parse_args()
    print(f"{harness.machine()}\n\n| Work | Beside | Ours | Theirs | Ratio | Notes |")
    print("| --- | --- | --: | --: | --: | --- |")
    run_benches(arguments, sorted((arguments.data / "librispeech").rglob("*.flac")))


if __name__ == "__main__":
    main()
