"""wav2vec2 on the CPU, beside stock transformers and beside the most that the processor's matrix products allow."""

from collections import Counter
from functools import partial

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import mean_seconds, row
from benchmarks.peers import MODEL
from preprocess.models.checkpoint import locate
from preprocess.models.content import ContentModel
from preprocess.models.linear import Linear

_SIZE = 2048  # of the square matrices that the ceiling is measured with
_BATCH = 2  # clips, which is about the 30 s that a run gives the CPU at once


def _products():
    """One large product in each of PyTorch's two libraries."""
    x, weight = torch.randn(2, _SIZE, _SIZE)
    return {"MKL": lambda: x @ weight.T, "oneDNN": partial(Linear(weight, None, torch.float32), x)}


def _operations(clips):
    """In the stock model's products and convolutions, as PyTorch counts them."""
    config = transformers.AutoConfig.from_pretrained(MODEL)
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        model = transformers.AutoModel.from_config(config, attn_implementation="eager").eval()
        for clip in clips:
            model(torch.empty(1, len(clip)))
    return counter.get_total_flops()


def compare(clips):
    """All take turns, batch by batch, so that all meet the same drift in the machine's speed."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(MODEL)
    stock, products = transformers.AutoModel.from_pretrained(MODEL), _products()
    has_bfloat16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    precisions = ["float32", "bfloat16"] if has_bfloat16 else ["float32"]

    def plain(batch):
        return [stock(**extractor(y, sampling_rate=16000, return_tensors="pt"))[0][0] for y in batch]

    def tuned(model, batch):
        return [torch.tensor(x["content"]) for x in model.run(batch, [12], lambda x: {"content": x[12]}, 30.0)]

    ways = {"stock": plain} | {x: partial(tuned, ContentModel(locate(MODEL), "cpu", x)) for x in precisions}
    spent, found, batches = Counter(), {name: [] for name in ways}, range(0, len(clips), _BATCH)
    with torch.inference_mode():
        for way in ways.values():
            way(clips[:_BATCH])
        for first in batches:
            for name, way in ways.items():
                seconds, result = mean_seconds(partial(way, clips[first : first + _BATCH]))
                spent[name] += seconds
                found[name] += result
            spent.update({name: mean_seconds(product, 1.0)[0] / len(batches) for name, product in products.items()})
    audio, expected = sum(map(len, clips)) / 16000, torch.cat(found["stock"])
    for name in precisions:
        error = float((torch.cat(found[name]) - expected).abs().max())
        cosine = float(torch.cosine_similarity(torch.cat(found[name]), expected).mean())
        assert error < 2e-3 if name == "float32" else cosine > 0.98
        note = f"largest error {error:.0e}" if name == "float32" else f"mean frame cosine {cosine:.3f}"
        row(f"wav2vec2 content, {name}", "transformers, float32", audio / spent[name], audio / spent["stock"], note)
    if not has_bfloat16:
        print("| wav2vec2 content, bfloat16 | | | | | not run: this processor has no bfloat16 |")
    library, needed = min(products, key=spent.get), _operations(clips)
    speed = 2 * _SIZE**3 / spent[library]
    note = f"{library} reaches {speed / 1e9:.0f} GFLOP/s, and a second of audio needs {needed / audio / 1e9:.1f} GFLOP"
    row("wav2vec2 content, float32", "the ceiling", audio / spent["float32"], audio * speed / needed, note)
