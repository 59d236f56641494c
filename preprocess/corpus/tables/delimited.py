"""Cutting the lines of a delimited file into cells. One stray quote must never swallow the rows after it."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from preprocess.corpus.files.text import MAX_LINE
from preprocess.corpus.files.walk import is_audio_name
from preprocess.corpus.item import Item

DELIMITER_NAMES = {"\t": "tabs", "|": "bars", ";": "semicolons", ",": "commas"}
DELIMITERS = tuple(DELIMITER_NAMES)
Row = tuple[int, list[str], str]  # its line's number, its cells, and that line as it stands
_MOST_LINES = 200  # that one quoted cell may span
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


def split_line(line: str, delimiter: str) -> list[str]:
    """One line's cells, stripped of the spaces around them."""
    if '"' not in line:
        return list(map(str.strip, line.split(delimiter)))
    if delimiter in ",;":
        return _strict(line, delimiter) or [_unquote(cell.strip()) for cell in line.split(delimiter)]
    # With tabs and bars, quotes are as a rule part of the text. Only a spreadsheet's quoting is undone.
    cells = [cell.strip() for cell in line.split(delimiter)]
    if _QUOTED.fullmatch(cells[0]):
        return _strict(line, delimiter) or cells
    if delimiter == "|" and _QUOTED.fullmatch(line.strip()):  # a spreadsheet held the whole row in one cell
        return [cell.strip() for cell in _unquote(line.strip()).split(delimiter)]
    return [_unquote(cell) if '""' in cell[1:-1] else cell for cell in cells]


def records(lines: Iterator[tuple[int, str]], delimiter: str, width: int) -> Iterator[Row]:
    """The numbered rows of a table of ``width`` columns. Blank rows are left out."""
    ahead: deque[tuple[int, str]] = deque()
    while current := (ahead.popleft() if ahead else next(lines, None)):
        number, line = current
        cells = split_line(line, delimiter)
        if '"' in line:
            strict = _strict(line, delimiter)
            if strict and len(strict) == width and len(cells) > width:  # a quoted delimiter
                cells = strict
            elif strict is None and line.count('"') % 2:
                ahead.extend(islice(lines, _MOST_LINES - len(ahead)))
                cells = _spanning(line, ahead, delimiter, width) or cells
        if any(cells):
            yield number, cells, line


def with_leading_space(items: list[Item], line: str) -> list[Item]:
    """For a row that starts with its file's name, which may itself start with a space, as some of Clotho's do."""
    if line.startswith((" ", '" ')):
        for item in items:
            item.source = item.source if item.problem else " " + item.source
    return items


def _spanning(line: str, ahead: deque[tuple[int, str]], delimiter: str, width: int) -> list[str] | None:
    """A row whose quoted cell holds line breaks. Its further lines are taken from ``ahead``."""
    opens_with_file = any(is_audio_name(cell.strip(' "')) for cell in line.split(delimiter))
    for taken, (_, more) in enumerate(ahead, 1):
        pieces = more.split(delimiter)
        if len(pieces) >= width and (not opens_with_file or any(is_audio_name(x.strip(' "')) for x in pieces)):
            return None  # that is a row of its own
        line += "\n" + more
        if more.count('"') % 2:
            cells = _strict(line, delimiter)
            if cells is None or len(cells) != width:
                return None
            for _ in range(taken):
                ahead.popleft()
            return cells
    return None


def _strict(text: str, delimiter: str) -> list[str] | None:
    if len(text) > csv.field_size_limit():
        csv.field_size_limit(max(len(text), MAX_LINE))
    try:
        cells = next(csv.reader([text.rstrip(" ")], delimiter=delimiter, strict=True, skipinitialspace=True))
    except csv.Error:
        return None
    return [cell.strip() for cell in cells]


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell
