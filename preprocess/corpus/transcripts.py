"""Finding the text of a folder's recordings.

A file of the recording's name beside it comes first. Then each folder above it is searched, the nearest first, for a
listing that names the recording or a file of its name. That search covers the folder's own files, and those of its
sub-folders that hold no audio.
"""

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from preprocess.corpus.cues import SUBTITLES
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files import SideText, by_owner, clips_of, note_use, read_transcript
from preprocess.corpus.transcript_tables import TranscriptTable, stem_of
from preprocess.corpus.walk import (
    AUDIO_FOLDERS,
    entries,
    first_audio,
    is_audio_name,
    is_text_name,
    walk,
    without_extension,
)
from preprocess.errors import CorpusError
from preprocess.wording import shortened

_FOR_TEXT = re.compile(
    r"te?xt|trans(?!lat)|lab|script|prompt|lyric|sub|srt|stm|caption|sentence|meta|etc|json", re.IGNORECASE
)
_NO_TABLES = (".lab", ".srt", ".vtt", ".ass", ".ssa", ".textgrid", ".parquet", ".xls", ".ods", ".docx", ".xml", ".eaf")
_MOST_FOLDERS = 32  # side by side; of more, only those are searched whose names suggest text
_MOST_MISSES = 64  # files of one folder that turn out to be no listings


class Transcripts:
    def __init__(self, top: Path, settings: SourceSettings, reading: Reading) -> None:
        self._top, self._settings, self._reading = str(top), settings, reading
        self._places: dict[str, _Place] = {}  # the present folder, and those above it
        self._seen: list[str] = []
        self._used: set[str] = set()

    def clips(self, folder: str, files: list[str], recordings: list[Item]) -> Iterator[Item]:
        """``recordings`` are of ``folder``, which holds ``files``."""
        others = [name for name in files if not is_audio_name(name)]
        beside = by_owner(self._allowed(folder, others), {stem_of(x.source) for x in recordings}) if others else {}
        used: set[str] = set()
        for item in recordings:
            own = [os.path.join(folder, name) for name in beside.get(stem_of(item.source), ())] if beside else []
            yield from self._from_files(item, own, used) or self._from_above(item, folder) or [item]
        self._seen += [
            path for name in others if (path := os.path.join(folder, name)) not in used and is_text_name(name)
        ]

    def beside(self, item: Item, files: list[str]) -> list[Item]:
        """For a corpus of one recording, whose folder holds ``files``."""
        stem = stem_of(item.source)
        own = [
            os.path.join(self._top, name) for name in by_owner(self._allowed(self._top, files), {stem}).get(stem, ())
        ]
        return self._from_files(item, own, set()) or [item]

    def finish(self) -> None:
        """Once all folders have been given."""
        self._reading.unused += [os.path.relpath(path, self._top) for path in self._seen if path not in self._used]

    def _allowed(self, folder: str, names: list[str]) -> list[str]:
        """``corpus.transcripts`` may match a file, or a folder that it lies in, by its name or by its path."""
        if not (pattern := self._settings.transcripts):
            return names
        above = os.path.relpath(folder, self._top)
        forms = [f"*/{pattern.strip('/')}", f"*/{pattern.strip('/')}/*"]
        paths = {name: "/" + os.path.normpath(f"{above}/{name}") for name in names}
        return [name for name in names if any(fnmatch.fnmatchcase(paths[name], form) for form in forms)]

    def _from_files(self, item: Item, paths: list[str], used: set[str]) -> list[Item]:
        """From the first that holds a transcript. One that cannot be read costs its own clip and no other."""
        for path in paths:
            try:
                transcript = read_transcript(path, self._settings.encoding)
            except CorpusError as error:
                if not path.lower().endswith((".txt", ".lab")):  # the recording may still be used without it
                    self._reading.warn("bad side file", str(error))
                    continue
                item.problem = "bad_text", str(error)
                used.add(path)
                return [item]
            if transcript:
                used.add(path)
                note_use(path, self._reading)
                self._warn_of_rivals(without_extension(item.source), path, transcript, paths)
                return clips_of(item, path, transcript, self._settings, self._reading)
        return []

    def _warn_of_rivals(self, owner: str, path: str, transcript: SideText, paths: list[str]) -> None:
        for other in paths[paths.index(path) + 1 :]:
            ending = other[len(owner) :]
            is_subtitles = other.lower().endswith(tuple(SUBTITLES))
            is_translation = is_subtitles and os.path.splitext(other)[1] == os.path.splitext(path)[1]
            if is_translation or (is_subtitles and self._settings.cues and not transcript.cues):
                self._reading.warn(
                    "rival side files",
                    f"{path} is used, and not {other}. For the other, set corpus.transcripts='*{ending}'.",
                )

    def _from_above(self, item: Item, folder: str) -> list[Item]:
        if next(iter(self._places), None) != folder:
            self._places = {name: self._places.get(name) or self._place(name) for name in self._folders_up(folder)}
        for place in self._places.values():
            if place.texts and (offers := place.offers(item)):
                return self._agreed(item, offers)
        return []

    def _folders_up(self, folder: str) -> list[str]:
        """With the one above the corpus, if the corpus is only its audio folder."""
        folders = [folder]
        while folders[-1] != self._top:
            folders.append(os.path.dirname(folders[-1]))
        is_inner = os.path.basename(self._top).lower() in AUDIO_FOLDERS and os.access(
            os.path.dirname(self._top), os.R_OK
        )
        return [*folders, os.path.dirname(self._top)] if is_inner else folders

    def _place(self, folder: str) -> "_Place":
        folders, files = entries(folder)
        is_outside = len(folder) < len(self._top)
        if is_outside or len(folders) > _MOST_FOLDERS:
            folders = [name for name in folders if _FOR_TEXT.search(name) and os.access(f"{folder}/{name}", os.R_OK)]
        listed = [(folder, files)]
        for name in folders:
            if first_audio(inner := os.path.join(folder, name)) is None:
                listed += [(where, names) for where, _, names in walk(inner)]
        texts = {where: self._allowed(where, list(filter(is_text_name, names))) for where, names in listed}
        texts = {where: names for where, names in texts.items() if names}
        return _Place(folder, self._top if is_outside else folder, texts, self._settings, self._reading)

    def _agreed(self, item: Item, offers: list[TranscriptTable | str]) -> list[Item]:
        """The clips that the first offer makes, unless another says something else."""
        made = []
        for offer in offers:
            copy, path = replace(item), offer if isinstance(offer, str) else str(offer.path)
            if isinstance(offer, str):
                clips = self._from_files(copy, [offer], set())
            else:
                clips = offer.clips_of(copy, offer.rows_for(item, self._reading), self._reading)
            if clips:
                made.append((path, clips))
        if len({_letters(clips) for _, clips in made}) > 1:
            lines = [f"Files disagree about the text of {item.source}, so such clips get none. Add one setting."]
            for path, clips in made[:4]:
                choice = os.path.relpath(os.path.dirname(path) if path in offers else path, self._top)
                choice = (
                    os.path.basename(choice) if len({os.path.basename(x) for x, _ in made}) == len(made) else choice
                )
                lines += [f"With corpus.transcripts={choice}:", f"  {shortened(clips[0].text or '', 80)!r}"]
            self._reading.warn("transcripts disagree", "\n".join(lines))
            return []
        self._used.update(path for path, _ in made)
        return made[0][1] if made else []


