"""What the launchers share that divide a run into shards, and have other processes do them.

Those processes are followed by the files that they leave.
"""

import contextlib
import logging
import math
import os
import signal
import sys
import tempfile
import time
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from preprocess.config.build import build_settings
from preprocess.display.messages import print_summary, printable, showing_messages
from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.shards.divided import save_divided
from preprocess.errors import PreprocessError, SettingsError
from preprocess.io.addresses import local_path
from preprocess.launch.exporting import checked, export_if_asked
from preprocess.launch.launcher import OWN_SHARDS, Launcher
from preprocess.store.format.info import read_info, read_state
from preprocess.store.journal import liveness
from preprocess.store.journal.journal import writer_folders
from preprocess.store.ownership.state import write_state
from preprocess.util.paths import STATE_FOLDER, absolute
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
FINISH = "finish"  # in the names of the finishing job's files, where a shard has its index
OUT_OF_TIME = ".out_of_time"  # the suffix of the file that a job leaves when it is not requeued again
_CLIPS_PER_SHARD, _RECORDINGS_PER_SHARD, _MOST_SHARDS = 5000, 5, 100  # where shard.count is not given


@dataclass
class ClusterJob:
    """A job that is requeued starts over, which is right, since the journal holds what is done."""

    config: dict[str, Any]
    count: int
    search_path: list[str]
    folder: Path  # of the logs and outcomes
    may_finish: bool = False  # whether the last shard to end writes the manifest

    def __call__(self, index: int | None) -> None:
        """Shard ``index``, or with None the finishing step. Leaves its outcome in ``folder``."""
        # submitit ignores SIGTERM. The workers do not, and the run would blame their deaths on the clips.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.path.extend(x for x in self.search_path if x not in sys.path)
        config = self.config | {"shard": {"index": index or 0, "count": self.count}}
        outcome = self.outcome_of(index)
        try:
            with showing_messages(), Progress() as progress:
                run = Run(build_settings(config))
                if index is None:
                    summary = Summary("run", run.root)
                    run.finish_if_last(summary, progress.of_clips)
                else:
                    summary = run.execute(progress.of_clips, may_finish=self.may_finish)
        except PreprocessError as error:
            write_state(outcome, {"error": str(error)})
            _exit_with(error)
        print_summary(summary)
        _leave_outcome(outcome, summary)
        # The process that launched the jobs may not have waited. If it has, it finds the export done, or its fault.
        try:
            with showing_messages():
                export_if_asked(run.settings, summary, is_shard=True)
        except PreprocessError as error:
            _exit_with(error)

    def outcome_of(self, index: int | None) -> Path:
        return self.folder / f"{FINISH if index is None else index}.json"


def _exit_with(error: PreprocessError) -> NoReturn:
    print(printable(f"error: {error}"), file=sys.stderr)
    sys.exit(error.exit_status)


def _leave_outcome(path: Path, summary: Summary) -> None:
    write_state(path, {"summary": vars(summary) | {"output_dir": None}})


def _new_log_folder(root: Path, kind: str) -> Path:
    """For one launch's logs and outcomes."""
    logs = root / STATE_FOLDER / kind
    logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs))
    folder.chmod(logs.stat().st_mode)
    return folder


def gather(root: Path, folder: Path, logs: list[Path]) -> Summary:
    *shard_logs, finisher_log = logs
    outcomes = [read_state(folder / f"{index}.json") for index in range(len(shard_logs))]
    last = read_state(folder / f"{FINISH}.json")
    summary = _state_of_directory(root, [last, *outcomes])
    seconds, failed = Counter[str](), []
    for index, (outcome, path) in enumerate(zip(outcomes, shard_logs, strict=True)):
        if shard := outcome.get("summary"):
            summary.done += shard["done"]
            summary.reused += shard["reused"]
            summary.rejected += shard["rejected"]
            summary.hours_done += shard["hours_done"]
            seconds.update(shard["stage_seconds"])
        else:
            failed.append(f"Shard {index} failed: {_failure(folder, str(index), outcome, path)}")
    summary.stage_seconds = dict(seconds)
    for told in (outcome.get("summary", {}) for outcome in (*outcomes, last)):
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


def _state_of_directory(root: Path, outcomes: list[dict[str, Any]]) -> Summary:
    """As told by the first of these jobs that finished the directory, without that job's own counts."""
    for told in (outcome.get("summary", {}) for outcome in outcomes):
        if told.get("finished") and read_info(root).get("finished"):
            totals = {name: told[name] for name in ("splits", "reasons", "hours", "funnel", "problem")}
            return Summary("run", root, finished=True, **totals)
    return Summary("run", root)


