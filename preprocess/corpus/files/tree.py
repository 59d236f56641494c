"""The files of a bucket or an archive, which are listed once and then known from memory."""

import io
import os
import pathlib
import posixpath
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable
from typing import cast

from preprocess.io.containers import SEPARATOR
from preprocess.io.window import open_window

_LONGEST_NAME, _LONGEST_PATH = 255, 2048  # bytes


class Tree:
    """Its paths are like a disk's whose only folder is ``top``. ``prefix`` is how the real names of the files in that
    begin, as "s3://bucket/corpus/" or "/data/corpus.zip::".

    Formats open a listing many times, so all texts are kept in one temporary file. Nothing else can be opened here:
    audio and containers are read where they lie, by ``io.location``.
    """

    def __init__(self, prefix: str, name: str) -> None:
        self.prefix = prefix
        self.top = "/" + (name if is_plain_name(name) else "corpus")
        self.damaged: set[str] = set()  # the paths of texts that could not be read
        self._files: set[str] = set()
        self._folders = defaultdict(set, {"/": {self.top[1:]}, self.top: set()})  # the names in each
        descriptor, self._texts = tempfile.mkstemp(prefix="preprocess-texts-")
        os.close(descriptor)  # a corpus may have more sources than a process has descriptors
        weakref.finalize(self, pathlib.Path(self._texts).unlink, missing_ok=True)
        self._spans: dict[str, tuple[int, int]] = {}  # the start and size of each text in that file
        self._end = 0
        self._lock = threading.Lock()

    def add(self, name: str) -> None:
        """A file, by its plain name below ``top``."""
        path = f"{self.top}/{name}"
        self._files.add(path)
        is_known = False
        while not is_known:
            path, child = posixpath.split(path)
            is_known = path in self._folders
            self._folders[path].add(child)

    def keep_text(self, name: str, size: int, blocks: Iterable[bytes]) -> None:
        """Several threads may do so at once."""
        with self._lock:
            position = self._end
            self._end += size
        self._spans[f"{self.top}/{name}"] = position, size
        with open(self._texts, "r+b") as file:
            file.seek(position)
            file.writelines(blocks)

    def name_of(self, path: str) -> str:
        if path == self.top:
            return self.prefix.removesuffix(SEPARATOR).rstrip("/")
        if path.startswith(f"{self.top}/"):
            return self.prefix + path.removeprefix(f"{self.top}/")
        return self.prefix + posixpath.relpath(path, self.top)

    def path_of(self, name: str) -> str:
        return posixpath.normpath(f"{self.top}/{name.removeprefix(self.prefix)}")

    def lists(self, path: str) -> bool:
        return path in self._files or self.is_dir(path)

    def is_file(self, path: str) -> bool:
        """A bucket may have an object of a folder's name, which marks that folder."""
        return path in self._files and path not in self._folders and path not in self.damaged

    def is_dir(self, path: str) -> bool:
        return posixpath.normpath(path) in self._folders

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        names = self._folders.get(folder, set())
        start = posixpath.join(folder, "")
        folders = {name for name in names if start + name in self._folders}
        return list(folders), list(names - folders)

    def open(self, path: str) -> io.BufferedReader:
        if path not in self._spans:
            raise OSError("it is damaged" if path in self.damaged else "there is no text file of that name")
        return cast(io.BufferedReader, open_window(io.FileIO(self._texts), *self._spans[path]))


def is_plain_name(name: str) -> bool:
    """Whether it is a path below a folder, and the only spelling of that path."""
    encoded = os.fsencode(name)
    parts = encoded.split(b"/")
    is_short = len(encoded) <= _LONGEST_PATH and max(map(len, parts)) <= _LONGEST_NAME
    return is_short and {b"", b".", b".."}.isdisjoint(parts) and b"\0" not in encoded and SEPARATOR not in name
