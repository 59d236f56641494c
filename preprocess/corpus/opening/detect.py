"""Deciding what a path holds."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import (
    AUDIO_FOLDERS,
    entries,
    files_ending_in,
    has_audio,
    is_audio_name,
    is_text_name,
    walk,
)
from preprocess.corpus.format import Format, formats
from preprocess.corpus.formats import table
from preprocess.corpus.formats.any_listing import format_of
from preprocess.corpus.formats.folder import FOLDER
from preprocess.corpus.item import Item
from preprocess.corpus.locating.locate import NoFilesError, share_on_disk
from preprocess.corpus.opening.ours import ALL_EXPORTED_CLIPS, listing_in
from preprocess.corpus.opening.subsets import lesser_subsets
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_in
from preprocess.corpus.tables.listed_clips import listed_clips
from preprocess.errors import CorpusError
from preprocess.io.containers import suffix_of
from preprocess.util.pace import with_time_left
from preprocess.util.paths import STATE_FOLDER
from preprocess.util.wording import some_of

log = logging.getLogger(__name__)
_LISTING_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".txt", ".list", ".psv", ".ndjson")
# A folder of speakers who each have one of these is one corpus.
_PLAIN_LISTINGS = ("ljspeech", "filelist", "table", "json", "nemo", "audiofolder")
_MOST_LOOKED_AT = 32  # of a folder's text files or sub-folders; more than that are transcripts or speakers


@dataclass(frozen=True)
class Found:
    path: Path
    parts: list[tuple[Format, Path]]
    unused: tuple[str, ...] = ()  # text files beside the listings

    @property
    def format(self) -> Format:
        return self.parts[0][0]

    @property
    def description(self) -> str:
        name = "one file" if self.format is FOLDER and self.path.is_file() else self.format.name
        listings = [part.relative_to(self.path) for _, part in self.parts if self.path in part.parents]
        if len(listings) > 4:
            listings[4:] = ["..."]
        return f"{name} at {self.path}" + (f" ({', '.join(listings)})" if listings else "")

    def first_clip(self, settings: SourceSettings) -> Item | None:
        return next((item for item in self._listed(settings, Reading()) if not item.problem), None)

    def items(self, settings: SourceSettings, reading: Reading | None = None) -> Iterator[Item]:
        items = self._listed(settings, reading or Reading())
        if self.format is table.AUDIOFOLDER and self.parts[0][1].parent != self.path:
            return table.with_unlisted(items, self.path)
        return items

    def _listed(self, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
        top = self.path if self.path.is_dir() else self.path.parent
        reading.unused += self.unused
        for form, part in with_time_left(self.parts, "reading the corpus", "files"):
            reading.part = str(part)
            if form.listed:
                yield from listed_clips(form, part, top, settings, reading)
            else:
                yield from form.read(part, settings, reading)
            yield from reading.bad_rows
            reading.bad_rows.clear()


def detect(path: Path, settings: SourceSettings) -> Found:
    found = _all_parts(path, settings)
    parts = {part.relative_to(found.path): (form, part) for form, part in found.parts}

    def first_clip(name: str) -> Item | None:
        return Found(found.path, [parts[name]]).first_clip(settings)

    if lesser := lesser_subsets(list(parts), first_clip, is_known=found.format.name == "commonvoice"):
        log.warning(
            "Left out of Common Voice: %s. Its subset validated repeats the official splits, and the clips of other "
            "and invalidated are not approved. To use one, point corpus.path at it.",
            some_of(lesser),
        )
    return replace(found, parts=[part for name, part in parts.items() if name not in lesser])


def _all_parts(path: Path, settings: SourceSettings) -> Found:
    if not path.exists():
        above = next(parent for parent in path.parents if parent.is_dir())
        raise CorpusError(f"corpus.path {path} does not exist. {above} holds {_contents(above)}. Correct the path.")
    if settings.format is not None and settings.format not in formats():
        raise CorpusError(f"corpus.format={settings.format} is unknown. The formats are: {', '.join(formats())}.")
    allowed = [form for form in formats().values() if settings.format in (None, form.name)]
    if settings.transcripts and settings.format is None and path.is_dir():
        settings = replace(settings, format="folder")
        allowed = [FOLDER]
    found = _here(path, allowed, settings)
    if not found and path.is_file() and not is_audio_name(path.name):
        form = format_of(path, settings, partial(share_on_disk, path, settings))
        found = Found(path, [(form, path)]) if form and form in allowed else None
    if not found and path.is_dir() and settings.format != "folder":
        found = _above(path, allowed, settings) or _below(path, allowed, settings, depth=2)
    if not found and FOLDER in allowed and FOLDER.find(path, settings):
        found = Found(path, [(FOLDER, path)])
    if not found and path.is_dir():
        found = _containers_in(path, allowed)
    if found:
        return found
    expected = f"a {settings.format} corpus" if settings.format else "audio files or a listing"
    if path.is_dir():
        raise CorpusError(f"Looked in and under {path} for {expected}, and saw {_contents(path)}. Check corpus.path.")
    if suffix_of(path.name) and not settings.format:
        raise CorpusError(
            f"{path} is a container, which needs a listing. Give a table whose paths are as in {path.name}::a/1.wav."
        )
    raise CorpusError(
        f"{path} is not {expected} in a form that is known: no column of it names audio files. If the audio is "
        "elsewhere, set corpus.root to its folder; else name the column with corpus.columns.audio=NAME, or by its "
        "number. Save a workbook as .xlsx or CSV."
    )


def _containers_in(folder: Path, allowed: list[Format]) -> Found | None:
    """All of the first kind that there is, at any depth."""
    files = files_ending_in(folder, tuple(suffix for form in allowed for suffix in form.suffixes))
    for form in allowed:
        if own := [file for file in files if file.name.lower().endswith(form.suffixes)]:
            if others := set(files) - set(own):
                example = min(map(str, others))
                log.warning("Files such as %s are left out. To read those instead, set corpus.format.", example)
            return Found(folder, [(form, file) for file in own])
    return None


def _here(path: Path, allowed: list[Format], settings: SourceSettings) -> Found | None:
    if (path / ALL_EXPORTED_CLIPS).is_file() and (found := _here(path / ALL_EXPORTED_CLIPS, allowed, settings)):
        return replace(found, path=path)
    for form in allowed:
        if form is not FOLDER and (parts := form.find(path, settings)):
            return Found(path, [(form, part) for part in parts])
    return _listings_in(path, allowed, settings) if path.is_dir() else None


def _listings_in(folder: Path, allowed: list[Format], settings: SourceSettings) -> Found | None:
    """The listing that a folder holds, or one for each split."""
    texts = _texts_in(folder)
    candidates = sorted(texts, key=lambda x: x.endswith(".txt"))[:_MOST_LOOKED_AT]
    for path in (folder / name for name in candidates):
        if path.lexists() and not path.exists() and is_text_name(path.name):
            fault = "is a link that leads nowhere. Connect its disk, or remove it"
            if path.tree:
                fault = "is damaged. Copy or download its archive again"
            raise CorpusError(f"{path} may list the clips, and {fault}.")
        if not path.is_readable():
            log.warning("%s cannot be read, and is ignored. If it lists the clips, check its permissions.", path)
    known = {name: _here(folder / name, allowed, settings) for name in candidates}
    usable = _usable(folder, filter(None, known.values()), settings)
    chosen = [x for x in usable if x[1].stem.lower() == "metadata"] or [x for x in usable if split_in(x[1].name)]
    chosen = chosen or usable
    if len(chosen) > 1 and max(Counter(split_in(part.name) for _, part in chosen).values()) > 1:
        names = ", ".join(part.name for _, part in chosen)
        raise CorpusError(
            f"{folder} holds several listings: {names}. Point corpus.path at one of them, or list "
            "them in corpus.sources."
        )
    for _, part in (x for x in usable if x not in chosen):
        log.warning("%s is a listing too, and is ignored. To use it, point corpus.path at it.", part)
    unused = tuple(name for name in texts if is_text_name(name) and not known.get(name))
    return Found(folder, chosen, unused) if chosen else None


def _texts_in(folder: Path) -> list[str]:
    """The files that may be listings, and are no recording's own transcript."""
    _, files = entries(folder)
    if (folder / STATE_FOLDER).is_dir():  # one of our own output directories
        files = [listing_in(folder)]
    audio = {name.rpartition(".")[0] for name in files if is_audio_name(name)}
    texts = [x for x in files if x.lower().removesuffix(".gz").endswith(_LISTING_SUFFIXES)]
    return [x for x in texts if x.partition(".")[0] not in audio and x.rpartition(".")[0] not in audio]


