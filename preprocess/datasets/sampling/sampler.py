"""What our batch samplers have in common: ranks, epochs, and the ways in which trainers reach them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.utils.data import Sampler

from preprocess.datasets.sampling import accelerate
from preprocess.datasets.sampling.ranks import Ranks
from preprocess.dsp.types import Array

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """One epoch of all ranks, in arrays so that forked workers do not copy it.

    Batch n is ``indices[bounds[n]:bounds[n + 1]]``, and ``steps``, as (steps, ranks), holds the batches' numbers.
    """

    indices: Array
    bounds: Array
    steps: Array


class RankedSampler(Sampler[list[int]]):
    """Every rank makes the same plan of the epoch, and takes its own part of it.

    A subclass should plan as many steps in each epoch, because Lightning counts them once and stops there.
    """

    def __init__(self, dataset: Any, shuffle: bool, rank: int | None, world_size: int | None) -> None:
        self._dataset, self._shuffle, self._ranks = dataset, shuffle, Ranks(rank, world_size)
        self._epoch, self._epoch_is_users = 0, False
        self._plans: dict[int, Plan] = {}  # of the present epoch, by world size
        # Lightning and Accelerate look for set_epoch on batch_sampler.sampler, and not on the batch sampler.
        self.sampler = self
        self._plan(self._ranks.find()[1])

    def _make_plan(self, epoch: int, world_size: int) -> Plan:
        raise NotImplementedError

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch's batches. If the sampler shuffles and was given the dataset, its epoch is set too."""
        if epoch < 0:
            raise ValueError(f"epoch must be 0 or more, not {epoch}")
        if not accelerate.is_starting_a_pass():
            self._epoch_is_users = True
        elif self._epoch_is_users:
            # A prepared loader announces its own count of passes, which starts again at 0 in a resumed job.
            epoch = self._epoch
        if epoch != self._epoch:
            self._epoch, self._plans = epoch, {}
        dataset: Any
        if self._dataset is None:
            # Accelerate tells the dataset only where it finds no sampler to tell.
            dataset = getattr(accelerate.prepared_loader(), "dataset", None)
        else:
            dataset = self._dataset if self._shuffle else None
        if hasattr(dataset, "set_epoch"):
            dataset.set_epoch(epoch)

    def __iter__(self) -> Iterator[list[int]]:
        plan, numbers = self._chosen()
        self._epoch_is_users = False
        if len(numbers) < plan.steps.size and accelerate.is_dispatching():
            log.warning(
                "With Accelerate's dispatch_batches, only the first rank's batches are read, and the other ranks' "
                "items are lost. Set dispatch_batches=False."
            )
        for number in numbers:
            yield plan.indices[plan.bounds[number] : plan.bounds[number + 1]].tolist()

    def __len__(self) -> int:
        return len(self._chosen()[1])

    def _chosen(self) -> tuple[Plan, Array]:
        """This rank's batches; or for Accelerate those of all ranks, in the order in which it deals them."""
        if world_size := accelerate.dealing_ranks():
            plan = self._plan(world_size)
            return plan, np.ravel(plan.steps)
        rank, world_size = self._ranks.find()
        plan = self._plan(world_size)
        return plan, plan.steps[:, rank]

    def _plan(self, world_size: int) -> Plan:
        if world_size not in self._plans:
            self._plans[world_size] = self._make_plan(self._epoch, world_size)
        return self._plans[world_size]
