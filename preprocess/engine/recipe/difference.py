"""Saying in words why an output is stale."""

from typing import Any

from preprocess.store.format.description import Described
from preprocess.store.upgrade.added import stage_values


def difference(old: Described, new: Described) -> str:
    """Why two descriptions of an output have different fingerprints."""
    was, now = old["made"], new["made"]
    former, present = (made["code"].partition(" ")[0] for made in (was, now))
    if former != present:  # their settings have nothing to do with each other
        return f"it is now made by {present} instead of {former}"
    changes = _changes(was["settings"], now["settings"], was["code"])
    changes += _changes(was["audio"], now["audio"], was["audio"].get("code", ""))
    if was["code"] != now["code"]:
        changes.append("the stage's code changed")
    if was.get("rounded_to") != now.get("rounded_to"):
        changes.append("layout.float changed")
    if was.get("fitted") != now.get("fitted"):
        changes.append("the stage's fitted file changed")
    changes += [f"its input {x} changed" for x, key in now["inputs"].items() if was["inputs"].get(x) != key]
    if not changes and old["fingerprint"] != new["fingerprint"]:
        changes.append("its type changed, or a setting's, as from 25 to 25.0")
    return ", ".join(changes) or "it is stored in another form or layout"


def _changes(was: dict[str, Any], now: dict[str, Any], code: str) -> list[str]:
    was = {name: value for name, value in stage_values(code).items() if name in now} | was
    return [f"{x} {_shown(was.get(x))} -> {_shown(now.get(x))}" for x in now | was if was.get(x) != now.get(x)]


def _shown(value: object) -> str:
    if value is None:
        return "null"
    return f"{value:g}" if isinstance(value, float) else str(value)
