"""Refusing the settings that an action would pass over."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from preprocess.engine.recipe.identity import target_of
from preprocess.engine.settings import Settings, output_root
from preprocess.errors import SettingsError
from preprocess.io.addresses import is_address
from preprocess.stages.api import settings_of
from preprocess.store.format.info import read_info
from preprocess.store.provenance.command import Command
from preprocess.util.paths import absolute
from preprocess.util.targets import Targeted

# The other actions run in this one process on the CPU, so these values hold for them.
_ONE_PROCESS = {"workers": (0, 1), "device": ("cpu",)}
_PLACES = "corpus.path", "corpus.root"
_UNKNOWN = object()


def leaves(settings: Any, key: str = "") -> dict[str, Any]:
    """Every value by its dotted key, as JSON would hold it. A stage that is dropped has None."""
    if dataclasses.is_dataclass(settings):
        kind = type(settings)
        settings = settings_of(settings)
        if issubclass(kind, Targeted):
            settings["_target_"] = target_of(kind)
    if isinstance(settings, Mapping):
        prefix = key and f"{key}."
        return {name: x for part, value in settings.items() for name, x in leaves(value, f"{prefix}{part}").items()}
    if isinstance(settings, list | tuple):
        return {key: [leaves(x) if dataclasses.is_dataclass(x) or isinstance(x, Mapping) else x for x in settings]}
    return {key: os.fspath(settings) if isinstance(settings, os.PathLike) else settings}


def require_effect(settings: Settings) -> None:
    """Those that no stage of a run uses are found once its recipe is resolved."""
    command, usual = settings._command, leaves(Settings())
    assert command is not None
    for key in (key for key, value in command.settings.items() if command.sets(key) and value != usual.get(key)):
        if key == "prune_absent" and settings.action != "prune":
            raise SettingsError(f"{key} has no effect without action=prune. Add that, or leave it out.")
        if key.startswith("export.") and not settings.export.format and settings.action != "export":
            raise SettingsError(f"{key} has no effect without export.format. Add that, or leave it out.")
    if settings.action in ("run", "plan"):
        return
    if not settings.launcher.is_local or settings.shard.index or (settings.shard.count or 1) > 1:
        raise SettingsError(
            f"The launcher and shard settings have no effect on action={settings.action}, which works in this one "
            "process. Leave them out."
        )
    _require_as_made(settings, command, usual)


def _require_as_made(settings: Settings, command: Command, usual: dict[str, Any]) -> None:
    """For an action that reads a finished directory."""
    root = output_root(settings)
    info = read_info(root)
    if not info.get("finished"):  # which the action itself reports
        return
    made = Command.of(root)
    for key, value in command.settings.items():
        is_usual = key == "name" or value == usual.get(key, _UNKNOWN)
        if (is_usual and not command.sets(key)) or _is_for_reading(key, value, settings.action):
            continue
        agrees = _is_as_commanded(key, command, made) if made else _is_as_described(key, command, info["recipe"])
        if not agrees:
            raise SettingsError(_refusal(key, settings, is_typed=command.sets(key)))


def _is_for_reading(key: str, value: Any, action: str) -> bool:
    """Whether an action that reads a finished directory has a use for it, or does as it says anyway."""
    if key in _PLACES and is_address(value or ""):  # it lets recordings be read from there
        return True
    if key.startswith("export."):
        return action == "export"
    return key.partition(".")[0] in ("prune_absent", "launcher") or value in _ONE_PROCESS.get(key, ())


def _is_as_commanded(key: str, command: Command, made: Command) -> bool:
    """A run's own command may be repeated with another action, and so may its recipe without what it replaced there."""
    if not command.sets(key) and made.sets(key):
        return True
    ours, theirs = command.settings[key], made.settings.get(key)
    if key in _PLACES and ours and theirs:
        return bool(ours == theirs) or absolute(ours) == absolute(os.path.join(made.folder, os.path.expanduser(theirs)))
    return _is_among(key, ours, made.settings)


def _is_as_described(key: str, command: Command, recipe: dict[str, Any]) -> bool:
    """For a directory that has only dataset.json to go by, which lacks some settings and fills in open ones."""
    if not command.sets(key) and command.settings["name"] == recipe["name"]:
        return True
    is_unknown = key.partition(".")[0] not in recipe or key == "layout._target_"
    is_open = command.settings[key] is None and key.count(".") > 1
    return is_unknown or is_open or _is_among(key, command.settings[key], leaves(recipe))


def _is_among(key: str, value: Any, made: Mapping[str, Any]) -> bool:
    is_dropped_only_now = value is None and any(name.startswith(f"{key}.") for name in made)
    return bool(value == made.get(key)) and not is_dropped_only_now


def _refusal(key: str, settings: Settings, *, is_typed: bool) -> str:
    exports = settings.action == "export"
    what = "an export, which writes" if exports else f"action={settings.action}, which takes"
    if key in ("workers", "device", "timeout", "max_failed"):
        return f"{key} has no effect on action={settings.action}, which runs no stage. Leave it out."
    remedy = f"Run the recipe with that setting first, or leave out {'the setting' if is_typed else '+recipe'}."
    if exports and key == "sample_rate":
        remedy += " To change only the exported audio, set export.sample_rate."
    return f"{key} has no effect on {what} {output_root(settings)} as it was made. {remedy}"
