"""Running an encoder over clips of any length, in overlapping chunks and in batches of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from preprocess.models.encoders.geometry import Geometry

K = TypeVar("K")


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


def encode_chunked(
    encode: Callable[[list[Tensor]], list[dict[K, Tensor]]],
    waves: Sequence[Tensor],
    plans: Sequence[list[Chunk]],
    budget: int,
    least: int,
) -> list[dict[K, Tensor]]:
    """Apply ``encode``, whose outputs are time-major, to each chunk, and join each clip's chunks again."""
    pieces = [wave[chunk.samples] for wave, plan in zip(waves, plans, strict=True) for chunk in plan]
    encoded = (one for batch in in_batches(pieces, budget, least) for one in within_memory(encode, batch))
    results = []
    for plan in plans:
        parts = [{name: x[chunk.keep] for name, x in next(encoded).items()} for chunk in plan]
        joined = parts[0] if len(parts) == 1 else {name: torch.cat([p[name] for p in parts]) for name in parts[0]}
        results.append(joined)
    return results
