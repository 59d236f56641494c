"""Runs of ``tts`` and ``curate`` on a device: short of memory, and timed as whole processes beside a stock loop."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import soundfile
import torch

from benchmarks import random_models
from benchmarks.cuda_checks import TOLERANCE, device_setting, relative_error
from benchmarks.cuda_curate import curate_settings, heard_words, load_recognizer, write_talks
from benchmarks.harness import REPO, timed
from preprocess import run
from preprocess.datasets import OfflineDataset

_COMPARED = 12  # clips of each run of tts that are checked against the CPU
_SPARE_BYTES = 1300 << 20  # enough for the model and one clip, and not for a batch
_ONLY_THE_ENCODER = "~stages.audio", "~stages.mel", "~stages.energy", "~stages.pitch", "stages.ssl.speaker_model=null"


def write_clips(speech, folder, seconds):
    """Clips of 2 to 20 s. Returns their total length in seconds."""
    generator = np.random.default_rng(0)
    lengths = generator.integers(2 * 16000, 20 * 16000, max(round(seconds / 11), 2))
    starts = generator.integers(0, len(speech) - lengths)
    folder.mkdir()

    def write(number):
        soundfile.write(folder / f"{number:06}.flac", speech[starts[number] :][: lengths[number]], 16000)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(len(lengths))))
    return lengths.sum() / 16000


def tts_settings(model):
    return (
        f"stages.ssl.model={model}",
        "stages.ssl.layer=-1",  # the layer that the stock loop keeps
        "corpus.needs_text=false",
        "max_failed=0",
    )


def first_clips(out):
    data = OfflineDataset(out, "all", features=["content"])
    return [{"content": data[i]["content"].numpy()} for i in range(min(len(data), _COMPARED))]


def on_the_cpu(corpus, settings):
    """The first clips' content. Numba also compiles in this run, and so not in one that is timed."""
    out = corpus.with_name(f"{corpus.name}-cpu")
    run("tts", corpus, out, [*settings, "device=cpu", f"corpus.limit={_COMPARED}", "workers=0"], quiet=True)
    return first_clips(out)


def check_recovery(speech, model, device, work, *, small):
    """A run whose batches do not fit must still give every clip, and the right values."""
    corpus, out = work / "few", work / "recovered"
    write_clips(speech, corpus, 30 if small else 1100)
    settings = *tts_settings(model), *_ONLY_THE_ENCODER, "stages.ssl.batch_seconds=2000"
    expected = on_the_cpu(corpus, settings)
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(device).total_memory
    before = torch.cuda.memory_stats(device)["num_ooms"]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved(device) + _SPARE_BYTES) / total, device)
    try:
        summary = run("tts", corpus, out, [*settings, device_setting(device)], quiet=True)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, device)
    times = torch.cuda.memory_stats(device)["num_ooms"] - before
    error = relative_error(first_clips(out), expected)
    print(f"\nOut of memory {times} times: {summary.done} clips done, {summary.rejected} rejected, error {error:.0e}")
    return [] if times and not summary.rejected and error <= TOLERANCE["float32"] else ["running out of memory"]


def watched(device, *arguments):
    """The seconds that Python takes with these arguments, and in words how busy the device was, by nvidia-smi."""
    command = sys.executable, *arguments
    if not device.startswith("cuda") or not shutil.which("nvidia-smi"):
        return timed(*command, cwd=REPO).seconds, "not measured"
    card = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"
    with subprocess.Popen(["nvidia-smi", card, *query], stdout=subprocess.PIPE) as watcher:
        try:
            seconds = timed(*command, cwd=REPO).seconds
        finally:
            watcher.terminate()
        shares = [int(line) for line in watcher.stdout.read().split() if line.isdigit()]  # a part of a card has none
    if not any(shares):
        return seconds, "not measured"
    return seconds, f"{np.mean(shares):.0f}% ({np.mean(np.trim_zeros(shares)):.0f}% from its first work to its last)"


def _ours(recipe, corpus, out, device, *settings):
    places = f"corpus.path={corpus}", f"output_dir={out}", device_setting(device)
    return watched(device, "-m", "preprocess", f"+recipe={recipe}", *places, *settings)


def _stock(loop, corpus, out, model, device, *others):
    return watched(device, "-m", "benchmarks.stock_loops", loop, corpus, out, model, device, *others)


def _report(name, audio_seconds, ours, stock, note):
    (seconds, busy), (stock_seconds, stock_busy) = ours, stock
    print(
        f"\n{name}, {audio_seconds / 3600:.1f} h, as whole processes: {stock_seconds / seconds:.2f}x stock, {note}\n"
        f"  ours: {audio_seconds / seconds:,.0f} times real time, device busy {busy}\n"
        f"  stock: {audio_seconds / stock_seconds:,.0f} times real time, device busy {stock_busy}",
        flush=True,
    )


def time_tts(speech, model, device, precision, work, seconds, *, small):
    """Print the speeds, and return the runs whose results were wrong."""
    corpus = work / "clips"
    seconds = write_clips(speech, corpus, seconds)
    settings = tts_settings(model)
    speaker = f"stages.ssl.speaker_model={random_models.voice_encoder(work, small=small)}"
    expected = on_the_cpu(corpus, [*settings, speaker])
    stock = _stock("encode", corpus, work / "stock-tts", model, device, precision)
    failures = []
    for name, others in ("its encoder alone", _ONLY_THE_ENCODER), ("all of it", [speaker]):
        ours = _ours("tts", corpus, work / "tts", device, *settings, *others, f"stages.ssl.precision={precision}")
        error = relative_error(first_clips(work / "tts"), expected)
        shutil.rmtree(work / "tts")
        _report(f"tts in {precision}, {name}", seconds, ours, stock, f"error {error:.0e}")
        if not error <= TOLERANCE[precision]:
            failures.append(f"a run of tts, {name}")
    return failures


def time_curate(device, precision, work, seconds, *, small):
    """The stock loop is made to decode as many tokens as our run did, which is one for each word."""
    corpus = work / "talks"
    seconds = write_talks(corpus, seconds)
    settings = *curate_settings(work, small=small), f"stages.transcribe.precision={precision}"
    load_recognizer(device, precision, work, small=small)  # which converts it, as is needed only once
    ours = _ours("curate", corpus, work / "curate", device, *settings)
    tokens = len(heard_words(work / "curate"))
    model = random_models.saved(random_models.recognizer, work, small=small)
    stock = _stock("transcribe", corpus, work / "stock-curate", model, device, precision, tokens)
    stock_tokens = len((work / "stock-curate/tokens.txt").read_text().split())
    _report(f"curate in {precision}", seconds, ours, stock, f"{tokens:,} tokens beside {stock_tokens:,}")
    return [] if tokens else ["a run of curate"]
