"""Filling in what an older ``dataset.json`` does not say. The file itself changes only when a run writes it."""

import contextlib
from typing import Any

from preprocess.store.upgrade import added
from preprocess.util.hashing import hash_value

UNNAMED = "unnamed_stages"


def fill_in_recipe(info: dict[str, Any]) -> None:
    """Give the recorded recipe the settings that its release lacked."""
    with contextlib.suppress(KeyError, TypeError, AttributeError):  # a damaged file is for its reader to report
        for name, stage in info["recipe"]["stages"].items():
            for setting, value in added.stage_values(_built_in_class(info, name)).items():
                stage.setdefault(setting, value)
        of_recipe = {row.name: row.value for row in added.ADDED if row.owner == added.RECIPE}
        for key, value in (of_recipe | added.UNHASHED).items():
            section, _, setting = key.rpartition(".")
            (info["recipe"][section] if section else info["recipe"]).setdefault(setting, value)


def filled_made(info: dict[str, Any], name: str) -> dict[str, Any]:
    """How a feature or field was made, in a form that is equal in any two directories that made it alike."""
    made = _outputs(info)[name]["made"]
    filled = {
        "settings": _with_absent(made["settings"], added.stage_values(made["code"])),
        "audio": _with_absent(made["audio"], added.audio_values(made["audio"])),
        "inputs": {x: hash_value(filled_made(info, x)) for x in made["inputs"]},
    }
    return dict(made | filled)


def unnamed_stages(info: dict[str, Any], stages: dict[str, tuple[str, str]]) -> dict[str, str]:
    """The first release knew a user's stage by its module alone, so only the recorded recipe tells its class.

    ``stages`` has each one's target, and its code without the class. This gives the targets of those that made features
    here under that code. ``dataset.json`` keeps them, since other shards and absent clips may be renewed much later.
    """
    found = {}
    with contextlib.suppress(KeyError, TypeError, AttributeError):  # a new directory, or a damaged file
        for name, (target, code) in stages.items():
            made_here = info["recipe"]["stages"].get(name, {}).get("_target_") == target and code in _codes(info, name)
            if made_here or info.get(UNNAMED, {}).get(name) == target:
                found[name] = target
    return found


def _with_absent(settings: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    return settings | {name: value for name, value in values.items() if name not in settings}


def _outputs(info: dict[str, Any]) -> dict[str, Any]:
    return dict(info["features"] | info.get("fields", {}))


def _codes(info: dict[str, Any], stage: str) -> list[str]:
    """Those of a stage's outputs. A stage that only shapes the audio has its code in the outputs of the others."""
    outputs = _outputs(info).values()
    own = [x["made"]["code"] for x in outputs if x["stage"] == stage]
    if own or stage not in info["shaped_by"]:
        return own
    return [x["made"]["audio"].get("code", "") for x in outputs]


def _built_in_class(info: dict[str, Any], stage: str) -> str:
    module, _, name = info["recipe"]["stages"][stage]["_target_"].rpartition(".")
    if module == "preprocess.stages":
        return str(name)
    # A user's class has a hash of its source after the built-in class and version, and a built-in part of it has none.
    codes = (code.split() for code in _codes(info, stage))
    return next((words[0] for words in codes if len(words) > 2), "")
