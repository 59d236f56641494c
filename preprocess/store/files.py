"""Atomic writes, and the store that keeps each feature of each clip in a file of its own."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Protocol

import orjson

from preprocess.hashing import hash_file


class Store(Protocol):
    """Keeps bytes under a path. ``put`` returns a receipt, which the journal holds and the other methods take."""

    def put(self, path: str, data: bytes) -> Any: ...

    def get(self, path: str, size: int, receipt: Any) -> bytes: ...

    def check(self, path: str, size: int, checksum: str, receipt: Any) -> Any:
        """The receipt, renewed if need be, if the bytes are still there; else None."""

    def unchanged(self, paths: Iterable[str], listed: Iterable[Sequence[Any]]) -> Iterator[bool]:
        """For each path, whether its ``listed`` size and receipt hold as they stand. No content is read."""

    def catalog(self) -> "Catalog":
        """Called once no process is writing any more."""


class Catalog:
    """Gathers what readers need to find each feature. Files of their own need nothing."""

    def add(self, outputs: Iterable[Sequence[Any]]) -> None:
        """One manifest row's features, in order, each as the journal holds it."""

    def write(self, open_file: Callable[[str], AbstractContextManager[IO[bytes]]]) -> dict[str, Any]:
        """Write any index, and return what to add to ``dataset.json``."""
        return {}


class FileStore:
    """The receipt is the file's modification time: a shortcut to its checksum, which decides whenever it differs."""

    def __init__(self, root: str, scratch: str) -> None:
        self._root, self._scratch = os.path.join(root, ""), scratch

    def put(self, path: str, data: bytes) -> int:
        temporary = f"{self._scratch}/{os.getpid()}"
        with open(temporary, "wb") as file:
            file.write(data)
        move(temporary, self._root + path)
        return os.stat(self._root + path).st_mtime_ns

    def get(self, path: str, size: int, receipt: Any) -> bytes:
        with open(self._root + path, "rb") as file:
            return file.read()

    def check(self, path: str, size: int, checksum: str, receipt: Any) -> int | None:
        try:
            status = os.stat(self._root + path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if status.st_size != size:
            return None
        intact = status.st_mtime_ns == receipt or hash_file(self._root + path) == checksum
        return status.st_mtime_ns if intact else None

    def unchanged(self, paths: Iterable[str], listed: Iterable[Sequence[Any]]) -> Iterator[bool]:
        for path, (size, receipt) in zip(paths, listed, strict=True):
            try:
                status = os.stat(self._root + path)
            except OSError:
                yield False
            else:
                yield status.st_mtime_ns == receipt and status.st_size == size

    def catalog(self) -> Catalog:
        return Catalog()


def move(temporary: str | Path, path: str | Path) -> None:
    """Rename into place, making folders as needed."""
    try:
        os.replace(temporary, path)
    except OSError as error:
        if error.errno == errno.EXDEV:  # the user has linked this folder to another disk
            with open(temporary, "rb") as source, replacing(Path(path)) as file:
                shutil.copyfileobj(source, file)
            os.unlink(temporary)
        elif error.errno == errno.ENOENT and not os.path.isdir(os.path.dirname(path)):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            move(temporary, path)
        elif error.errno == errno.ENOENT and os.path.exists(temporary):  # another process has just made the folder
            os.replace(temporary, path)
        else:
            raise


@contextlib.contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of ``path`` once it is whole and on disk."""
    temporary = (scratch or path.parent) / f".{secrets.token_hex(8)}.tmp"
    try:
        with open(temporary, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def to_json_line(value: object) -> bytes:
    line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
    if not line.isascii():  # readers that use str.splitlines would break a row at these
        for character in "\x85\u2028\u2029":
            line = line.replace(character.encode(), f"\\u{ord(character):04x}".encode())
    return line


def write_json(path: Path, value: object, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as file:
        file.write(to_json(value))


def read_state(path: Path) -> dict[str, Any]:
    """A JSON object of our own bookkeeping. Absent or damaged, it is empty, and what it recorded is redone."""
    try:
        value = orjson.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, orjson.JSONDecodeError):
        return {}
    return value if isinstance(value, dict) else {}
