"""Finding the text of a folder's recordings.

A file of the recording's name beside it comes first. Then each folder above it is searched, the nearest first, for a
listing that names the recording or a file of its name. That search covers the folder's own files, and those of its
sub-folders that hold no audio.
"""

import fnmatch
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import AUDIO_FOLDERS, entries, has_audio, is_audio_name, is_text_name, walk
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.cues import is_subtitles
from preprocess.corpus.side_files.own_file import (
    SideText,
    by_owner,
    clips_of,
    composed,
    language_of,
    note_use,
    read_transcript,
)
from preprocess.corpus.side_files.transcript_tables import TranscriptTable, own_stem, stem_of
from preprocess.errors import CorpusError
from preprocess.util.wording import shortened

_FOR_TEXT = re.compile(
    r"te?xt|trans(?!lat)|lab|script|prompt|lyric|sub|srt|stm|caption|sentence|meta|etc|json", re.IGNORECASE
)
_NO_TABLES = (".lab", ".srt", ".vtt", ".ass", ".ssa", ".textgrid", ".parquet", ".xls", ".ods", ".docx", ".xml", ".eaf")
_MOST_FOLDERS = 32  # side by side; of more, only those are searched whose names suggest text
_MOST_MISSES = 64  # files of one folder that turn out to be no listings
_MOST_SHOWN = 6  # readings
Offer = TranscriptTable | list[Path]  # a listing, or one folder's files for a recording, the first to be used first


