"""The user's files of corrections. They are read, the review page appends to one, and nothing else touches them."""

import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from preprocess.corpus.files.text import checked_lines, encoding_of, read_head
from preprocess.corpus.files.workbook import is_workbook
from preprocess.corpus.tables.delimited import DELIMITERS, records, split_line
from preprocess.corrections.parsing import is_header, name_of, parse_row
from preprocess.corrections.row import Correction
from preprocess.errors import CorpusError
from preprocess.store.format.info import CORRECTIONS

log = logging.getLogger(__name__)
_OURS = b'{"key":"'  # begins each line that is appended
_SEAL = b" (cut short by a crash, and passed over)"  # ends such a line, once another follows it
_MOST_TITLE_ROWS = 20
_Values = Iterator[tuple[int, dict[str, Any]]]


def files_of(root: Path, named: str | None) -> list[Path]:
    """In the order in which they are read. The page appends to the last, which is never a spreadsheet."""
    own = root / CORRECTIONS
    if named is None or os.path.realpath(os.path.expanduser(named)) == os.path.realpath(own):
        return [own]
    other = Path(named).expanduser()
    if not other.exists():
        raise CorpusError(f"corpus.corrections={named} does not exist. Correct the path.")
    return [own, other] if other.suffix == ".jsonl" else [other, own]


def read_corrections(path: Path) -> list[Correction]:
    """JSON Lines, or a table with a header. A file that is not there has none."""
    if not os.path.lexists(path):
        return []
    is_json = path.suffix == ".jsonl" or read_head(path, None).lstrip().startswith("{")
    read = _json_rows if is_json else _table_rows
    rows = []
    for number, values in read(path):
        try:
            rows.append(parse_row(values, f"{path.name}, line {number}"))
        except ValueError as error:
            raise _bad_row(path, number, str(error)) from None
        for column in (x for x in values if values[x] and not name_of(x)):
            log.warning("%s has %r, which is no correction and is not read.", path, column, extra={"once": column})
    return rows


def _bad_row(path: Path, number: int, cause: str) -> CorpusError:
    return CorpusError(f"{path}, line {number}: {cause} Correct or remove the line.")


def _lines(path: Path, encoding: str | None, passed_over: frozenset[int] = frozenset()) -> Iterator[tuple[int, str]]:
    encoding = encoding_of(path, encoding)
    if not encoding.startswith("utf") and not is_workbook(path):
        log.warning("%s is read as %s, which is a guess. To be sure of its letters, save it as UTF-8.", path, encoding)
    for number, line, fault in checked_lines(path, encoding):
        if number in passed_over:
            continue
        if fault:
            raise _bad_row(path, number, f"{fault.partition(', which')[0]}.")
        yield number, line


def _json_rows(path: Path) -> _Values:
    content = path.read_bytes() if os.access(path, os.R_OK) and path.is_file() else b""  # else _lines says why
    torn = _torn_lines(content)
    for number, line in _lines(path, "utf-8" if _is_utf8(content) else None, torn):
        if not line.strip():
            continue
        try:
            values = orjson.loads(line.strip().removesuffix(","))
        except orjson.JSONDecodeError as error:
            raise _bad_row(path, number, f"it is not valid JSON, at character {error.pos + 1}: {error.msg}.") from None
        if not isinstance(values, dict):
            raise _bad_row(path, number, 'it is no row such as {"id": "ann/1", "text": "Hello."}.')
        yield number, values


def _table_rows(path: Path) -> _Values:
    lines = _lines(path, None)
    if not (header := _header(path, lines)):
        return
    delimiter, names = header
    named = [name.lower() for name in names if name]
    if twice := [name for name in named if named.count(name) > 1]:
        raise CorpusError(f"The header of {path} has the column {twice[0]} twice. Rename one of them.")
    for number, cells, _ in records(lines, delimiter, len(names)):
        is_too_wide = len(cells) > len(names) and (any(cells[len(names) :]) or "text" in named[:-1])
        if is_too_wide:
            cause = (
                f"it has {len(cells)} cells and the header {len(names)}; a cell that holds {delimiter!r} needs quotes."
            )
            raise _bad_row(path, number, cause)
        if cells != names:  # files may be joined end to end
            yield number, dict(zip(names, cells, strict=False))


def _header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[str, list[str]] | None:
    """Takes the lines up to it, and gives its delimiter and names. An empty file has none."""
    is_empty = True
    for _, line in islice(lines, _MOST_TITLE_ROWS):
        delimiter, names = max(((x, split_line(line, x)) for x in DELIMITERS), key=lambda x: len(x[1]))
        if is_header(names):
            return delimiter, names
        is_empty = is_empty and not any(names)
    if not is_empty or next(lines, None):
        raise CorpusError(f"{path} has no header with the column id. Add one, such as: id,text,speaker,drop")
    return None


def _torn_lines(content: bytes) -> frozenset[int]:
    """The numbers of those that a crash cut short as they were appended, before the page showed them as saved."""
    lines = content.splitlines()
    torn = {number for number, line in enumerate(lines, 1) if line.endswith(_SEAL)}
    return frozenset(torn | {len(lines)} if _ends_torn(content) else torn)


def _ends_torn(content: bytes) -> bool:
    last = content.rpartition(b"\n")[2]
    written = last.rstrip(b"\0")  # after a power cut, the end may be zeros
    if not last or not _OURS.startswith(written[: len(_OURS)]) or content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return False
    try:
        orjson.loads(last)
    except orjson.JSONDecodeError:
        return True
    return False


def _is_utf8(content: bytes) -> bool:
    """A line that is torn within a letter must not make the others seem to be in another encoding."""
    torn = _torn_lines(content)
    whole = b"\n".join(line for number, line in enumerate(content.splitlines(), 1) if number not in torn)
    try:
        return "\0" not in whole.decode()
    except UnicodeDecodeError:
        return False


def append_correction(path: Path, row: Correction) -> None:
    """It is on the disk when this returns. Other processes may append at the same time."""
    values = {name: value for name, value in asdict(row).items() if value is not None and name != "place"}
    line = orjson.dumps(values, default=tuple, option=orjson.OPT_APPEND_NEWLINE)
    with open(path, "a+b") as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        content = file.read()
        if not _is_utf8(content):
            raise CorpusError(f"{path} is not in UTF-8, so nothing can be added to it. Save it as UTF-8.")
        if content and not content.endswith(b"\n"):
            line = (_SEAL if _ends_torn(content) else b"") + b"\n" + line
        file.write(line)
        file.flush()
        os.fsync(file.fileno())
    if not content and sys.platform != "win32":  # the file's name must last too
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
