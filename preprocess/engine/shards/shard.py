"""This process's part of the corpus, and its share of the machine."""

import heapq
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import psutil

from preprocess.corpus.item import Item
from preprocess.engine.settings import MOST_SHARDS, Settings, ShardSettings, output_root
from preprocess.errors import SettingsError
from preprocess.util.cores import number_in, usable_cpus
from preprocess.util.hashing import hash_number

_SEED = 0x5AA2D  # not the splits' seed, or a shard would hold one split


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1


class Division:
    """Which shard each clip belongs to. It goes by container or recording, so that one process reads a file for all
    the clips in it. Recordings are many, and are spread by a hash. Containers may be few, so they are dealt out."""

    def __init__(self, count: int, container_sizes: Mapping[str, int]) -> None:
        self.count, self._owners = count, dict[str, int]()
        loads = [(0, index) for index in range(count)]  # a heap of each shard's clips so far
        for container, clips in sorted(container_sizes.items(), key=lambda x: (-x[1], x[0])):
            load, lightest = loads[0]
            self._owners[container] = lightest
            heapq.heapreplace(loads, (load + clips, lightest))

    def owner_of(self, item: Item) -> int:
        return self._owners[item.container] if item.container else hash_number(item.recording, _SEED) % self.count


def find_shard(settings: ShardSettings, env: Mapping[str, str] = os.environ) -> Shard:
    """The settings, filled in from a Slurm array, srun and torchrun. Each task of an array may have several ranks."""
    index, count = settings.index, settings.count
    rank, ranks = _rank(env)
    if index is None and count == 1:
        index = 0
    elif index is None and "SLURM_ARRAY_TASK_ID" in env:
        task = number_in(env, "SLURM_ARRAY_TASK_ID")
        if count is None:
            low, high, tasks = (number_in(env, f"SLURM_ARRAY_TASK_{x}") for x in ("MIN", "MAX", "COUNT"))
            if high - low + 1 != tasks:
                raise SettingsError(
                    f"This Slurm array has {tasks} tasks between {low} and {high}, so it is not clear how many shards "
                    "there are. Set shard.count; the task number, from 0, is then the shard's index."
                )
            task, count = task - low, tasks * ranks
        index = task * ranks + rank
    elif index is None and (count is None or ranks > 1):
        index = rank
        count = count or ranks
    if index is None or count is None:
        raise SettingsError("shard.index and shard.count go together, as in shard.index=0 shard.count=4.")
    if not 1 <= count <= MOST_SHARDS:
        raise SettingsError(
            f"The variables of Slurm or torchrun ask for {count:,} shards, and there must be from 1 to "
            f"{MOST_SHARDS:,}. Correct them, or set shard.index and shard.count."
        )
    if not 0 <= index < count:
        raise SettingsError(f"shard.index={index} must be from 0 to one below shard.count={count}.")
    return Shard(index, count)


def _rank(env: Mapping[str, str]) -> tuple[int, int]:
    if "RANK" in env and "WORLD_SIZE" in env:
        return number_in(env, "RANK"), number_in(env, "WORLD_SIZE", 1)
    rank, ranks = number_in(env, "SLURM_PROCID"), number_in(env, "SLURM_STEP_NUM_TASKS", 1)
    # A batch script is one process however many tasks it has asked for, and so is an interactive shell. Both are task
    # 0. The variables alone do not tell them from srun's task 0, since a job or step inherits those of its origin.
    if ranks == 1:
        return 0, 1
    if rank == 0 and (_in_batch_script(env) or _in_interactive_shell(env)):
        return 0, 1
    return rank, ranks


def _in_batch_script(env: Mapping[str, str]) -> bool:
    if env.get("ENVIRONMENT") != "BATCH":  # steps that a batch script starts have this too
        return False
    if env.get("SLURM_STEP_NUM_NODES") == "1" and env.get("SLURM_GTIDS") == "0":
        return True  # the step that the variables describe would have all its tasks on this node
    try:
        parent = psutil.Process(int(env["SLURM_TASK_PID"])).parent()
        return parent is not None and ".batch]" in " ".join(parent.cmdline())  # slurmstepd: [123.batch]
    except (KeyError, psutil.Error):
        return False


def _in_interactive_shell(env: Mapping[str, str]) -> bool:
    """Of the tasks that have SLURM_PTY_PORT, only the one that srun --pty itself started has a terminal."""
    if "SLURM_PTY_PORT" not in env:
        return False
    if "SLURM_TASK_PID" not in env:
        return True
    task = int(env["SLURM_TASK_PID"])
    if task == os.getpid() and not hasattr(sys, "ps1"):
        return False  # srun started this very program, and not a prompt, so the other tasks run it too
    try:
        return psutil.Process(task).terminal() is not None
    except psutil.Error:  # a container may hide the task
        return psutil.Process().terminal() is not None


def local_rank(env: Mapping[str, str] = os.environ) -> int:
    return number_in(env, "LOCAL_RANK" if env.get("LOCAL_RANK") else "SLURM_LOCALID")


class Resolved:
    """Where and with what a run works: its settings, resolved once against the machine."""

    def __init__(self, settings: Settings) -> None:
        self.root, self.shard, self.timeout = output_root(settings), find_shard(settings.shard), settings.timeout
        # A job that holds a GPU must not spend its hours on the CPU.
        self.device = "cuda" if settings.device == "auto" and settings.launcher.gpus else settings.device
        self._workers = settings.workers

    @cached_property
    def workers(self) -> int:
        """Counting the cores imports joblib, which a run with nothing to do can spare itself."""
        return usable_cpus() if self._workers == "auto" else self._workers
