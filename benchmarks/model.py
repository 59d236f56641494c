"""Content models on the CPU, beside stock transformers and beside the most that its matrix products allow."""

from collections import Counter
from contextlib import closing
from functools import partial

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import JOBS, mean_seconds, row
from preprocess.engine.work.device_threads import DeviceThreads
from preprocess.models.checkpoint import locate
from preprocess.models.encoders.content import ContentModel
from preprocess.models.kernels.linear import Linear

_SIZE = 2048  # of the square matrices that the ceiling is measured with
_RATE = 16000


def _side_by_side(calls):
    """The calls' results, from the threads that a run gives its batches to."""
    with closing(DeviceThreads(lambda call: call(), "cpu", JOBS, side_by_side=True)) as threads:
        return [future.result() for future in [threads.submit(call, threads.count) for call in calls]]


def product_speeds():
    """Operations a second in a large product, in PyTorch's two libraries, on all cores together and on each apart."""
    x, weight = torch.randn(2, _SIZE, _SIZE)
    speeds = Counter()
    for library, product in {
        "MKL": lambda: x @ weight.T,
        "oneDNN": partial(Linear(weight, None, torch.float32), x),
    }.items():
        timing = partial(mean_seconds, product, 0.7)
        speeds[library] = 2 * _SIZE**3 / timing()[0]
        each = _side_by_side([timing] * min(JOBS, 8))
        speeds[f"{library}, side by side"] = sum(2 * _SIZE**3 / seconds for seconds, _ in each)
    return speeds


def operations(name, lengths, **changes):
    """In the stock encoder's products and convolutions for clips of these lengths, as PyTorch counts them."""
    config = transformers.AutoConfig.from_pretrained(name, **changes)
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        model = transformers.AutoModel.from_config(config, attn_implementation="eager").eval()
        for length in lengths:
            if config.model_type == "whisper":
                model.encoder(torch.empty(1, config.num_mel_bins, 2 * config.max_source_positions))
            else:
                model(torch.empty(1, length))
    return counter.get_total_flops()


def _stock(name):
    extractor, model = (
        transformers.AutoFeatureExtractor.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name),
    )
    encoder = model.encoder if model.config.model_type == "whisper" else model

    def encode(clips):
        with torch.inference_mode():
            return [encoder(**extractor(y, sampling_rate=_RATE, return_tensors="pt"))[0][0] for y in clips]

    return encode, model.config.num_hidden_layers


def _ours(name, precision, layer):
    model = ContentModel(locate(name), "cpu", precision)

    def encode(clips):
        batches = [partial(model.run, [y], [layer], lambda x: {"content": x[layer]}, 30.0) for y in clips]
        return [torch.tensor(result["content"]) for (result,) in _side_by_side(batches)]

    return encode


def compare(title, name, clips, precisions, clips_a_turn):
    """All take turns, so that all meet the same drift in the machine's speed."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    stock, layer = _stock(name)
    ways = {"stock": stock} | {precision: _ours(name, precision, layer) for precision in precisions}
    spent, found, speeds = Counter(), {way: [] for way in ways}, Counter()
    clips = sorted(clips, key=len, reverse=True)  # as a run sorts them
    turns = [clips[first : first + clips_a_turn] for first in range(0, len(clips), clips_a_turn)]
    for encode in ways.values():
        encode(clips[-JOBS:])
    for turn in turns:
        for way, encode in ways.items():
            seconds, result = mean_seconds(partial(encode, turn))
            spent[way] += seconds
            found[way] += result
        speeds.update(product_speeds())
    audio = sum(map(len, clips)) / _RATE
    for precision in precisions:
        expected = torch.cat([x[: len(y)] for x, y in zip(found["stock"], found[precision], strict=True)])
        error = float((torch.cat(found[precision]) - expected).abs().max())
        cosine = float(torch.cosine_similarity(torch.cat(found[precision]), expected).mean())
        assert error < 2e-3 if precision == "float32" else cosine > 0.98, (error, cosine)
        note = f"largest error {error:.0e}" if precision == "float32" else f"mean frame cosine {cosine:.3f}"
        row(f"{title}, {precision}", "transformers, float32", audio / spent[precision], audio / spent["stock"], note)
    ceiling_row(f"{title}, float32", audio, spent["float32"], operations(name, map(len, clips)), speeds, len(turns))


def ceiling_row(work, audio, seconds, needed, speeds, turns):
    """``speeds`` is the sum of so many ``turns`` of ``product_speeds``."""
    way, speed = max(speeds, key=speeds.get), max(speeds.values()) / turns
    note = f"{speed / 1e9:.0f} GFLOP/s in {way}; a second of audio needs {needed / audio / 1e9:.1f} GFLOP"
    row(work, "the ceiling", audio / seconds, audio * speed / needed, note)
