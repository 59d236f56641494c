"""Filling in what an older ``dataset.json`` does not say. The file itself changes only when a run writes it."""

import contextlib
from typing import Any

from preprocess.store.format.description import Info
from preprocess.store.format.output import FRAMES, NOT_TIME, SAMPLES, holds_counts
from preprocess.store.upgrade import added
from preprocess.store.upgrade.added import without_class
from preprocess.util.hashing import hash_value

_FOR_TEXT = ("tts", "tta", "amphion_tta", "amphion_vits", "nemo_fastpitch")


def fill_in_recipe(info: Info) -> None:
    """Give the recorded recipe the settings that its release lacked."""
    with contextlib.suppress(KeyError, TypeError, AttributeError):  # a damaged file is for its reader to report
        for name, stage in info["recipe"]["stages"].items():
            if stage["_target_"] == "preprocess.stages.Slice":  # it listed the segments that Cut makes
                stage["_target_"] = "preprocess.stages.Cut"
            for setting, value in added.stage_settings(_built_in_class(info, name)).items():
                stage.setdefault(setting, value)
        for setting, value in added.UNHASHED.items():
            info["recipe"].setdefault(setting, value)


def filled_made(info: Info, name: str) -> dict[str, Any]:
    """How a feature or field was made, in a form that is equal in any two directories that made it alike."""
    made = _outputs(info)[name]["made"]
    filled = {
        "settings": _with_absent(made["settings"], added.stage_values(made["code"])),
        "audio": _with_absent(made["audio"], added.stage_values(made["audio"].get("code", ""))),
        "inputs": {x: hash_value(filled_made(info, x)) for x in made["inputs"]},
    }
    return dict(made | filled)


def unnamed_stages(info: Info, stages: dict[str, tuple[str, str]]) -> dict[str, str]:
    """The first release knew a user's stage by its module alone, so only the recorded recipe tells its class.

    ``stages`` has each one's target and code. This gives the targets of those that made features here under a code
    without the class. ``dataset.json`` keeps them, since other shards and absent clips may be renewed much later.
    """
    found = {}
    with contextlib.suppress(KeyError, TypeError, AttributeError):  # a new directory, or a damaged file
        for name, (target, code) in stages.items():
            is_recorded = info["recipe"]["stages"].get(name, {}).get("_target_") == target
            made_here = is_recorded and without_class(code) != code and without_class(code) in _codes(info, name)
            if made_here or info.get("unnamed_stages", {}).get(name) == target:
                found[name] = target
    return found


def _with_absent(settings: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    return settings | {name: value for name, value in values.items() if name not in settings}


def _outputs(info: Info) -> dict[str, Any]:
    return dict(info["features"] | info.get("fields", {}))


def _codes(info: Info, stage: str) -> list[str]:
    return [x["made"]["code"] for x in _outputs(info).values() if x["stage"] == stage]


def _built_in_class(info: Info, stage: str) -> str:
    module, _, name = info["recipe"]["stages"][stage]["_target_"].rpartition(".")
    if module == "preprocess.stages":
        return str(name)
    # A user's class has a hash of its source after the built-in class and version, and a built-in part of it has none.
    codes = (code.split() for code in _codes(info, stage))
    return next((words[0] for words in codes if len(words) > 2), "")


def rate_of(name: str, info: Info) -> float | None:
    """The axis "samples" is at the recipe's rate."""
    entry = info["features"][name]
    is_audio = entry["rate"] is None and SAMPLES in entry["axes"][-1:]
    rate: float | None = info["grid"]["sample_rate"] if is_audio else entry["rate"]
    return rate


def durations_of(name: str, info: Info) -> str | None:
    """The first release named none, and its readers took ``<name>_durations``."""
    entry, implied = info["features"][name], info["features"].get(f"{name}_durations")
    if entry.get("durations"):
        return str(entry["durations"])
    has_own_steps = entry["axes"] and entry["axes"][-1] not in (FRAMES, *NOT_TIME)
    if has_own_steps and implied and holds_counts(implied["axes"], implied["dtype"]):
        return f"{name}_durations"
    return None


def needs_text(info: Info) -> bool:
    """Where it does not say whether its recipe is meant for text, the recipe's name must tell."""
    return bool(info["recipe"]["corpus"].get("needs_text", info["recipe"]["name"] in _FOR_TEXT))
