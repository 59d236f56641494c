"""Submitting the array of shards and the finishing job, through submitit."""

import contextlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preprocess.errors import SettingsError
from preprocess.launch.jobs import FINISH, ClusterJob
from preprocess.launch.options import SlurmSettings, finisher_options, shard_options, variables_to_keep
from preprocess.launch.requeue import requeue_lines

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submission:
    ids: list[str]  # of the array, and of the finishing job if Slurm took it
    logs: list[Path]  # of each shard, and last of the finishing job; a job that never starts has no such file
    clusters: str | None  # where the jobs went, if not to the default cluster


def submit(launcher: SlurmSettings, job: ClusterJob) -> Submission:
    from submitit.core.utils import FailedJobError

    folder, count = job.results, job.count
    if any(x in str(folder) for x in "%\n\\"):
        raise SettingsError(f"Slurm cannot write logs under {folder}, because of % or \\ in the path. Rename it.")
    options = shard_options(launcher, os.environ)
    clusters = options.get("clusters") or os.environ.get("SBATCH_CLUSTERS")
    with _environment_for(options):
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


@contextlib.contextmanager
def _environment_for(options: dict[str, Any]) -> Iterator[None]:
    """Inside an allocation, Slurm's variables would otherwise leak into the new jobs."""
    from submitit.helpers import clean_env

    kept = variables_to_keep(options, os.environ)
    with clean_env():
        os.environ.update(kept)
        yield


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
