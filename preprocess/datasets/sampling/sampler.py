"""Dividing items and batches among the ranks that train together, and the ways in which trainers reach a sampler."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch.distributed
from torch.utils.data import DistributedSampler, Sampler

from preprocess.datasets.sampling import accelerate
from preprocess.dsp.types import Array
from preprocess.errors import SettingsError

log = logging.getLogger(__name__)


class Ranks:
    """The given rank and world size; else the process group's; else torchrun's; else 0 of 1.

    The process group is asked each time, since Lightning starts it only after the user has made the loaders.
    """

    def __init__(self, rank: int | None, world_size: int | None) -> None:
        self._rank, self._world_size = rank, world_size
        self._known = _of_group() or (int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))
        self.find()

    def find(self) -> tuple[int, int]:
        self._known = _of_group() or self._known
        rank = self._known[0] if self._rank is None else self._rank
        world_size = self._known[1] if self._world_size is None else self._world_size
        if not 0 <= rank < world_size:
            raise SettingsError(f"rank={rank} must be from 0 to one below world_size={world_size}.")
        return rank, world_size


def _of_group() -> tuple[int, int] | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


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


class EvaluationSampler(DistributedSampler[int]):
    """For validation and test: each of ``indices`` goes to exactly one rank, and none is repeated to even the shares.
    With fewer of them than ranks, every rank has all, which leaves their mean as it is.

    Lightning divides the items of any other class of sampler a second time.
    """

    def __init__(self, indices: Array, ranks: Ranks) -> None:
        rank, world_size = ranks.find()
        super().__init__(indices, world_size, rank, shuffle=False)  # type: ignore[arg-type]
        self._indices, self._ranks = indices, ranks

    def __iter__(self) -> Iterator[int]:
        yield from map(int, self._chosen())

    def __len__(self) -> int:
        return len(self._chosen())

    def _chosen(self) -> Array:
        rank, world_size = self._ranks.find()
        if accelerate.dealing_ranks() or len(self._indices) < world_size:  # Lightning refuses a rank with no item
            return self._indices
        return self._indices[rank::world_size]
