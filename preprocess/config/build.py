"""From a composed configuration to a run's settings."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from preprocess.config.effects import leaves
from preprocess.config.overrides import Override
from preprocess.corpus.sources import corpus_name
from preprocess.engine.settings import Settings
from preprocess.store.provenance.command import Command
from preprocess.util.schema import build

COMMAND = "_command"  # the key under which a configuration carries its ``Command`` to the jobs of a cluster


def build_settings(config: dict[str, Any]) -> Settings:
    settings = build(Settings, {key: value for key, value in config.items() if key != COMMAND}, "")
    default = Path("sup_data", corpus_name(settings.corpus), settings.name) if settings.output_dir is None else None
    settings = dataclasses.replace(settings, _command=config.get(COMMAND), _has_default_dir=default is not None)
    return dataclasses.replace(settings, output_dir=str(default or settings.output_dir))


def command_of(settings: Settings, overrides: Sequence[Override], options: Sequence[str]) -> Command:
    """One that does the whole run, although this process may be one shard of it."""
    left_out = ["output_dir", "action", "shard.index"]
    if settings.launcher.name == "local":
        left_out.append("shard.count")
    arguments = [override.argument for override in overrides if override.key not in left_out]
    values = {key: value for key, value in leaves(settings).items() if key not in left_out}
    return Command(os.getcwd(), [*options, *arguments], values)
