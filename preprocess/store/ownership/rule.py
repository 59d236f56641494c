"""Whether a file in an output directory or an export is ours. What the file is decides, and never its name."""

import errno
import os
import stat
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from preprocess.store.compact import HashSet
from preprocess.store.ownership.ledger import Ledger
from preprocess.store.ownership.records import Kind, Record, generation_of, stamp_of
from preprocess.util.hashing import hash_bytes, hash_file


class Standing(Enum):
    OURS = auto()  # as we wrote it, so it may be replaced or deleted
    CHANGED = auto()  # ours, or perhaps ours, but with other content; it is never deleted, and is moved if in the way
    FOREIGN = auto()  # never touched
    INPUT = auto()  # the corpus reads it, so it is never touched, whoever wrote it


class Verdict(NamedTuple):
    standing: Standing
    stamp: int  # of the file as it was judged


def judge(
    root: Path, paths: Iterable[str], kinds: Sequence[Kind], inputs: Iterable[str | Path] = ()
) -> dict[str, Verdict]:
    """A verdict on each of ``paths`` at which anything lies. ``inputs`` may be spelled in any way, or be links."""
    return Judge(root, kinds, inputs).verdicts(paths)


class Reads:
    """The files that are inputs, which may be spelled in any way or be links. They are looked at when first needed."""

    def __init__(self, inputs: Iterable[str | Path]) -> None:
        self._inputs = inputs

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(identity, self._inputs)) - {None}

    def include(self, path: str | Path, status: os.stat_result) -> bool:
        found = identity(path) if stat.S_ISLNK(status.st_mode) else (status.st_dev, status.st_ino)
        return found in self._identities


def judge_one(root: Path, path: str, records: list[Record], reads: Reads) -> Standing | None:
    """For a caller that keeps the file's ``records`` itself. None if nothing is there."""
    if not (status := status_at(root / path)):
        return None
    if reads.include(root / path, status):
        return Standing.INPUT
    if any(record.stamp == stamp_of(path, status) for record in records):
        return Standing.OURS
    return _examine(root, path, records, []) if records else Standing.FOREIGN


class Judge:
    """For several calls, between which nothing is written. It looks at the inputs and reads the ledger only once."""

    def __init__(self, root: Path, kinds: Sequence[Kind], inputs: Iterable[str | Path]) -> None:
        self._root, self._kinds, self._reads, self._ledger = root, kinds, Reads(inputs), Ledger(root)

    @cached_property
    def _recorded(self) -> HashSet:
        return HashSet(record.stamp % 2**64 for record in self._ledger.records(self._kinds))

    def verdicts(self, paths: Iterable[str]) -> dict[str, Verdict]:
        root = self._root
        verdicts: dict[str, Verdict] = {}
        unproven: dict[str, list[Record]] = {}
        for path in paths:
            if status := status_at(f"{root}/{path}"):
                standing = Standing.INPUT if self._reads.include(f"{root}/{path}", status) else Standing.OURS
                stamp = stamp_of(path, status)
                verdicts[path] = Verdict(standing, stamp)
                if standing is Standing.OURS and stamp % 2**64 not in self._recorded:
                    unproven[path] = []
        if unproven:
            for record in (x for x in self._ledger.records(self._kinds) if x.path in unproven):
                unproven[record.path].append(record)
            unrecorded = self._ledger.unrecorded_times()
            for path, own in unproven.items():
                verdicts[path] = verdicts[path]._replace(standing=_examine(root, path, own, unrecorded))
        return verdicts


def _examine(root: Path, path: str, records: list[Record], unrecorded: list[tuple[int, int]]) -> Standing:
    """For a file that is not exactly as recorded: it was touched, copied or edited, or it is another file."""
    status = status_at(root / path)
    if not status or not stat.S_ISREG(status.st_mode):  # we write no links
        return Standing.FOREIGN
    # A linked folder may lead to anyone's files, and a recording there can equal our copy of it byte for byte.
    linked = is_linked(root, os.path.dirname(path))
    size, modified, inode = status.st_size, status.st_mtime_ns, status.st_ino
    if any((x.size, x.modified, x.inode) == (size, modified, 0) for x in records):  # copied with its times
        return Standing.OURS
    generation = generation_of(root / path)
    of_this_file = [x for x in records if x.inode == inode and x.generation in (0, generation)]
    alike = [x for x in records if not linked or x.start_only or x in of_this_file or x.modified == modified]
    if _has_content(root / path, size, alike):
        return Standing.OURS
    if of_this_file:
        return Standing.CHANGED
    cannot_tell = any(not x.inode for x in records) or any(start <= modified <= end for start, end in unrecorded)
    return Standing.CHANGED if cannot_tell and not linked else Standing.FOREIGN


def _has_content(path: Path, size: int, records: list[Record]) -> bool:
    whole = {x.checksum for x in records if x.checksum and not x.start_only and x.size in (size, -1)}
    try:
        with open(path, "rb") as file:
            for record in (x for x in records if x.start_only):
                file.seek(0)
                if not size or hash_bytes(file.read(record.size)) == record.checksum:
                    return True
        return bool(whole) and hash_file(path) in whole
    except OSError:
        return False


def status_at(path: str | Path) -> os.stat_result | None:
    """Of the link itself, where it is one. None if nothing is there."""
    try:
        return os.lstat(path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP):
            return None
        raise


def identity(path: str | Path) -> tuple[int, int] | None:
    """The device and inode of what a path leads to, or None if it leads nowhere."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def is_linked(root: Path, folder: str) -> bool:
    """Whether the way from the output directory to one of its folders or files goes through a link."""
    while folder:
        if os.path.islink(root / folder):
            return True
        folder = os.path.dirname(folder)
    return False