def _letters(clips: list[Item]) -> str:
    return re.sub(r"\W", "", "".join(clip.text or "" for clip in clips).casefold())


class _Place:
    """The text files that one folder offers to the audio under ``audio``. ``texts`` has their names by folder."""

    def __init__(
        self, folder: str, audio: str, texts: dict[str, list[str]], settings: SourceSettings, reading: Reading
    ) -> None:
        self.texts, self._folder, self._audio, self._settings, self._reading = texts, folder, audio, settings, reading

    @cached_property
    def _stems(self) -> Counter[str]:
        return Counter(stem_of(name) for _, _, names in walk(self._audio) for name in names if is_audio_name(name))

    @cached_property
    def _parallel(self) -> dict[str, list[str]]:
        """For a recording's name, the best file of that name in each folder."""
        found: dict[str, list[str]] = {}
        stems = set(self._stems)
        for where, names in self.texts.items():
            for stem, own in by_owner(names, stems).items() if where != self._folder else ():
                found.setdefault(stem, []).append(os.path.join(where, own[0]))
        return found

    @cached_property
    def _tables(self) -> list[TranscriptTable]:
        tables, misses = [], 0
        for where, names in self.texts.items():
            for name in names:
                is_side_file = any(stem_of(x) in self._stems for x in (name.partition(".")[0], name.rpartition(".")[0]))
                if misses < _MOST_MISSES and not is_side_file and not name.lower().endswith(_NO_TABLES):
                    table = TranscriptTable(Path(where, name), self._stems, self._settings, self._reading)
                    tables += [table] if table else []
                    misses += not table
        return tables

    def offers(self, item: Item) -> list[TranscriptTable | str]:
        """The listings and files that have ``item``. Timed labels of phones count only if there is nothing else."""
        tables = [table for table in self._tables if table.rows_for(item, self._reading)]
        files = self._own_files(item)
        named = [path for path in files if _FOR_TEXT.search(os.path.relpath(os.path.dirname(path), self._folder))]
        plain: list[TranscriptTable | str] = [*tables, *(path for path in named if not path.lower().endswith(".lab"))]
        if plain:
            return plain
        if not named and files and not self._settings.transcripts:
            where = os.path.dirname(files[0])
            self._reading.warn(
                "unnamed folder",
                f"{where} has files of the recordings' names, which are not used. If they are transcripts, set "
                f"corpus.transcripts={os.path.relpath(where, self._folder).split('/')[0]}.",
            )
            return []
        return [*(named or files)]

    def _own_files(self, item: Item) -> list[str]:
        """Of recordings that share a name, a file belongs to those that have all its folders but the ones for text."""
        files = self._parallel.get(stem := stem_of(item.source), [])
        if self._stems[stem] == 1:
            return files
        own = set(os.path.relpath(item.source, self._folder).split("/")[:-1])
        folders = {path: os.path.relpath(path, self._folder).split("/")[1:-1] for path in files}
        files = [path for path in files if all(x in own or _FOR_TEXT.search(x) for x in folders[path])]
        if (matched := [path for path in files if own.intersection(folders[path])]) or not files:
            return matched
        self._reading.warn(
            "shared side file",
            f"{self._stems[stem]:,} recordings are called {stem}, and all get the text of {files[0]}. That is right "
            "only if all say the same. If not, put each transcript beside its recording.",
        )
        return files
