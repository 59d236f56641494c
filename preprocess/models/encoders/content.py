"""From waveforms to content columns and speaker vectors, all on the device."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.chunks import encode_chunked, plan_chunks
from preprocess.models.encoders.geometry import geometry_of
from preprocess.models.encoders.speaker import Constants
from preprocess.models.encoders.wav2vec2 import Wav2Vec2Encoder
from preprocess.models.encoders.whisper import WhisperEncoder
from preprocess.models.loading import inference, to_device, to_host


class ContentModel:
    """A frame encoder of any family, for clips of any length. ``chunking`` is the chunks' length and overlap."""

    def __init__(
        self, checkpoint: Checkpoint, device: str, precision: str, chunking: tuple[float, float] | None = None
    ) -> None:
        self.device, self._geometry = device, geometry_of(checkpoint)
        self._chunking = chunking or (self._geometry.longest_chunk, 4.0)
        family = WhisperEncoder if checkpoint.family == "whisper" else Wav2Vec2Encoder
        self.encoder = family(checkpoint, device, precision)

    def encode(self, waves: Sequence[Tensor], layers: Collection[int], batch_seconds: float) -> list[dict[int, Tensor]]:
        """Each wave's layers as (steps, width)."""
        geometry = self._geometry
        waves = [self.encoder.prepare(functional.pad(x, (0, max(geometry.field - len(x), 0)))) for x in waves]
        plans = [plan_chunks(len(wave), geometry, *self._chunking) for wave in waves]
        budget = int(batch_seconds * geometry.sample_rate)
        return encode_chunked(partial(self.encoder.encode, layers=layers), waves, plans, budget, geometry.span or 0)

    def run(
        self,
        clips: Sequence[Samples],
        layers: Collection[int],
        finish: Callable[[dict[int, Tensor]], dict[str, Tensor]],
        batch_seconds: float,
    ) -> list[dict[str, Array]]:
        """Encode ``clips``, and fetch what ``finish`` makes of each one's layers."""
        with inference():
            return to_host([finish(x) for x in self.encode(to_device(clips, self.device), layers, batch_seconds)])


def columns(states: Tensor, logits: Tensor | None, kind: str, normalize: bool) -> Tensor:
    """Time-major content of one of the four kinds."""
    embedding = functional.normalize(states, dim=1) if normalize else states
    if kind == "embedding":
        return embedding
    assert logits is not None
    if kind == "log_probs":
        return logits.log_softmax(1)
    return logits.softmax(1) if kind == "probs" else torch.cat([embedding, logits.softmax(1)], 1)


def merge_runs(steps: Tensor, logits: Tensor | None) -> tuple[Tensor, Tensor]:
    """Average each run of steps with one most likely token, blank included. Returns the means and the runs' lengths."""
    assert logits is not None
    runs = torch.unique_consecutive(logits.argmax(1), return_counts=True)[1]
    return torch.segment_reduce(steps, "mean", lengths=runs, unsafe=True), runs


def standardized_mean(states: Tensor, constants: Constants | None) -> Tensor:
    mean = states.mean(0)
    if not constants:
        return mean
    shift, scale = (torch.from_numpy(x).to(mean.device, non_blocking=True) for x in (constants.mean, constants.std))
    return (mean - shift) / scale


def speaker_vector(states: Tensor, constants: Constants | None) -> Tensor:
    return functional.normalize(standardized_mean(states, constants), dim=0)


def project(states: Tensor, layer: list[Tensor]) -> Tensor:
    """Apply a weight and perhaps a bias; with neither, nothing."""
    return functional.linear(states, *layer) if layer else states
