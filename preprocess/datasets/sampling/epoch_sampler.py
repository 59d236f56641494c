"""Shuffled batches, for items of one size and for blends."""

import logging
import math
import sys
from typing import Any

import numpy as np

from preprocess.datasets.audio_language.blend import Blend
from preprocess.datasets.sampling.sampler import Plan, RankedSampler
from preprocess.errors import SettingsError

log = logging.getLogger(__name__)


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
