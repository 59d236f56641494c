"""The padded-batch loops that one would write with transformers. They run one model and do nothing else.

python -m benchmarks.stock_loops encode CORPUS OUT MODEL DEVICE PRECISION
python -m benchmarks.stock_loops transcribe CORPUS OUT MODEL DEVICE PRECISION TOKENS
"""

import math
import os
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers

RATE = 16000
_WINDOW = 30 * RATE


def batches(spans, model, device, **options):
    """Of 32, decoded by DataLoader workers. A span is a file, its first sample and a number of samples."""
    extractor = transformers.AutoFeatureExtractor.from_pretrained(model)

    def padded(batch):
        waves = [soundfile.read(path, length, start, dtype="float32")[0] for path, start, length in batch]
        inputs = extractor(waves, sampling_rate=RATE, return_tensors="pt", **options)
        return batch, inputs[extractor.model_input_names[0]]

    workers = {"num_workers": min(os.cpu_count(), 8), "multiprocessing_context": "fork"}
    return torch.utils.data.DataLoader(spans, 32, collate_fn=padded, pin_memory="cuda" in device, **workers)


def encode(lengths, out, model, device, dtype):
    """The last layer of wav2vec2, for clips that are sorted by length."""
    network = transformers.AutoModel.from_pretrained(model).to(device)
    spans = [(path, 0, lengths[path]) for path in sorted(lengths, key=lengths.get)]
    for batch, inputs in batches(spans, model, device, padding=True):
        with torch.autocast(torch.device(device).type, dtype, enabled=dtype != torch.float32):
            states = network(inputs.to(device, non_blocking=True))[0].float()
        states = torch.nn.functional.normalize(states, dim=2).cpu()
        for (path, _, length), one in zip(batch, states, strict=True):
            np.save(out / f"{path.stem}.npy", one[: (length - 400) // 320 + 1].T)


def transcribe(lengths, out, model, device, dtype, tokens):
    """Greedy search in windows of 30 s, which share out ``tokens`` among them. Each line has one window's."""
    network = transformers.WhisperForConditionalGeneration.from_pretrained(model, dtype=dtype).to(device)
    spans = [(path, start, _WINDOW) for path, length in lengths.items() for start in range(0, length, _WINDOW)]
    each = math.ceil(int(tokens) / len(spans))
    with (out / "tokens.txt").open("w") as file:
        for _, mels in batches(spans, model, device):
            mels = mels.to(device, non_blocking=True).to(dtype)
            # Whisper's own method would go through a window again wherever it is made to say a time.
            said = transformers.GenerationMixin.generate(network, mels, min_new_tokens=each, max_new_tokens=each)
            np.savetxt(file, said[:, 1:].cpu(), "%d")


def main(loop, corpus, out, model, device, precision, *others):
    torch.backends.cudnn.allow_tf32 = False  # or its float32 would be a lower precision than ours
    lengths = {path: soundfile.info(path).frames for path in sorted(Path(corpus).glob("*.flac"))}
    Path(out).mkdir()
    function = {"encode": encode, "transcribe": transcribe}[loop]
    with torch.inference_mode():
        function(lengths, Path(out), model, device, getattr(torch, precision), *others)


if __name__ == "__main__":
    main(*sys.argv[1:])
