"""The ``keep`` rules, which choose among finished clips by their manifest rows."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from preprocess.engine.settings import KeepSettings
from preprocess.errors import SettingsError


@dataclass(frozen=True)
class Rule:
    name: str  # as it is typed, such as keep.min.duration=2
    field: str
    least: float = -math.inf
    most: float = math.inf
    allowed: frozenset[str | float] | None = None

    def why_not(self, row: Mapping[str, Any]) -> str | None:
        """None if the clip passes. One that has no value cannot be shown to."""
        value = row.get(self.field)
        if self.allowed is not None:
            if any(self._allows(x) for x in (value if isinstance(value, list) and value else [value])):
                return None
        elif (number := _number(value)) is not None and self.least <= number <= self.most:
            return None
        if value is None or value == "":
            return f"{row['id']} has no {self.field}, and {self.name} asks for one."
        if self.allowed is None and _number(value) is None:
            return f"{row['id']} has {self.field}={str(value)[:80]}, which is not a number as {self.name} needs."
        return f"{row['id']} has {self.field}={str(value)[:80]}, and is left out by {self.name}."

    def _allows(self, value: Any) -> bool:
        """Text is compared as text, so the speakers 7 and 007 are two. A number equals any spelling of it."""
        assert self.allowed is not None
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value in self.allowed
        return _text(value) in self.allowed


def rules_of(settings: KeepSettings, fields: Sequence[str]) -> list[Rule]:
    """``fields`` are all that the manifest may have."""
    rules = [Rule(f"keep.min.{x}={_text(n)}", x, least=n) for x, n in settings.min.items() if n is not None]
    rules += [Rule(f"keep.max.{x}={_text(n)}", x, most=n) for x, n in settings.max.items() if n is not None]
    for field, given in settings.one_of.items():
        if given is None:
            continue
        values = given if isinstance(given, list) else [given]
        if not values or any(isinstance(x, list | dict) for x in values):
            raise SettingsError(f"keep.one_of.{field}={given} must be a list of values, as in [a,b], or null.")
        texts = [_text(x) for x in values]
        numbers = [n for x in texts if (n := _number(x)) is not None]
        rules.append(Rule(f"keep.one_of.{field}=[{','.join(texts)}]", field, allowed=frozenset([*texts, *numbers])))
    for rule in rules:
        _require_known(rule, fields)
    return rules


def _require_known(rule: Rule, fields: Sequence[str]) -> None:
    if rule.field == "speaker_id":
        raise SettingsError(f"{rule.name}: speakers are numbered after the rules are applied. Use keep.one_of.speaker.")
    if rule.field not in fields:
        close = "".join(f" Did you mean {x}?" for x in difflib.get_close_matches(rule.field, fields, 1))
        raise SettingsError(
            f"{rule.name}: no clip can have the field {rule.field}.{close} The fields are: {', '.join(fields)}. Name "
            "one of them, add the stage that makes it, or set the rule to null."
        )


def _text(value: Any) -> str:
    text = value.strip() if isinstance(value, str) else "" if value is None else str(value)
    if isinstance(value, float):
        return text.removesuffix(".0")
    return text.lower() if text.lower() in ("true", "false") else text


def _number(value: Any) -> float | None:
    """A table's cells are text, and a spreadsheet may have saved them with a decimal comma."""
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return None
    return None if math.isnan(number) else number
