"""Where and with what a run works: its settings, resolved once against the machine."""

from functools import cached_property
from pathlib import Path

from preprocess.engine.settings import Settings
from preprocess.engine.shards.shard import find_shard
from preprocess.util.cores import usable_cpus
from preprocess.util.paths import absolute


class Resolved:
    def __init__(self, settings: Settings) -> None:
        self.root, self.shard, self.timeout = output_root(settings), find_shard(settings.shard), settings.timeout
        # A job that holds a GPU must not spend its hours on the CPU.
        self.device = "cuda" if settings.device == "auto" and settings.launcher.gpus else settings.device
        self._workers = settings.workers

    @cached_property
    def workers(self) -> int:
        """Counting the cores imports joblib, which a run with nothing to do can spare itself."""
        return usable_cpus() if self._workers == "auto" else self._workers


def output_root(settings: Settings) -> Path:
    assert settings.output_dir is not None
    return Path(absolute(settings.output_dir))
