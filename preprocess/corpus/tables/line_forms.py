"""The ways in which a list with no header may divide its lines into cells."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from preprocess.corpus.tables.delimited import DELIMITER_NAMES, Row, records, split_line
from preprocess.corpus.tables.values import Kind, is_identifier, kind_of

_FESTIVAL = re.compile(r'\(\s*(\S+)\s+"(.*)"\s*\)')
_SPHINX = re.compile(r"(?:<s>)?(.*?)(?:</s>)?\s*\((\S+)\)")
_COLON = re.compile(r"([^\s:=]+)\s*[:=]\s*(.*)")
_MOST_LEADING = 7  # cells before the text, where spaces divide them


@dataclass(frozen=True)
class LineForm:
    name: str  # as a run says it
    split: Callable[[str], list[str]]
    delimiter: str | None = None  # where cells may be quoted as a spreadsheet does
    padded_with: str | None = None  # the separator with which a spreadsheet has made all rows equally wide

    def rows(self, lines: Iterator[tuple[int, str]], width: int) -> Iterator[Row]:
        if self.padded_with:
            lines = ((number, _unpadded(line, self.padded_with)) for number, line in lines)
        if self.delimiter:
            return records(lines, self.delimiter, width)
        return ((number, self.split(line), line) for number, line in lines if line.strip(" \t|;,"))


WHOLE_LINE = LineForm("one cell in each line", lambda line: [line.strip()])


def delimited(delimiter: str, lines: list[str]) -> LineForm:
    name = f"cells divided by {DELIMITER_NAMES[delimiter]}"
    if delimiter == "," and _has_commas_in_text(lines):
        return LineForm(f"{name} with no space after them", _split_at_bare_commas)
    separator = _padding_separator(lines) if delimiter == "|" else None
    if separator:
        return LineForm(name, lambda line: split_line(_unpadded(line, separator), "|"), "|", separator)
    return LineForm(name, partial(split_line, delimiter=delimiter), delimiter)


def table_forms(lines: list[str]) -> list[LineForm]:
    """Those that a spreadsheet can save, the likeliest first."""
    return [delimited("|", lines), delimited("\t", lines), WHOLE_LINE, delimited(";", lines), delimited(",", lines)]


def line_forms(lines: list[str], text_column: int | None) -> list[LineForm]:
    """The likeliest first. ``text_column``, from 0, is where ``corpus.columns`` says that the text starts."""
    leading = text_column or _leading_cells(lines)
    return [
        *table_forms(lines),
        LineForm("Festival's prompts", _split_festival),
        LineForm("the name in brackets after the text", partial(_groups, _SPHINX)),
        LineForm("the name, a colon and the text", partial(_groups, _COLON)),
        LineForm("cells divided by spaces, and then the text", lambda line: line.strip().split(maxsplit=leading)),
    ]


def _groups(pattern: re.Pattern[str], line: str) -> list[str]:
    match = pattern.fullmatch(line.strip())
    return [cell.strip() for cell in match.groups()] if match else [line.strip()]


def _split_festival(line: str) -> list[str]:
    return [re.sub(r'\\(["\\])', r"\1", cell) for cell in _groups(_FESTIVAL, line)]


def _leading_cells(lines: list[str]) -> int:
    """How many words at the start of each line are no part of its text: up to the last place that never has a word."""
    leading = 1
    rows = [line.split(maxsplit=_MOST_LEADING) for line in lines]
    rows = [row for row in rows if len(row) > 1 and not row[0].startswith(("#", ";;"))]
    for place in range(1, _MOST_LEADING):
        words = [row[place] for row in rows if len(row) > place]
        if not words or len(words) < 0.9 * len(rows):
            break
        kind = kind_of(words)
        is_time = kind == Kind.DECIMAL and not any(":" in word and "." not in word for word in words)
        is_code = place == leading and all(map(is_identifier, words)) and not _are_syllables(rows, place)
        is_tag = place == leading and all(re.fullmatch(r"<\w+(,\w*)+>", word) for word in words)  # as STM files have
        if is_time or kind == Kind.PATH or is_code or is_tag:
            leading = place + 1
    return leading


def _are_syllables(rows: list[list[str]], place: int) -> bool:
    """Whether words such as jin1 go on after ``place``, so that the text itself has them."""
    following = [row[place + 1] for row in rows if len(row) > place + 1]
    return 2 * sum(map(is_identifier, following)) >= len(following)


def _has_commas_in_text(lines: list[str]) -> bool:
    """Whether unquoted sentences have their own commas, which a space follows, while those between cells have none."""
    unquoted = [line for line in lines if '"' not in line and "," in line]
    is_tight = all(not line.partition(",")[2].startswith(" ") for line in unquoted)
    return is_tight and any(", " in line for line in unquoted) and not any(',"' in line for line in lines)


def _split_at_bare_commas(line: str) -> list[str]:
    return [cell.strip() for cell in re.split(r",(?! )", line)]


def _padding_separator(lines: list[str]) -> str | None:
    """A spreadsheet divides sentences at their commas, and saves every row with as many cells as the widest."""
    for separator in ",;":
        rows = [_cells(line, separator) for line in lines]
        padded = [row for row in rows if not row[-1]]
        if not padded or len(set(map(len, rows))) > 1:
            continue
        if len(padded) < len(rows) or len(rows) > 2 or all(row[-2:] == ["", ""] for row in rows):
            return separator
    return None


def _unpadded(line: str, separator: str) -> str:
    return separator.join(_cells(line, separator)).rstrip(separator)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, strict=True), None) or [""]
    except csv.Error:
        return line.split(separator)
