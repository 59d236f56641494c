"""``launcher=slurm``: an array of shards and a dependent finishing job, submitted through submitit.

A job's outcome is read from the file that it leaves, and its presence from squeue. submitit's own states need
Slurm's accounting, which many clusters lack.
"""

import contextlib
import dataclasses
import importlib.util
import logging
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from preprocess.corpus.walk import STATE_FOLDER
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.summary import Summary
from preprocess.errors import SettingsError
from preprocess.store import liveness
from preprocess.store.journal import writer_folders
from preprocess.store.serialization import read_state

log = logging.getLogger(__name__)
_CLIPS_PER_SHARD, _MOST_SHARDS = 5000, 100  # where shard.count is not given
_LONGEST_POLL_SECONDS = 30.0


def launch(settings: Settings, config: dict[str, Any], show: Callable[[str, float, float], None]) -> Summary:
    if importlib.util.find_spec("submitit") is None:
        raise SettingsError("launcher=slurm needs submitit: pip install submitit")
    if not shutil.which("sbatch"):
        raise SettingsError("launcher=slurm needs sbatch, which is not on PATH. Run this on a login node.")
    if settings.shard.index is not None or (settings.shard.count is not None and settings.shard.count < 1):
        raise SettingsError("launcher=slurm submits every shard. Give shard.count, 1 or more, and no shard.index.")
    started = time.monotonic()
    run = Run(dataclasses.replace(settings, shard=ShardSettings(count=1)))  # mistakes show here, not in the queue
    count = settings.shard.count or min(math.ceil(len(run.corpus) / _CLIPS_PER_SHARD), _MOST_SHARDS)
    (logs := run.root / STATE_FOLDER / "slurm").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs))
    folder.chmod(logs.stat().st_mode)
    array, finisher = _submit(settings, config | {"output_dir": str(run.root)}, count, folder)
    ids = [array[0].job_id.partition("_")[0], finisher.job_id]
    log.info("Submitted %d shards as job %s, and job %s to finish. Logs: %s", count, *ids, folder)
    if not settings.launcher.wait:
        return Summary("submit", run.root, details=[f"To stop the jobs: scancel {' '.join(ids)}"])
    try:
        _wait(ids, lambda: _show_progress(run.root, folder, count, show))
    except KeyboardInterrupt:
        log.info("The jobs go on. To stop them: scancel %s", " ".join(ids))
        raise
    summary = _gather(run.root, folder, [Path(job.paths.stderr) for job in (*array, finisher)])
    summary.elapsed = time.monotonic() - started
    return summary


def _submit(settings: Settings, config: dict[str, Any], count: int, folder: Path) -> tuple[list[Any], Any]:
    import submitit

    from preprocess.launch.jobs import ClusterJob

    launcher, job = settings.launcher, ClusterJob(config, count, [os.path.abspath(x) for x in sys.path], folder)
    shared = {
        "job_name": "preprocess",
        "partition": launcher.partition,
        "account": launcher.account,
        "time": launcher.time,
        "mem": launcher.memory_gb and f"{math.ceil(launcher.memory_gb * 1024)}M",
        "setup": launcher.setup,
    }
    if any(x in str(folder) for x in "%\n\\"):
        raise SettingsError(f"Slurm cannot write logs under {folder}, because of % or \\ in the path. Rename it.")

    def executor(**own: Any) -> Any:
        made = submitit.SlurmExecutor(folder, max_num_timeout=launcher.max_requeues)
        made.update_parameters(**{name: value for name, value in (shared | own).items() if value})
        return made

    array: list[Any] = []
    to_reach_slurm = {
        x: y for x, y in os.environ.items() if x.startswith(("SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS"))
    }
    try:
        # Inside an allocation, Slurm's variables would otherwise leak into the new jobs.
        with submitit.helpers.clean_env():
            os.environ.update(to_reach_slurm)
            shards = executor(
                cpus_per_task=launcher.cpus,
                gres=launcher.gpus and "gpu:1",
                array_parallelism=launcher.max_parallel or count,
                additional_parameters=launcher.sbatch,
            )
            array = shards.map_array(job, range(count))
            after = f"afterany:{array[0].job_id.partition('_')[0]}"
            others = {name: x for name, x in launcher.sbatch.items() if not name.startswith(("gpu", "gres"))}
            return array, executor(cpus_per_task=1, dependency=after, additional_parameters=others).submit(job, None)
    except submitit.core.utils.FailedJobError as error:
        if array:
            _run("scancel", array[0].job_id.partition("_")[0])
        cause = " ".join(str(error).split())
        raise SettingsError(f"Slurm refused the job: {cause} Check the launcher settings against sinfo.") from None


def _run(*command: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, check=False)


def _wait(ids: list[str], tick: Callable[[], None]) -> None:
    pause = 0.5
    while True:
        queue = _run("squeue", "--noheader", "--format=%i", f"--jobs={','.join(ids)}")
        tick()
        # A busy controller times out now and then, and that says nothing about the jobs.
        if (queue.returncode == 0 and not queue.stdout.strip()) or "Invalid job id" in queue.stderr:
            return
        time.sleep(pause := min(pause * 1.1, _LONGEST_POLL_SECONDS))


def _show_progress(root: Path, folder: Path, count: int, show: Callable[[str, float, float], None]) -> None:
    ended = [x["summary"] for index in range(count) if "summary" in (x := read_state(folder / f"{index}.json"))]
    running = []
    for writer in writer_folders(root):
        with contextlib.suppress(OSError):
            running.append(read_state(writer / liveness.ALIVE))
    share = (len(ended) + sum(x.get("share", 0) for x in running)) / count
    hours = sum(x["hours_done"] for x in ended) + sum(x.get("hours", 0) for x in running)
    show(f"{len(ended)}/{count} shards", min(share, 1.0), hours)


def _gather(root: Path, folder: Path, logs: list[Path]) -> Summary:
    last = read_state(folder / "finish.json")
    summary = (
        Summary(**last["summary"] | {"output_dir": root, "details": []}) if "summary" in last else Summary("run", root)
    )
    seconds, failed = Counter[str](), []
    for index, path in enumerate(logs[:-1]):
        result = read_state(folder / f"{index}.json")
        if shard := result.get("summary"):
            summary.done += shard["done"]
            summary.reused += shard["reused"]
            summary.rejected += shard["rejected"]
            summary.hours_done += shard["hours_done"]
            seconds.update(shard["stage_seconds"])
        elif path.exists():
            failed.append(
                f"Shard {index} failed: {result.get('error', 'it was cancelled, killed or crashed.')} Log: {path}"
            )
        else:
            failed.append(f"Shard {index} failed: it never started, so it has no log. It was cancelled or refused.")
    summary.stage_seconds = dict(seconds)
    if failed:
        summary.details += ["These counts leave out the failed shards, whose finished clips are kept too.", *failed]
    if not summary.finished:
        cause = (
            f"{len(failed)} of {len(logs) - 1} shards failed"
            if failed
            else f"the finishing job failed (log: {logs[-1]})"
        )
        summary.problem = f"{root} is unfinished: {cause}. Run the same command again; finished work is kept."
    return summary
