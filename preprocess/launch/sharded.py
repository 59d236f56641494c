"""What the launchers share that divide a run into shards, and have other processes do them."""

import logging
import math
import os
import sys
import time
from abc import abstractmethod
from dataclasses import replace
from typing import Any

from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.shards.divided import save_divided
from preprocess.errors import SettingsError
from preprocess.io.addresses import local_path
from preprocess.launch.jobs import FINISH, ClusterJob, gather, leave_outcome, new_log_folder, show_progress
from preprocess.launch.launcher import OWN_SHARDS, Launcher
from preprocess.util.paths import absolute
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_CLIPS_PER_SHARD, _RECORDINGS_PER_SHARD, _MOST_SHARDS = 5000, 5, 100  # where shard.count is not given


class Shards:
    """One launch. ``job(index)`` does a shard, in any process that sees the same disk."""

    def __init__(self, run: Run, job: ClusterJob, progress: Progress) -> None:
        self._run, self.job, self._progress = run, job, progress
        self.root, self.count, self.folder = run.root, job.count, job.results
        # Of each shard, and last of the finishing step. A launcher whose logs lie elsewhere replaces them.
        self.logs = [self.folder / f"{name}.log" for name in (*range(self.count), FINISH)]
        places = (local_path(place) for source in run.corpus.places for place in source if place)
        self.inputs = [absolute(place) for place in places if place]  # the corpus's paths on a disk

    def show_progress(self) -> None:
        show_progress(self.root, self.folder, self.count, self._progress.show)

    def finish(self) -> None:
        """Write the manifest in this process, unless a shard has left work undone."""
        outcome = Summary("run", self.root)
        self._run.finish_if_last(outcome)
        leave_outcome(self.job.outcome_of(None), outcome)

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
        run = Run(replace(settings, shard=first_shard), anew=True)
        _require_importable(run)
        count = _count_shards(run, settings.shard.count)
        folder = new_log_folder(run.root, type(self).__name__.lower())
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
