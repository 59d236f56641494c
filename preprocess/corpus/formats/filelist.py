"""Lists without a header, cut by "|": LJSpeech's metadata.csv, and the file lists of VITS and Tacotron."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import chain, dropwhile, islice
from pathlib import Path

from preprocess.corpus.columns import Columns
from preprocess.corpus.delimited import records, split_line
from preprocess.corpus.format import Format
from preprocess.corpus.formats import table
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.text import read_head, read_lines
from preprocess.corpus.walk import is_audio_name
from preprocess.errors import CorpusError

_SAMPLE = 200


def _delimiter(path: Path, settings: SourceSettings) -> str | None:
    """A bar, or what a spreadsheet saved in its place."""
    head = read_head(path, settings.encoding) if path.is_file() else ""
    lines = [line for line in head.split("\n")[:_SAMPLE] if line.strip(" \t|;,")]
    if not lines or "\0" in head or lines[0].lstrip().startswith(("{", "[")):
        return None
    for delimiter in ("|", "\t", ";", ","):
        rows = [split_line(line, delimiter) for line in lines]
        named = delimiter == "|" or path.stem.lower() == "metadata"
        fitting = sum(is_audio_name(row[0]) or (named and len(row) > 1) for row in rows)
        if 2 * fitting >= len(rows) and not any(delimiter != x and x in rows[-1][0] for x in "|\t"):
            return delimiter
    return None


def find(path: Path, settings: SourceSettings) -> list[Path]:
    return [path] if _delimiter(path, settings) and not table.find(path, settings) else []


def find_ljspeech(path: Path, settings: SourceSettings) -> list[Path]:
    listing = path / "metadata.csv" if path.is_dir() else path
    named = listing.name == "metadata.csv" or settings.format == "ljspeech"
    return find(listing, settings) if named else []


def read(path: Path, settings: SourceSettings) -> Iterator[Item]:
    delimiter = _delimiter(path, settings) or "|"
    widths = Counter(len(split_line(x, delimiter)) for x in read_head(path, settings.encoding).split("\n") if x.strip())
    rows = records(read_lines(path, settings.encoding), delimiter, widths.most_common(1)[0][0] if widths else 1)
    sample = list(islice(dropwhile(lambda row: _is_title(row[1]), rows), _SAMPLE))
    names = _names(path, [_trimmed(cells) for _, cells in sample], settings)
    needed = 2 if "raw_text" in names else len(names)
    columns = Columns(path, SourceSettings())
    for number, cells in chain(sample, rows):
        if len(cells) < needed or any(cells[len(names) :]):
            cause = f"it has {len(cells)} cells where {len(names)} are expected ({delimiter.join(names)})"
            yield bad_row(path, number, cause)
            continue
        row = dict(zip(names, cells, strict=False))
        if "raw_text" in row and not row.get("text"):
            row["text"] = row["raw_text"]
        yield from columns.items(number, row)


def read_ljspeech(path: Path, settings: SourceSettings) -> Iterator[Item]:
    for item in read(path, settings):
        if not item.speaker and re.fullmatch(r"LJ\d{3}-\d{4}", item.source):
            item.speaker = "LJSpeech"
        yield item


def _is_title(cells: list[str]) -> bool:
    return not any(cells[1:]) and not is_audio_name(cells[0]) and bool(re.search(r"[ =:]", cells[0]))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(i for i, cell in enumerate(cells) if cell) + 1]


def _names(path: Path, rows: list[list[str]], settings: SourceSettings) -> list[str]:
    """What each column is, from ``corpus.columns`` (numbers from 1) or from what the cells look like."""
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda n: (n > 1, counts[n], -n), default=1)
    if width == 2 and any(len(row) == 3 and _alike(row[1], row[2]) for row in rows):
        width = 3  # LJSpeech gives a normalised text only where it differs
    width = 1 if counts[1] > 2 * counts[width] else width
    full = [row for row in rows if len(row) == width]
    names = ["audio", *(f"column_{n}" for n in range(2, width + 1))]
    if settings.columns:
        for role, number in settings.columns.items():
            if number is not None and not (number.isdigit() and 1 <= int(number) <= width):
                raise CorpusError(f"{path} has no header, so corpus.columns.{role} must be a number from 1 to {width}.")
            if number is not None:
                names = ["column_1" if name == role else name for name in names]
                names[int(number) - 1] = role
        if "text" not in settings.columns and len(free := [x for x in names if x.startswith("column_")]) == 1:
            names[names.index(free[0])] = "text"
        return names
    if width <= 2:
        return ["audio", "text"][:width]
    if width == 3 and 2 * sum(_alike(row[1], row[2]) for row in full) >= len(full):
        return ["audio", "raw_text", "text"]
    labels = [n for n in range(1, width) if _is_label([row[n] for row in full])]
    if len(labels) == width - 1:  # texts of one word look like labels, but they are not numbers and repeat less
        labels = [n for n in labels if all(x[n].isdigit() for x in full) or 4 * len({x[n] for x in full}) <= len(full)]
    if len(labels) == width - 2:
        names[next(n for n in range(1, width) if n not in labels)] = "text"
        names[labels[0]] = "speaker"
        if labels == [1, 2] and all(re.fullmatch(r"[A-Za-z]{2,3}", row[2]) for row in full):
            names[2] = "language"
        return names
    raise CorpusError(
        f"{path}: it is unclear which column is the text and which the speaker in {'|'.join(full[0])[:120]!r}. "
        "Say so by number, as in corpus.columns.text=3 corpus.columns.speaker=2."
    )


def _alike(a: str, b: str) -> bool:
    return SequenceMatcher(None, a[:200].lower(), b[:200].lower()).ratio() > 0.5


def _is_label(cells: list[str]) -> bool:
    """Whether a column holds speakers or other labels: short words, or a few names that repeat."""
    if all(re.fullmatch(r"[\w.#-]{0,24}", cell) and not cell.endswith(".") for cell in cells):
        return True
    return (
        len(cells) > 1
        and 2 * len(set(cells)) <= len(cells)
        and max(map(len, cells)) <= 32
        and not any(cell.count(" ") > 1 or cell.endswith((".", "?", "!", "。")) for cell in cells)
    )


LJSPEECH = Format("ljspeech", 22, find_ljspeech, read_ljspeech)
FILELIST = Format("filelist", 70, find, read)
