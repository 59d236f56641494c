"""What a launcher has run elsewhere, one shard or the finishing step, and following it by the files that it leaves."""

import contextlib
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preprocess.config.build import build_settings
from preprocess.display.messages import print_summary, printable, showing_messages
from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.errors import PreprocessError
from preprocess.store.format.info import read_info, read_state
from preprocess.store.journal import liveness
from preprocess.store.journal.journal import writer_folders
from preprocess.store.ownership.state import write_state
from preprocess.util.paths import STATE_FOLDER

FINISH = "finish"  # in the names of the finishing job's files, where a shard has its index
OUT_OF_TIME = ".out_of_time"  # the suffix of the file that a job leaves when it is not requeued again


@dataclass
class ClusterJob:
    """A job that is requeued starts over, which is right, since the journal holds what is done."""

    config: dict[str, Any]
    count: int
    search_path: list[str]
    results: Path
    may_finish: bool = False  # whether the last shard to end writes the manifest

    def __call__(self, index: int | None) -> None:
        """Shard ``index``, or with None the finishing step. Leaves its outcome in ``results``."""
        # submitit ignores SIGTERM. The workers do not, and the run would blame their deaths on the clips.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.path.extend(x for x in self.search_path if x not in sys.path)
        config = self.config | {"shard": {"index": index or 0, "count": self.count}}
        marker = self.outcome_of(index)
        try:
            with showing_messages(), Progress() as progress:
                run = Run(build_settings(config))
                if index is None:
                    summary = Summary("run", run.root)
                    run.finish_if_last(summary, progress.of_clips)
                else:
                    summary = run.execute(progress.of_clips, may_finish=self.may_finish)
        except PreprocessError as error:
            print(printable(f"error: {error}"), file=sys.stderr)
            write_state(marker, {"error": str(error)})
            sys.exit(error.exit_status)
        print_summary(summary)
        leave_outcome(marker, summary)

    def outcome_of(self, index: int | None) -> Path:
        return self.results / f"{FINISH if index is None else index}.json"


def leave_outcome(path: Path, summary: Summary) -> None:
    write_state(path, {"summary": vars(summary) | {"output_dir": None}})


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
