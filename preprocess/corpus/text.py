"""Reading text as people save it: any common encoding and line ending, gzipped or not, within limits."""

import codecs
import contextlib
import gzip
import io
import json
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import orjson

from preprocess.errors import CorpusError

log = logging.getLogger(__name__)
MAX_LINE = 1 << 22  # characters
MAX_DOCUMENT = 1 << 28  # bytes of a file that must be parsed whole
MAX_NESTING = 64
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_TIMED, _FIRST_TIMED = re.compile(r"[\d.]+\s+[\d.]+\s+\S"), re.compile(r"0(\.0*)?\s+(\d{4,}|\d+\.\d+)\s")
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def read_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Numbered lines without their endings, blank ones too."""
    with _reading(path, encoding) as file:
        number = 0
        while line := file.readline(MAX_LINE + 1):
            number += 1
            if len(line) > MAX_LINE:
                raise _too_long(path, f"line {number}")
            yield number, line.rstrip("\n").lstrip("\ufeff")


def read_json(path: Path, encoding: str | None) -> Any:
    with _opened(path) as raw:
        if raw.seek(MAX_DOCUMENT) == MAX_DOCUMENT and raw.read(1):
            raise CorpusError(
                f"{path} is over {MAX_DOCUMENT >> 20} MB, the limit for one JSON document. Use JSON Lines."
            )
    with _reading(path, encoding, lines=False) as file:
        content = file.read().lstrip("\ufeff")
    try:
        return parse_json(content)
    except ValueError as error:
        raise CorpusError(f"{path} is not valid JSON: {error}. Correct the file.") from None


def parse_json(text: str) -> Any:
    """Raises ``ValueError``. NaN, which Python's own writer emits, is accepted."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        if "NaN" not in text and "Infinity" not in text:
            raise
        try:
            value = orjson.loads(json.dumps(json.loads(text, parse_constant=lambda _: None)))
        except RecursionError:
            raise ValueError(f"it is nested more than {MAX_NESTING} deep") from None
    if len(text) > 2 * MAX_NESTING and text.count("[") + text.count("{") > MAX_NESTING:
        level = [value]
        for _ in range(MAX_NESTING):
            inner = (x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list))
            level = [child for children in inner for child in children]
        if level:
            raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    return value


def read_head(path: Path, encoding: str | None) -> str:
    """The start of a file, decoded leniently, to tell its format by. Empty if it cannot be read."""
    try:
        with _opened(path) as file:
            data = file.read(1 << 16)
    except CorpusError:
        return ""
    text = data.decode(_marked(data) or encoding or "utf-8", "replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_side_file(path: str, encoding: str | None) -> str:
    """A transcript beside its audio, as one line. Raises ``CorpusError``."""
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read(1 << 12)
        if len(data) < 1 << 12 and not encoding and b"\0" not in data:
            return _one_line(data.decode("utf-8-sig"))
    except (OSError, UnicodeError):
        pass  # the slow way below says what is wrong
    with _reading(Path(path), encoding) as text:
        if len(content := text.read(MAX_LINE + 1)) > MAX_LINE:
            raise _too_long(Path(path), "its text")
        return _one_line(content.lstrip("\ufeff"))


def _one_line(text: str) -> str:
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    if lines and _FIRST_TIMED.match(lines[0]) and all(map(_TIMED.match, lines)):  # HTK labels and TIMIT's texts
        lines = [line.split(maxsplit=2)[2] for line in lines]
    return " ".join(lines)


def _too_long(path: Path, what: str) -> CorpusError:
    return CorpusError(f"{path}: {what} is over {MAX_LINE:,} characters, the limit. Check that this is the right file.")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is not a plain file")
        with open(path, "rb") as file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise CorpusError(f"{path} cannot be read: {cause}. Check the path, or copy the file again.") from None


@contextlib.contextmanager
def _reading(path: Path, encoding: str | None, *, lines: bool = True) -> Iterator[IO[str]]:
    with _opened(path) as file:
        marked = _marked(file.read(512))
        file.seek(0)
        chosen = marked or encoding or _guess(path, file, lines)
        file.seek(0)
        try:
            yield io.TextIOWrapper(file, chosen)
        except UnicodeError as error:
            line = ""
            if isinstance(error, UnicodeDecodeError):
                read = file.tell() - len(error.object) + error.start
                file.seek(0)
                line = f", line {file.read(max(read, 0)).decode(chosen, 'replace').count(chr(10)) + 1}"
            raise CorpusError(
                f"{path}{line} is not valid {chosen}. Save the file as UTF-8, or set corpus.encoding to its encoding."
            ) from None


def _marked(start: bytes) -> str | None:
    """The encoding that a byte-order mark, or UTF-16's zero bytes, give away."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:512:2].count(0), start[1:512:2].count(0)
    if max(even, odd) > 4 * min(even, odd) + len(start[:512]) // 16:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _guess(path: Path, file: IO[bytes], lines: bool) -> str:
    """UTF-8, unless the file is plainly something else. UTF-8 with a few bad bytes is an error, not Windows-1252."""
    decoder, unbroken = codecs.getincrementaldecoder("utf-8")(), 0
    has_utf8 = False
    while block := file.read(1 << 20):
        unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
        if lines and unbroken > 4 * MAX_LINE:
            raise _too_long(path, "a line")
        try:
            decoder.decode(block)
            has_utf8 = has_utf8 or not block.isascii()
        except UnicodeDecodeError:
            if has_utf8 or len(_UTF8_SEQUENCE.findall(block)) >= block.decode("utf-8", "replace").count("\ufffd"):
                return "utf-8"
            log.warning(
                "%s is not UTF-8 and is read as Windows-1252. If its accents look wrong, set corpus.encoding.",
                path,
                extra={"once": "encoding"},
            )
            return "cp1252"
    return "utf-8"
