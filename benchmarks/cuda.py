"""Check a device against the CPU, and time the ``ssl`` stage on it beside a stock padded-batch loop.

    python -m benchmarks.cuda CORPUS [--device cuda] [--hours 5] [--model NAME]

CORPUS holds 16 kHz FLAC files. The stock loop's results depend on its padding, so it is timed and not compared.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers

from benchmarks.harness import machine, repeated
from benchmarks.peers import MODEL
from preprocess import load_audio, run
from preprocess.datasets import OfflineDataset


def extract(corpus, out, model, *overrides):
    shutil.rmtree(out, ignore_errors=True)
    others = "~stages.audio", "~stages.mel", "~stages.energy", "~stages.pitch"
    return run("tts", corpus, out, [*others, f"stages.ssl.model={model}", *overrides], quiet=True)


def stock_loop(corpus, out, model, device):
    """Length-sorted batches of 16, decoded by DataLoader workers. Returns the seconds taken."""
    started = time.perf_counter()
    extractor, network = (
        transformers.AutoFeatureExtractor.from_pretrained(model),
        transformers.AutoModel.from_pretrained(model).to(device),
    )
    paths = sorted(corpus.rglob("*.flac"), key=lambda path: soundfile.info(path).frames)

    def padded(batch):
        waves = [load_audio(path) for path in batch]
        return (
            batch,
            list(map(len, waves)),
            extractor(waves, sampling_rate=16000, padding=True, return_tensors="pt").input_values,
        )

    out.mkdir()
    loader = torch.utils.data.DataLoader(
        paths, 16, collate_fn=padded, num_workers=2, pin_memory=device != "cpu", multiprocessing_context="fork"
    )
    for batch, lengths, inputs in loader:
        with torch.inference_mode():
            states = torch.nn.functional.normalize(network(inputs.to(device, non_blocking=True))[0], dim=2).cpu()
        for path, length, one in zip(batch, lengths, states, strict=True):
            np.save(out / f"{path.stem}.npy", one[: (length - 400) // 320 + 1].T)
    return time.perf_counter() - started


def busy_share(function, device):
    """The GPU's mean utilisation from its first work to its last, by nvidia-smi, and the function's result."""
    if device == "cpu" or not shutil.which("nvidia-smi"):
        return "not measured", function()
    query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"
    with subprocess.Popen(
        ["nvidia-smi", f"--id={torch.device(device).index or 0}", *query], stdout=subprocess.PIPE
    ) as watcher:
        try:
            result = function()
        finally:
            watcher.terminate()
        return f"{np.mean(np.trim_zeros(list(map(int, watcher.stdout.read().split())))):.0f}%", result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--model", default=MODEL)
    arguments = parser.parse_args()
    device, model = arguments.device, arguments.model
    if device != "cpu" and not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no GPU here. --device cpu runs the same steps on the CPU.")
    print(machine(), "" if device == "cpu" else torch.cuda.get_device_name(device))
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        seconds = repeated(sorted(arguments.corpus.rglob("*.flac")), work / "in", arguments.hours)
        extract(work / "in", work / "cpu", model, "device=cpu", "corpus.limit=12", "stages.ssl.batch_seconds=1")
        plain = stock_loop(work / "in", work / "stock", model, device)
        print(f"stock padded batches, float32: {seconds / plain:,.0f}x real time")
        for precision in ("float32", "bfloat16", "float16"):
            settings = f"device={device}", f"stages.ssl.precision={precision}"
            busy, summary = busy_share(
                lambda settings=settings: extract(work / "in", work / "out", model, *settings), device
            )
            pairs = list(zip(OfflineDataset(work / "cpu"), OfflineDataset(work / "out"), strict=False))
            error = max(float((a[x] - b[x]).abs().max()) for a, b in pairs for x in ("content", "speaker_embedding"))
            cosine = float(torch.cat([(a["content"] * b["content"]).sum(0) for a, b in pairs]).mean())
            assert error < 2e-3 if precision == "float32" else cosine > 0.98, (
                f"{precision} differs from the CPU by {error}"
            )
            speed = (
                f"{seconds / summary.elapsed:,.0f}x real time, {plain / summary.elapsed:.2f}x stock, device busy {busy}"
            )
            print(f"{precision}: {speed}; against the CPU, largest error {error:.0e} and mean cosine {cosine:.4f}")


if __name__ == "__main__":
    main()
