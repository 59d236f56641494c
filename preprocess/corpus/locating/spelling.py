"""One path as a listing spells it: tidying it, and finding what it means below a given folder."""

import os
import posixpath
import unicodedata
from itertools import chain

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import AUDIO_EXTENSIONS, is_audio_name
from preprocess.corpus.item import Item, unsupported
from preprocess.corpus.settings import SourceSettings
from preprocess.io.addresses import NOT_ALLOWED, is_address, is_within, without_secrets
from preprocess.io.containers import SEPARATOR, split_source
from preprocess.util.paths import is_rooted, slashed

_EXTENSIONS = (*AUDIO_EXTENSIONS, ".WAV", ".MP3", ".FLAC")  # for a name that has none


def cleaned(item: Item, listing: Path, settings: SourceSettings) -> Item:
    if item.problem:
        return item
    name = slashed(item.source.removeprefix("file://"))
    if settings.strip_prefix:
        prefix = settings.strip_prefix.replace("\\", "/")
        with_slashes = name.replace("\\", "/")
        if with_slashes.startswith(prefix):
            name = with_slashes.removeprefix(prefix).lstrip("/")
    if is_address(name) and not _is_given(name, listing):
        plain = without_secrets(item.source)
        return Item(plain, item.id or plain, problem=("unsupported_source", f"{listing}: {plain} {NOT_ALLOWED}"))
    if "\0" in name:
        return unsupported(listing, item.id or name, name, "is no file name")
    if "\\" in name and not joined(name, listing.root or listing.parent).exists():
        name = name.replace("\\", "/")
    name, member = split_source(name)
    if is_address(name):
        item.source = str(listing.named(name))
    else:
        item.source = slashed(os.path.normpath(os.path.expanduser(name) if name.startswith("~/") else name))
    if member:  # tidied apart, so that ".." in a member cannot lead to another file
        item.source += SEPARATOR + posixpath.normpath(member)
    return item


def _is_given(address: str, listing: Path) -> bool:
    """Whether it lies below this corpus's ``corpus.path`` or ``corpus.root``."""
    file, _ = split_source(address)
    tree = listing.named(file).tree
    return tree is not None and is_within(file, tree.prefix.rstrip("/"))


def is_absolute(name: str, base: Path) -> bool:
    """Whether it is a path from the root of the disk, or an address that may be opened."""
    return is_rooted(name) or (is_address(name) and _is_given(name, base))


def file_named(name: str, base: Path) -> tuple[Path, str]:
    """The file that ``name`` means, and the member's name if it is one. A real file of the whole name comes first."""
    container_name, member = split_source(name)
    if not member:
        return _completed(name, base), ""
    container = _as_stored(joined(container_name, base))
    whole = container.at(container.inner + SEPARATOR + member)
    if whole.lexists():
        return whole, ""
    if not member.startswith("../") and not container.is_file():
        loose = _completed(name, base)
        if loose.is_file():
            return loose, ""
    return container, member


def joined(name: str, base: Path) -> Path:
    if is_absolute(name, base):
        return base.named(slashed(os.path.normpath(name)) if is_rooted(name) and ".." in name else name)
    if ".." in name:
        return base.at(os.path.normpath(os.path.join(base.resolve().inner, name)))
    return base.at(f"{base.inner.rstrip('/')}/{name}")


def _completed(name: str, base: Path) -> Path:
    """The file system is asked only where the name may be incomplete or spelt otherwise."""
    path = joined(name, base)
    if is_audio_name(name):
        if name.isascii():
            return path
        stored = _as_stored(path)
        return stored if stored.is_file() else path
    stored = path if name.isascii() else _as_stored(path)
    guesses = (x + extension for extension in _EXTENSIONS for x in (path.inner, *_forms(path.inner)))
    found = filter(Path.is_file, chain([stored], map(path.at, guesses)))
    return next(found, None) or path.at(path.inner + _EXTENSIONS[0])


def _forms(name: str) -> list[str]:
    return [] if name.isascii() else [unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]


def _as_stored(path: Path) -> Path:
    """macOS stores accents decomposed and most listings composed, and each folder of a path may differ."""
    if path.inner.isascii() or path.exists():
        return path
    folder = _as_stored(path.parent)
    spellings = (folder / name for name in _forms(path.name))
    return next(filter(Path.exists, spellings), folder / path.name)
