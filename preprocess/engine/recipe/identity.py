"""How a stage's code enters fingerprints: a built-in by its name and version, a user's by its source."""

from preprocess.hashing import hash_value
from preprocess.stages.base import Stage
from preprocess.targets import source_of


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
