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
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from preprocess.corpus.walk import STATE_FOLDER
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.errors import SettingsError
from preprocess.launch.jobs import FINISH
from preprocess.launch.requeue import OUT_OF_TIME
from preprocess.launch.submit import Submission, submit
from preprocess.store import liveness
from preprocess.store.info import read_info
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
    jobs = submit(settings.launcher, config | {"output_dir": str(run.root)}, count, folder)
    finisher = f", and job {jobs.ids[1]} to finish" if len(jobs.ids) > 1 else ""
    log.info("Submitted %d shards as job %s%s. Logs: %s", count, jobs.ids[0], finisher, folder)
    if not settings.launcher.wait:
        return Summary("submit", run.root, details=[f"To stop the jobs: scancel {' '.join(jobs.ids)}"])
    try:
        _wait(jobs, lambda: _show_progress(run.root, folder, count, show))
    except KeyboardInterrupt:
        log.info("The jobs go on. To stop them: scancel %s", " ".join(jobs.ids))
        raise
    summary = _gather(run.root, folder, jobs.logs)
    summary.elapsed = time.monotonic() - started
    return summary


def _wait(jobs: Submission, tick: Callable[[], None]) -> None:
    command = ["squeue", "--noheader", "--format=%i", f"--jobs={','.join(jobs.ids)}"]
    if jobs.clusters:
        command.append(f"--clusters={jobs.clusters}")
    # A user's defaults for squeue, such as SQUEUE_STATES, would hide jobs that run or list those that have ended.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    pause = 0.5
    while True:
        queue = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        tick()
        listed = [line for line in queue.stdout.splitlines() if line.strip() and not line.startswith("CLUSTER:")]
        # A busy controller times out now and then, and that says nothing about the jobs.
        if (queue.returncode == 0 and not listed) or "Invalid job id" in queue.stderr:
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
    *shard_logs, finisher_log = logs
    results = [read_state(folder / f"{index}.json") for index in range(len(shard_logs))]
    last = read_state(folder / f"{FINISH}.json")
    summary = _state_of_directory(root, [last, *results])
    seconds, failed = Counter[str](), []
    for index, (result, path) in enumerate(zip(results, shard_logs, strict=True)):
        if shard := result.get("summary"):
            summary.done += shard["done"]
            summary.reused += shard["reused"]
            summary.rejected += shard["rejected"]
            summary.hours_done += shard["hours_done"]
            seconds.update(shard["stage_seconds"])
        else:
            failed.append(f"Shard {index} failed: {_failure(folder, str(index), result, path)}")
    summary.stage_seconds = dict(seconds)
    for told in (result.get("summary", {}) for result in (*results, last)):
        summary.left |= told.get("left", {})  # only the job that changed the manifest knows
        summary.cautions += [x for x in told.get("cautions", ()) if x not in summary.cautions]
    if failed:
        summary.details += ["These counts leave out the failed shards, whose finished clips are kept too.", *failed]
    if summary.finished:
        return summary
    if "summary" not in last:
        summary.details.append(f"The finishing job failed: {_failure(folder, FINISH, last, finisher_log)}")
    cause = f"{len(failed)} of {len(shard_logs)} shards failed" if failed else "no job wrote the manifest"
    summary.problem = f"{root} is unfinished: {cause}. Run the same command again; finished work is kept."
    return summary


def _state_of_directory(root: Path, results: list[dict[str, Any]]) -> Summary:
    """As told by the first of these jobs that finished the directory, without that job's own counts."""
    for told in (result.get("summary", {}) for result in results):
        if told.get("finished") and read_info(root).get("finished"):
            totals = {name: told[name] for name in ("splits", "reasons", "hours", "funnel", "problem")}
            return Summary("run", root, finished=True, **totals)
    return Summary("run", root)


def _failure(folder: Path, name: str, result: dict[str, Any], log_file: Path) -> str:
    if "error" in result:
        return f"{result['error']} Log: {log_file}"
    if (folder / f"{name}{OUT_OF_TIME}").exists():
        remedy = "launcher.time" if name == FINISH else "launcher.time, launcher.max_requeues or shard.count"
        return f"it ran out of time and was not requeued again. Raise {remedy}. Log: {log_file}"
    if log_file.exists():
        return f"it was cancelled, killed or crashed. Log: {log_file}"
    return "it never started, so it has no log. It was cancelled or refused, or a job that it depends on failed."
