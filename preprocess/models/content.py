"""From waveforms to content columns and speaker vectors, all on the device."""

from collections.abc import Callable, Collection, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.chunks import encode_chunked, plan_chunks
from preprocess.models.geometry import geometry_of
from preprocess.models.loading import inference, to_device, to_host
from preprocess.models.speaker import Constants
from preprocess.models.wav2vec2 import Wav2Vec2Encoder


class ContentModel:
    def __init__(self, checkpoint: Checkpoint, device: str, precision: str, chunk: float, overlap: float) -> None:
        self.device, self._geometry, self._chunking = device, geometry_of(checkpoint), (chunk, overlap)
        self._encoder = Wav2Vec2Encoder(checkpoint, device, precision)
        self.logits = self._encoder.logits

    def run(
        self,
        clips: Sequence[Samples],
        layers: Collection[int],
        finish: Callable[[dict[int, Tensor]], dict[str, Tensor]],
        batch_seconds: float,
    ) -> list[dict[str, Array]]:
        """Encode ``clips`` up to ``layers``, and fetch what ``finish`` makes of each one's (steps, width) states."""
        with inference():
            waves = [self._encoder.prepare(wave) for wave in to_device(clips, self.device)]
            plans = [plan_chunks(len(wave), self._geometry, *self._chunking) for wave in waves]
            budget = int(batch_seconds * self._geometry.sample_rate)
            states = encode_chunked(lambda batch: self._encoder.encode(batch, layers), waves, plans, budget)
            return to_host([finish(one) for one in states])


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


def speaker_vector(states: Tensor, constants: Constants | None) -> Tensor:
    mean = states.mean(0)
    if constants:
        shift, scale = (torch.from_numpy(x).to(mean.device, non_blocking=True) for x in (constants.mean, constants.std))
        mean = (mean - shift) / scale
    return functional.normalize(mean, dim=0)
