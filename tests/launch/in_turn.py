"""A whole launcher, which does the shards one after another."""

from dataclasses import dataclass
from functools import partial

from preprocess.launch.sharded import ShardLauncher
from preprocess.util.subprocesses import start_process


@dataclass(frozen=True, kw_only=True)
class InTurn(ShardLauncher):
    lost: int | None = None  # a shard that is never started

    def run_shards(self, shards):
        for index in range(shards.count):
            if index != self.lost:
                with open(shards.logs[index], "wb") as log:
                    start_process(partial(shards.job, index), log, log).wait()
                shards.show_progress()
        shards.finish()
        return shards.summary()
