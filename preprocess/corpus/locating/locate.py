"""From the paths that a listing spells to files.

One rule is chosen for the whole listing, by how many of its first rows it finds. Trying each row by every rule
would replace a missing file with another of the same name. For a member of a container, the rule finds the container.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import (
    AUDIO_EXTENSIONS,
    AUDIO_FOLDERS,
    entries,
    is_audio_name,
    walk,
    without_extension,
)
from preprocess.corpus.item import Item
from preprocess.corpus.locating.roots import name_from
from preprocess.corpus.locating.spelling import cleaned, file_named, is_absolute, joined
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_in
from preprocess.errors import CorpusError
from preprocess.io.containers import SEPARATOR, split_source, suffix_of
from preprocess.util.paths import EXPORT_FOLDER, absolute, is_rooted

_SAMPLE, _MOST_ROWS = 32, 2048  # rows that choose the rule, and rows read before giving up
_MOST_FOLDERS = 4096
_ROOTED = re.compile(r"(?:[A-Za-z]:|[\w+.-]+:(?=//))?/+")
# A Windows drive or share, or a placeholder such as {data_root}. Unlike /mnt/disk, it is no disk that is missing here.
_FOREIGN = re.compile(r"[A-Za-z]:/|//|\$?\{\w+\}/|\$\w+/")
_NO_FOLDER = "/\0/"  # the anchor of a corpus that shares no folder with any file on a disk
_PROBED = 12  # names that are looked for, to tell whether a column names files
ShareFound = Callable[[Sequence[str]], float]  # the share of a column's values that name audio files


class NoFilesError(CorpusError):
    listing: Path
    first_name = ""


class _Rule(NamedTuple):
    base: Path
    dropped: int = 0  # leading folders of the listed path that are left out
    alias: int = 0
    folders: Mapping[str, str] | None = None  # for bare names that are spread over sub-folders: name -> its folder


def share_on_disk(listing: Path, settings: SourceSettings, values: Sequence[str]) -> float:
    """The ``ShareFound`` of a listing that is read in its own right."""
    names = [name for name in dict.fromkeys(values) if name]
    sample = [cleaned(Item(name), listing, settings) for name in names[:: len(names) // _PROBED + 1]]
    sample = [item for item in sample if not item.problem]
    try:
        rule = _choose(sample, listing, settings)
    except CorpusError:  # they are in several places, which is said when the listing is read
        return 1.0
    return _hits(sample, rule) / len(sample) if rule else 0.0


def locate(
    items: Iterator[Item], listing: Path, top: Path, settings: SourceSettings, reading: Reading
) -> Iterator[Item]:
    """Make each source absolute and name its recording. ``top`` is the corpus's folder."""
    reading.used |= {"root", "strip_prefix"}
    held: list[Item] = []
    rule = None
    while rule is None and len(held) < _MOST_ROWS:
        more = [cleaned(item, listing, settings) for item in islice(items, _SAMPLE * (1 + len(held) // 8))]
        if not more:
            break
        rule = _choose([item for item in more if not item.problem][-_SAMPLE:], listing, settings)
        held += more
    if rule is None:
        if held:
            raise _no_files(held, listing, settings)
        return
    reading.listed.speakers_from_folders = _are_speakers(rule.folders or {})
    place = _placer(rule, top, settings, reading)
    yield from map(place, held)
    yield from _by_folder(
        items, lambda item: place(cleaned(item, listing, settings)), lambda x: _decides_alone(x, rule, settings)
    )


def _are_speakers(folders: Mapping[str, str]) -> bool:
    """Whether bare names lie in several folders, and hold their folder's name as p225/p225_001 does."""
    inner = {name: folder.split("/")[-2] for name, folder in islice(folders.items(), _MOST_ROWS)}
    return len(set(folders.values())) > 1 and all(folder in name for name, folder in inner.items())


def _by_folder(items: Iterator[Item], place: Callable[[Item], Item], alike: Callable[[str], bool]) -> Iterator[Item]:
    """Equal to ``map(place, items)``, which would cost more than the rest of a row. In a folder that is ``alike``,
    names that need no cleaning and no question to the disk take their place from the first."""
    known: dict[str, tuple[str, str]] = {}  # a folder as listed -> how its files' sources and recordings begin
    extensions = {spelt for x in AUDIO_EXTENSIONS for spelt in (x[1:], x[1:].upper())}
    for item in items:
        listed = item.source
        folder, slash, name = listed.rpartition("/")
        stem, _, extension = name.rpartition(".")
        is_plain = listed.isascii() and "\\" not in listed and SEPARATOR not in listed and not listed.startswith(" ")
        is_complete = stem and extension in extensions and "\0" not in name and ".." not in name
        if not (is_plain and is_complete) or item.problem or item.aliases:
            yield place(item)
            continue
        folder += slash
        if folder in known:
            source, recording = known[folder]
            item.source, item.recording = source + name, recording + stem
            yield item
            continue
        item = place(item)
        if not item.problem and item.recording.endswith(stem) and alike(folder):
            if len(known) >= _MOST_FOLDERS:
                known.clear()
            known[folder] = item.source.removesuffix(name), item.recording.removesuffix(stem)
        yield item


def _decides_alone(folder: str, rule: _Rule, settings: SourceSettings) -> bool:
    """Whether a file's name has no bearing on what becomes of ``folder``, and is kept whole."""
    prefix = (settings.strip_prefix or "").replace("\\", "/")
    listed = folder.removeprefix("file://")
    return not rule.folders and not (prefix.startswith(listed) and prefix != listed)


def _placer(rule: _Rule, top: Path, settings: SourceSettings, reading: Reading) -> Callable[[Item], Item]:
    """What applies ``rule`` to a cleaned item."""
    # Listings in the sub-folders of one corpus may each have a 1.wav, so there the sub-folder is part of the name.
    below = rule.base.relative_to(top) if top in rule.base.parents else ""
    prefix = below + "/" if below and below.lower() not in AUDIO_FOLDERS and not settings.root else ""
    anchor = rule.base if settings.root else top

    def place(item: Item) -> Item:
        if item.problem:
            return item
        name = _name(item, rule)
        file, member = file_named(name, rule.base)
        if member:
            name, _ = split_source(name)
        name = _relative(name, anchor, reading) if is_absolute(name, anchor) else prefix + name
        while name.startswith("../"):
            name = name[3:]
        if member:
            item.source = f"{file}{SEPARATOR}{member}"
            item.recording = item.recording or _member_recording(name, member)
        else:
            item.source = str(file)
            item.recording = without_extension(name)
        item.container = name if member else ""
        item.aliases = ()
        return item

    return place


def _relative(name: str, anchor: Path, reading: Reading) -> str:
    """The name within the corpus of a file that is listed by its absolute path or its address."""
    if is_rooted(name):
        return (reading.name_of or name_from)(name, _NO_FOLDER if anchor.tree else anchor.prefix)
    return name_from(anchor.named(name).inner, anchor.inner.removesuffix("/") + "/")


def _member_recording(container: str, member: str) -> str:
    """The name that the member would have if the container were a folder, which it cannot climb out of."""
    folder = container[: -len(suffix_of(container))]
    parts = f"{folder}/{without_extension(member)}".replace(SEPARATOR, "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def _name(item: Item, rule: _Rule) -> str:
    name = item.aliases[rule.alias - 1] if 0 < rule.alias <= len(item.aliases) else item.source
    if name.startswith(" ") and not joined(name, rule.base).lexists():  # the space is no part of the name
        name = name.lstrip()
    if rule.folders:
        return rule.folders.get(without_extension(name), "") + name
    if not rule.dropped:
        return name
    path, member = split_source(name)
    if root := _ROOTED.match(path):  # the root is the first thing to go
        path = path[root.end() :].split("/", rule.dropped - 1)[-1]
    else:
        path = path.split("/", rule.dropped)[-1]
    return path + SEPARATOR + member if member else path


def _bases(listing: Path) -> tuple[list[Path], list[Path]]:
    """The usual folders for paths to be relative to, in order, and then the sub-folders that might be."""
    root = listing.root
    if root and not root.is_dir():
        raise CorpusError(f"corpus.root {root} is not a folder. Give the folder that holds the listed files.")
    home = root or (listing if listing.is_dir() else listing.parent)
    usual = [home, *(home / name for name in AUDIO_FOLDERS)]
    if not root:
        usual += [*home.parents[:3], *map(home.with_name, AUDIO_FOLDERS), home.named(absolute("."))]
    inner = [home / name for name in entries(home)[0][:32]]
    return list(dict.fromkeys(filter(Path.is_dir, usual))), [x for x in inner if x not in usual]


def _hits(sample: list[Item], rule: _Rule) -> int:
    names = [_name(item, rule) for item in sample]
    if rule.dropped and len(set(names)) < len({item.source for item in sample}):
        return 0  # it would take two listed files for one
    return sum(file_named(name, rule.base)[0].is_file() for name in names)


def _choose(sample: list[Item], listing: Path, settings: SourceSettings) -> _Rule | None:
    hits = partial(_hits, sample)
    if not sample:
        return None
    usual, inner = _bases(listing)
    if hits(_Rule(usual[0])) == len(sample):
        return _Rule(usual[0])
    aliases = range(len(sample[0].aliases) + 1)
    # The start of a path from another machine is dropped until the rest is found.
    drops = range(sample[0].source.count("/") + 2 if settings.root or _FOREIGN.match(sample[0].source) else 1)
    for dropped in drops:
        best = max((_Rule(base, dropped, alias) for base in usual for alias in aliases), key=hits)
        if hits(best):
            return best
    rules = [_Rule(base, 0, alias) for base in inner for alias in aliases]
    scores = {rule: count for rule in rules if (count := hits(rule))}
    split = split_in(listing.name)
    named = [rule for rule in scores if split and split_in(rule.base.name) == split]
    if "/" not in sample[0].source and not named:
        spread = _Rule(usual[0], folders=_unique_names(usual[0]))
        if spread.folders and hits(spread) >= max(scores.values(), default=1):
            return spread
    tied = named or [rule for rule, n in scores.items() if n == max(scores.values())]
    if len({rule.base for rule in tied}) > 1:
        raise CorpusError(
            f"The files that {listing} lists are in both {tied[0].base} and {tied[-1].base}. Choose with corpus.root."
        )
    return tied[0] if tied else None


def _unique_names(root: Path) -> dict[str, str]:
    """The folder of each audio file below ``root`` whose name no file in another folder has."""
    folders: dict[str, str] = {}
    exported: dict[str, str] = {}  # an export's copy of a recording is no rival to it
    for path, parts, files in walk(root):
        folder = "".join(part + "/" for part in parts)
        found = exported if (path / f"../{EXPORT_FOLDER}").is_dir() else folders
        for name in map(without_extension, filter(is_audio_name, files)):
            found[name] = folder if found.get(name, folder) == folder else ""
    return {name: folder for name, folder in (exported | folders).items() if folder}


def _no_files(rows: list[Item], listing: Path, settings: SourceSettings) -> NoFilesError:
    first = next((item for item in rows if not item.problem), None)
    if first is None:
        assert rows[0].problem
        error = NoFilesError(f"No row of {listing} names an audio file. The first: {rows[0].problem[1]}")
    else:
        places = ""
        if settings.root or not is_absolute(first.source, listing):
            usual, _ = _bases(listing)
            searched = [str(x) for x in usual if x.name or not x.tree]  # nothing is listed above a bucket's folder
            places = " in " + ", ".join(searched[:4])
        error = NoFilesError(
            f"None of the {'first ' if len(rows) >= _MOST_ROWS else ''}{len(rows):,} files that {listing} lists "
            f"exists. Looked for {first.source}{places}. If the audio is elsewhere, set corpus.root to its folder, "
            "and corpus.strip_prefix to any part of the listed paths that is to be left out."
        )
        error.first_name = os.path.basename(first.source)
    error.listing = listing
    return error
