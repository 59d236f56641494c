"""From a plain dictionary to settings objects, checking every key and type against the dataclasses.

This does not use pydantic, which takes 0.09 s of CPU time to load and to make its validators for ``tts``. That would
add a tenth to every run with nothing to do.
"""

import contextlib
import dataclasses
import difflib
import inspect
import types
import typing
from collections import abc
from pathlib import Path
from typing import Any, Literal, TypeVar, Union

from preprocess.errors import PreprocessError, SettingsError
from preprocess.util.targets import Targeted, import_target

T = TypeVar("T")
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "null"}
_SPELT = {"true": True, "false": False, "null": None}
_TOO_LARGE = 1e18  # so that every number fits in 64 bits


class _Mismatch(Exception):
    pass


def build(cls: type[T], values: dict[str, Any], where: str) -> T:
    """An instance of the dataclass ``cls``. ``where`` is its key, for messages."""
    fields = {x.name: x for x in dataclasses.fields(cls) if x.init and not x.name.startswith("_")}  # type: ignore[arg-type]
    prefix = f"{where}." if where else ""
    for name in values.keys() - fields.keys():
        close = "".join(f" Did you mean {prefix}{x}?" for x in difflib.get_close_matches(str(name), fields, 1))
        known = ", ".join(fields) or "no settings; a class's own need a type, as in count: int = 3"
        raise SettingsError(f"{prefix}{name} is not a setting.{close} {where or 'The top level'} has: {known}.")
    for name, field in fields.items():
        if name not in values and field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise SettingsError(f"{prefix}{name} has no default. Give it a value.")
    try:
        hints = typing.get_type_hints(cls)
    except NameError:  # a user's class names a type that exists only for the type checker
        hints = {}
    arguments = {name: _required(hints.get(name, Any), value, prefix + name) for name, value in values.items()}
    try:
        return cls(**arguments)
    except PreprocessError:
        raise
    except (ValueError, TypeError) as error:
        raise SettingsError(f"{where}: {error}".removeprefix(": ")) from None


def _required(hint: Any, value: Any, where: str) -> Any:
    for form in (value, _as_spelt(value)):
        is_lone_number = hint == list[float] and type(form) in (int, float)
        with contextlib.suppress(_Mismatch):
            return _convert(hint, [form] if is_lone_number else form, where)
    if type(form) in (int, float) and abs(form) >= _TOO_LARGE:
        raise SettingsError(f"{where}={value} is too large for any setting. It must be {_describe(hint)}.")
    raise SettingsError(f"{where}={'null' if value is None else value} must be {_describe(hint)}.")


def _as_spelt(value: Any) -> Any:
    """The number, truth or null that a text spells, since ``${oc.env:NAME}`` gives only text."""
    if isinstance(value, list):
        return [_as_spelt(x) for x in value]
    if not isinstance(value, str):
        return value
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(value)
    return _SPELT.get(value.strip().lower(), value)


def _convert(hint: Any, value: Any, where: str) -> Any:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (Union, types.UnionType):
        return _one_of(inner, value, where)
    if origin is Literal:
        word = "none" if value is None and "none" in inner else value
        _require(word in inner)
        return word or inner[inner.index(word)]  # which tells False from 0
    if origin in (list, tuple, abc.Sequence) or hint in (list, tuple):
        items = _items(inner, value, where)
        return tuple(items) if tuple in (origin, hint) else items
    if origin in (dict, abc.Mapping):
        _require(isinstance(value, dict) or value is None)
        pairs = (value or {}).items()
        return {_required(inner[0], key, where): _required(inner[1], x, f"{where}.{key}") for key, x in pairs}
    if isinstance(hint, type) and issubclass(hint, Targeted):
        _require(isinstance(value, dict))
        return _build_target(hint, value, where)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        _require(isinstance(value, dict))
        return build(hint, value, where)
    return _scalar(hint, value)


def _require(fits: bool) -> None:
    if not fits:
        raise _Mismatch


def _one_of(options: tuple[Any, ...], value: Any, where: str) -> Any:
    """A number becomes text only where nothing else will take it."""
    for option in sorted(options, key=lambda x: x is str and not isinstance(value, str)):
        with contextlib.suppress(_Mismatch):
            return _convert(option, value, where)
    raise _Mismatch


def _items(inner: tuple[Any, ...], value: Any, where: str) -> list[Any]:
    if isinstance(value, str | int) and inner[:1] == (str,):  # one name stands for a list of it
        value = [value]
    _require(isinstance(value, list | tuple))
    each = inner[0] if len(inner) == 1 or Ellipsis in inner else Any
    return [_convert(each, item, f"{where}[{number}]") for number, item in enumerate(value)]


def _scalar(hint: Any, value: Any) -> Any:
    if hint in (int, float):
        _require(isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _TOO_LARGE)
        _require(hint is float or value == int(value))
        return hint(value)
    if hint in (str, Path):
        _require(isinstance(value, str | int | float | Path) and not isinstance(value, bool))
        return hint(str(value))
    _require(hint not in _WORDS or type(value) is hint)
    return value


def _describe(hint: Any) -> str:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (Union, types.UnionType):
        return " or ".join(map(_describe, inner))
    if origin is Literal:
        return ("one of " if len(inner) > 1 else "") + ", ".join(map(str, inner))
    if origin in (list, tuple, abc.Sequence):
        return "a list, as in [a,b]"
    if dataclasses.is_dataclass(hint):
        return f"given by its parts, such as .{dataclasses.fields(hint)[0].name}=VALUE"
    return _WORDS.get(hint, "a block of settings")


def _build_target(base: type, values: dict[str, Any], where: str) -> Any:
    if "_target_" not in values:
        raise SettingsError(
            f"{where} is not in the recipe. Check its spelling, or add it with {where}._target_=preprocess.stages.NAME."
        )
    cls = import_target(values["_target_"], where)
    extends_base = isinstance(cls, type) and issubclass(cls, base)
    if not extends_base or not hasattr(cls, "__dataclass_fields__"):
        remedy = " Put @dataclass(frozen=True) above it." if extends_base else ""
        raise SettingsError(
            f"{where}._target_={values['_target_']} must be a dataclass that extends a {base.__name__} class.{remedy}"
        )
    if inspect.isabstract(cls):
        raise SettingsError(f"{values['_target_']} lacks the method {min(cls.__abstractmethods__)}. Add it.")
    return build(cls, {name: value for name, value in values.items() if name != "_target_"}, where)
