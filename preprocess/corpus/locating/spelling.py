"""One path as a listing spells it: tidying it, and finding what it means below a given folder."""

import os
import posixpath
import unicodedata
from pathlib import Path

from preprocess.corpus.files.walk import AUDIO_EXTENSIONS, is_audio_name
from preprocess.corpus.item import Item, unsupported
from preprocess.corpus.settings import SourceSettings
from preprocess.io.addresses import NOT_ALLOWED, is_address, is_within, without_secrets
from preprocess.io.containers import SEPARATOR, split_source
from preprocess.io.location import stand_ins


def cleaned(item: Item, listing: Path, settings: SourceSettings) -> Item:
    if item.problem:
        return item
    name = item.source.removeprefix("file://")
    if settings.strip_prefix:
        prefix, slashed = settings.strip_prefix.replace("\\", "/"), name.replace("\\", "/")
        name = slashed[len(prefix) :].lstrip("/") if slashed.startswith(prefix) else name
    if is_address(name) and not (name := _in_mirror(name, settings)):
        plain = without_secrets(item.source)
        return Item(plain, item.id or plain, problem=("unsupported_source", f"{listing}: {plain} {NOT_ALLOWED}"))
    if "\0" in name:
        return unsupported(listing, item.id or name, name, "is no file name")
    if "\\" in name and not os.path.exists(os.path.join(settings.root or listing.parent, name)):
        name = name.replace("\\", "/")
    name, member = split_source(name)
    item.source = os.path.normpath(os.path.expanduser(name) if name.startswith("~/") else name)
    if member:  # tidied apart, so that ".." in a member cannot lead to another file
        item.source += SEPARATOR + posixpath.normpath(member)
    return item


def _in_mirror(address: str, settings: SourceSettings) -> str:
    """The path that stands for an address below ``corpus.path`` or ``corpus.root``, or ""."""
    for folder, real in list(stand_ins.items()):
        is_given = any(f"{place}/".startswith(folder) for place in (settings.path, settings.root))
        if is_given and is_within(split_source(address)[0], real.rstrip("/")):
            return folder + address.removeprefix(real)
    return ""


def source_named(name: str, base: str) -> tuple[str, str]:
    """The source that ``name`` means, and the member's name if it is one. A real file of the whole name comes first."""
    container, member = split_source(name)
    if not member:
        return _path(name, base), ""
    container = _as_on_disk(joined(container, base))
    source = container + SEPARATOR + member
    if os.path.lexists(source):
        return source, ""
    climbs = member.startswith("../")
    if not climbs and not os.path.isfile(container) and os.path.isfile(path := _path(name, base)):
        return path, ""
    return source, member


def joined(name: str, base: str) -> str:
    if ".." in name:
        return os.path.normpath(os.path.join(os.path.realpath(base), name))
    return name if name.startswith("/") else f"{base.rstrip('/')}/{name}"


def _path(name: str, base: str) -> str:
    """The file that ``name`` means. The disk is asked only where the name may be incomplete or spelt otherwise."""
    path, complete = joined(name, base), is_audio_name(name)
    if complete and name.isascii():
        return path
    spellings = [path] if name.isascii() else [path, _as_on_disk(path)]
    guesses = (
        []
        if complete
        else [
            x + extension for extension in (*AUDIO_EXTENSIONS, ".WAV", ".MP3", ".FLAC") for x in (path, *_forms(path))
        ]
    )
    return next(filter(os.path.isfile, spellings + guesses), path if complete or not guesses else guesses[0])


def _forms(name: str) -> list[str]:
    return [] if name.isascii() else [unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]


def _as_on_disk(path: str) -> str:
    """macOS stores accents decomposed and most listings composed, and each folder of a path may differ."""
    if path.isascii() or os.path.exists(path):
        return path
    folder, name = os.path.split(path)
    folder = _as_on_disk(folder)
    return next(filter(os.path.exists, (os.path.join(folder, x) for x in _forms(name))), os.path.join(folder, name))
