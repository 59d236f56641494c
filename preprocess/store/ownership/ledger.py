"""The records of what we wrote. Each is appended before its file is put in place, so no kill leaves a file unrecorded.

As in the journal, each process appends to files of its own. Order does not matter, since any record of a file makes it
ours. A ledger file starts with its own inode number: where that no longer holds, the directory has been copied, and
the inode numbers in its records mean nothing.
"""

import contextlib
import os
import secrets
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import orjson

from preprocess.store.journal import liveness
from preprocess.store.journal.journal import writer_folders
from preprocess.store.ownership.records import Kind, Record, stamp_of
from preprocess.store.ownership.state import remove_state, rename_state
from preprocess.store.raw_io import open_to_write, write_and_close
from preprocess.store.upgrade import before_ledger
from preprocess.util.paths import STATE_FOLDER, stays_below

_UNSYNCED_NS = 120 * 10**9  # how much of a ledger a machine that goes down may lose


class Ledger:
    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root / STATE_FOLDER / "written"
        self._own: dict[Kind, Path] = {}

    def begin(self) -> None:
        """Give a directory that has no ledger one, from its older records."""
        if self._folder.is_dir():
            return
        prepared = self._folder.with_name(f"written-{secrets.token_hex(8)}")
        prepared.mkdir(parents=True)
        try:
            self._import_into(prepared)
            rename_state(prepared, self._folder)
        except OSError:
            if not self._folder.is_dir():  # else another shard was quicker
                raise
        finally:
            remove_state(prepared)

    def catch_up(self) -> None:
        """As ``begin``, and also where a release without a ledger has since written in the directory."""
        self.begin()
        if before_ledger.is_due(self._root, self._folder):
            self._import_into(self._folder)

    def _import_into(self, folder: Path) -> None:
        for kind in Kind:
            _write_whole(folder, kind, before_ledger.records(self._root, kind))
        before_ledger.note_done(self._root, folder)

    def append(self, kind: Kind, record: Record) -> None:
        if kind not in self._own:
            self.begin()
            self._own[kind] = _new_file(self._folder, kind)
        # Closed each time, which is what makes NFS send it.
        descriptor = open_to_write(self._own[kind], append=True)
        is_empty = os.lseek(descriptor, 0, os.SEEK_END) == 0
        start = _header(descriptor) if is_empty else b""
        write_and_close(descriptor, start + _line(record))

    def records(self, kinds: Iterable[Kind]) -> Iterator[Record]:
        for kind in kinds:
            if self._folder.is_dir():
                yield from _read(self._files(kind))
            else:
                yield from before_ledger.records(self._root, kind)

    def unrecorded_times(self) -> list[tuple[int, int]]:
        """Spans, in ns, in which we may have written files whose records are lost."""
        until = before_ledger.unrecorded_until(self._root, self._folder)
        spans = [(0, until)] if until else []
        if not self._folder.is_dir():
            return spans
        for writer in writer_folders(self._root):
            with contextlib.suppress(FileNotFoundError):
                last_beat = (writer / liveness.SILENT).stat().st_mtime_ns
                spans.append((last_beat - _UNSYNCED_NS, last_beat + _UNSYNCED_NS))
        return spans

    def compact(self, forget: Collection[str] = ()) -> None:
        """Drop the records of ``forget``, and those that a later one replaces. No other writer may be at work.

        The record of a file that is merely absent stays, since its disk may come back.
        """
        self.begin()
        for kind in Kind:
            files = self._files(kind)
            _write_whole(self._folder, kind, self._still_needed(files, forget))
            for file in files:
                remove_state(file)

    def _still_needed(self, files: list[Path], forget: Collection[str]) -> Iterator[Record]:
        settled = set[str](forget)
        for record in _read(files):
            with contextlib.suppress(OSError):
                now = stamp_of(record.path, os.lstat(self._root / record.path))
                if record.path not in settled and now == record.stamp:
                    settled.add(record.path)
                    yield record
        yield from (record for record in _read(files) if record.path not in settled)

    def _files(self, kind: Kind) -> list[Path]:
        return sorted(self._folder.glob(f"{kind}-*.jsonl"))


def _new_file(folder: Path, kind: Kind) -> Path:
    return folder / f"{kind}-{secrets.token_hex(8)}.jsonl"


def _header(descriptor: int) -> bytes:
    return b"%d" % os.fstat(descriptor).st_ino


def _line(record: Record) -> bytes:
    """The line break comes first, so that a torn line spoils no other."""
    return b"\n" + orjson.dumps(tuple(record))


def _write_whole(folder: Path, kind: Kind, records: Iterable[Record]) -> None:
    with open(_new_file(folder, kind), "xb") as file:
        file.write(_header(file.fileno()))
        file.writelines(map(_line, records))
        file.flush()
        os.fsync(file.fileno())


def _read(files: list[Path]) -> Iterator[Record]:
    for path in files:
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            copied = file.readline().strip() != _header(file.fileno())
            for line in file:
                try:
                    record = Record(*orjson.loads(line))
                except (orjson.JSONDecodeError, TypeError):
                    continue
                if isinstance(record.path, str) and stays_below(record.path):  # a directory may come from anywhere
                    yield record._replace(inode=0) if copied else record
