"""Naming the files that a listing gives by absolute path, so that no name holds the folders of the user's machine."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from pathlib import PurePosixPath
from typing import Any

_EXAMPLES = 8  # files by which a root is known after a move
_OF_THE_MACHINE = re.compile(r"/|/home|(/[A-Za-z]:)?/Users|/[A-Za-z]:")  # what lies directly in one is a disk or a user


def name_from(path: str, anchor: str) -> str:
    """The way to ``path`` from ``anchor``, which ends in a slash, without the steps that lead upwards."""
    path, anchor = _from_one_root(path), _from_one_root(anchor)
    if path.startswith(anchor):
        return path.removeprefix(anchor)
    return posixpath.relpath(path, posixpath.commonpath([anchor, path]))


def _from_one_root(path: str) -> str:
    """Windows's drives and shares become folders of "/", as in /C:/data, so that any two paths have one in common."""
    return "/" + path.lstrip("/")


def _on_disk(path: str) -> str:
    return path[1:] if os.path.splitdrive(path[1:])[0] else path


class Survey:
    """The folders of a corpus's absolute paths, each with a few of its files."""

    def __init__(self) -> None:
        self.files: dict[str, list[str]] = defaultdict(list)

    def name(self, path: str, anchor: str) -> str:
        path = _from_one_root(path)
        files = self.files[posixpath.dirname(path)]
        if len(files) < _EXAMPLES:
            files.append(path)
        return posixpath.basename(path)


class Roots:
    """A root is a folder that listed files share. A file's name is its root's prefix and its path from there.

    ``known`` is what the output directory has recorded: for each root, its "prefix" and some "examples" of its files.
    It is None for a directory that names its clips by their whole way from the corpus's folder, and goes on doing so.
    ``survey`` reads the whole corpus, and is called only for a file that no known root holds.
    """

    def __init__(self, known: dict[str, Any] | None, survey: Callable[[], Survey]) -> None:
        self.known = dict(known or {})
        self._has_long_names = known is None
        self._survey: Callable[[], Survey] | None = survey

    def name(self, path: str, anchor: str) -> str:
        """``anchor`` is the corpus's folder."""
        path, anchor = _from_one_root(path), _from_one_root(anchor)
        if self._survey and not self._root_of(posixpath.dirname(path)):
            self._settle(self._survey().files, anchor)
            self._survey = None
        if not (root := self._root_of(posixpath.dirname(path))):  # the listing has grown since the survey
            return posixpath.basename(path)
        return str(self.known[root]["prefix"]) + path.removeprefix(root).lstrip("/")

    def _root_of(self, folder: str) -> str | None:
        return next((x for x in _upwards(folder) if x in self.known), None)

    def _settle(self, files: dict[str, list[str]], anchor: str) -> None:
        in_use = set(map(self._root_of, files))
        for root in sorted(self.known.keys() - in_use):
            self._follow_move(root, [folder for folder in files if not self._root_of(folder)])
        taken = {self.known[root]["prefix"] for root in map(self._root_of, files) if root}
        # Folders that part from the corpus's own at the same place belong together.
        branches = defaultdict(list)
        for folder in sorted(x for x in files if not self._root_of(x)):
            branches[posixpath.commonpath([anchor, folder])].append(folder)
        for fork, folders in sorted(branches.items(), reverse=True):
            shared = list(_shared_folders(folders))
            for root, inside in shared:
                if self._has_long_names or fork == posixpath.normpath(anchor):
                    prefix = "" if root == fork else f"{name_from(root, anchor)}/"
                else:
                    prefix = _free_prefix(root, taken) if taken or len(shared) > 1 else ""
                taken.add(prefix)
                examples = islice((posixpath.relpath(x, root) for folder in inside for x in files[folder]), _EXAMPLES)
                self.known[root] = {"prefix": prefix, "examples": list(examples)}

    def _follow_move(self, root: str, folders: list[str]) -> None:
        """A root that the corpus no longer lists has moved to the place that holds most of its examples."""
        examples = self.known[root]["examples"]

        def likeness(place: str) -> tuple[int, bool]:
            found = sum(os.path.exists(f"{_on_disk(place)}/{x}") for x in examples)
            return found, posixpath.basename(place) == posixpath.basename(root)

        places = sorted({place for folder in folders for place in _upwards(folder)} - {root})
        best = max(places, key=likeness, default=None)
        if best and likeness(best)[0] > len(examples) / 2:
            self.known[best] = self.known.pop(root)


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while folder != posixpath.dirname(folder):
        folder = posixpath.dirname(folder)
        yield folder


def _shared_folders(folders: list[str]) -> Iterable[tuple[str, list[str]]]:
    """The deepest folder that holds them all, or one for each disk and user, with the folders in it."""
    root = posixpath.commonpath(folders)
    if not _OF_THE_MACHINE.fullmatch(root) or root in folders:
        return [(root, folders)]
    parts = defaultdict(list)
    for folder in folders:
        parts[PurePosixPath(folder).relative_to(root).parts[0]].append(folder)
    return [shared for part in parts.values() for shared in _shared_folders(part)]


def _free_prefix(root: str, taken: set[str]) -> str:
    name = posixpath.basename(root)
    prefixes = (f"{name}/" if number == 1 else f"{name}~{number}/" for number in count(1))
    return next(prefix for prefix in prefixes if prefix not in taken)