def _usable(folder: Path, listings: Iterable[Found], settings: SourceSettings) -> list[tuple[Format, Path]]:
    """Those whose files exist."""
    usable, failures = [], []
    for found in listings:
        try:
            first = next(found.items(settings), None)
        except NoFilesError as error:
            if found.path.stem.lower() == "metadata":
                raise
            failures.append(error)
            continue
        is_bare = first and found.format.name == "filelist" and first.text is None and not first.speaker
        if is_bare and not split_in(found.path.name) and not settings.format:  # as likely a list of files to skip
            log.warning("%s lists only paths, and is ignored. To use it, point corpus.path at it.", found.path)
        else:
            usable += found.parts
    if failures and not usable and not has_audio(folder):
        raise failures[0]
    for failure in failures:
        if not usable and any(failure.first_name in names for _, _, names in walk(folder)):
            raise failure  # it is meant for this audio, with paths from somewhere else
        log.warning("%s is ignored, since none of its files was found.", failure.listing)
    return usable


def _above(path: Path, allowed: list[Format], settings: SourceSettings) -> Found | None:
    """The path is one folder too low: it is the audio folder of a listing beside it."""
    if path.name.lower() not in AUDIO_FOLDERS or (path.parent / STATE_FOLDER).is_dir():
        return None
    try:
        found = _here(path.parent, [form for form in allowed if form.listed], settings)
        first = found.first_clip(settings) if found else None
    except CorpusError:
        return None
    return found if first and path.holds(first.source) else None


