"""From a composed configuration to a run's settings, and to those of each job of a sweep."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from preprocess.config import recipes
from preprocess.config.effects import leaves
from preprocess.config.overrides import Override
from preprocess.corpus.sources import corpus_name
from preprocess.engine.settings import Settings, output_root
from preprocess.errors import SettingsError
from preprocess.store.provenance.command import Command
from preprocess.store.provenance.lineage import is_output_directory
from preprocess.util.schema import build

COMMAND = "_command"  # the key under which a configuration carries its ``Command`` to the jobs of a cluster
_NOT_OF_A_RUN = ("action", "export", "prune_absent")


def build_settings(config: dict[str, Any]) -> Settings:
    values = {key: value for key, value in config.items() if key != COMMAND}
    if isinstance(values.get("launcher"), dict):
        values["launcher"] = _with_target(values["launcher"])
    settings = dataclasses.replace(build(Settings, values, ""), _command=config.get(COMMAND))
    if settings.output_dir is not None:
        return settings
    default = Path("sup_data", corpus_name(settings.corpus), settings.name)
    return dataclasses.replace(settings, output_dir=str(default), _has_default_dir=True)


def _with_target(launcher: dict[str, Any]) -> dict[str, Any]:
    """A launcher's name is that of its YAML file and of its module."""
    if "_target_" in launcher:
        return launcher
    name = launcher.get("name", "local")
    recipes.require_option("launcher", name)
    if name == "local" and launcher.keys() - {"name"}:
        others = " or ".join(f"launcher={x}" for x in recipes.options("launcher") if x != "local")
        raise SettingsError(f"These launcher settings are for a cluster, and the run would be local. Add {others}.")
    return launcher | {"_target_": f"preprocess.launch.{name}.LAUNCHER"}


def command_of(settings: Settings, overrides: Sequence[Override], options: Sequence[str]) -> Command:
    """One that does the whole run, although this process may be one shard of it."""
    left_out = ["output_dir", "action", "shard.index"]
    if settings.launcher.is_local:
        left_out.append("shard.count")
    arguments = [override.argument for override in overrides if override.key not in left_out]
    values = {key: value for key, value in leaves(settings).items() if key not in left_out}
    return Command(os.getcwd(), [*options, *arguments], values)


def with_own_folders(configs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each run gets a numbered directory, and each export a numbered folder, unless the settings tell them apart.

    Jobs that differ only in what they do with a directory share it.
    """
    settings = [build_settings(config) for config in configs]  # every job is checked before the first
    runs = [{key: value for key, value in config.items() if key not in _NOT_OF_A_RUN} for config in configs]
    distinct = [run for number, run in enumerate(runs) if run not in runs[:number]]
    folders = [str(x.output_dir) for x in settings]
    only_reads = all(x.action not in ("run", "plan") and is_output_directory(output_root(x)) for x in settings)
    if len(set(folders)) < len(distinct) or (configs[0]["output_dir"] is None and not only_reads):
        folders = [os.path.join(folder, str(distinct.index(run))) for folder, run in zip(folders, runs, strict=True)]
    configs = [config | {"output_dir": folder} for config, folder in zip(configs, folders, strict=True)]

    paths = [x.export.path for x in settings]
    for number, (config, path) in enumerate(zip(configs, paths, strict=True)):
        if path and paths.count(path) > 1:
            config["export"] = config["export"] | {"path": f"{path.rstrip('/')}/{number}"}
    return configs
