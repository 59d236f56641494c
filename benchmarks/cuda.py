"""Check a GPU against the CPU, then time the ``ssl`` stage on it beside a stock padded-batch loop, and all of ``tts``.

    python -m benchmarks.cuda [--device cuda:0] [--hours 5] [--model NAME] [--only checks|speed]
    python -m benchmarks.cuda --device pretended

It needs no network and nothing outside the repository. The clips are cuts of the bundled sample, each of its own
length as in a real corpus, since GPU libraries prepare once for each shape. The models have seeded random weights
unless --model names a wav2vec2. The stock loop's results depend on its padding, so it is timed and not compared.
"""

import argparse
import logging
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers

from benchmarks import random_models
from benchmarks.cuda_checks import (
    TOLERANCE,
    check_models,
    check_tokens,
    check_transcription,
    relative_error,
    with_memory_limit,
)
from benchmarks.harness import REPO, machine, ours
from preprocess import load_audio, run
from preprocess.datasets import OfflineDataset
from preprocess.models.loading import autocast, inference
from tests.tiny_models import ge2e

_COMPARED = 12  # clips of each timed run that are checked against the CPU
_SPARE_BYTES = 1300 << 20  # enough for the model and one clip, and not for a batch


def write_corpus(speech, folder, hours):
    """Clips of 2 to 20 s. Returns their total length in seconds."""
    generator = np.random.default_rng(0)
    lengths = generator.integers(2 * 16000, 20 * 16000, max(round(hours * 3600 / 11), 2))
    starts = generator.integers(0, len(speech) - lengths)
    folder.mkdir()

    def write(number):
        soundfile.write(folder / f"{number:06}.flac", speech[starts[number] :][: lengths[number]], 16000)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(len(lengths))))
    return lengths.sum() / 16000


def extract(corpus, out, model, *overrides):
    shutil.rmtree(out, ignore_errors=True)
    others = (
        "~stages.audio",
        "~stages.mel",
        "~stages.energy",
        "~stages.pitch",
        "stages.ssl.speaker_model=null",  # the stock loop runs one model
        "max_failed=0",
        "corpus.needs_text=false",
    )
    encoder = f"stages.ssl.model={model}", "stages.ssl.layer=-1"  # the layer that the stock loop keeps
    return run("tts", corpus, out, [*others, *encoder, *overrides], quiet=True)


def first_clips(out):
    data = OfflineDataset(out, "all", features=["content", "speaker_embedding"])
    return [{name: data[i][name].numpy() for name in data.features} for i in range(min(len(data), _COMPARED))]


