"""A process's claim to write in an output directory.

Locks are unsafe on NFS and Lustre, so a writer takes the next number by renaming a prepared folder into place.
The numbers order the journal, and of two writers that cannot work side by side the lower one stays.
"""

import contextlib
import errno
import os
import secrets
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from preprocess.errors import RunError
from preprocess.store.format.info import read_state, to_json
from preprocess.store.journal import liveness
from preprocess.store.journal.journal import (
    ABOUT,
    RECORDS,
    Entry,
    Journal,
    journal_folder,
    known_features,
    writer_folders,
)
from preprocess.store.ownership.ledger import Ledger
from preprocess.store.ownership.state import remove_state, rename_state, write_state
from preprocess.util.interrupts import stop_if_interrupted


class Writer(contextlib.AbstractContextManager["Writer"]):
    """``about`` says what this process is doing; its "features" describe each fingerprint key that it may record."""

    def __init__(self, root: Path, about: dict[str, Any]) -> None:
        self.root, self.about = root, {**about, "process": liveness.this_process(), "ledger": True}
        self.progress: dict[str, float] = {}
        self.folder = self._claim()
        self.scratch = self.folder / "scratch"
        self._records = open(self.folder / RECORDS, "ab", buffering=0)  # noqa: SIM115 - closed on exit
        self._ending, self._evicted = threading.Event(), False
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _claim(self) -> Path:
        prepared = journal_folder(self.root) / f"new-{secrets.token_hex(8)}"
        (prepared / "scratch").mkdir(parents=True)
        (prepared / ABOUT).write_bytes(to_json(self.about))
        (prepared / liveness.ALIVE).write_bytes(b"{}")
        while True:
            last = writer_folders(self.root)[-1:]
            folder = prepared.with_name(f"{int(last[0].name) + 1 if last else 1:06d}")
            try:
                rename_state(prepared, folder)
            except OSError as error:
                if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                    raise
                continue
            # A stale listing can offer a number that compaction has freed, below records that are older than ours.
            newest = writer_folders(self.root)[-1]
            if newest == folder or not (newest / RECORDS).exists() or not (newest / RECORDS).stat().st_size:
                return folder
            prepared = folder

    def earlier(self) -> list[tuple[Path, dict[str, Any]]]:
        """The writers before this one that have not said that they ended, and what each is doing."""
        folders = writer_folders(self.root)
        before = folders[: folders.index(self.folder)]
        return [(x, read_state(x / ABOUT)) for x in before if (x / liveness.ALIVE).exists()]

    def record(self, entries: Iterable[Entry]) -> None:
        self.check()
        data = memoryview(b"".join(entry.to_line() for entry in entries))
        while data:
            data = data[self._records.write(data) :]

    def check(self) -> None:
        stop_if_interrupted()
        if self._evicted:
            raise RunError(
                f"This run stalled for so long that another took over {self.root}. Let that one end, then run again."
            )

    def compact(self, entries: Iterable[Entry], features: dict[str, Any]) -> None:
        """Replace all earlier writers' records with ``entries``. No other writer may be at work."""
        earlier = [folder for folder in writer_folders(self.root) if int(folder.name) < int(self.folder.name)]
        write_state(self.folder / ABOUT, {**self.about, "features": features}, self.scratch)
        for entry in entries:
            self.record([entry])
        os.fsync(self._records.fileno())
        for folder in earlier:  # oldest first, so that a kill never uncovers a superseded record
            remove_state(folder)

    def compact_if_wasteful(self, *, grown: bool) -> None:
        """Unless the records may have ``grown`` since the last call, they are not counted."""
        crowded = len(writer_folders(self.root)) > 32
        if crowded or grown:
            with Journal(self.root) as journal:
                if crowded or journal.lines > 4 * len(journal) + 1000:
                    self.compact(journal, known_features(self.root))
                    Ledger(self.root).compact()

    def _beat(self) -> None:
        count = 0
        while not self._ending.wait(liveness.BEAT_SECONDS):
            count += 1
            try:
                liveness.beat(self.folder, {**self.progress, "beat": count})
                os.fsync(self._records.fileno())
            except FileNotFoundError:
                self._evicted = True
            except OSError:
                continue  # a full disk is for the next real write to report

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._heart.join()
        with contextlib.suppress(OSError):
            os.fsync(self._records.fileno())
        self._records.close()
        liveness.retire(self.folder)
