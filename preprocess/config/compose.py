"""Composing ``conf/config.yaml``, a recipe and overrides into one plain dictionary."""

import copy
import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from preprocess.config import recipes
from preprocess.config.overrides import Override
from preprocess.errors import SettingsError
from preprocess.util import resources
from preprocess.util.hashing import hash_file


def compose(overrides: Sequence[Override], folders: Sequence[str | Path] = ()) -> dict[str, Any]:
    """Any key may be set here, with or without "+"; ``build`` refuses those that are not settings."""
    from hydra.errors import HydraException
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    chosen = {x.key: x.value for x in overrides if x.key in ("recipe", *recipes.GROUPS)}
    try:
        config = _with_hydra(chosen, recipes.search_path(folders))
        OmegaConf.set_struct(config, False)
        _lift_rules_of_dropped_stages(config, overrides)
        for override in (x for x in overrides if x.key not in chosen):
            _apply(config, override)
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    except (HydraException, OmegaConfBaseException) as error:
        cause = " ".join(str(error.__cause__ or error).split("\n")[:2])
        raise SettingsError(
            f"The settings cannot be put together: {' '.join(cause.split())}. Check the recipe."
        ) from None


def _with_hydra(chosen: dict[str, Any], folders: list[Path]) -> Any:
    arguments, name = [], None
    for group in (x for x in recipes.GROUPS if x in chosen):
        recipes.require_option(group, chosen[group])
        arguments.append(f"{group}={chosen[group]}")
    if chosen.get("recipe"):
        path = recipes.find(chosen["recipe"], folders)
        name = path.stem
        arguments.append(f"+recipe={recipes.register(path, folders)}")
    conf_files = tuple(map(hash_file, sorted(resources.CONF.rglob("*.yaml"))))
    config = copy.deepcopy(_composed(tuple(arguments), conf_files))
    config.name = config.name or name or "custom"
    return config


@lru_cache(maxsize=16)
def _composed(arguments: tuple[str, ...], conf_files: tuple[str, ...]) -> Any:
    """Hydra takes longer than a small run does, and a sweep asks again and again. ``conf_files`` keeps it current."""
    import hydra
    from hydra.core.global_hydra import GlobalHydra

    # The caller may be a Hydra application itself, whose state must come back as it was.
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(resources.CONF), version_base="1.3"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return hydra.compose("config", list(arguments))
    finally:
        GlobalHydra.instance().hydra = theirs


def _lift_rules_of_dropped_stages(config: Any, overrides: Sequence[Override]) -> None:
    """The recipe's limits on a score go with the stage that makes it. One that is typed is applied later, and stays."""
    for key in (x.key for x in overrides if x.value is None and x.key.startswith("stages.")):
        from preprocess.stages.api.fields import fields_of

        for field in fields_of(key.removeprefix("stages.")):
            for limits in map((config.get("keep") or {}).get, ("min", "max")):
                if limits and field in limits:
                    limits[field] = None


def _apply(config: Any, override: Override) -> None:
    from omegaconf import OmegaConf

    parent_key, _, last = override.key.rpartition(".")
    if override.key.startswith("stages."):
        _require_stage_to_drop(config.get("stages") or {}, override)
    if override.delete and parent_key != "stages":
        parent = OmegaConf.select(config, parent_key) if parent_key else config
        if not OmegaConf.is_dict(parent) or last not in parent:
            raise SettingsError(f"~{override.key} removes nothing, since the recipe does not set it. Leave it out.")
        del parent[last]
    else:
        OmegaConf.update(config, override.key, override.value, merge=isinstance(override.value, dict))


def _require_stage_to_drop(stages: Any, override: Override) -> None:
    _, name, *setting = override.key.split(".")
    is_whole_stage = not setting
    drops = override.delete or (is_whole_stage and not isinstance(override.value, dict))
    if drops and name not in stages:
        raise SettingsError(f"The recipe has no stage {name} to drop. Its stages are: {', '.join(stages)}.")
