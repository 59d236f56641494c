"""The manifests of fairseq's wav2vec: a folder, and then a path and a number of samples on each line.

The text is in a file of the same name that ends in .wrd, with a line for each clip.
"""

import posixpath
import re
from collections.abc import Iterator
from itertools import repeat

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import checked_lines, read_head
from preprocess.corpus.files.walk import is_audio_name
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.roles import is_known
from preprocess.errors import CorpusError

_ROW = re.compile(r"([^\t]+)\t\d+")


def find(path: Path, settings: SourceSettings) -> list[Path]:
    if path.suffix != ".tsv" or not path.is_file():
        return []
    folder, *first_rows = read_head(path, settings.encoding).split("\n")[:3]
    names_audio = any(row and is_audio_name(row[1]) for row in map(_ROW.fullmatch, first_rows))
    if not folder or "\t" in folder or not names_audio:
        return []
    is_path = "/" in folder and not is_known(folder)
    return [path] if is_path or path.with_name(folder).is_dir() else []


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    reading.note_file(path, settings.encoding)
    lines = _filled_lines(path, settings)
    _, folder, _ = next(lines)
    for (number, line, fault), text in zip(lines, _texts(path, settings, reading), strict=False):
        if fault or not (row := _ROW.fullmatch(line.strip())):
            yield bad_row(path, number, fault or "it is not a path, a tab and a number of samples")
        elif isinstance(text, Item):
            yield text
        else:
            yield Item(posixpath.join(folder.strip(), row[1]), text=text)


def _filled_lines(path: Path, settings: SourceSettings) -> Iterator[tuple[int, str, str]]:
    return (line for line in checked_lines(path, settings.encoding) if line[1].strip())


def _texts(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[str | Item | None]:
    """Each text, or its reject. Only a line's place says whose text it is, so the two files must be equally long."""
    words = path.with_name(f"{path.stem}.wrd")
    if not words.is_file():
        return repeat(None)
    clips = sum(1 for _ in _filled_lines(path, settings)) - 1
    last = max((number for number, _, _ in _filled_lines(words, settings)), default=0)
    if last != clips:
        raise CorpusError(f"{path} lists {clips:,} clips, and {words} has {last:,} lines. Give each clip one line.")
    reading.note("text", f"Text comes from the lines of {words}.")
    lines = checked_lines(words, settings.encoding)
    return (bad_row(words, number, fault) if fault else line.strip() for number, line, fault in lines)


FAIRSEQ = Format("fairseq", 43, find, read)
