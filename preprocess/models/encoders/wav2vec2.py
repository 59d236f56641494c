"""wav2vec2, HuBERT and WavLM as frame encoders whose results do not depend on batch mates.

The first convolution is normalised over time, padding included, so no mask can make the stock front end right on a
padded batch, and it gets one clip at a time. The tuned one takes the whole batch.
"""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from preprocess.models import tuning
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.taps import tap
from preprocess.models.encoders.wav2vec2_tuned import TunedFrontEnd, TunedTransformer
from preprocess.models.loading import autocast, load_pretrained, standardize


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

    @property
    def is_thread_safe(self) -> bool:
        """The stock transformer's layers are read through hooks, which all threads would share."""
        return isinstance(self._transformer, TunedTransformer)

    def prepare(self, wave: Tensor) -> Tensor:
        """Scale a whole clip as the model's feature extractor does."""
        return standardize(wave) if self._normalize else wave

    def encode(self, waves: Sequence[Tensor], layers: Collection[int]) -> list[dict[int, Tensor]]:
        """The given layers of each prepared waveform, as (steps, width) float32. Higher layers are not run."""
        states = self._transformer(self._front_end(waves), layers)
        return [{layer: states[layer][i].float() for layer in layers} for i in range(len(waves))]

    def logits(self, last_layer: Tensor) -> Tensor:
        assert self._head is not None
        logits: Tensor = self._head(last_layer)
        return logits

    def _tune(self, model: Any, device: str, precision: str) -> None:
        probe = self.prepare(tuning.probe(device))
        last = len(model.encoder.layers)
        waves = [probe[:2001], probe]
        with tuning.trial():
            frames = StockFrontEnd(model, device, "float32")(waves)
            front_end = TunedFrontEnd(model, getattr(torch, precision))
            tuning.require_close(torch.cat(front_end(waves)), torch.cat(frames), precision)
            self._front_end = front_end
            transformer = TunedTransformer(model, getattr(torch, precision))
            expected = StockTransformer(model, device, "float32")(frames[1:], [last])[last][0]
            tuning.require_close(transformer(frames, [last])[last][1], expected, precision)
            self._transformer = transformer


class StockFrontEnd:
    def __init__(self, model: Any, device: str, precision: str) -> None:
        self._convolve, self._project = model.feature_extractor, model.feature_projection
        self._device, self._precision = device, precision

    def __call__(self, waves: Sequence[Tensor]) -> list[Tensor]:
        with autocast(self._device, self._precision):
            projected = [self._project(self._convolve(wave[None]).transpose(1, 2)) for wave in waves]
        return [(one[0] if isinstance(one, tuple) else one)[0] for one in projected]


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
