"""Running a frame encoder over clips of any length, and making columns, vectors and units of its layers."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.geometry import Geometry, geometry_of
from preprocess.models.encoders.speaker import Constants
from preprocess.models.encoders.wav2vec2 import Wav2Vec2Encoder
from preprocess.models.encoders.whisper import WhisperEncoder
from preprocess.models.loading import inference, to_device, to_host
from preprocess.models.one_core import each_on_one_core

K = TypeVar("K")
_STEPS_AT_ONCE = 4096  # whose distances from all centres are held


class Chunk(NamedTuple):
    samples: slice
    keep: slice  # the steps of the chunk's output that are used


def plan_chunks(num_samples: int, geometry: Geometry, seconds: float, overlap: float) -> list[Chunk]:
    """Chunks whose kept steps, end to end, are the clip's. Neighbours meet in the middle of their overlap."""
    total, size = geometry.steps(num_samples), round(seconds * geometry.rate)
    if total <= size:
        return [Chunk(slice(None), slice(None))]
    starts = [*range(0, total - size, max(size - round(overlap * geometry.rate), 1)), total - size]
    joins = [0, *((a + size + b) // 2 for a, b in pairwise(starts)), total]
    length = (size - 1) * geometry.stride + max(geometry.field, geometry.stride)
    return [
        Chunk(slice(start * geometry.stride, start * geometry.stride + length), slice(low - start, high - start))
        for start, low, high in zip(starts, joins, joins[1:], strict=False)
    ]


def in_batches(pieces: Sequence[Tensor], budget: int, least: int = 0) -> Iterator[list[Tensor]]:
    """Consecutive pieces, at most ``budget`` samples at a time but never none. Each counts as ``least`` or more."""
    batch: list[Tensor] = []
    held = 0
    for piece in pieces:
        if batch and held + max(len(piece), least) > budget:
            yield batch
            batch, held = [], 0
        batch.append(piece)
        held += max(len(piece), least)
    if batch:
        yield batch


def within_memory(encode: Callable[[list[Tensor]], list[K]], batch: list[Tensor]) -> list[K]:
    """``encode(batch)``, in halves if the device runs out of memory."""
    try:
        return encode(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    return within_memory(encode, batch[: len(batch) // 2]) + within_memory(encode, batch[len(batch) // 2 :])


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
        """Each wave's layers as (steps, width). It goes through in overlapping chunks, in batches of bounded size."""
        geometry = self._geometry
        waves = [self.encoder.prepare(functional.pad(x, (0, max(geometry.field - len(x), 0)))) for x in waves]
        plans = [plan_chunks(len(wave), geometry, *self._chunking) for wave in waves]
        pieces = [wave[chunk.samples] for wave, plan in zip(waves, plans, strict=True) for chunk in plan]
        batches = in_batches(pieces, int(batch_seconds * geometry.sample_rate), geometry.span or 0)
        encode = partial(self.encoder.encode, layers=layers)
        encoded = (one for batch in batches for one in within_memory(encode, batch))
        results = []
        for plan in plans:
            parts = [{layer: x[chunk.keep] for layer, x in next(encoded).items()} for chunk in plan]
            joined = parts[0] if len(parts) == 1 else {layer: torch.cat([x[layer] for x in parts]) for layer in layers}
            results.append(joined)
        return results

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


def columns(states: Tensor, projection: list[Tensor], logits: Tensor | None, kind: str, normalize: bool) -> Tensor:
    """Time-major content of one of the four kinds. ``projection`` is empty, or a weight and perhaps a bias."""
    states = functional.linear(states, *projection) if projection else states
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


class UnitModel:
    def __init__(self, checkpoint: Checkpoint, layer: int, device: str, precision: str, batch_seconds: float) -> None:
        self._layer, self._batch_seconds = layer, batch_seconds
        load = partial(ContentModel, device=device, precision=precision)
        # Some weights are worked out while they are loaded.
        self.content = each_on_one_core(load, [checkpoint])[0] if device == "cpu" else load(checkpoint)

    def steps(self, clips: Sequence[Samples], finish: Callable[[Tensor], Tensor] = lambda x: x) -> list[Array]:
        """What ``finish`` makes of each clip's (steps, width)."""
        layer = self._layer

        def together(batch: Sequence[Samples]) -> list[Array]:
            results = self.content.run(batch, [layer], lambda x: {"steps": finish(x[layer])}, self._batch_seconds)
            return [result["steps"] for result in results]

        if self.content.device != "cpu":
            return together(clips)
        if self.content.encoder.is_thread_safe:
            return each_on_one_core(lambda clip: together([clip])[0], clips)
        return [together([clip])[0] for clip in clips]


class NearestCentre:
    """In double precision, since some layers have a few channels that dwarf the others."""

    def __init__(self, centres: Array, device: str) -> None:
        self._centres = torch.tensor(centres, dtype=torch.float64, device=device)
        self._half_squares = self._centres.square().sum(1) / 2

    def __call__(self, steps: Tensor) -> Tensor:
        parts = steps.split(_STEPS_AT_ONCE)
        return torch.cat([(self._half_squares - part.double() @ self._centres.T).argmin(1) for part in parts])
