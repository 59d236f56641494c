"""Finding the files of a folder on the web, which cannot be listed, by asking for those that a listing names."""

import contextlib
import errno
import posixpath
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.tree import is_plain_name
from preprocess.corpus.files.walk import (
    AUDIO_EXTENSIONS,
    AUDIO_FOLDERS,
    KALDI_FILES,
    is_audio_name,
    is_recorded,
    without_extension,
)
from preprocess.corpus.format import formats
from preprocess.corpus.formats.any_listing import read_any
from preprocess.corpus.item import Item
from preprocess.corpus.locating.locate import share_on_disk
from preprocess.corpus.locating.spelling import cleaned
from preprocess.corpus.opening.bucket import Bucket, stopping_at_faults
from preprocess.corpus.opening.ours import listing_in
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.own_file import PLAIN_SUFFIXES
from preprocess.errors import CorpusError
from preprocess.io import addresses
from preprocess.io.location import container_of
from preprocess.util.paths import STATE_FOLDER

_TRIED, _TRIED_FOR_TEXT = 3, 32  # rows that show how a listing's files are named
_EXTENSIONS = AUDIO_EXTENSIONS[:6]  # for a name that has none
_TIMED_TEXTS = (".srt", ".vtt", ".json", ".TextGrid")
_ABSENT = (errno.ENOENT, errno.EACCES)  # a bucket that may not be listed refuses the names that it lacks


class _Spelling(NamedTuple):
    dropped: int  # leading folders of the listed path that are left out
    folder: str
    extension: str

    def of(self, name: str) -> str:
        path = posixpath.join(self.folder, name.split("/", self.dropped)[-1])
        return path if is_recorded(path) else path + self.extension


def ask_for_listed_files(listing: Path, settings: SourceSettings) -> None:
    """They are added to the root, or else to the listing's folder."""
    bucket = (listing.root or listing).tree
    assert isinstance(bucket, Bucket)
    if listing.is_dir() and not settings.root:  # its index pages have shown all
        return
    if (listing / STATE_FOLDER).is_dir():
        listing /= listing_in(listing)
    with stopping_at_faults(bucket.prefix):
        folder = _WebFolder(bucket, listing, settings)
        if not settings.root:
            folder.ask(_companions(listing.name))
        if not is_recorded(listing.name):
            folder.ask_for_rows()


def _companions(name: str) -> list[str]:
    """The files that a format may read beside the one that is given."""
    if is_audio_name(name):
        return [without_extension(name) + suffix for suffix in (*PLAIN_SUFFIXES, *_TIMED_TEXTS)]
    if name in KALDI_FILES:
        return [*KALDI_FILES, "text"]
    if name.endswith(".tsv"):
        return [name.removesuffix(".tsv") + ".wrd"]
    return [name.replace("recordings", "supervisions"), name.replace("supervisions", "recordings")]


class _WebFolder:
    def __init__(self, bucket: Bucket, listing: Path, settings: SourceSettings) -> None:
        self._bucket, self._listing, self._settings = bucket, listing, settings
        self._asked = {address.removeprefix(bucket.prefix) for address in bucket.stamps}

    def ask(self, names: Sequence[str]) -> list[str]:
        """Gives those that exist, which are then in the bucket."""
        address = self._bucket.address
        new = [name for name in dict.fromkeys(names) if name not in self._asked and is_plain_name(name)]
        new = [name for name in new if addresses.is_within(f"{address}/{name}", address)]
        self._asked.update(new)
        self._bucket.add_objects(addresses.stamps_of(address, new, _ABSENT))
        return [name for name in names if self._is_there(name)]

    def _is_there(self, name: str) -> bool:
        return self._bucket.prefix + name in self._bucket.stamps

    def ask_for_rows(self) -> None:
        names, has_text = [], False
        with contextlib.suppress(CorpusError):  # it is raised again when the corpus is read
            for item in self._rows():
                names.append(item.source)
                has_text |= item.text is not None
        found = self._ask_for_audio(names)
        stems = [without_extension(name) for name in found if not has_text and is_audio_name(name)]
        for suffix in PLAIN_SUFFIXES:
            if self.ask([stem + suffix for stem in stems[:_TRIED_FOR_TEXT]]):
                self.ask([stem + suffix for stem in stems])
                break

    def _rows(self) -> Iterator[Item]:
        listing, settings = self._listing, self._settings
        with contextlib.suppress(CorpusError):  # this only fetches what the formats tell the audio's column by
            next(read_any(listing, settings, Reading(), self._share_found), None)
        rows = read_any(listing, settings, Reading(), self._share_found)
        for form in formats().values():
            if form.listed and settings.format in (None, form.name) and (parts := form.find(listing, settings)):
                rows = (item for part in parts for item in form.read(part, settings, Reading()))
                break
        yield from (item for item in rows if not item.problem)

    def _share_found(self, values: Sequence[str]) -> float:
        self._ask_for_audio(values)
        return share_on_disk(self._listing, self._settings, values)

    def _ask_for_audio(self, listed: Sequence[str]) -> list[str]:
        items = (cleaned(Item(name), self._listing, self._settings) for name in dict.fromkeys(listed) if name)
        names = [container_of(item.source).removeprefix(self._bucket.prefix) for item in items if not item.problem]
        if not names or not (spelling := self._spelling(names[:: len(names) // _TRIED + 1])):
            return []
        found = []
        for extension in dict.fromkeys((spelling.extension, *_EXTENSIONS)):
            paths = {name: spelling._replace(extension=extension).of(name) for name in names}
            found += self.ask(list(paths.values()))
            names = [name for name, path in paths.items() if not self._is_there(path)]
        return found

    def _spelling(self, sample: list[str]) -> _Spelling | None:
        """The first that finds the most of the sample."""
        drops = range(sample[0].count("/") + 1 if self._settings.root else 1)
        best, most = None, 0
        for parts in product(drops, ("", *AUDIO_FOLDERS), _EXTENSIONS):
            spelling = _Spelling(*parts)
            if (count := len(self.ask([spelling.of(name) for name in sample]))) > most:
                best, most = spelling, count
            if most == len(sample):
                break
        return best
