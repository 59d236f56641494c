"""One corpus, wherever it lies: on a disk, in a bucket, or as a folder that is packed into one archive."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from preprocess.corpus.files.walk import entries, is_audio_name, is_hidden, is_text_name
from preprocess.corpus.formats.nemo_tarred import NEMO_TARRED
from preprocess.corpus.formats.parquet import METADATA
from preprocess.corpus.formats.webdataset import WEBDATASET, ZIP
from preprocess.corpus.item import UNKNOWN, Item
from preprocess.corpus.opening.detect import detect
from preprocess.corpus.opening.mirror import Mirror, with_real_names
from preprocess.corpus.opening.web_listing import ask_for_listed_files
from preprocess.corpus.packed.member_groups import ambiguity, key_of
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.errors import ClipError, CorpusError
from preprocess.io import addresses
from preprocess.io.containers import SEPARATOR, suffix_of
from preprocess.io.errors import io_error
from preprocess.io.location import location_of, real_source
from preprocess.io.member import Contents, without_number
from preprocess.util.paths import absolute


class OpenedCorpus:
    """``settings`` and ``found`` may name a mirror. All else names the real place."""

    def __init__(self, settings: SourceSettings) -> None:
        self._mirrors: list[Mirror] = []
        self._lost: list[Item] = []
        self._ambiguous: dict[str, tuple[str, str]] = {}  # the problem of each source whose name is used twice
        self.settings = replace(settings, path=self._local("path", settings.path))
        self.settings = replace(self.settings, root=self._local("root", settings.root))
        path = Path(absolute(str(self.settings.path)))
        if self._mirrors and addresses.is_on_the_web(settings.root or str(settings.path)):
            ask_for_listed_files(self._mirrors[-1], path, self.settings)
        self._files = [real_source(str(path))] if path.is_file() else []
        if path.is_file() and path.name.lower().endswith(WEBDATASET.suffixes + ZIP.suffixes):
            self._enter_archive(path)
        self.found = detect(self.settings)
        (form, first), *others = self.found.parts
        if form is ZIP and not others and path.is_dir() and self._enter_archive(first):
            self.found = detect(self.settings)
        self.description = with_real_names(self.found.description)
        self.is_in_bucket = any(addresses.is_address(x or "") for x in (settings.path, settings.root))
        # The files on a disk that name the clips, or for Kaldi their folders.
        listings = [x for form, x in self.found.parts if form.listed or form is NEMO_TARRED or x.name == METADATA]
        self.listings = [x for x in listings if real_source(str(x)) == str(x)]

    def _local(self, setting: str, given: str | None) -> str | None:
        if given is None or not addresses.is_address(given):
            return given
        if given.startswith("file://"):
            return given.removeprefix("file://")
        mirror, path = Mirror.of_address(f"corpus.{setting}", given)
        self._mirrors.append(mirror)
        return path

    def _enter_archive(self, path: Path) -> bool:
        """Whether it holds a folder's corpus, which is then read in a mirror."""
        source = real_source(str(path))
        try:
            with Contents(source) as contents:
                is_folder = self.settings.format != WEBDATASET.name and _is_packed_folder(contents)
                if not is_folder or not (mirror := Mirror.of_archive(contents)):
                    return False
        except OSError as error:
            raise CorpusError(io_error(source, error).message) from None
        top = Path(mirror.folder)
        folders, files = entries(top)
        if len(folders) == 1 and not files and (folders[0] == top.name or entries(top / folders[0])[0]):
            top /= folders[0]  # the folder that was packed, and no speaker
        inner_format = None if self.settings.format == ZIP.name else self.settings.format
        settings = replace(self.settings, path=str(top), format=inner_format)
        if damage := contents.problem:
            try:
                found = detect(settings)
                found.first_clip(settings)
            except CorpusError:  # the damage has reached its listing, or all the audio
                return False
            # A listing that is still there names the lost members itself.
            hides = 1 if found.parts[0][0].listed else UNKNOWN
            self._lost.append(Item(source, path.name, problem=damage.problem, hides=hides))
        self._mirrors.append(mirror)
        self._note_repeated_names(contents)
        self.settings = settings
        return True

    def _note_repeated_names(self, contents: Contents) -> None:
        """A folder has room for one file of a name, and nothing tells which of them a text is meant for."""
        keys = set(map(key_of, contents.repeated))
        for name in contents.in_order() if keys else ():
            if is_audio_name(name) and key_of(name) in keys and not is_hidden(without_number(name)):
                problem, start = ambiguity(contents.source, name), contents.source + SEPARATOR
                self._ambiguous[start + without_number(name)] = problem
                if name != without_number(name) and not name.startswith(f"1{SEPARATOR}"):  # the folder lists one
                    self._lost.append(Item(start + name, name, problem=problem))

    def items(self, reading: Reading | None = None) -> Iterator[Item]:
        for item in self.found.items(self.settings, reading):
            if self._mirrors:
                item.source = real_source(item.source)
                item.problem = item.problem and (item.problem[0], with_real_names(item.problem[1]))
                item.problem = self._ambiguous.get(item.source, item.problem)
            yield item
        yield from map(replace, self._lost)

    def signatures(self) -> dict[str, str]:
        """Of the few listings, containers and folders on a disk whose change is the likeliest change of the corpus."""
        found = {}
        for path in [*self._files, *(real_source(str(x)) for _, x in self.found.parts), str(self.found.path)]:
            if not addresses.is_address(path) and real_source(path + "/") == path + "/":
                with contextlib.suppress(OSError, ClipError):
                    found[path] = location_of(path).signature()[0]
        return found


def _is_packed_folder(contents: Contents) -> bool:
    """Otherwise it is one of WebDataset's shards, whose clips bring their own fields."""
    names = [name for name in contents.names if not is_hidden(name)]
    keys = {key_of(name) for name in names if is_audio_name(name)}
    if suffix_of(contents.source) == ".zip" or not keys:
        return bool(keys)
    if any(f"{key}.json" in contents.names for key in keys):
        return False
    has_listing = any(is_text_name(name.rpartition("/")[2]) and key_of(name) not in keys for name in names)
    return has_listing or any("/" in key for key in keys)