class Transcripts:
    def __init__(self, top: Path, settings: SourceSettings, reading: Reading) -> None:
        self._top, self._settings, self._reading = top, settings, reading
        self._places: dict[Path, _Place] = {}  # the present folder, and those above it
        self._seen: list[Path] = []
        self._used: set[Path] = set()

    def clips(self, folder: Path, files: list[str], recordings: list[Item]) -> Iterator[Item]:
        """``recordings`` are of ``folder``, which holds ``files``."""
        others = [name for name in files if not is_audio_name(name)]
        beside = by_owner(self._allowed(folder, others), set(map(own_stem, recordings))) if others else {}
        used: set[Path] = set()
        for item in recordings:
            own = [folder / name for name in beside.get(own_stem(item), ())] if beside else []
            yield from self._from_files(item, own, used) or self._from_above(item, folder) or [item]
        unused = sorted(set(others) - {path.name for path in used})
        self._seen += [folder / name for name in unused if is_text_name(name)]

    def beside(self, item: Item) -> list[Item]:
        """For a corpus of one recording."""
        stem = own_stem(item)
        _, files = self._top.entries()
        own = by_owner(self._allowed(self._top, files), {stem}).get(stem, ())
        return self._from_files(item, [self._top / name for name in own], set()) or [item]

    def finish(self) -> None:
        """Once all folders have been given."""
        self._reading.unused += [path.relative_to(self._top) for path in self._seen if path not in self._used]

    def _allowed(self, folder: Path, names: list[str]) -> list[str]:
        """``corpus.transcripts`` may match a file, or a folder that it lies in, by its name or by its path."""
        if not (pattern := self._settings.transcripts):
            return names
        above = folder.relative_to(self._top)
        forms = [f"*/{pattern.strip('/')}", f"*/{pattern.strip('/')}/*"]
        paths = {name: "/" + posixpath.normpath(f"{above}/{name}") for name in names}
        return [name for name in names if any(fnmatch.fnmatchcase(paths[name], form) for form in forms)]

    def _from_files(self, item: Item, paths: list[Path], used: set[Path]) -> list[Item]:
        """From the first that holds a transcript. One that cannot be read costs its own clip and no other."""
        read: dict[Path, SideText] = {}
        for path in self._in_language(item, paths):
            if read and not self._is_rival(item, path, *next(iter(read.items()))):
                continue
            try:
                if transcript := read_transcript(path, self._settings):
                    read[path] = transcript
            except CorpusError as error:
                if not path.name.lower().endswith((".txt", ".lab")):  # the recording may still be used without it
                    self._reading.warn("bad side file", str(error))
                    continue
                item.problem = "bad_text", str(error)
                used.add(path)
                return [item]
        if not read:
            return []
        if len({_letters(x.text) for x in read.values()}) > 1:
            raise _disagreement(item, {_ending(item, path): x.text for path, x in read.items()})
        path = next((path for path, x in read.items() if x.cues), next(iter(read)))
        used.update(read)
        note_use(path, self._reading)
        return clips_of(item, path, read[path], self._settings, self._reading)

    def _in_language(self, item: Item, paths: list[Path]) -> list[Path]:
        """Subtitles in the run's language take the place of all others."""
        wanted = self._reading.language.lower().replace("_", "-")
        if wanted == "auto":
            return paths
        subtitles = {path: language_of(path, own_stem(item)) for path in paths if is_subtitles(path.name)}
        own = [path for path, tag in subtitles.items() if tag == wanted]
        own = own or [path for path, tag in subtitles.items() if tag.partition("-")[0] == wanted.partition("-")[0]]
        if own:
            return [path for path in paths if path in own or path not in subtitles]
        # A tag of three letters may be another code for the same language.
        foreign = [path for path, tag in subtitles.items() if len(tag.partition("-")[0]) == 2]
        if paths and foreign == paths and not self._settings.transcripts:
            raise CorpusError(
                f"{paths[0]} is named as another language than {wanted}, so it may be a translation. If it is what is "
                f"said, add corpus.transcripts={_ending(item, paths[0])}; to use no text, corpus.transcripts=none."
            )
        return [path for path in paths if path not in foreign] or paths

    def _is_rival(self, item: Item, other: Path, path: Path, transcript: SideText) -> bool:
        """Whether ``other`` has times that are wanted and that ``path`` lacks, or is in another language."""
        if not is_subtitles(other.name):
            return False
        if not is_subtitles(path.name):
            return bool(self._settings.cues) and not transcript.cues
        language, other_language = (language_of(x, own_stem(item)) for x in (path, other))
        is_chosen = self._settings.transcripts and not language  # '*.srt' cannot leave out talk.en.srt
        return language != other_language and not is_chosen

    def _from_above(self, item: Item, folder: Path) -> list[Item]:
        if next(iter(self._places), None) != folder:
            self._places = {name: self._places.get(name) or self._place(name) for name in self._folders_up(folder)}
        for place in self._places.values():
            if place.texts and (offers := place.offers(item)):
                return self._agreed(item, offers)
        return []

    def _folders_up(self, folder: Path) -> list[Path]:
        """With the one above the corpus, if the corpus is only its audio folder."""
        folders = [folder]
        while folders[-1] != self._top:
            folders.append(folders[-1].parent)
        if self._top.name.lower() in AUDIO_FOLDERS and self._top.parent.is_readable():
            folders.append(self._top.parent)
        return folders

    def _place(self, folder: Path) -> "_Place":
        folders, files = entries(folder)
        is_outside = len(folder.inner) < len(self._top.inner)
        if is_outside or len(folders) > _MOST_FOLDERS:
            folders = [name for name in folders if _FOR_TEXT.search(name) and (folder / name).is_readable()]
        listed = [(folder, files)]
        for name in folders:
            if not has_audio(folder / name):
                listed += [(where, names) for where, _, names in walk(folder / name)]
        texts = {where: self._allowed(where, list(filter(is_text_name, names))) for where, names in listed}
        texts = {where: names for where, names in texts.items() if names}
        return _Place(folder, self._top if is_outside else folder, texts, self._settings, self._reading)

    def _agreed(self, item: Item, offers: list[Offer]) -> list[Item]:
        """The clips that the first offer makes. Another must say the same."""
        made: dict[Path, list[Item]] = {}  # by the listing, or the folder of the files
        for offer in offers:
            if isinstance(offer, list):
                where = offer[0].parent
                clips = self._from_files(replace(item), offer, self._used)
            else:
                where = offer.path
                clips = offer.clips_of(replace(item), offer.rows_for(item), self._reading)
                self._used.add(where)
            if clips:
                made[where] = clips
        said = {where: " ".join(x.text or "" for x in clips) for where, clips in made.items()}
        if len(set(map(_letters, said.values()))) > 1:
            names = [where.name for where in said]
            if len(set(names)) < len(names):
                names = [where.relative_to(self._top) for where in said]
            raise _disagreement(item, dict(zip(map(shlex.quote, names), said.values(), strict=True)))
        return next(iter(made.values()), [])


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def _ending(item: Item, path: Path) -> str:
    """The value of ``corpus.transcripts`` that chooses the files that are named like ``path``."""
    return shlex.quote("*" + composed(path.name).removeprefix(own_stem(item)))


