"""Networks that turn windows of audio into one vector each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.content import ContentModel, in_batches, standardized_mean, within_memory
from preprocess.models.encoders.speaker import Constants
from preprocess.models.loading import autocast, inference, load_pretrained, standardize, to_device

Embedder = Callable[[list[Tensor]], list[Tensor]]
_XVECTOR_SHORTEST = 6400  # samples that leave the pooling layer two steps


class WindowModel:
    def __init__(self, embedder: Embedder, device: str, rate: int) -> None:
        self._embed, self.device, self._rate = embedder, device, rate

    def run(
        self,
        clips: Sequence[Samples],
        spans: Sequence[Sequence[slice]],
        *,
        normalize: bool,
        weighted: bool = False,
        batch_seconds: float,
    ) -> list[Array]:
        """The mean vector of each clip's windows, which are batched across clips. A span past the end gets zeros.

        In a ``weighted`` mean, each window counts by its length.
        """
        with inference():
            windows = [
                functional.pad(wave[span], (0, max(span.stop - len(wave), 0)))
                for wave, own in zip(to_device(clips, self.device), spans, strict=True)
                for span in own
            ]
            batches = in_batches(windows, int(batch_seconds * self._rate))
            vectors = torch.stack([vector.float() for batch in batches for vector in within_memory(self._embed, batch)])
            vectors = functional.normalize(vectors, dim=1) if normalize else vectors
            parts = zip(vectors.split([len(own) for own in spans]), spans, strict=True)
            means = torch.stack([_weighted_mean(part, own) if weighted else part.mean(0) for part, own in parts])
            means = functional.normalize(means, dim=1) if normalize else means
            return list(means.cpu().numpy())


def _weighted_mean(vectors: Tensor, spans: Sequence[slice]) -> Tensor:
    lengths = vectors.new_tensor([span.stop - span.start for span in spans])
    return (vectors * (lengths / lengths.sum())[:, None]).sum(0)


def frame_mean(model: ContentModel, layer: int, constants: Constants | None, batch_seconds: float) -> Embedder:
    """The time mean of one layer of a frame encoder, over real steps only."""
    return lambda windows: [
        standardized_mean(x[layer], constants) for x in model.encode(windows, [layer], batch_seconds)
    ]


def own_network(network: Any, device: str, precision: str) -> Embedder:
    """Windows of one length go in together, so the network sees no padding and needs no mask."""
    network = network.to(device).eval() if isinstance(network, torch.nn.Module) else network

    def embed(windows: list[Tensor]) -> list[Tensor]:
        by_length = defaultdict(list)
        for position, window in enumerate(windows):
            by_length[len(window)].append(position)
        vectors: dict[int, Tensor] = {}
        for positions in by_length.values():
            waves = torch.stack([windows[position] for position in positions])
            with autocast(device, precision):
                result = torch.as_tensor(network(waves))
            if result.ndim not in (2, 3) or len(result) != len(positions):
                raise ValueError(f"the network must give (batch, D) or (batch, steps, D), not {tuple(result.shape)}")
            vectors.update(zip(positions, result.float().mean(1) if result.ndim == 3 else result, strict=True))
        return [vectors[position] for position in range(len(windows))]

    return embed


def x_vector(checkpoint: Checkpoint, device: str, precision: str) -> Embedder:
    """A speaker-verification head on wav2vec2 or WavLM."""
    model = load_pretrained(checkpoint, "AutoModelForAudioXVector", device)
    for layer in model.tdnn:  # where oneDNN emulates bfloat16, it gets a pointwise convolution of five steps wrong
        layer.forward = partial(_in_float32, layer.forward)

    def forward(waves: Tensor) -> Any:
        waves = standardize(waves) if checkpoint.preprocessor.get("do_normalize", True) else waves
        return model(functional.pad(waves, (0, max(_XVECTOR_SHORTEST - waves.shape[1], 0)))).embeddings

    return own_network(forward, device, precision)


def _in_float32(forward: Callable[[Tensor], Tensor], states: Tensor) -> Tensor:
    with torch.autocast(states.device.type, enabled=False):
        return forward(states.float())


def clap(checkpoint: Checkpoint, device: str, precision: str) -> Embedder:
    """CLAP hears 10 s, and its own feature extractor would pick them at random from a longer window. So a window is
    cut into pieces of 10 s, whose unit vectors are averaged by their lengths."""
    from transformers import ClapFeatureExtractor

    auto_class = "AutoModel" if checkpoint.family == "clap" else "ClapAudioModelWithProjection"
    model = load_pretrained(checkpoint, auto_class, device)
    extractor = ClapFeatureExtractor(**checkpoint.preprocessor)

    def embed(windows: list[Tensor]) -> list[Tensor]:
        pieces = [window.cpu().split(extractor.nb_max_samples) for window in windows]
        # One at a time, since in a batch the extractor marks a random item as long.
        waves = [piece.numpy() for own in pieces for piece in own]
        inputs = [extractor(wave, sampling_rate=extractor.sampling_rate, return_tensors="pt") for wave in waves]
        mels, longer = (torch.cat([x[name] for x in inputs]).to(device) for name in ("input_features", "is_longer"))
        with autocast(device, precision):
            pooled = model.audio_model(input_features=mels.float(), is_longer=longer).pooler_output
            vectors = model.audio_projection(pooled)
        parts = functional.normalize(vectors.float(), dim=1).split([len(own) for own in pieces])
        shares = (
            torch.tensor([len(x) / len(window) for x in own], device=device)
            for window, own in zip(windows, pieces, strict=True)
        )
        return [share @ part for share, part in zip(shares, parts, strict=True)]

    return embed
