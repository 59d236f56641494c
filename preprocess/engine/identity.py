"""How a stage's code enters fingerprints: a built-in by its name and version, a user's by its source."""

import inspect
import sys
from collections.abc import Iterator
from types import CodeType

from preprocess.hashing import hash_value
from preprocess.stages.base import Stage


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("preprocess.")


def target_of(cls: type) -> str:
    """The ``_target_`` that builds ``cls``."""
    public = is_built_in(cls) and issubclass(cls, Stage)
    return f"{'preprocess.stages' if public else cls.__module__}.{cls.__qualname__}"


def code_identity(stage: Stage) -> str:
    classes = [cls for cls in type(stage).__mro__ if issubclass(cls, Stage)]
    own = [source_of(cls) for cls in classes if not is_built_in(cls)]
    base = next(cls for cls in classes if is_built_in(cls))
    return f"{base.__name__} {base.version}" + (f" {hash_value([own, stage.version])}" if own else "")


def source_of(thing: object) -> str:
    """A hash of the module that defines a class or function, helpers included; in a notebook, of its bytecode."""
    module = sys.modules.get(getattr(thing, "__module__", ""))
    try:
        return hash_value(inspect.getsource(module))  # type: ignore[arg-type]
    except (OSError, TypeError):
        return hash_value(list(_bytecode(thing, set())))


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
