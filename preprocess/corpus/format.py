"""What a corpus format provides, and the registry of the files in ``formats``."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from preprocess.corpus.files.path import Path
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings


@dataclass(frozen=True)
class Format:
    """A module in ``formats`` defines one or more of these at its top level.

    ``find`` is given a file or folder and returns the listings or folders in it that ``read`` can take. With
    ``listed``, sources are as a listing spells them and are located afterwards; without, they are absolute and
    ``read`` also sets ``recording``. It notes in the ``Reading`` how it understood them. Formats are tried in the
    order of ``rank``. A folder that holds no listing and no loose audio is searched for files with the ``suffixes``.
    A format lists and opens files only through the ``Path`` that it is given, and so works in a bucket or an archive.
    """

    name: str
    rank: int
    find: Callable[[Path, SourceSettings], list[Path]]
    read: Callable[[Path, SourceSettings, Reading], Iterator[Item]]
    listed: bool = True
    suffixes: tuple[str, ...] = ()


@cache
def formats() -> dict[str, Format]:
    package = importlib.import_module(f"{__package__}.formats")
    modules = [importlib.import_module(f"{package.__name__}.{x.name}") for x in pkgutil.iter_modules(package.__path__)]
    found = {x for module in modules for x in vars(module).values() if isinstance(x, Format)}
    return {x.name: x for x in sorted(found, key=lambda x: x.rank)}
