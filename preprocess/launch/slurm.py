"""``launcher=slurm``: an array of shards and a dependent finishing job, submitted through submitit.

A job's outcome is read from the file that it leaves, and its presence from squeue. submitit's own states need
Slurm's accounting, which many clusters lack.
"""

import dataclasses
import logging
import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from typing import Any

from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.shards.divided import save_divided
from preprocess.errors import SettingsError
from preprocess.launch.gather import gather, new_log_folder, show_progress
from preprocess.launch.submit import Submission, submit
from preprocess.util.extras import require_extra
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_CLIPS_PER_SHARD, _MOST_SHARDS = 5000, 100  # where shard.count is not given
_LONGEST_POLL_SECONDS = 30.0
# Slurm accepts a job that asks for more than it may ever have, and leaves it pending with one of these reasons.
_OVER_A_LIMIT = re.compile(r"Partition(Config|TimeLimit|NodeLimit)|BadConstraints|(QOS|Assoc)Max\w+Per(Job|Node)\w*")


def launch(settings: Settings, config: dict[str, Any], show: Callable[[str, float, float], None]) -> Summary:
    require_extra("slurm", "submitit", needed_by="launcher=slurm")
    if not shutil.which("sbatch"):
        raise SettingsError("launcher=slurm needs sbatch, which is not on PATH. Run this on a login node.")
    if settings.shard.index is not None:
        raise SettingsError("launcher=slurm submits every shard. Give shard.count, and no shard.index.")
    started = time.monotonic()
    run = Run(dataclasses.replace(settings, shard=ShardSettings(count=1)))  # mistakes show here, not in the queue
    count = settings.shard.count or min(math.ceil(len(run.corpus) / _CLIPS_PER_SHARD), _MOST_SHARDS)
    if run.corpus.container_sizes.total() == len(run.corpus) and count > len(run.corpus.container_sizes):
        count = len(run.corpus.container_sizes)
        log.info("Each container goes to one shard, so this corpus has work for only %s.", counted(count, "shard"))
    elif count > len(run.corpus):
        count = len(run.corpus)
        log.info("This corpus has clips for only %s.", counted(count, "shard"))
    folder = new_log_folder(run.root, "slurm")
    save_divided(run.root, run.corpus, settings, count)
    jobs = submit(settings.launcher, config | {"output_dir": str(run.root)}, count, folder)
    finisher = f", and job {jobs.ids[1]} to finish" if len(jobs.ids) > 1 else ""
    log.info("Submitted %d shards as job %s%s. Logs: %s", count, jobs.ids[0], finisher, folder)
    if not settings.launcher.wait:
        return Summary("submit", run.root, details=[f"To stop the jobs: scancel {' '.join(jobs.ids)}"])
    try:
        _wait(jobs, lambda: show_progress(run.root, folder, count, show))
    except KeyboardInterrupt:
        log.info("The jobs go on. To stop them: scancel %s", " ".join(jobs.ids))
        raise
    summary = gather(run.root, folder, jobs.logs)
    summary.elapsed = time.monotonic() - started
    return summary


def _wait(jobs: Submission, tick: Callable[[], None]) -> None:
    command = ["squeue", "--noheader", "--format=%i %r", f"--jobs={','.join(jobs.ids)}"]
    if jobs.clusters:
        command.append(f"--clusters={jobs.clusters}")
    # A user's defaults for squeue, such as SQUEUE_STATES, would hide jobs that run or list those that have ended.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    pause, warned = 0.5, False
    while True:
        queue = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        tick()
        listed = [line for line in queue.stdout.splitlines() if line.strip() and not line.startswith("CLUSTER:")]
        # A busy controller times out now and then, and that says nothing about the jobs.
        if (queue.returncode == 0 and not listed) or "Invalid job id" in queue.stderr:
            return
        if not warned and (reason := _OVER_A_LIMIT.search(queue.stdout)):
            warned = True
            log.warning(
                "Slurm will not start the jobs, which ask for more than is allowed (%s). Stop them with 'scancel %s'. "
                "Then lower launcher.cpus, launcher.memory_gb or launcher.time, or choose another launcher.partition.",
                reason[0],
                " ".join(jobs.ids),
            )
        time.sleep(pause := min(pause * 1.1, _LONGEST_POLL_SECONDS))
