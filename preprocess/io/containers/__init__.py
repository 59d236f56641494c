"""The kinds of container, which are told apart by their suffixes.

Each module here is one kind, with a table ``KINDS`` from suffix to class. An installed package adds one with an entry
point in the group ``preprocess.containers``, named after the suffix. A class is called with (container, member).
"""

import importlib
import pkgutil
from functools import cache, lru_cache
from typing import Any

from preprocess.errors import CorpusError

SEPARATOR = "::"
_GROUP = "preprocess.containers"


def split_source(source: str) -> tuple[str, str]:
    """The container and the member that ``source`` names, or (source, "") if it names no member."""
    at = source.find(SEPARATOR)
    while at >= 0:
        container, member = source[:at], source[at + len(SEPARATOR) :]
        if member and suffix_of(container):
            return container, member
        at = source.find(SEPARATOR, at + 1)
    return source, ""


@lru_cache(maxsize=4096)
def suffix_of(container: str) -> str:
    """The longest suffix of a known kind that the name ends in, in lower case, or ""."""
    return max(filter(container.lower().endswith, _kinds()), key=len, default="")


def is_table(container: str) -> bool:
    """Whether it is a Parquet or Arrow file, whose rows may hold audio or name files."""
    return suffix_of(container) in (".parquet", ".arrow")


def kind_of(container: str) -> Any:
    """The subclass of ``Location`` for the members of ``container``."""
    return _load(suffix_of(container))


@cache
def _kinds() -> dict[str, Any]:
    """Suffix -> a class, or an entry point that is not imported until a source needs it."""
    from importlib.metadata import entry_points

    kinds: dict[str, Any] = {}
    for module in pkgutil.iter_modules(__path__):
        kinds |= importlib.import_module(f"{__name__}.{module.name}").KINDS
    for point in entry_points(group=_GROUP):
        kinds["." + point.name.lower().removeprefix(".")] = point
    return kinds


@cache
def _load(suffix: str) -> Any:
    kind = _kinds()[suffix]
    if isinstance(kind, type):
        return kind
    try:
        return kind.load()
    except Exception as error:
        raise CorpusError(
            f"{kind.value}, which is installed to read {suffix} files, cannot be imported: {error}. "
            "Repair its package, or uninstall it."
        ) from error
