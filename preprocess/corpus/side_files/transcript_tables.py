"""A listing that is found among a folder's audio, as a table from a recording's name to its rows."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import without_extension
from preprocess.corpus.formats.any_listing import read_any
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.own_file import composed
from preprocess.corpus.splits import split_in
from preprocess.corpus.tables.evidence import UnclearTextError
from preprocess.corpus.tables.times import in_seconds
from preprocess.errors import CorpusError
from preprocess.util.wording import counted

_TEXTLESS_ROWS = 200  # after which a listing with no text and no speaker is known to have none


def stem_of(listed: str) -> str:
    return composed(without_extension(listed.replace("\\", "/").rpartition("/")[2].strip()))


def own_stem(item: Item) -> str:
    """Of a folder's recording. Its source would not do, since that may begin with the name of an archive."""
    return stem_of(f"{item.recording}.wav")


def _share_among(stems: Counter[str], names: Sequence[str]) -> float:
    return sum(stem_of(name) in stems for name in names) / max(len(names), 1)


class TranscriptTable:
    """Only the rows that name one of ``stems`` are held."""

    def __init__(self, path: Path, stems: Counter[str], settings: SourceSettings, reading: Reading) -> None:
        self.path, self._stems, self._settings = path, stems, settings
        self._reading = Reading()  # it is said only if the file turns out to hold transcripts
        self._rows: dict[str, list[Item]] = {}
        try:
            names_audio = self._read()
        except UnclearTextError as error:
            raise CorpusError(f"{error}\nIf the text is in other files, name those with corpus.transcripts.") from None
        except CorpusError as error:
            self._rows = {}
            reading.warn(f"table {path.name}", f"{path} is not used. {error}")
            return
        if self._rows:
            reading.note(f"table {path.name}", f"Text comes from {path}.")
            for subject, sentence in self._reading.notes.items():
                reading.note(subject, sentence)
        if names_audio:
            for subject, sentence in self._reading.warnings.items():
                reading.warn(subject, sentence)

    def __bool__(self) -> bool:
        return bool(self._rows)

    def _read(self) -> bool:
        """Whether any row names a recording. The rows are kept only if some have text."""
        has_text = False
        unmatched = 0
        first_cause = ""
        rows = read_any(self.path, self._settings, self._reading, partial(_share_among, self._stems))
        for number, row in enumerate(chain(rows, self._reading.bad_rows)):
            stem = stem_of(row.source)
            if not row.problem and stem in self._stems:
                self._rows.setdefault(stem, []).append(row)
                has_text |= row.text is not None
            else:
                unmatched += 1
                first_cause = first_cause or _cause(row)
            if number == _TEXTLESS_ROWS and self._rows and not has_text:
                break
        names_audio = bool(self._rows)
        if not has_text:
            self._rows = {}
        elif unmatched:
            sentence = f"{counted(unmatched, 'row')} of {self.path} gave no clip. The first: {first_cause}"
            self._reading.warn(f"unmatched {self.path.name}", sentence)
        return names_audio

    def rows_for(self, item: Item) -> list[Item]:
        """Of recordings that share a name, a row belongs to those whose folders or speaker it also has."""
        stem = own_stem(item)
        rows = self._rows.get(stem, [])
        if not rows or self._stems[stem] == 1:
            return rows
        path = composed(without_extension(self.path.named(item.source).inner))
        folders = path.split("/")[:-1]
        listed = [(row, _tidied(row.source)) for row in rows]
        return (
            [row for row, name in listed if "/" in name and path.endswith(f"/{name}")]
            or [row for row in rows if composed(row.speaker) in folders[1:]]
            or [row for row, name in listed if "/" not in name and not row.speaker]
        )

    def clips_of(self, item: Item, rows: list[Item], reading: Reading) -> list[Item]:
        clips = [
            replace(
                row,
                source=item.source,
                id="",  # a folder's clips are named after their paths
                recording=item.recording,
                speaker=row.speaker or item.speaker,
                split=row.split or item.split or split_in(self.path.name),
                fields=dict(row.fields),
                aliases=(),
            )
            for row in rows
        ]
        reading.listed = self._reading.listed
        return list(in_seconds(iter(clips), self.path, self._settings, reading))


def _cause(row: Item) -> str:
    return row.problem[1] if row.problem else f"No file is called {row.source}."


def _tidied(listed: str) -> str:
    return composed(without_extension(posixpath.normpath(listed.replace("\\", "/")))).lstrip("./")
