"""Check every model on a GPU against the CPU, then time all of ``tts`` and ``curate`` beside stock padded-batch loops.

    python -m benchmarks.cuda [--device cuda:0] [--hours 4] [--precision NAME] [--model NAME] [--only checks|speed]
    python -m benchmarks.cuda --device pretended

It needs the curate extra and onnx, but no network and nothing outside the repository. The clips are cuts of the bundled
sample, each of its own length as in a real corpus, since GPU libraries prepare once for each shape. The models have
seeded random weights unless --model names a wav2vec2. The stock loops' results depend on their padding, so they are
timed and not compared.
"""

import argparse
import logging
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub.constants import HF_HOME

from benchmarks import random_models
from benchmarks.cuda_checks import TOLERANCE, check_models, check_tokens
from benchmarks.cuda_curate import check_curate, check_transcription
from benchmarks.cuda_runs import check_recovery, time_curate, time_tts
from benchmarks.harness import REPO, machine
from preprocess import load_audio
from preprocess.models.recognition import gpu


def check_and_time(speech, work, device, arguments):
    """Yields what has failed."""
    small = arguments.small
    gpu.usable_device(device)  # before the CPU's Whisper imports CTranslate2
    model = arguments.model or random_models.saved(random_models.wav2vec2, work, small=small)
    if arguments.only != "speed":
        for check in check_models, check_tokens, check_transcription:
            yield from check(speech, device, work, small=small)
        yield from check_curate(device, work, small=small)
        if device != "cpu":
            yield from check_recovery(speech, model, device, work, small=small)
    if arguments.only != "checks":
        print("\nWhole processes, with starting and loading the models")
        seconds = arguments.hours * 3600
        yield from time_tts(speech, model, device, arguments.precision or "float32", work, seconds, small=small)
        usual = "float32" if device == "cpu" else "float16"
        time_curate(device, arguments.precision or usual, work, seconds / 2, small=small)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--hours", type=float, default=4, help="for tts; curate gets half as many")
    parser.add_argument("--precision", choices=TOLERANCE, help="of the timed runs; by default each recipe's own")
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

    started = time.perf_counter()
    speech = np.concatenate([load_audio(path) for path in sorted(REPO.glob("egs/sample/*/*.flac"))] * 2)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("HF_HOME", HF_HOME)  # which would move with the next
        os.environ["XDG_CACHE_HOME"] = folder  # for the converted models
        if device == "pretended":
            from benchmarks.pretended_checks import check_on_a_pretended_device

            failures = check_on_a_pretended_device(speech, Path(folder))
        else:
            failures = list(check_and_time(speech, Path(folder), device, arguments))
    print(f"\nAll this took {time.perf_counter() - started:.0f} s.")
    if failures:
        raise SystemExit(f"These differ from the CPU: {'; '.join(failures)}.")


if __name__ == "__main__":
    main()
