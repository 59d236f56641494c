"""One corpus, wherever it lies: on a disk, in a bucket, or as a folder that is packed into one archive."""

import contextlib
import pathlib
from collections.abc import Iterator
from dataclasses import replace

from preprocess.corpus.files.path import Path
from preprocess.corpus.formats.nemo_tarred import NEMO_TARRED
from preprocess.corpus.formats.parquet import METADATA
from preprocess.corpus.formats.webdataset import WEBDATASET, ZIP
from preprocess.corpus.item import UNKNOWN, Item
from preprocess.corpus.opening.archive import Archive, archive_at
from preprocess.corpus.opening.bucket import path_at
from preprocess.corpus.opening.detect import Found, detect
from preprocess.corpus.opening.web_listing import ask_for_listed_files
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.errors import ClipError, CorpusError
from preprocess.io import addresses
from preprocess.io.errors import io_error
from preprocess.io.location import location_of
from preprocess.util.paths import absolute


class OpenedCorpus:
    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self.is_in_bucket = any(addresses.is_address(x or "") for x in (settings.path, settings.root))
        top = _path_of(str(settings.path), "corpus.path")
        root = _path_of(settings.root, "corpus.root") if settings.root else None
        self._given = top.as_corpus(root)
        self._archive: Archive | None = None
        if addresses.is_on_the_web(settings.root or str(settings.path)):
            ask_for_listed_files(self._given, settings)
        self.found = self._find(self._given)
        # The files on a disk that name the clips, or for Kaldi their folders.
        listings = [x for form, x in self.found.parts if form.listed or form is NEMO_TARRED or x.name == METADATA]
        self.listings = [pathlib.Path(x) for x in listings if not x.tree]

    def _find(self, path: Path) -> Found:
        if path.is_file() and path.name.lower().endswith(WEBDATASET.suffixes + ZIP.suffixes):
            return self._in_archive(path) or detect(path, self.settings)
        found = detect(path, self.settings)
        (form, first), *others = found.parts
        if form is ZIP and not others:
            return self._in_archive(first) or found
        return found

    def _in_archive(self, file: Path) -> Found | None:
        """The corpus of the folder that was packed into it, if it is one."""
        try:
            archive = None if self.settings.format == WEBDATASET.name else archive_at(str(file))
        except OSError as error:
            raise CorpusError(io_error(str(file), error).message) from None
        if not archive:
            return None
        top = archive.packed_folder()
        settings = replace(self.settings, format=None) if self.settings.format == ZIP.name else self.settings
        try:
            found = detect(top.as_corpus(file.root), settings)
            if archive.damage:
                found.first_clip(settings)
        except CorpusError:
            if archive.damage:  # it has reached the listing, or all the audio
                return None
            raise
        self._archive, self.settings = archive, settings
        return found

    def items(self, reading: Reading | None = None) -> Iterator[Item]:
        items = self.found.items(self.settings, reading)
        return self._with_lost_members(items, self._archive) if self._archive else items

    def _with_lost_members(self, items: Iterator[Item], archive: Archive) -> Iterator[Item]:
        yield from archive.with_ambiguities(items)
        if archive.damage:
            hides = 1 if self.found.format.listed else UNKNOWN  # a listing names the lost members itself
            yield Item(archive.source, archive.source.rpartition("/")[2], problem=archive.damage.problem, hides=hides)
        yield from archive.further_copies()

    def signatures(self) -> dict[str, str]:
        """Of the few listings, containers and folders on a disk whose change is the likeliest change of the corpus."""
        names = [str(self._given), *(str(part) for _, part in self.found.parts), str(self.found.path)]
        if self._archive:
            names = [self._archive.source]
        found = {}
        for name in names:
            if not addresses.is_address(name):
                with contextlib.suppress(OSError, ClipError):
                    found[name] = location_of(name).signature()[0]
        return found


def _path_of(given: str, setting: str) -> Path:
    given = given.removeprefix("file://")
    return path_at(given, setting) if addresses.is_address(given) else Path(absolute(given))
