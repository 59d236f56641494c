"""How a stage enters fingerprints: its settings as JSON, and its code by version or, for a user's, by source."""

import sys
from typing import Any

import orjson

from preprocess.errors import SettingsError
from preprocess.stages.api import Stage
from preprocess.util.hashing import hash_value
from preprocess.util.targets import source_of


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("preprocess.")


def target_of(cls: type) -> str:
    """The ``_target_`` that builds ``cls``."""
    public = is_built_in(cls) and issubclass(cls, Stage)
    return f"{'preprocess.stages' if public else cls.__module__}.{cls.__qualname__}"


def code_identity(stage: Stage) -> str:
    """The nearest built-in class and its version, then a hash of any source of the user's, and last the class's name
    where that module holds several stages."""
    classes = [cls for cls in type(stage).__mro__ if issubclass(cls, Stage)]
    base = next(cls for cls in classes if is_built_in(cls))
    words = [base.__name__, str(base.version)]
    if own := [source_of(cls) for cls in classes if not is_built_in(cls)]:
        words.append(hash_value([own, stage.version]))
    if _shares_its_module(type(stage)):
        words.append(type(stage).__qualname__)
    return " ".join(words)


def _shares_its_module(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    if is_built_in(cls) or not hasattr(module, "__file__"):  # in a notebook, each class has its own hash
        return False
    stages = {x for x in vars(module).values() if isinstance(x, type) and Stage in x.__mro__}
    return any(x is not cls and x.__module__ == cls.__module__ for x in stages)


def plain_settings(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(orjson.loads(orjson.dumps(settings, default=_path_only, option=orjson.OPT_NON_STR_KEYS)))
    except TypeError as error:
        raise SettingsError(f"stages.{name} has a setting that JSON cannot hold ({error}). Use plain values.") from None


def _path_only(value: Any) -> str:
    return str(value.__fspath__())
