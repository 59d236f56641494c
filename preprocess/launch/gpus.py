"""``device=cuda:all``: one shard for each visible GPU, each in a process of its own."""

import dataclasses
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.shards.divided import save_divided
from preprocess.engine.shards.shard import find_shard
from preprocess.engine.work.processes import die_with
from preprocess.errors import SettingsError
from preprocess.launch.gather import gather, new_log_folder, show_progress
from preprocess.launch.jobs import FINISH, ClusterJob, leave_outcome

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


def devices_for(settings: Settings) -> list[str]:
    if settings.launcher.name != "local" or find_shard(settings.shard).count > 1:
        raise SettingsError(
            "device=cuda:all makes its own shards, and this run is already one of several, or would be submitted as "
            "such. Use device=cuda, with one task for each GPU."
        )
    return visible_gpus()


def run_on_each(
    devices: list[str], settings: Settings, config: dict[str, Any], show: Callable[[str, float, float], None]
) -> Summary:
    started, count = time.monotonic(), len(devices)
    # Mistakes show here, and not in a log.
    run = Run(dataclasses.replace(settings, shard=ShardSettings(index=0, count=count)), anew=True)
    if name := next((x for x, stage in run.recipe.stages.items() if type(stage).__module__ == "__main__"), None):
        raise SettingsError(
            f"stages.{name} is defined in the running script, which the shards of device=cuda:all cannot import. Move "
            "it to a module of its own."
        )
    folder = new_log_folder(run.root, "gpus")
    save_divided(run.root, run.corpus, settings, count)
    logs = [folder / f"{name}.log" for name in (*range(count), FINISH)]
    log.info("Running %d shards, on %s. Logs: %s", count, ", ".join(devices), folder)
    search_path = [entry for entry in sys.path if isinstance(entry, str)]
    processes: list[subprocess.Popen[bytes]] = []
    try:
        for index, device in enumerate(devices):
            own = config | {"output_dir": str(run.root), "device": device}
            processes.append(_start(ClusterJob(own, count, search_path, folder, may_finish=False), index, logs[index]))
        while any(process.poll() is None for process in processes):
            time.sleep(_POLL_SECONDS)
            show_progress(run.root, folder, count, show)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    run.finish_if_last(last := Summary("run", run.root))
    leave_outcome(folder / f"{FINISH}.json", last)
    summary = gather(run.root, folder, logs)
    summary.elapsed = time.monotonic() - started
    return summary


def _start(job: ClusterJob, index: int, log_file: Path) -> "subprocess.Popen[bytes]":
    # As under torchrun, LOCAL_WORLD_SIZE has the shards share the cores.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(job.search_path), "LOCAL_WORLD_SIZE": str(job.count)}
    with tempfile.TemporaryFile() as arguments, open(log_file, "wb") as output:
        pickle.dump((job, index, os.getpid()), arguments)
        arguments.seek(0)
        command = sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"
        return subprocess.Popen(command, stdin=arguments, stdout=output, stderr=output, env=environment)


def serve() -> None:
    """In a shard's process, which gets its job from the one that started it."""
    job, index, parent = pickle.load(sys.stdin.buffer)
    die_with(parent)
    job(index)
