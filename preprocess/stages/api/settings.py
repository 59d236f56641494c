"""A stage's settings: what each affects, and the checks that stages make of them."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass
from functools import partial
from typing import Any

from preprocess.dsp.grid import Grid

GRID_SETTINGS = tuple(field.name for field in dataclasses.fields(Grid))
FRAMING = tuple(name for name in GRID_SETTINGS if name != "sample_rate")


@dataclass(frozen=True)
class Condition:
    """Something that may hold for a stage. ``as_typed`` says it as a user would set it, as in "trim=true"."""

    as_typed: str
    holds: Callable[[Any], object]

    def __call__(self, stage: Any) -> bool:
        return bool(self.holds(stage))


def setting(
    default: Any = MISSING,
    *,
    affects: bool | Sequence[str] | Callable[[Any], object] | None = None,
    needs: Condition | None = None,
) -> Any:
    """A dataclass field that ``affects`` all results, none, the named outputs, or what a function of the stage says.

    In a built-in stage, a command that sets it where what it ``needs`` does not hold is refused.
    """
    marks = {"is_setting": True, "affects": affects, "needs": needs}
    marks = {name: mark for name, mark in marks.items() if mark is not None}
    if isinstance(default, list | dict):
        return dataclasses.field(default_factory=partial(copy.deepcopy, default), metadata=marks)
    return dataclasses.field(default=default, metadata=marks)


def mark_of(stage: Any, field: str, mark: str) -> Any:
    """A subclass that gives a field another default keeps the field's marks."""
    for cls in type(stage).__mro__:
        declared = vars(cls).get("__dataclass_fields__", {}).get(field)
        if declared and mark in declared.metadata:
            return declared.metadata[mark]
    return None


def settings_of(settings: Any) -> dict[str, Any]:
    """A dataclass's settings. Fields that start with "_" hold what ``resolve`` worked out, and are not settings."""
    return {x.name: getattr(settings, x.name) for x in dataclasses.fields(settings) if not x.name.startswith("_")}


def effects_of(stage: Any) -> dict[str, bool | Sequence[str]]:
    """For each field that bears on the results: True, or the names of the only outputs that it bears on."""
    effects: dict[str, bool | Sequence[str]] = {}
    for field in dataclasses.fields(stage):
        if field.name.startswith("_") and not mark_of(stage, field.name, "is_setting"):
            continue
        affects = mark_of(stage, field.name, "affects")
        if affects is None:
            affects = True
        elif callable(affects):
            affects = affects(stage)
        if affects:
            effects[field.name] = affects if isinstance(affects, list | tuple) else True
    return effects


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_positive(stage: Any, *names: str) -> None:
    for name in names:
        value = getattr(stage, name)
        require(value is None or value > 0, f"{name}={value} must be above 0")
