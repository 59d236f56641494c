"""A recipe that comes from someone else must not choose what code is run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from preprocess import stages as built_in
from preprocess.errors import SettingsError

_TARGETS = {f"preprocess.stages.{name}" for name in dir(built_in)}


def require_built_in(stages: dict[str, dict[str, Any]], source: Path) -> None:
    if risk := risk_in(stages, source):
        raise SettingsError(
            f"{risk} If you trust the directory, pass trust_code=True; or leave its features out with features=[...]."
        )


def risk_in(stages: dict[str, dict[str, Any]], source: Path) -> str | None:
    for name, stage in stages.items():
        for target in _targets(stage):
            if target not in _TARGETS:
                return f"The stage {name} in {source} imports {target}, which can run any code."
        if stage.get("allow_pickle"):
            return f"The stage {name} in {source} loads pickled weights, which can run any code."
    return None


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if "_target_" in value:
            yield str(value["_target_"])
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _targets(inner)
