"""``launcher=local``, the default: the run stays on this machine."""

from dataclasses import replace
from typing import Any

from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.shards.shard import find_shard
from preprocess.errors import SettingsError
from preprocess.launch.exporting import checked
from preprocess.launch.launcher import OWN_SHARDS, Launcher


class Local(Launcher):
    is_local = True

    def launch(self, settings: Settings, config: dict[str, Any], progress: Progress) -> Summary:
        if settings.device == "cuda:all":
            from preprocess.launch import gpus

            if find_shard(settings.shard).count > 1:
                raise SettingsError(OWN_SHARDS)
            devices = gpus.visible_gpus()
            if len(devices) > 1:
                on_each = replace(settings, device=devices[0], shard=ShardSettings(count=len(devices)))
                return gpus.Gpus(devices=devices).launch(on_each, config, progress)
            settings = replace(settings, device=devices[0])
        return checked(Run(settings)).execute(progress.of_clips)


LAUNCHER = Local
