"""Code that a recipe names by ``_target_``: importing it, and knowing when it has changed."""

import importlib
import inspect
import linecache
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from preprocess.errors import SettingsError
from preprocess.util.hashing import hash_file, hash_value
from preprocess.util.paths import slashed

_first_seen: dict[object, str] = {}


class Targeted:
    """A base whose subclass is chosen by a ``_target_`` in the settings."""


def import_target(target: str, where: str) -> Any:
    module, _, name = str(target).rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:  # the user's module may raise anything
        raise SettingsError(
            f"{where}._target_={target} cannot be imported ({type(error).__name__}: {error}). Give module.Class, with "
            "the module beside the recipe, in the current folder or installed."
        ) from None


def source_of(thing: object) -> str:
    """A hash of the module that defines a class or function, helpers included; in a notebook, of its bytecode."""
    module = sys.modules.get(getattr(thing, "__module__", ""))
    try:
        linecache.checkcache(getattr(module, "__file__", ""))
        source = hash_value(inspect.getsource(module))  # type: ignore[arg-type]
    except (OSError, TypeError):
        return hash_value(list(_bytecode(thing, set())))
    if _first_seen.setdefault(thing, source) != source:
        raise SettingsError(
            f"{getattr(module, '__file__', thing)} has changed since this process imported it, so results would be "
            "recorded as the new code's. Reload the module, or restart Python."
        )
    return source


def _bytecode(thing: object, seen: set[int]) -> Iterator[str]:
    """The code and constants of ``thing``, and of what it names in its own namespace."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    thing = getattr(thing, "fget", None) or getattr(thing, "__func__", thing)
    if isinstance(thing, type):
        for name, member in vars(thing).items():
            if not name.startswith(("__", "_abc")) or name in ("__init__", "__call__", "__post_init__"):
                yield from _bytecode(member, seen)
    elif inspect.isfunction(thing):
        yield from _bytecode(thing.__code__, seen)
        for value in (thing.__globals__.get(name) for name in thing.__code__.co_names):
            if getattr(value, "__module__", thing.__module__) == thing.__module__ and not inspect.ismodule(value):
                yield from _bytecode(value, seen)
    elif isinstance(thing, CodeType):
        yield thing.co_code.hex() + " ".join(thing.co_names)
        for constant in thing.co_consts:
            yield from _bytecode(constant, seen)
    elif isinstance(thing, frozenset | set):
        yield repr(sorted(map(repr, thing)))
    elif " at 0x" not in (text := repr(thing)):
        yield text


def contents_of(value: Any, where: str) -> Any:
    """``value`` with each target's source, and each named file or folder, replaced by its hash."""
    if isinstance(value, list):
        return [contents_of(x, where) for x in value]
    if isinstance(value, dict):
        hashed = {name: contents_of(x, f"{where}.{name}") for name, x in value.items() if name != "_target_"}
        if "_target_" in value:
            hashed["_target_"] = f"{value['_target_']} {source_of(import_target(value['_target_'], where))}"
        return hashed
    if isinstance(value, str) and os.path.isfile(value):
        return hash_file(value)
    if isinstance(value, str) and os.path.isdir(value) and "/" in slashed(value):
        files = [path for path in sorted(Path(value).rglob("*")) if path.is_file()]
        return hash_value([(slashed(path.relative_to(value)), hash_file(path)) for path in files])
    return value
