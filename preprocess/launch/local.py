"""``launcher=local``, the default: the run stays on this machine."""

import contextlib
import logging
import os
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.shards.shard import find_shard
from preprocess.engine.work.processes import die_with
from preprocess.errors import SettingsError
from preprocess.launch.exporting import checked
from preprocess.launch.launcher import OWN_SHARDS, Launcher
from preprocess.launch.sharded import ClusterJob, ShardLauncher, Shards
from preprocess.util.subprocesses import start_process
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25


def visible_gpus() -> list[str]:
    import torch

    if not (count := torch.cuda.device_count()):
        raise SettingsError(
            f"device=cuda:all is not available: PyTorch {torch.__version__} sees 0 GPUs. Check the driver and that "
            "this PyTorch was built for CUDA, or use device=cpu."
        )
    return [f"cuda:{index}" for index in range(count)]


@dataclass(frozen=True, kw_only=True)
class Gpus(ShardLauncher):
    """``device=cuda:all``: one shard for each visible GPU, each in a process of its own."""

    devices: list[str]

    def run_shards(self, shards: Shards) -> Summary:
        devices = self.devices[: shards.count]
        log.info("Running %s, on %s. Logs: %s", counted(shards.count, "shard"), ", ".join(devices), shards.folder)
        with contextlib.ExitStack() as ending:
            processes = []
            for index, device in enumerate(devices):
                job = replace(shards.job, config=shards.job.config | {"device": device})
                call = partial(_do_shard, job, index, os.getpid())
                with open(shards.logs[index], "wb") as output:
                    # As under torchrun, LOCAL_WORLD_SIZE has the shards share the cores.
                    process = start_process(call, output, output, LOCAL_WORLD_SIZE=str(shards.count))
                ending.callback(process.wait)
                ending.callback(process.kill)
                processes.append(process)
            while any(process.poll() is None for process in processes):
                time.sleep(_POLL_SECONDS)
                shards.show_progress()
        shards.finish()
        return shards.summary()


def _do_shard(job: ClusterJob, index: int, parent: int) -> None:
    die_with(parent)
    job(index)


class Local(Launcher):
    is_local = True

    def launch(self, settings: Settings, config: dict[str, Any], progress: Progress) -> Summary:
        if settings.device == "cuda:all":
            if find_shard(settings.shard).count > 1:
                raise SettingsError(OWN_SHARDS)
            devices = visible_gpus()
            if len(devices) > 1:
                on_each = replace(settings, device=devices[0], shard=ShardSettings(count=len(devices)))
                return Gpus(devices=devices).launch(on_each, config, progress)
            settings = replace(settings, device=devices[0])
        return checked(Run(settings)).execute(progress.of_clips)


LAUNCHER = Local