def _below(path: Path, allowed: list[Format], settings: SourceSettings, depth: int) -> Found | None:
    """The path is too high: a known corpus lies in one of its folders."""
    folders, files = entries(path)
    if depth == 0 or len(folders) > _MOST_LOOKED_AT:
        return None
    children = [path / name for name in folders]
    known = {x: _in_child(x, allowed, settings, depth - 1) for x in children}
    found = [x for x in known.values() if x]
    if not found:
        return None
    others = [x.name for x in children if not known[x] and has_audio(x)] + list(filter(is_audio_name, files))
    if len(found) > 1 and all(_lists_its_own_audio(x, settings) for x in found):
        return None
    if len(found) > 1 and not others and all(x.format.name == "arrow" for x in found):  # as with Parquet files
        return Found(path, [part for x in found for part in x.parts])
    if len(found) == 1:
        first = found[0].first_clip(settings)
        if not others or (first and not found[0].path.holds(first.source)):
            return found[0]
    raise CorpusError(
        f"{path} holds more than one corpus: {'; '.join(x.description for x in found[:4])}"
        f"{'; other audio in ' + ', '.join(others[:4]) if others else ''}. Point corpus.path at one, list several "
        "in corpus.sources, or take every audio file with corpus.format=folder."
    )


def _lists_its_own_audio(found: Found, settings: SourceSettings) -> bool:
    first = found.first_clip(settings)
    is_own = first is not None and found.path.holds(first.source)
    return is_own and found.format.name in _PLAIN_LISTINGS and not (found.path / STATE_FOLDER).is_dir()


def _in_child(child: Path, allowed: list[Format], settings: SourceSettings, depth: int) -> Found | None:
    try:
        return _here(child, allowed, settings) or _below(child, allowed, settings, depth)
    except CorpusError:
        if not has_audio(child):  # a folder of old listings is no reason to refuse the audio beside it
            return None
        raise


def _contents(folder: Path) -> str:
    folders, files = entries(folder)
    return some_of([f"{name}/" for name in folders] + files, 8) or "nothing"
