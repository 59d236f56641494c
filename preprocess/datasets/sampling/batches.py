"""The batch samplers: for clips of similar length, and for items of one size and blends."""

import logging
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from preprocess.datasets.audio_language.blend import Blend
from preprocess.datasets.sampling import accelerate
from preprocess.datasets.sampling.sampler import Plan, RankedSampler
from preprocess.dsp.types import Array
from preprocess.errors import SettingsError

log = logging.getLogger(__name__)
# The fraction by which lengths are blurred, so that an item has other batch mates in each epoch. Where that makes more
# batches than the first epoch had, the next is tried. The last only breaks ties, which gives the fewest possible.
_JITTERS = (0.05, 0.025, 0.01, 0.0)


class BucketSampler(RankedSampler):
    """A ``batch_sampler``: at most ``batch_size`` items, and at most ``max_frames`` frames once padded.

    In each epoch every item comes exactly once, on one rank. All ranks have the same number of batches, in every
    epoch. An item longer than ``max_frames`` is a batch of its own.

    ``set_epoch`` gives a new order, and is passed on to ``dataset`` if that is given. Lightning and Accelerate call it
    themselves. Lightning needs ``use_distributed_sampler=False``. Accelerate's ``prepare`` divides batches among the
    ranks itself, so it is given those of all ranks, whatever ``rank`` and ``world_size`` are.
    """

    def __init__(
        self,
        lengths: Sequence[int] | Array,
        batch_size: int | None = None,
        *,
        max_frames: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        dataset: Any = None,
    ) -> None:
        limits = [x for x in (batch_size, max_frames) if x is not None]
        if not limits or min(limits) < 1:
            raise SettingsError("Give batch_size, max_frames or both, each 1 or more.")
        self._lengths, self._seed = np.asarray(lengths), seed
        self._most_items = batch_size or np.inf
        self._most_frames = max_frames or np.inf
        self._first_count: int | None = None
        super().__init__(dataset, shuffle, rank, world_size)

    def _make_plan(self, epoch: int, world_size: int) -> Plan:
        generator = np.random.default_rng([self._seed, epoch])
        noise = generator.uniform(-1, 1, len(self._lengths)) if self._shuffle else np.zeros(len(self._lengths))
        for jitter in _JITTERS:
            order = np.lexsort((noise, self._lengths * (1 + jitter * noise)))
            bounds = self._batched(order)
            if self._first_count is None:
                self._first_count = len(bounds) - 1
            count = math.ceil(self._first_count / world_size) * world_size
            if len(bounds) - 1 <= count:
                break
        if count > len(order):
            message = (
                f"{len(order)} batches of one item cannot be shared equally by {world_size} ranks. "
                "Raise batch_size or max_frames, or use fewer ranks."
            )
            if not accelerate.dealing_ranks():
                raise SettingsError(message)
            log.warning("%s Until then, Accelerate's even_batches repeats some items.", message)
            return self._make_plan(epoch, 1)
        # The batches of one step are neighbours in length, so no rank waits long for another.
        steps = np.arange(count).reshape(-1, world_size)
        return Plan(order, _split(bounds, count), steps[generator.permutation(len(steps))] if self._shuffle else steps)

    def _batched(self, order: Array) -> Array:
        """Where in ``order`` each batch starts, and where the last one ends."""
        starts: list[int] = []
        longest = 0
        for position, length in enumerate(self._lengths[order].tolist()):
            longest = max(longest, length)
            size = position - starts[-1] if starts else 0
            if not starts or size >= self._most_items or (size + 1) * longest > self._most_frames:
                starts.append(position)
                longest = length
        return np.array([*starts, len(order)])


def _split(bounds: Array, count: int) -> Array:
    """Halve the largest batches until there are ``count``, which repeats and drops nothing."""
    while len(bounds) - 1 < count:
        largest = int(np.diff(bounds).argmax())
        bounds = np.insert(bounds, largest + 1, (bounds[largest] + bounds[largest + 1]) // 2)
    return bounds


class EpochSampler(RankedSampler):
    """A ``batch_sampler`` for crops, chunks and blends, which passes ``set_epoch`` on to ``dataset``.

    In each epoch every item comes once, on one rank. Of a ``Blend``, or an ``AudioTextDataset``, the items are those of
    the blend's epoch. Batches shrink a little so that all ranks have as many, in every epoch; only where that would
    leave a batch empty is an item repeated. With ``shuffle=False``, as for validation, the dataset's epoch is left
    alone. It works under Lightning and Accelerate as ``BucketSampler`` does.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if batch_size < 1:
            raise SettingsError(f"batch_size={batch_size} must be 1 or more.")
        items = getattr(dataset, "items", dataset)
        self._blend = items if isinstance(items, Blend) else None
        self._batch_size, self._seed = batch_size, seed
        super().__init__(dataset, shuffle, rank, world_size)

    def _make_plan(self, epoch: int, world_size: int) -> Plan:
        if self._blend is None:
            order = np.arange(len(self._dataset))
            fewest = most = len(order)
        else:
            order = self._blend.epoch(epoch)
            fewest, most = self._blend.epoch_sizes()
        if self._shuffle:
            order = np.random.default_rng([self._seed, epoch]).permutation(order)

        def steps_for(size: int) -> int:
            """As many as the largest epoch needs, unless that leaves a whole step without an item."""
            return min(math.ceil(most / (self._batch_size * world_size)), math.ceil(size / world_size))

        if steps_for(fewest) != steps_for(most) and {"lightning", "pytorch_lightning"} & sys.modules.keys():
            log.warning(
                "This blend's epochs have %d to %d steps, and Lightning counts them only once. Raise batch_size, or "
                "set reload_dataloaders_every_n_epochs=1 and call the sampler's set_epoch in train_dataloader.",
                steps_for(fewest),
                steps_for(most),
            )
        count = steps_for(len(order)) * world_size
        if count > len(order):
            log.warning(
                "%d of %d items come twice, so that each of %d ranks has a batch at every step. Raise batch_size, or "
                "use fewer ranks.",
                count - len(order),
                len(order),
                world_size,
            )
            order = np.resize(order, count)
        size, larger = divmod(len(order), max(count, 1))
        numbers = np.arange(count + 1)
        return Plan(order, numbers * size + np.minimum(numbers, larger), numbers[:-1].reshape(-1, world_size))
