"""Following shards that run in other processes, by the files that they leave, and summing up what they did."""

import contextlib
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from preprocess.engine.result import Summary
from preprocess.launch.jobs import FINISH
from preprocess.launch.requeue import OUT_OF_TIME
from preprocess.store.format.info import read_info, read_state
from preprocess.store.journal import liveness
from preprocess.store.journal.journal import writer_folders
from preprocess.util.paths import STATE_FOLDER


def new_log_folder(root: Path, kind: str) -> Path:
    """For one launch's logs and outcomes."""
    logs = root / STATE_FOLDER / kind
    logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs))
    folder.chmod(logs.stat().st_mode)
    return folder


def show_progress(root: Path, folder: Path, count: int, show: Callable[[str, float, float], None]) -> None:
    outcomes = (read_state(folder / f"{index}.json") for index in range(count))
    ended = [outcome["summary"] for outcome in outcomes if "summary" in outcome]
    running = []
    for writer in writer_folders(root):
        with contextlib.suppress(OSError):
            running.append(read_state(writer / liveness.ALIVE))
    share = (len(ended) + sum(x.get("share", 0) for x in running)) / count
    hours = sum(x["hours_done"] for x in ended) + sum(x.get("hours", 0) for x in running)
    show(f"{len(ended)}/{count} shards", min(share, 1.0), hours)


def gather(root: Path, folder: Path, logs: list[Path]) -> Summary:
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
        if b"CANCELLED" in log_file.read_bytes()[-2000:]:  # Slurm's own last line
            return f"it was cancelled. Log: {log_file}"
        return f"it was cancelled, killed or crashed. Log: {log_file}"
    return "it never started, so it has no log. It was cancelled or refused, or a job that it depends on failed."