def _failure(folder: Path, name: str, outcome: dict[str, Any], log_file: Path) -> str:
    if "error" in outcome:
        return f"{outcome['error']} Log: {log_file}"
    if (folder / f"{name}{OUT_OF_TIME}").exists():
        remedy = "launcher.time" if name == FINISH else "launcher.time, launcher.max_requeues or shard.count"
        return f"it ran out of time and was not requeued again. Raise {remedy}. Log: {log_file}"
    if log_file.exists():
        if b"CANCELLED" in log_file.read_bytes()[-2000:]:  # Slurm's own last line
            return f"it was cancelled. Log: {log_file}"
        return f"it was cancelled, killed or crashed. Log: {log_file}"
    return "it never started, so it has no log. It was cancelled or refused, or a job that it depends on failed."


class Shards:
    """One launch. ``job(index)`` does a shard, in any process that sees the same disk."""

    def __init__(self, run: Run, job: ClusterJob, progress: Progress) -> None:
        self._run, self.job, self._progress = run, job, progress
        self.root, self.count, self.folder = run.root, job.count, job.folder
        # Of each shard, and last of the finishing step. A launcher whose logs lie elsewhere replaces them.
        self.logs = [self.folder / f"{name}.log" for name in (*range(self.count), FINISH)]
        places = (local_path(place) for source in run.corpus.places for place in source if place)
        self.inputs = [absolute(place) for place in places if place]  # the corpus's paths on a disk

    def show_progress(self) -> None:
        outcomes = (read_state(self.job.outcome_of(index)) for index in range(self.count))
        ended = [outcome["summary"] for outcome in outcomes if "summary" in outcome]
        running = []
        for writer in writer_folders(self.root):
            with contextlib.suppress(OSError):
                running.append(read_state(writer / liveness.ALIVE))
        share = (len(ended) + sum(x.get("share", 0) for x in running)) / self.count
        hours = sum(x["hours_done"] for x in ended) + sum(x.get("hours", 0) for x in running)
        self._progress.show(f"{len(ended)}/{self.count} shards", min(share, 1.0), hours)

    def finish(self) -> None:
        """Write the manifest in this process, unless a shard has left work undone."""
        outcome = Summary("run", self.root)
        self._run.finish_if_last(outcome)
        _leave_outcome(self.job.outcome_of(None), outcome)

    def summary(self) -> Summary:
        return gather(self.root, self.folder, self.logs)


class ShardLauncher(Launcher):
    """It checks the settings and reads the corpus here, so that a mistake shows at once and not in a log."""

    @abstractmethod
    def run_shards(self, shards: Shards) -> Summary:
        """Have ``shards.job`` called with each index below ``shards.count``, and have the directory finished."""

    def require_installed(self) -> None:
        """Raises ``SettingsError``."""

    def launch(self, settings: Settings, config: dict[str, Any], progress: Progress) -> Summary:
        if settings.device == "cuda:all":
            raise SettingsError(OWN_SHARDS)
        self.require_installed()
        if settings.shard.index is not None:
            raise SettingsError(f"launcher={self.name} submits every shard. Give shard.count, and no shard.index.")
        started = time.monotonic()
        first_shard = ShardSettings(index=0, count=settings.shard.count or 1)
        run = checked(Run(replace(settings, shard=first_shard), anew=True))
        _require_importable(run)
        count = _count_shards(run, settings.shard.count)
        folder = _new_log_folder(run.root, type(self).__name__.lower())
        save_divided(run.root, run.corpus, settings, count)
        search_path = [os.path.abspath(entry) for entry in sys.path]
        job = ClusterJob(config | {"output_dir": str(run.root)}, count, search_path, folder)
        summary = self.run_shards(Shards(run, job, progress))
        summary.elapsed = time.monotonic() - started
        return summary


def _require_importable(run: Run) -> None:
    for name, stage in run.recipe.stages.items():
        if type(stage).__module__ == "__main__":
            raise SettingsError(
                f"stages.{name} is defined in the running script, which the processes of the shards cannot import. "
                "Move it to a module of its own."
            )


def _count_shards(run: Run, wanted: int | None) -> int:
    corpus = run.corpus
    is_cut = len(run.recipe.pipelines) > 1
    each = _RECORDINGS_PER_SHARD if is_cut else _CLIPS_PER_SHARD
    count = wanted or min(math.ceil(len(corpus) / each), _MOST_SHARDS)
    containers = len(corpus.container_sizes)
    if corpus.container_sizes.total() == len(corpus) and count > containers:
        log.info("Each container goes to one shard, so this corpus has work for only %s.", counted(containers, "shard"))
        return containers
    if count > len(corpus):
        log.info("This corpus has clips for only %s.", counted(len(corpus), "shard"))
        return len(corpus)
    return count
