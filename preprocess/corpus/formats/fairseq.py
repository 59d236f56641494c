"""The manifests of fairseq's wav2vec: a folder, and then a path and a number of samples on each line.

The text is in a file of the same name that ends in .wrd, with a line for each clip.
"""

import os
import re
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

from preprocess.corpus.format import Format
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.reading import Reading
from preprocess.corpus.roles import is_known
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.text import read_head, read_lines
from preprocess.corpus.walk import is_audio_name
from preprocess.errors import CorpusError

_ROW = re.compile(r"([^\t]+)\t\d+")


def find(path: Path, settings: SourceSettings) -> list[Path]:
    if path.suffix != ".tsv" or not path.is_file():
        return []
    folder, first, *_ = [*read_head(path, settings.encoding).split("\n", 2), ""]
    row = _ROW.fullmatch(first)
    is_folder = "\t" not in folder and (("/" in folder and not is_known(folder)) or (path.parent / folder).is_dir())
    return [path] if folder and is_folder and row and is_audio_name(row[1]) else []


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    lines = (line for line in reading.lines(path, settings.encoding) if line[1].strip())
    _, folder = next(lines)
    for (number, line), text in zip(lines, _texts(path, settings, reading), strict=False):
        if row := _ROW.fullmatch(line.strip()):
            yield Item(os.path.join(folder.strip(), row[1]), text=text)
        else:
            yield bad_row(path, number, "it is not a path, a tab and a number of samples")


def _texts(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[str | None]:
    """Only a line's place says whose text it is, so the two files must be equally long."""
    words = path.with_suffix(".wrd")
    if not words.is_file():
        return repeat(None)
    clips = sum(bool(line.strip()) for _, line in read_lines(path, settings.encoding)) - 1
    last = max((number for number, line in read_lines(words, settings.encoding) if line.strip()), default=0)
    if last != clips:
        raise CorpusError(f"{path} lists {clips:,} clips, and {words} has {last:,} lines. Give each clip one line.")
    reading.note("text", f"Text comes from the lines of {words}.")
    return (line.strip() for _, line in read_lines(words, settings.encoding))


FAIRSEQ = Format("fairseq", 43, find, read)
