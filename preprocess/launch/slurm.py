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
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from preprocess.engine.result import Summary
from preprocess.errors import SettingsError
from preprocess.launch.sbatch import SlurmSettings, finisher_options, requeue_lines, shard_options, variables_to_keep
from preprocess.launch.sharded import FINISH, ClusterJob, ShardLauncher, Shards
from preprocess.util.extras import require_extra
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_LONGEST_POLL_SECONDS = 30.0
# Slurm accepts a job that asks for more than it may ever have, and leaves it pending with one of these reasons.
_OVER_A_LIMIT = re.compile(r"Partition(Config|TimeLimit|NodeLimit)|BadConstraints|(QOS|Assoc)Max\w+Per(Job|Node)\w*")


@dataclass(frozen=True)
class Submission:
    ids: list[str]  # of the array, and of the finishing job if Slurm took it
    logs: list[Path]  # of each shard, and last of the finishing job; a job that never starts has no such file
    clusters: str | None  # where the jobs went, if not to the default cluster


def submit(launcher: SlurmSettings, job: ClusterJob) -> Submission:
    from submitit.core.utils import FailedJobError
    from submitit.helpers import clean_env

    folder, count = job.folder, job.count
    if any(x in str(folder) for x in "%\n\\"):
        raise SettingsError(f"Slurm cannot write logs under {folder}, because of % or \\ in the path. Rename it.")
    options = shard_options(launcher, os.environ)
    clusters = options.get("clusters") or os.environ.get("SBATCH_CLUSTERS")
    kept = variables_to_keep(options, os.environ)
    with clean_env():  # inside an allocation, Slurm's variables would otherwise leak into the new jobs
        os.environ.update(kept)
        shards = _executor(folder, options, [*requeue_lines(folder, launcher.max_requeues), *launcher.setup])
        shards.update_parameters(array_parallelism=launcher.max_parallel or count)
        try:
            array = shards.map_array(job, range(count))
        except FailedJobError as error:
            raise SettingsError(
                f"Slurm refused the job: {_one_line(error)} Check the launcher settings, and any SBATCH_ variables, "
                "against sinfo."
            ) from None
        array_id = array[0].job_id.partition("_")[0]
        logs = [Path(task.paths.stderr) for task in array]
        # Finishing starts over each time, so a job that has run out of time twice would do so again.
        setup = [*requeue_lines(folder, min(launcher.max_requeues, 1), FINISH), *launcher.setup]
        try:
            finisher = _executor(folder, finisher_options(options, array_id), setup).submit(job, None)
        except FailedJobError as error:
            log.warning(
                "Slurm refused the finishing job: %s The shards go on, and the last to end writes the manifest.",
                _one_line(error),
            )
            return Submission([array_id], [*logs, folder / f"{FINISH}.err"], clusters)
    return Submission([array_id, finisher.job_id], [*logs, Path(finisher.paths.stderr)], clusters)


def _executor(folder: Path, options: dict[str, Any], setup: list[str]) -> Any:
    import submitit

    executor = submitit.SlurmExecutor(folder)
    # As additional parameters the options reach sbatch as they are; submitit's own time must be a number of minutes.
    # Without --export=ALL, a job that was submitted with --export=NONE would hide the setup's variables from its task.
    executor.update_parameters(additional_parameters=options, setup=setup, srun_args=["--export=ALL"])
    return executor


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


class Slurm(SlurmSettings, ShardLauncher):
    def require_installed(self) -> None:
        require_extra("slurm", "submitit", needed_by="launcher=slurm")
        if not shutil.which("sbatch"):
            raise SettingsError("launcher=slurm needs sbatch, which is not on PATH. Run this on a login node.")

    def run_shards(self, shards: Shards) -> Summary:
        jobs = submit(self, replace(shards.job, may_finish=True))  # since Slurm may refuse the finishing job
        finisher = f", and job {jobs.ids[1]} to finish" if len(jobs.ids) > 1 else ""
        submitted = counted(shards.count, "shard")
        log.info("Submitted %s as job %s%s. Logs: %s", submitted, jobs.ids[0], finisher, shards.folder)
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
