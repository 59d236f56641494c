"""Randomness that follows the epoch into DataLoader workers."""

from typing import Any

import numpy as np
import torch


class Epochs:
    """With a seed, an item's draws depend only on the seed, the epoch and the item. Without, they come from torch's
    generator, which a DataLoader seeds anew for each worker and epoch."""

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        # In shared memory, so that set_epoch reaches persistent workers.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A deep copy or an unpickled tensor is in private memory. A spawned worker's is shared already, and stays so.
        self._epoch.share_memory_()

    def set(self, epoch: int) -> None:
        if epoch < 0:
            raise ValueError(f"epoch must be 0 or more, not {epoch}")
        self._epoch.fill_(epoch)

    def generator(self, index: int) -> np.random.Generator:
        if self._seed is None:
            return np.random.default_rng(int(torch.randint(1 << 62, ())))
        return np.random.default_rng([self._seed, int(self._epoch), index])