def stock_loop(corpus, out, model, device, precision):
    """Length-sorted batches of 32, decoded by DataLoader workers. Returns the seconds taken."""
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(model)
    network = transformers.AutoModel.from_pretrained(model).to(device)
    paths = sorted(corpus.glob("*.flac"), key=lambda path: soundfile.info(path).frames)

    def padded(batch):
        waves = [soundfile.read(path, dtype="float32")[0] for path in batch]
        inputs = extractor(waves, sampling_rate=16000, padding=True, return_tensors="pt").input_values
        return batch, [len(wave) for wave in waves], inputs

    out.mkdir()
    loader = torch.utils.data.DataLoader(
        paths,
        32,
        collate_fn=padded,
        num_workers=min(os.cpu_count(), 8),
        pin_memory=device != "cpu",
        multiprocessing_context="fork",
    )
    for batch, lengths, inputs in loader:
        with inference(), autocast(device, precision):
            states = network(inputs.to(device, non_blocking=True))[0].float()
            states = torch.nn.functional.normalize(states, dim=2).cpu()
        for path, length, one in zip(batch, lengths, states, strict=True):
            np.save(out / f"{path.stem}.npy", one[: (length - 400) // 320 + 1].T)
    return time.perf_counter() - started


def busy_share(function, device):
    """The GPU's mean utilisation from its first work to its last, by nvidia-smi, and the function's result."""
    if device == "cpu" or not shutil.which("nvidia-smi"):
        return "not measured", function()
    card = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"
    with subprocess.Popen(["nvidia-smi", card, *query], stdout=subprocess.PIPE) as watcher:
        try:
            result = function()
        finally:
            watcher.terminate()
        return f"{np.mean(np.trim_zeros(list(map(int, watcher.stdout.read().split())))):.0f}%", result


def check_recovery(work, model, device, expected):
    """A run whose batches do not fit must still give every clip, and the right values."""
    settings = f"device={device}", "corpus.limit=100", "stages.ssl.batch_seconds=2000"
    limited = partial(extract, work / "in", work / "out", model, *settings)
    times, summary = with_memory_limit(limited, device, _SPARE_BYTES)
    error = relative_error(first_clips(work / "out"), expected)
    print(f"Out of memory {times} times: {summary.done} clips done, {summary.rejected} rejected, error {error:.0e}")
    return [] if times and not summary.rejected and error <= TOLERANCE["float32"] else ["running out of memory"]


def time_runs(work, model, device, seconds, expected):
    """Print the speeds, and return the precisions whose results were wrong."""
    failures = []
    print(f"\n{seconds / 3600:.1f} h of audio, in multiples of real time, with loading the model")
    for precision in ["float32"] if device == "cpu" else TOLERANCE:
        settings = f"device={device}", f"stages.ssl.precision={precision}"
        stock = stock_loop(work / "in", work / "stock", model, device, precision)
        busy, summary = busy_share(partial(extract, work / "in", work / "out", model, *settings), device)
        error = relative_error(first_clips(work / "out"), expected)
        if not error <= TOLERANCE[precision]:
            failures.append(f"a run in {precision}")
        print(
            f"  ssl, {precision}: {seconds / summary.elapsed:,.0f} beside {seconds / stock:,.0f}, "
            f"{stock / summary.elapsed:.2f}x stock, device busy {busy}, error {error:.0e}; "
            f"{summary.stage_seconds['ssl']:.1f} of {summary.elapsed:.1f} s in the model",
            flush=True,
        )
    settings = f"device={device}", f"stages.ssl.model={model}", f"stages.ssl.speaker_model={ge2e(work / 'ge2e')}"
    ours(work / "in", work / "out", *settings, "~stages.ssl", "corpus.limit=1")  # so that Numba has compiled
    print(f"  all of tts, float32, whole process: {seconds / ours(work / 'in', work / 'out', *settings).seconds:,.0f}")
    return failures


def check_and_time(speech, work, device, arguments):
    model = arguments.model or random_models.saved(random_models.wav2vec2, work, small=arguments.small)
    seconds = write_corpus(speech, work / "in", 0.5 if arguments.only == "checks" else arguments.hours)
    extract(work / "in", work / "cpu", model, "device=cpu", f"corpus.limit={_COMPARED}", "workers=0")
    expected = first_clips(work / "cpu")
    failures = []
    if arguments.only != "speed":
        failures += check_models(speech, device, work, small=arguments.small)
        failures += check_tokens(speech, device, work, small=arguments.small)
        failures += check_transcription(speech, device, work, small=arguments.small)
        if device != "cpu":
            failures += check_recovery(work, model, device, expected)
    if arguments.only != "checks":
        failures += time_runs(work, model, device, seconds, expected)
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--model")
    parser.add_argument("--only", choices=["checks", "speed"])
    parser.add_argument("--small", action="store_true", help="shrink the random models, to try the command on a CPU")
    arguments = parser.parse_args()
    device = "cuda:0" if arguments.device == "cuda" else arguments.device
    is_gpu = device.startswith("cuda")
    if is_gpu and not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no GPU here. --device pretended takes the same branches without one.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("preprocess.models").setLevel(logging.ERROR)  # random weights have no speaker constants
    card = torch.cuda.get_device_name(device) if is_gpu else "no GPU"
    print(f"{machine()}, {card}, PyTorch {torch.__version__}, transformers {transformers.__version__}")

    speech = np.concatenate([load_audio(path) for path in sorted(REPO.glob("egs/sample/*/*.flac"))] * 2)
    with tempfile.TemporaryDirectory() as folder:
        if device == "pretended":
            from benchmarks.pretended_checks import check_on_a_pretended_device

            failures = check_on_a_pretended_device(speech, Path(folder))
        else:
            failures = check_and_time(speech, Path(folder), device, arguments)
    if failures:
        raise SystemExit(f"These differ from the CPU: {'; '.join(failures)}.")


if __name__ == "__main__":
    main()
