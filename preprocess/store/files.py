"""What a store is, and the one that keeps each feature of each clip in a file of its own."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from preprocess.store.format.description import Info
from preprocess.store.journal.journal import Stored
from preprocess.store.ownership.owner import Owner, Publisher
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.rule import Standing
from preprocess.store.raw_io import open_to_write, write_and_close
from preprocess.util.hashing import hash_file


class Store(Protocol):
    """Keeps bytes under a path. ``put`` returns a handle, which the journal holds and the other methods take."""

    def put(self, path: str, data: bytes, checksum: str) -> Any: ...

    def expect(self, judged: Mapping[int, Standing]) -> None:
        """Before ``put``: how the files that it will find in its way were judged, by their stamps."""
        return  # a store that gives each file a new name has nothing in its way

    def get(self, path: str, size: int, handle: Any) -> bytes: ...

    def check(self, path: str, size: int, checksum: str, handle: Any) -> Any:
        """The handle, renewed if need be, if the bytes are still there; else None."""

    def unchanged(self, paths: Iterable[str], listed: Iterable[Sequence[Any]]) -> Iterator[bool]:
        """For each path, whether its ``listed`` size and handle hold as they stand. No content is read."""

    def catalog(self) -> "Catalog":
        """Called once no process is writing any more."""
        return Catalog()


class Catalog:
    """Gathers what readers need to find each feature. Files of their own need nothing."""

    def add(self, outputs: Iterable[Stored]) -> None:
        """One manifest row's features, in order."""

    def write(self, out: Publisher) -> Info:
        """Write any index, and return what to add to ``dataset.json``."""
        return {}


class FileStore(Store):
    """The handle is the file's modification time: a shortcut to its checksum, which decides whenever it differs."""

    def __init__(self, root: str, scratch: str) -> None:
        self._root, self._scratch = os.path.join(root, ""), scratch
        self._owner = Owner(Path(root))

    def expect(self, judged: Mapping[int, Standing]) -> None:
        self._owner.judged = judged

    def put(self, path: str, data: bytes, checksum: str) -> int:
        temporary = f"{self._scratch}/{os.getpid()}-{threading.get_ident()}"
        write_and_close(open_to_write(temporary), data)
        status = self._owner.place(temporary, path, Kind.FEATURE, checksum)
        return (status or os.stat(self._root + path)).st_mtime_ns

    def get(self, path: str, size: int, handle: Any) -> bytes:
        with open(self._root + path, "rb") as file:
            return file.read()

    def check(self, path: str, size: int, checksum: str, handle: Any) -> int | None:
        try:
            status = os.stat(self._root + path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if status.st_size != size:
            return None
        if status.st_mtime_ns != handle:
            if hash_file(self._root + path) != checksum:
                return None
            if self._scratch:  # without one, nothing may be written
                self._owner.renew(path, checksum)
        return status.st_mtime_ns

    def unchanged(self, paths: Iterable[str], listed: Iterable[Sequence[Any]]) -> Iterator[bool]:
        # Paths are followed from the open directory, which spares the system the way there each time.
        root = os.open(self._root, os.O_RDONLY) if os.stat in os.supports_dir_fd else None
        try:
            for path, (size, handle) in zip(paths, listed, strict=True):
                try:
                    status = os.stat(self._root + path if root is None else path, dir_fd=root)
                except OSError:
                    yield False
                else:
                    yield status.st_mtime_ns == handle and status.st_size == size
        finally:
            if root is not None:
                os.close(root)
