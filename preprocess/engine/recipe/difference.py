"""Saying in words why an output is stale."""

from typing import Any

from preprocess.store.upgrade.added import stage_values


def difference(old: dict[str, Any], new: dict[str, Any]) -> str:
    """Why two descriptions of an output have different fingerprints."""
    changes = []
    unrecorded = {
        "settings": stage_values(old["made"]["code"]),
        "audio": stage_values(old["made"]["audio"].get("code", "")),
    }
    for part, values in unrecorded.items():
        now = new["made"][part]
        was = {name: value for name, value in values.items() if name in now} | old["made"][part]
        changes += [f"{x} {_shown(was.get(x))} -> {_shown(now.get(x))}" for x in now | was if was.get(x) != now.get(x)]
    if old["made"]["code"] != new["made"]["code"]:
        changes.append("the stage's code changed")
    if old["made"].get("rounded_to") != new["made"].get("rounded_to"):
        changes.append("layout.float changed")
    if old["made"].get("fitted") != new["made"].get("fitted"):
        changes.append("the stage's fitted file changed")
    changes += [
        f"its input {x} changed" for x, key in new["made"]["inputs"].items() if old["made"]["inputs"].get(x) != key
    ]
    if not changes and old["fingerprint"] != new["fingerprint"]:
        changes.append("its type changed, or a setting's, as from 25 to 25.0")
    return ", ".join(changes) or "it is stored in another form or layout"


def _shown(value: object) -> str:
    if value is None:
        return "null"
    return f"{value:g}" if isinstance(value, float) else str(value)
