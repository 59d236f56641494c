"""CSV and TSV tables with a header, and the folder layouts that are built on them."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from preprocess.corpus.columns import Columns, normal, roles_of
from preprocess.corpus.delimited import DELIMITERS, records, split_line
from preprocess.corpus.format import Format
from preprocess.corpus.formats import json_rows
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_named
from preprocess.corpus.text import read_head, read_lines
from preprocess.corpus.walk import entries, is_audio_name
from preprocess.errors import CorpusError

log = logging.getLogger(__name__)
_MOST_TITLE_ROWS = 20
_CLIP_NAMES = ("clip", "clip_name", "utt", "utterance", "recording", "sample", "track")


def _header(lines: Iterable[tuple[int, str]], settings: SourceSettings) -> tuple[str, list[str]] | None:
    """Take lines up to and including the header, and return its delimiter and names."""
    for number, line in lines:
        if line.lstrip().startswith(("{", "[")) or number > _MOST_TITLE_ROWS:
            break
        splits = [(delimiter, split_line(line, delimiter)) for delimiter in DELIMITERS]
        if any(is_audio_name(cell) for _, cells in splits for cell in cells) and len(max(splits, key=_width)[1]) > 1:
            break  # already a row of data
        if headers := [x for x in splits if "audio" in roles_of(x[1], _naming_audio(x[1], settings))]:
            # A line that no delimiter divides is a header only if it is all there is to it.
            delimiter, names = max(headers, key=_width)
            if len(names) > 1 or not any(x in line for x in DELIMITERS):
                return delimiter, names
    return None


def _naming_audio(names: list[str], settings: SourceSettings) -> SourceSettings:
    """A header with no audio column, as in "id,text", names its clips' files in its id column or its first."""
    roles = roles_of(names, settings)
    if "audio" in roles or "audio" in settings.columns or len(names) < 2 or not names[0]:
        return settings
    first_is_name = normal(names[0]) in _CLIP_NAMES or (
        names[0] not in roles.values() and roles.keys() & {"text", "speaker"}
    )
    column = roles.get("id") or (names[0] if first_is_name else None)
    return replace(settings, columns={**settings.columns, "audio": column}) if column else settings


def _width(split: tuple[str, list[str]]) -> int:
    return len(split[1])


def find(path: Path, settings: SourceSettings) -> list[Path]:
    lines = enumerate(read_head(path, settings.encoding).split("\n"), 1) if path.is_file() else iter(())
    return [path] if _header(lines, settings) else []


def read(path: Path, settings: SourceSettings) -> Iterator[Item]:
    lines = read_lines(path, settings.encoding)
    if not (header := _header(lines, settings)):
        raise CorpusError(f"{path} has no header with an audio column. Name yours with corpus.columns.audio=NAME.")
    delimiter, names = header
    settings = _naming_audio(names, settings)
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise CorpusError(f"The header of {path} has the column {twice[0]} twice. Rename one of them.")
    columns = Columns(path, settings, decimal_comma=delimiter != ",")
    columns.require(names)
    needed = max(map(names.index, roles_of(names, settings).values())) + 1
    named = max(i for i, name in enumerate(names) if name) + 1
    for number, cells in records(lines, delimiter, len(names)):
        if cells == names:  # files joined end to end
            continue
        if len(cells) < needed or any(cells[named:]):
            cause = f"it has {len(cells)} cells and the header {named}; a cell that holds {delimiter!r} needs quotes"
            yield bad_row(path, number, cause)
        else:
            yield from columns.items(number, dict(zip(names, cells + [""] * len(names), strict=False)))


def find_common_voice(path: Path, settings: SourceSettings) -> list[Path]:
    """The official splits where they are there, else every validated clip."""
    if path.is_file():
        return [path] if read_head(path, settings.encoding).startswith("client_id\tpath") else []
    for names in (("train.tsv", "dev.tsv", "test.tsv"), ("validated.tsv",)):
        found = [path / name for name in names if (path / name).is_file() and find_common_voice(path / name, settings)]
        if any(read_head(part, settings.encoding).strip().count("\n") for part in found):
            return found
    return []


def find_audiofolder(path: Path, settings: SourceSettings) -> list[Path]:
    """Hugging Face's layout: a metadata file with a ``file_name`` column, at the top or in each split's folder."""
    if not path.is_dir():
        return []
    for folders in ([path], [path / name for name in entries(path)[0] if split_named(name)]):
        files = [folder / name for folder in folders for name in ("metadata.csv", "metadata.jsonl")]
        if found := [x for x in files if x.is_file() and "file_name" in read_head(x, settings.encoding)[:2000].lower()]:
            for folder in set(folders) - {x.parent for x in found}:
                log.warning("%s has no metadata file, and is left out.", folder)
            return found
    return []


def read_audiofolder(path: Path, settings: SourceSettings) -> Iterator[Item]:
    return (read if path.suffix == ".csv" else json_rows.read)(path, settings)


COMMON_VOICE = Format("commonvoice", 20, find_common_voice, read)
AUDIOFOLDER = Format("audiofolder", 21, find_audiofolder, read_audiofolder)
TABLE = Format("table", 60, find, read)
