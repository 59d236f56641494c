"""wav2vec2, HuBERT and WavLM as frame encoders whose results do not depend on batch mates.

The first convolution is normalised over time, padding included, so no mask can make a padded batch right. The
convolutional front end therefore always runs on one clip at a time, and only the transformer sees a batch.
"""

import logging
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from preprocess.models.checkpoint import Checkpoint
from preprocess.models.loading import autocast, inference, load_pretrained, standardize
from preprocess.models.taps import tap
from preprocess.models.wav2vec2_tuned import TunedFrontEnd, TunedTransformer

log = logging.getLogger(__name__)
# The relative error beyond which a tuned part is taken to be wrong rather than rounded differently.
_TOLERANCE = {"float32": 1e-3, "float16": 0.05, "bfloat16": 0.25}


class Wav2Vec2Encoder:
    """Layer 0 is the transformer's input and layer n the output of its n-th block, as in transformers."""

    def __init__(self, checkpoint: Checkpoint, device: str, precision: str, *, tuned: bool = True) -> None:
        ctc = checkpoint.has_head("ForCTC")
        model = load_pretrained(checkpoint, "AutoModelForCTC" if ctc else "AutoModel", device)
        self._head = model.lm_head if ctc else None
        self._normalize = bool(checkpoint.preprocessor.get("do_normalize", True))
        self._front_end: Any = StockFrontEnd(model.base_model, device, precision)
        self._transformer: Any = StockTransformer(model.base_model, device, precision)
        if tuned:
            self._tune(model.base_model, device, precision)

    @property
    def tuned(self) -> tuple[bool, bool]:
        """Whether the tuned front end and the tuned transformer are in use."""
        return isinstance(self._front_end, TunedFrontEnd), isinstance(self._transformer, TunedTransformer)

    def prepare(self, wave: Tensor) -> Tensor:
        """Scale a whole clip as the model's feature extractor does."""
        return standardize(wave) if self._normalize else wave

    def encode(self, waves: Sequence[Tensor], layers: Collection[int]) -> list[dict[int, Tensor]]:
        """The given layers of each prepared waveform, as (steps, width) float32. Higher layers are not run."""
        states = self._transformer([self._front_end(wave) for wave in waves], layers)
        return [{layer: states[layer][i].float() for layer in layers} for i in range(len(waves))]

    def logits(self, last_layer: Tensor) -> Tensor:
        assert self._head is not None
        logits: Tensor = self._head(last_layer)
        return logits

    def _tune(self, model: Any, device: str, precision: str) -> None:
        """Use each tuned part only if it builds here and gives the stock part's answer on a probe."""
        noise = torch.randn(12_000, generator=torch.Generator().manual_seed(0)).to(device)
        probe = self.prepare(noise * torch.linspace(0, 9, len(noise), device=device).sin())
        last = len(model.encoder.layers)
        with inference():
            frames = StockFrontEnd(model, device, "float32")(probe)
            expected = StockTransformer(model, device, "float32")([frames], [last])[last][0]
            try:
                front_end = TunedFrontEnd(model, getattr(torch, precision))
                _compare(front_end(probe), frames, precision)
                self._front_end = front_end
                transformer = TunedTransformer(model, getattr(torch, precision))
                _compare(transformer([frames, frames[:5]], [last])[last][0], expected, precision)
                self._transformer = transformer
            except Exception as error:  # private oneDNN operators and transformers' internals may both change
                log.debug("Using the stock model path: %s", error)


def _compare(ours: Tensor, stock: Tensor, precision: str) -> None:
    error = float((ours.float() - stock).norm() / stock.norm())
    if not error <= _TOLERANCE[precision]:
        raise ArithmeticError(f"the tuned path is off by {error:.2g}")


class StockFrontEnd:
    def __init__(self, model: Any, device: str, precision: str) -> None:
        self._convolve, self._project = model.feature_extractor, model.feature_projection
        self._device, self._precision = device, precision

    def __call__(self, wave: Tensor) -> Tensor:
        with autocast(self._device, self._precision):
            projected = self._project(self._convolve(wave[None]).transpose(1, 2))
        frames: Tensor = (projected[0] if isinstance(projected, tuple) else projected)[0]
        return frames


class StockTransformer:
    def __init__(self, model: Any, device: str, precision: str) -> None:
        self._encoder, self._device, self._precision = model.encoder, device, precision

    def __call__(self, clips: Sequence[Tensor], layers: Collection[int]) -> dict[int, list[Tensor]]:
        lengths = [len(frames) for frames in clips]
        padded = pad_sequence([frames.float() for frames in clips], batch_first=True)
        mask = torch.arange(padded.shape[1]) < torch.tensor(lengths)[:, None]
        given = None if mask.all() else mask.to(self._device)
        with autocast(self._device, self._precision), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")  # WavLM's own doing
            states = tap(self._encoder.layers, layers, lambda: self._encoder(padded, given)[0])
        return {layer: [row[:n] for row, n in zip(states[layer], lengths, strict=True)] for layer in layers}
