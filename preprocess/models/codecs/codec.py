"""From waveforms to a neural codec's codes, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.codecs import mimi
from preprocess.models.codecs.shape import codec_shape
from preprocess.models.loading import autocast, inference, load_pretrained, to_device, to_host
from preprocess.models.one_core import each_on_one_core

# A codec that cannot stream takes a longer clip in chunks, and hears this much on both sides of each.
_CHUNK_SECONDS, _CONTEXT_SECONDS = 30, 2


class CodecEncoder:
    """Each clip goes through alone, since padding it to a batch's length would change its last codes."""

    def __init__(self, checkpoint: Checkpoint, codebooks: int, device: str, precision: str) -> None:
        model = load_pretrained(checkpoint, "AutoModel", device)
        self._device = device
        self._encode: Callable[[Tensor], Tensor]
        if checkpoint.family == "mimi" and mimi.can_stream(model.config):
            self._encode = mimi.MimiEncoder(model, codebooks, getattr(torch, precision))
        else:
            self._encode = _InChunks(model, checkpoint, codebooks, precision)
        self.is_thread_safe = isinstance(self._encode, mimi.MimiEncoder)

    def run(self, clips: Sequence[Samples], name: str) -> list[dict[str, Array]]:
        """Each clip's codes under ``name``, as (codebooks, steps)."""
        if self._device == "cpu" and self.is_thread_safe:
            return each_on_one_core(lambda clip: self._run([clip], name)[0], clips)
        return self._run(clips, name)

    def _run(self, clips: Sequence[Samples], name: str) -> list[dict[str, Array]]:
        with inference():
            return to_host([{name: self._encode(wave)} for wave in to_device(clips, self._device)])


class _InChunks:
    """Through transformers' own ``encode``."""

    def __init__(self, model: Any, checkpoint: Checkpoint, codebooks: int, precision: str) -> None:
        self._model, self._family, self._shape = model, checkpoint.family, codec_shape(checkpoint)
        self._codebooks, self._precision = codebooks, precision
        scales = self._family == "wavtokenizer" and checkpoint.preprocessor.get("normalize_audio")
        self._peak = 10 ** (checkpoint.preprocessor["target_peak_dB_FS"] / 20) if scales else None

    def __call__(self, wave: Tensor) -> Tensor:
        """The wave is first padded or scaled as the model's feature extractor would do it."""
        stride = self._shape.stride
        if self._family in ("dac", "xcodec"):
            wave = functional.pad(wave, (0, -len(wave) % stride))
        if self._peak:
            wave = wave * (self._peak / wave.abs().max().clamp(min=1e-10))
        size, context = (round(seconds * self._shape.rate) for seconds in (_CHUNK_SECONDS, _CONTEXT_SECONDS))
        parts = []
        for start in range(0, -(-len(wave) // stride), size):
            first = max(start - context, 0)
            codes = self._codes(wave[first * stride : (start + size + context) * stride])
            parts.append(codes[:, start - first :][:, :size])
        return torch.cat(parts, 1)

    def _codes(self, wave: Tensor) -> Tensor:
        """A codebook quantises what the ones before it have left, so the first ones do not depend on the rest."""
        options = {"bandwidth": self._model.config.target_bandwidths[-1]} if self._family == "encodec" else {}
        with autocast(str(wave.device), self._precision):
            codes: Tensor = self._model.encode(wave[None, None], **options).audio_codes
        return codes.reshape(-1, codes.shape[-1])[: self._codebooks]


def decode(checkpoint: Checkpoint, clips: Sequence[Array]) -> list[Samples]:
    """The sound of each clip's codes, at the codec's rate. It runs on the CPU."""
    model = load_pretrained(checkpoint, "AutoModel", "cpu")
    sounds = []
    with inference():
        for codes in clips:
            batch = torch.tensor(codes)[None]
            if checkpoint.family == "encodec":
                decoded = model.decode(audio_codes=batch[None], audio_scales=[None])
            else:
                decoded = model.decode(audio_codes=batch)
            sounds.append(decoded.audio_values.flatten().numpy())
    return sounds
