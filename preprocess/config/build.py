"""From a composed configuration to a run's settings."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from preprocess.config import recipes
from preprocess.config.effects import leaves
from preprocess.config.overrides import Override
from preprocess.corpus.sources import corpus_name
from preprocess.engine.settings import Settings
from preprocess.errors import SettingsError
from preprocess.store.provenance.command import Command
from preprocess.util.schema import build

COMMAND = "_command"  # the key under which a configuration carries its ``Command`` to the jobs of a cluster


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
