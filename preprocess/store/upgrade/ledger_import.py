"""The note in a ledger's folder of how far the records of releases without a ledger have been taken into it."""

import time
from pathlib import Path

from preprocess.store.format.serialization import read_state
from preprocess.store.journal.journal import ABOUT, RECORDS, writer_folders
from preprocess.store.ownership.state import write_state
from preprocess.store.upgrade.before_ledger import is_complete

_NOTE = "imported.json"


def is_due(root: Path, ledger: Path) -> bool:
    """Whether a release without a ledger has written in the directory since the last import."""
    last_writer = read_state(ledger / _NOTE).get("last_writer", 0)
    unread = [folder for folder in writer_folders(root) if int(folder.name) > last_writer]
    return not all(read_state(folder / ABOUT).get("ledger", not (folder / RECORDS).exists()) for folder in unread)


def note_done(root: Path, ledger: Path) -> None:
    last_writer = max((int(folder.name) for folder in writer_folders(root)), default=0)
    until = unrecorded_until(root, ledger) if is_complete(root) else time.time_ns()
    write_state(ledger / _NOTE, {"last_writer": last_writer, "until": until})


def unrecorded_until(root: Path, ledger: Path) -> int:
    """The time, in ns, before which a file may be ours although it has no record. 0 if the records are complete."""
    if ledger.is_dir():
        return int(read_state(ledger / _NOTE).get("until", 0))
    return 0 if is_complete(root) else time.time_ns()
