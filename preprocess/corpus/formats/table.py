"""CSV and TSV tables with a header, and the folder layouts that are built on them."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import read_head
from preprocess.corpus.files.walk import entries, is_audio_name, walk, without_extension
from preprocess.corpus.files.workbook import is_workbook
from preprocess.corpus.format import Format
from preprocess.corpus.formats import json_rows
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.locating.locate import ShareFound, share_on_disk
from preprocess.corpus.opening.subsets import BESIDE_THE_SPLITS
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_named
from preprocess.corpus.tables.columns import Columns
from preprocess.corpus.tables.delimited import DELIMITER_NAMES, DELIMITERS, records, split_line, with_leading_space
from preprocess.corpus.tables.headers import settle
from preprocess.corpus.tables.roles import is_known, naming_audio, roles_of, with_column
from preprocess.errors import CorpusError

_MOST_TITLE_ROWS, _SAMPLE = 20, 200
_SUBSETS = ("train", "dev", "test", *BESIDE_THE_SPLITS)
_LOCALE = re.compile(r"[a-z]{2,3}(-[A-Za-z]+)?")  # as in en, kab, zh-CN and rm-sursilv


def _header(lines: Iterable[tuple[int, str]], settings: SourceSettings, *, sure: bool) -> tuple[str, list[str]] | None:
    """Take lines up to and including the header, and return its delimiter and names.

    A header is ``sure`` if its names say which column is the audio. Otherwise any two known names will do.
    """
    for number, line in lines:
        if line.lstrip().startswith(("{", "[")) or number > _MOST_TITLE_ROWS:
            break
        splits = [(delimiter, split_line(line, delimiter)) for delimiter in DELIMITERS]
        if any(is_audio_name(cell) for _, cells in splits for cell in cells) and len(max(splits, key=_width)[1]) > 1:
            break  # already a row of data
        headers = [x for x in splits if "audio" in roles_of(x[1], naming_audio(x[1], settings))]
        if not headers and not sure:
            headers = [x for x in splits if sum(map(is_known, set(x[1]))) > 1]
        if headers:
            # A line that no delimiter divides is a header only if it is all there is to it.
            delimiter, names = max(headers, key=_width)
            if len(names) > 1 or not any(x in line for x in DELIMITERS):
                return delimiter, names
    return None


def _width(split: tuple[str, list[str]]) -> int:
    return len(split[1])


def has_header(path: Path, settings: SourceSettings, *, sure: bool = False) -> bool:
    lines = enumerate(read_head(path, settings.encoding).split("\n"), 1) if path.is_file() else iter(())
    return bool(_header(lines, settings, sure=sure))


def find(path: Path, settings: SourceSettings) -> list[Path]:
    return [path] if has_header(path, settings, sure=True) else []


def read(path: Path, settings: SourceSettings, reading: Reading, found: ShareFound | None = None) -> Iterator[Item]:
    lines = reading.lines(path, settings.encoding)
    if not (header := _header(lines, settings, sure=bool(find(path, settings)))):
        raise CorpusError(f"{path} has no header with an audio column. Name yours with corpus.columns.audio=NAME.")
    delimiter, names = header
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise CorpusError(f"The header of {path} has the column {twice[0]} twice. Rename one of them.")
    if not is_workbook(path):
        reading.note("form", f"It has a header, and cells divided by {DELIMITER_NAMES[delimiter]}.")
    rows = (row for row in records(lines, delimiter, len(names)) if row[1] != names)  # files may be joined end to end
    first = list(islice(rows, _SAMPLE))
    sample = [dict(zip(names, cells + [""] * len(names), strict=False)) for _, cells, _ in first]
    sample = sample or [dict.fromkeys(names, "")]
    settings, also = settle(path, sample, settings, found or partial(share_on_disk, path, settings), reading)
    columns = Columns(path, settings, reading, also, decimal_comma=delimiter != ",")
    columns.require(names)
    roles = roles_of(names, settings)
    needed = max(map(names.index, roles.values()), default=0) + 1
    named = max(i for i, name in enumerate(names) if name) + 1
    widest = _widest([cells for _, cells, _ in first], len(names), named)
    starts_with_audio = roles.get("audio") == names[0]
    for number, cells, line in chain(first, rows):
        if len(cells) != named:
            if not needed <= len(cells) <= widest or any(cells[named:]):
                cause = f"it has {len(cells)} cells and the header {named}"
                yield bad_row(path, number, f"{cause}; a cell that holds {delimiter!r} needs quotes")
                continue
            cells = cells + [""] * len(names)
        items = columns.items(number, dict(zip(names, cells)))  # noqa: B905 - the keyword would slow every row
        yield from with_leading_space(items, line) if starts_with_audio and line[0] in ' "' else items


def _widest(rows: list[list[str]], in_header: int, named: int) -> float:
    """The most cells that a row may have. Where the last column is often empty, a further empty cell means that a
    delimiter within the text has moved all the cells after it."""
    usual = max(Counter(map(len, rows)).most_common(1)[0][0], in_header) if rows else in_header
    return usual if any(len(cells) == usual and not cells[named - 1] for cells in rows) else float("inf")


def find_common_voice(path: Path, settings: SourceSettings) -> list[Path]:
    """Each subset that has clips, in this folder or in those of several languages or subsets."""
    if path.is_file():
        return [path] if read_head(path, settings.encoding).startswith("client_id\tpath") else []
    if found := _subsets_in(path, settings):
        return found
    inner = [path / name for name in entries(path)[0] if name in _SUBSETS or _LOCALE.fullmatch(name)]
    found = [part for folder in inner for part in _subsets_in(folder, settings)]
    return found if len({part.parent for part in found}) > 1 else []


def _subsets_in(folder: Path, settings: SourceSettings) -> list[Path]:
    files = [folder / f"{name}.tsv" for name in _SUBSETS]
    found = [file for file in files if file.is_file() and find_common_voice(file, settings)]
    return [file for file in found if "\n" in read_head(file, settings.encoding).strip()]


def find_audiofolder(path: Path, settings: SourceSettings) -> list[Path]:
    """Hugging Face's layout: a metadata file with a ``file_name`` column, at the top or in each split's folder."""
    if not path.is_dir():
        return []
    inner = [path / name for name in entries(path)[0]]
    for folders in ([path], [folder for folder in inner if split_named(folder.name)]):
        files = [folder / name for folder in folders for name in ("metadata.csv", "metadata.jsonl")]
        if found := [x for x in files if x.is_file() and "file_name" in read_head(x, settings.encoding)[:2000].lower()]:
            return found
    return []


def read_audiofolder(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    """There ``file_name`` is the audio, and ``path`` a column like any other."""
    reader = read if path.suffix == ".csv" else json_rows.read
    if "audio" not in settings.columns:
        chosen = with_column(settings, "audio", "file_name")
        with contextlib.suppress(CorpusError):  # it has only a column such as audio_file_name
            names = [item.source for item in islice(reader(path, chosen, Reading()), _SAMPLE) if not item.problem]
            settings = chosen if share_on_disk(path, settings, names) else settings
    return reader(path, settings, reading)


def with_unlisted(items: Iterator[Item], top: Path) -> Iterator[Item]:
    """An audiofolder's clips, and then a reject for each file in a folder of ``top`` that gave none."""
    start = top.prefix
    listed = set()
    for item in items:
        listed.add(item.source.removeprefix(start).partition("/")[0])
        yield item
    for name in sorted(set(entries(top)[0]) - listed):
        cause = "has no metadata file with a file_name column" if split_named(name) else "is named after no split"
        message = f"{top / name} {cause}. List the folders that you want in corpus.sources."
        for folder, _, files in walk(top / name):
            for source in (folder.prefix + file for file in files if is_audio_name(file)):
                recording = without_extension(source.removeprefix(start))
                yield Item(source, recording=recording, problem=("unlisted", message))


COMMON_VOICE = Format("commonvoice", 20, find_common_voice, read)
AUDIOFOLDER = Format("audiofolder", 21, find_audiofolder, read_audiofolder)
TABLE = Format("table", 60, find, read)