def _disagreement(item: Item, texts: dict[str, str]) -> CorpusError:
    """``texts`` are by the value of ``corpus.transcripts`` that chooses each."""
    lines = [f"Files disagree about the text of {item.source}. Add the setting of the right one to the command."]
    for choice, text in islice(texts.items(), _MOST_SHOWN):
        lines += [f"With corpus.transcripts={choice}:", f"  {shortened(text, 80)!r}"]
    return CorpusError("\n".join(lines))


class _Place:
    """The text files that one folder offers to the audio under ``audio``. ``texts`` has their names by folder."""

    def __init__(
        self, folder: Path, audio: Path, texts: dict[Path, list[str]], settings: SourceSettings, reading: Reading
    ) -> None:
        self.texts, self._folder, self._audio, self._settings, self._reading = texts, folder, audio, settings, reading
        self._given_to: dict[Path | int, str] = {}  # a file, or a row's identity -> the first recording that got it

    @cached_property
    def _stems(self) -> Counter[str]:
        return Counter(stem_of(name) for _, _, names in walk(self._audio) for name in names if is_audio_name(name))

    @cached_property
    def _parallel(self) -> dict[str, list[list[Path]]]:
        """For a recording's name, the files of that name in each folder."""
        found: dict[str, list[list[Path]]] = {}
        stems = set(self._stems)
        for where, names in self.texts.items():
            if where != self._folder:
                for stem, own in by_owner(names, stems).items():
                    found.setdefault(stem, []).append([where / name for name in own])
        return found

    @cached_property
    def _tables(self) -> list[TranscriptTable]:
        tables, misses = [], 0
        for where, names in self.texts.items():
            for name in names:
                is_side_file = any(stem_of(x) in self._stems for x in (name.partition(".")[0], name.rpartition(".")[0]))
                if misses < _MOST_MISSES and not is_side_file and not name.lower().endswith(_NO_TABLES):
                    if table := TranscriptTable(where / name, self._stems, self._settings, self._reading):
                        tables.append(table)
                    else:
                        misses += 1
        return tables

    def offers(self, item: Item) -> list[Offer]:
        """The listings and files that have ``item``. Timed labels of phones count only if there is nothing else."""
        tables = [table for table in self._tables if table.rows_for(item)]
        files = self._own_files(item)
        named = [own for own in files if _FOR_TEXT.search(own[0].parent.relative_to(self._folder))]
        if files and not (tables or named or self._settings.transcripts):
            self._reading.warn(
                "unnamed folder",
                f"{files[0][0].parent} has files of the recordings' names, which are not used. If they are "
                f"transcripts, set corpus.transcripts={self._choice(files[0][0])}.",
            )
            return []
        offers: list[Offer] = [*tables, *(own for own in named if not own[0].name.lower().endswith(".lab"))]
        offers = offers or [*(named or files)]
        if self._stems[own_stem(item)] > 1 and not self._settings.transcripts:
            for offer in offers:
                self._require_unshared(item, offer)
        return offers

    def _choice(self, path: Path) -> str:
        return shlex.quote(path.relative_to(self._folder).split("/")[0])

    def _require_unshared(self, item: Item, offer: Offer) -> None:
        """One text fits recordings in several folders only if all say the same, which no name can show."""
        path = offer[0] if isinstance(offer, list) else offer.path
        text = path if isinstance(offer, list) else id(offer.rows_for(item)[0])
        first = self._given_to.setdefault(text, item.source)
        if path.named(first).parent != path.named(item.source).parent:
            remedy = "put each transcript beside its recording" if text == path else "give its rows their folders"
            raise CorpusError(
                f"{path} does not say whether it means {first} or {item.source}. If all recordings of one name say "
                f"the same, add corpus.transcripts={self._choice(path)}. If not, {remedy}."
            )

    def _own_files(self, item: Item) -> list[list[Path]]:
        """Of recordings that share a name, a file belongs to those that have all its folders but the ones for text."""
        stem = own_stem(item)
        files = self._parallel.get(stem, [])
        if self._stems[stem] == 1:
            return files
        own = set(self._folder.named(item.source).relative_to(self._folder).split("/")[:-1])
        folders = {paths[0]: paths[0].relative_to(self._folder).split("/")[1:-1] for paths in files}
        files = [paths for paths in files if all(x in own or _FOR_TEXT.search(x) for x in folders[paths[0]])]
        return [paths for paths in files if own.intersection(folders[paths[0]])] or files
