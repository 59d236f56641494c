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
import traceback
from functools import partial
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

_PRETENDED_HOURS = 0.008


def parts(speech, work, device, arguments):
    """Functions that print their figures and return what has failed."""
    precision, seconds = arguments.precision, arguments.hours * 3600
    model = arguments.model or random_models.saved(random_models.wav2vec2, work, small=arguments.small)
    if arguments.only != "speed":
        for check in check_models, check_tokens, check_transcription:
            yield partial(check, speech, device, work)
        yield partial(check_curate, device, work)
        if device != "cpu":
            yield partial(check_recovery, speech, model, device, work)
    if arguments.only != "checks":
        yield partial(time_tts, speech, model, device, precision or "float32", work, seconds)
        usual = "float32" if device == "cpu" else "float16"
        yield partial(time_curate, device, precision or usual, work, seconds / 4)


def failures_of(parts, *, small):
    """A part that raises does not keep the later ones from running."""
    failures = []
    for part in parts:
        started = time.perf_counter()
        try:
            failures += part(small=small)
        except (Exception, SystemExit):
            traceback.print_exc()
            failures.append(f"{part.func.__name__}, with the error above")
        torch.cuda.empty_cache()  # for the processes that are timed
        print(f"  ({time.perf_counter() - started:.0f} s)", flush=True)
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--hours", type=float, default=4, help="for tts; curate gets a quarter")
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
            from benchmarks.pretended_checks import DEVICE, check_planted, standing_in

            arguments.small, arguments.hours = True, _PRETENDED_HOURS
            with standing_in():
                planted = partial(check_planted, speech, Path(folder))
                failures = failures_of([*parts(speech, Path(folder), DEVICE, arguments), planted], small=True)
        else:
            gpu.usable_device(device)  # before the CPU's Whisper imports CTranslate2
            failures = failures_of(parts(speech, Path(folder), device, arguments), small=arguments.small)
    print(f"\nAll this took {time.perf_counter() - started:.0f} s.")
    if failures:
        raise SystemExit(f"These failed: {'; '.join(failures)}.")


if __name__ == "__main__":
    main()
