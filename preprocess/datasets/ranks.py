"""This process's place among those that train together."""

import os

import torch.distributed

from preprocess.errors import SettingsError


def find_rank(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """The given rank and world size; else the process group's; else torchrun's; else 0 of 1."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        known = torch.distributed.get_rank(), torch.distributed.get_world_size()
    else:
        known = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    rank, world_size = known[0] if rank is None else rank, known[1] if world_size is None else world_size
    if not 0 <= rank < world_size:
        raise SettingsError(f"rank={rank} must be from 0 to one below world_size={world_size}.")
    return rank, world_size
