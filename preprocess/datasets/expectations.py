"""Refusing a directory that was not made as a model expects."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from preprocess.dsp.mel import MEL_PRESETS
from preprocess.errors import DirectoryError, SettingsError
from preprocess.store.directory import Directory
from preprocess.store.upgrade.described import filled_made


def require_expected(data: Directory, expect: Mapping[str, Any]) -> None:
    """Keys are those of a recipe, with or without "stages.". A preset stands for each of its settings."""
    recipe = data.info["recipe"]
    actual = dict(_flat({**data.info["grid"], **recipe["stages"]}))
    expected = {key.removeprefix("stages."): value for key, value in _flat(expect)}
    for key in [x for x in expected if x.endswith(".preset")]:
        if expected[key] not in MEL_PRESETS:
            raise SettingsError(f"{key}={expected[key]} is not a preset. They are: {', '.join(MEL_PRESETS)}.")
    for key, value in expected.items():
        if key not in actual:
            raise DirectoryError(
                f"{key} is expected, and {data.root} has no such setting. Check its name and the recipe."
            )
        stage, _, setting = key.rpartition(".")
        implied = {f"{stage}.{x}": y for x, y in MEL_PRESETS[value].items()} if setting == "preset" else {key: value}
        for field, wanted in implied.items():
            if (field == key or field not in expected) and not _same(actual[field], wanted):
                because = "" if field == key else f" ({key}={value}, where it has {actual[key]})"
                raise DirectoryError(
                    f"{data.root} has {field}={actual[field]}, and {wanted} is expected{because}. Run its recipe "
                    "again with that setting; only what depends on it is redone."
                )


def require_alike(first: Directory, other: Directory, features: list[str]) -> None:
    """Directories are one set only if each feature was made the same way in all."""
    for name in features:
        ours, theirs = _how_made(first, name), _how_made(other, name)
        for field in ours | theirs:
            if ours.get(field) != theirs.get(field):
                raise DirectoryError(
                    f"{name}.{field} is {ours.get(field)} in {first.root} and {theirs.get(field)} in {other.root}. "
                    "Make both with the same settings, or leave the feature out."
                )


def _how_made(data: Directory, feature: str) -> dict[str, Any]:
    made = filled_made(data.info, feature)
    beside_settings = {key: made.get(key) for key in ("audio", "inputs", "code", "fitted", "rounded_to")}
    return {**made["settings"], **dict(_flat(beside_settings))}


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _same(actual: Any, wanted: Any) -> bool:
    numbers = isinstance(actual, float) and isinstance(wanted, int | float)
    return math.isclose(actual, wanted, rel_tol=1e-5) if numbers else bool(actual == wanted)
