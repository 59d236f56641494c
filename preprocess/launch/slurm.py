"""``launcher=slurm``: an array of shards and a dependent finishing job, submitted through submitit.

A job's outcome is read from the file that it leaves, and its presence from squeue. submitit's own states need
Slurm's accounting, which many clusters lack.
"""

import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace

from preprocess.engine.result import Summary
from preprocess.errors import SettingsError
from preprocess.launch.options import SlurmSettings
from preprocess.launch.sharded import ShardLauncher, Shards
from preprocess.launch.submit import Submission, submit
from preprocess.util.extras import require_extra

log = logging.getLogger(__name__)
_LONGEST_POLL_SECONDS = 30.0
# Slurm accepts a job that asks for more than it may ever have, and leaves it pending with one of these reasons.
_OVER_A_LIMIT = re.compile(r"Partition(Config|TimeLimit|NodeLimit)|BadConstraints|(QOS|Assoc)Max\w+Per(Job|Node)\w*")


class Slurm(SlurmSettings, ShardLauncher):
    def require_installed(self) -> None:
        require_extra("slurm", "submitit", needed_by="launcher=slurm")
        if not shutil.which("sbatch"):
            raise SettingsError("launcher=slurm needs sbatch, which is not on PATH. Run this on a login node.")

    def run_shards(self, shards: Shards) -> Summary:
        jobs = submit(self, replace(shards.job, may_finish=True))  # since Slurm may refuse the finishing job
        finisher = f", and job {jobs.ids[1]} to finish" if len(jobs.ids) > 1 else ""
        log.info("Submitted %d shards as job %s%s. Logs: %s", shards.count, jobs.ids[0], finisher, shards.folder)
        if not self.wait:
            return Summary("submit", shards.root, details=[f"To stop the jobs: scancel {' '.join(jobs.ids)}"])
        try:
            _wait(jobs, shards.show_progress)
        except KeyboardInterrupt:
            log.info("The jobs go on. To stop them: scancel %s", " ".join(jobs.ids))
            raise
        shards.logs = jobs.logs
        return shards.summary()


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
        pause = min(pause * 1.1, _LONGEST_POLL_SECONDS)
        time.sleep(pause)


LAUNCHER = Slurm
