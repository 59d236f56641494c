"""Reading a file's lines, in any common encoding and line ending, gzipped or not, within limits."""

import codecs
import contextlib
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, cast

from preprocess.corpus.files import workbook
from preprocess.corpus.files.path import AnyPath, Path
from preprocess.errors import CorpusError
from preprocess.io import lfs

log = logging.getLogger(__name__)
MAX_LINE = 1 << 22  # characters
MAX_SMALL_FILE = 4 * MAX_LINE  # bytes
MAX_DOCUMENT = 1 << 28  # characters of a file that must be parsed whole, and of a line that is skipped
_EXAMINED = 1 << 26  # bytes from which the encoding is told
_LEAST_CONFIDENCE = 0.003  # chardet gives even a single Western word more than this
# chardet takes the Italian "è" for a Russian word, so a short text needs a word of another alphabet to be in one.
# Without that, it read 3 of 14 short sentences in Windows-1252 with wrong letters; with it, none.
_SHORT, _FOREIGN_WORD = 4096, re.compile(rb"(?<![A-Za-z])[\x80-\xff]{2}(?![A-Za-z])")
_NOT_LATIN = ("cp1251", "koi8-r", "koi8-u", "cp1253", "cp1255", "cp1256", "cp874", "tis-620")
_PADDING = re.compile(r'(?<!\0)\0{1,255}(?=[\r\n|\t,;"]|\Z)')  # ends a cell of fixed width; other NULs are damage
_BAD_BYTE = "\udcff"  # stands for bytes that are not valid in a file's encoding, and is in no valid text
_MARK_BAD_BYTES = "preprocess.mark"
codecs.register_error(_MARK_BAD_BYTES, lambda error: (_BAD_BYTE, cast(UnicodeDecodeError, error).end))


class DamagedFileError(CorpusError):
    """A file that may list clips is not whole. Passing it over would make those clips seem to be gone."""


def encoding_of(path: AnyPath, given: str | None) -> str:
    """``corpus.encoding`` if it is ``given``, else what the file's bytes show."""
    with _opened(path) as file:
        return given or _detected(file.read(_EXAMINED))


def _detected(data: bytes) -> str:
    """Where chardet has no confidence it is UTF-8, so that the bytes in doubt are refused."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    unlikely = _NOT_LATIN if len(data) < _SHORT and not _FOREIGN_WORD.search(data) else None
    found = chardet.detect(data, encoding_era=era, max_bytes=_EXAMINED, exclude_encodings=unlikely, compat_names=False)
    name = found["encoding"]
    return name if name and name != "ascii" and found["confidence"] >= _LEAST_CONFIDENCE else "utf-8"


def read_lines(path: AnyPath, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Numbered lines without their endings, blank ones too. One that is too long or damaged is an error."""
    encoding = encoding_of(path, encoding)
    _say_encoding(path, encoding)
    for number, line, fault in checked_lines(path, encoding):
        if fault:
            raise CorpusError(f"{path}, line {number}: {fault}. Correct or remove the line.")
        yield number, line


def checked_lines(path: AnyPath, encoding: str | None) -> Iterator[tuple[int, str, str]]:
    """As ``read_lines``, but each line comes with the reason why it cannot be used, or ""."""
    if workbook.is_workbook(path):
        yield from ((number, line, "") for number, line in workbook.lines(path))
        return
    with _reading(path, encoding) as file:
        number = 0
        while line := file.readline(MAX_LINE + 1):
            number += 1
            if len(line) > MAX_LINE and not _skip_rest(line, file):
                raise CorpusError(
                    f"{path}: line {number} is over {MAX_DOCUMENT:,} characters, the limit. Check the file."
                )
            if "\0" in line and len(line) <= MAX_LINE:
                line = _PADDING.sub("", line)
            yield number, line.rstrip("\n").lstrip("\ufeff"), fault_of(line)


def fault_of(text: str) -> str:
    """Why a line or a value cannot be used, or ""."""
    if len(text) > MAX_LINE:
        return f"it is over {MAX_LINE:,} characters, the limit"
    if _BAD_BYTE in text:
        return "it has bytes that are not valid in the file's encoding, which corpus.encoding can set"
    return "it holds a NUL character" if "\0" in text else ""


def _skip_rest(line: str, file: IO[str]) -> bool:
    """Whether the line ends within the limit."""
    for _ in range(MAX_DOCUMENT // MAX_LINE):
        if not line or line.endswith("\n"):
            return True
        line = file.readline(MAX_LINE)
    return False


def read_document(path: AnyPath, encoding: str | None) -> str:
    with _opened(path) as raw:
        if raw.seek(MAX_DOCUMENT) == MAX_DOCUMENT and raw.read(1):
            raise CorpusError(
                f"{path} is over {MAX_DOCUMENT >> 20} MB, the limit for one JSON document. Use JSON Lines."
            )
    with _reading(path, encoding) as file:
        return file.read().lstrip("\ufeff")


def read_head(path: AnyPath, encoding: str | None, size: int = 1 << 16) -> str:
    """The start of a file, decoded leniently, to tell its format by. Empty if it cannot be read."""
    if workbook.is_workbook(path):
        return "\n".join(line for _, line in islice(workbook.lines(path), 200))
    try:
        with _opened(path) as file:
            head = file.read(size)
    except DamagedFileError:
        raise
    except CorpusError:
        return ""
    text = head.decode(encoding or _detected(head), "replace")
    return _PADDING.sub("", text).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_small_file(path: Path | str, encoding: str | None) -> str:
    """The whole of a transcript or of subtitles."""
    with _opened(Path(path) if isinstance(path, str) else path) as file:
        return decoded(file.read(MAX_SMALL_FILE + 1), str(path), encoding)


def decoded(data: bytes, path: str, encoding: str | None) -> str:
    _refuse_pointer(data, path)
    encoding = encoding or _detected(data)
    _say_encoding(path, encoding)
    text = data.decode(encoding, _MARK_BAD_BYTES)
    if fault := fault_of(text.replace("\0", " ")):  # a NUL may pad a transcript
        raise CorpusError(f"{path}: {fault}. Correct or remove the file.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _refuse_pointer(head: bytes, path: AnyPath | str) -> None:
    if lfs.stated_size(head) is not None:
        raise DamagedFileError(f"{path} {lfs.REMEDY}")


def _say_encoding(path: AnyPath | str, encoding: str) -> None:
    if encoding != "utf-8":
        log.info("%s is read as %s.", path, encoding, extra={"once": f"encoding {encoding}"})


@contextlib.contextmanager
def _opened(path: AnyPath) -> Iterator[IO[bytes]]:
    try:
        if not path.is_file() and path.exists():
            raise OSError("it is not a plain file")
        with path.open("rb") as file:
            _refuse_pointer(file.peek(lfs.LONGEST), path)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DamagedFileError(f"{path} is cut short or damaged: {error}. Copy or download it again.") from None
    except OSError as error:
        cause = error.strerror or error
        raise CorpusError(f"{path} cannot be read: {cause}. Check the path, or copy the file again.") from None


@contextlib.contextmanager
def _reading(path: AnyPath, encoding: str | None) -> Iterator[IO[str]]:
    chosen = encoding_of(path, encoding)
    with _opened(path) as file:
        try:
            yield io.TextIOWrapper(file, chosen, _MARK_BAD_BYTES)
        except UnicodeError:  # UTF-16 without its byte-order mark
            raise CorpusError(f"{path} is not valid {chosen}. Save it as UTF-8, or set corpus.encoding.") from None
