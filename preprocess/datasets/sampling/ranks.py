"""This process's place among those that train together."""

import os

import torch.distributed

from preprocess.errors import SettingsError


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
