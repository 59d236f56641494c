"""The ``keep`` rules, which choose among finished clips by their manifest rows."""

import dataclasses
import difflib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from preprocess.corpus.tables.roles import normal
from preprocess.engine.settings import KeepSettings
from preprocess.errors import SettingsError
from preprocess.stages.api.fields import how_to_get
from preprocess.store.format.rows import seconds_of
from preprocess.util.hashing import hash_value


@dataclass(frozen=True)
class Rule:
    name: str  # as it is typed, such as keep.min.duration=2
    field: str
    least: float = -math.inf
    most: float = math.inf
    allowed: tuple[str, ...] | None = None

    @property
    def step(self) -> str:
        """Its line in the funnel."""
        return f"dropped by {self.name}"

    @property
    def step_without_value(self) -> str:
        return f"dropped for having no {self.field}" + ("" if self.allowed else " that is a number")

    def check(self, row: Mapping[str, Any]) -> tuple[str, str] | None:
        """None if the clip passes, and else its line in the funnel and its reject's message."""
        value = self._value(row)
        number = _number(value)
        is_in_range = number is not None and self.least <= number <= self.most
        passes = self.matches(row) if self.allowed else is_in_range
        if passes:
            return None
        if value is None or value == "":
            return self.step_without_value, f"{row['id']} has no {self.field}, and {self.name} asks for one."
        has = f"{row['id']} has {self.field}={str(value)[:80]}"
        if not self.allowed and number is None:
            return self.step_without_value, f"{has}, which is not a number as {self.name} needs."
        return self.step, f"{has}, and is left out by {self.name}."

    def _value(self, row: Mapping[str, Any]) -> Any:
        """A limit on duration is meant for what a model hears, also where a stage has changed the speed."""
        return seconds_of(row) if self.field == "duration" else row.get(self.field)

    def matches(self, row: Mapping[str, Any]) -> list[str]:
        """The allowed values that the clip has. Text is compared as text, so the speakers 7 and 007 are two."""
        value = row.get(self.field)
        values = value if isinstance(value, list) and value else [value]
        found = []
        for x in values:
            is_number = isinstance(x, int | float) and not isinstance(x, bool)
            if (spelling := self._spellings.get(x if is_number else _text(x))) is not None:
                found.append(spelling)
        return found

    @cached_property
    def _spellings(self) -> dict[Any, str]:
        """Each allowed value, as text and as a number."""
        return {form: text for text in self.allowed or () for form in (text, _number(text))}


@dataclass(frozen=True, kw_only=True)
class BestRule(Rule):
    """The best so many hours of the clips that it has learnt from. Until then every clip with a number passes."""

    hours: float
    prefers_less: bool
    first_left_out: list[tuple[float, str]] = dataclasses.field(default_factory=list, compare=False)  # its rank, if any

    def learn(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """``rows`` are those that the other rules keep."""
        self.first_left_out.clear()
        seconds = 0.0
        for rank, length in sorted((self._rank(row), seconds_of(row)) for row in rows if not Rule.check(self, row)):
            seconds += length
            if seconds > 3600 * self.hours:
                self.first_left_out.append(rank)
                return

    def check(self, row: Mapping[str, Any]) -> tuple[str, str] | None:
        if without_value := super().check(row):
            return without_value
        if not self.first_left_out or self._rank(row) < self.first_left_out[0]:
            return None
        return self.step, f"{row['id']} has {self.field}={self._value(row)}, and better clips fill {self.name}."

    def _rank(self, row: Mapping[str, Any]) -> tuple[float, str]:
        """Equal clips go by a hash, since the order of their ids would favour the first speakers."""
        number = _number(self._value(row)) or 0.0
        return number if self.prefers_less else -number, hash_value(row["id"])


def rules_of(settings: KeepSettings, fields: Sequence[str], of_stages: Sequence[Rule]) -> list[Rule]:
    """In the order in which they judge. ``fields`` are all that the manifest may have."""
    rules = [Rule(f"keep.min.{x}={_text(n)}", x, least=n) for x, n in settings.min.items() if n is not None]
    rules += [Rule(f"keep.max.{x}={_text(n)}", x, most=n) for x, n in settings.max.items() if n is not None]
    for field, given in settings.one_of.items():
        if given is None:
            continue
        values = given if isinstance(given, list) else [given]
        if not values or any(isinstance(x, list | dict) for x in values):
            raise SettingsError(f"keep.one_of.{field}={given} must be a list of values, as in [a,b], or null.")
        texts = tuple(_text(x) for x in values)
        shown = ",".join(f'"{x}"' if "," in x else x for x in texts)
        rules.append(Rule(f"keep.one_of.{field}=[{shown}]", field, allowed=texts))
    rules += of_stages
    if hours := settings.best.hours:
        name, by = f"keep.best.hours={_text(hours)}", settings.best.by
        rules.append(BestRule(name, by.removeprefix("-"), hours=hours, prefers_less=by.startswith("-")))
    for rule in rules:
        _require_known(rule, fields)
    return rules


def _require_known(rule: Rule, fields: Sequence[str]) -> None:
    if rule.field == "speaker_id":
        raise SettingsError(f"{rule.name}: speakers are numbered after the rules are applied. Use keep.one_of.speaker.")
    if rule.field not in fields:
        name_it = "Give one of them as keep.best.by" if isinstance(rule, BestRule) else "Name one of them"
        plain = {normal(name): name for name in fields}
        close = "".join(f" Did you mean {plain[x]}?" for x in difflib.get_close_matches(normal(rule.field), plain, 1))
        raise SettingsError(
            f"{rule.name}: no clip can have the field {rule.field}.{close} The fields are: {', '.join(fields)}. "
            f"{name_it}, {how_to_get(rule.field) or 'add the stage that makes it'}, or set the rule to null."
        )


def _text(value: Any) -> str:
    text = "" if value is None else str(value).strip()
    if isinstance(value, float):
        return text.removesuffix(".0")
    return text.lower() if text.lower() in ("true", "false") else text


def _number(value: Any) -> float | None:
    """A table's cells are text, and a spreadsheet may have saved them with a decimal comma. "1,200" could be two."""
    if isinstance(value, str) and re.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*", value):
        return None
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return None
    return None if math.isnan(number) else number
