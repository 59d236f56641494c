"""What a directory from before the ledger says of the files in it: its journal, and its list of published files."""

import contextlib
import re
import time
from collections.abc import Iterator
from pathlib import Path

from preprocess.store.format.info import AUDIT, INFO, PAGE, PUBLISHED, read_info, read_state
from preprocess.store.journal.journal import ABOUT, RECORDS, Entry, journal_state, known_features, writer_folders
from preprocess.store.ownership.records import Kind, Record
from preprocess.store.ownership.state import write_state
from preprocess.util.hashing import hash_bytes, hash_file

_TRAINER_LISTS = re.compile(r"(train|valid|test)(_manifest)?\.json")  # by which Amphion and NeMo find features
_FIRST_BLOCK = 512  # bytes
_NOTE = "imported.json"  # in a ledger's folder: how far those records have been taken into it


def is_complete(root: Path) -> bool:
    """A run that was stopped had written files that it had not yet recorded, and a journal may have been deleted."""
    info = read_info(root)
    return bool(info["finished"] and journal_state(root)) if "finished" in info else not journal_state(root)


def records(root: Path, kind: Kind) -> Iterator[Record]:
    if kind is Kind.FEATURE:
        return _features(root)
    if kind is Kind.REPORT:  # of which no record was kept
        return (Record(name) for name in (AUDIT, PAGE) if read_info(root) and (root / name).exists())
    return _published(root, kind)


def _features(root: Path) -> Iterator[Record]:
    """From every line of the journal, since a superseded one may be the only record of a file that is still there."""
    paths = {key: x["stored"]["path"] for key, x in known_features(root).items() if "stored" in x}
    packs = set[str]()
    for folder in writer_folders(root):
        with contextlib.suppress(FileNotFoundError), open(folder / RECORDS, "rb") as file:
            for line in file:
                with contextlib.suppress(ValueError, TypeError, KeyError):
                    entry = Entry.from_line(line)
                    for stored in entry.outputs.values():
                        if isinstance(stored.handle, list):
                            packs.add(f"packs/{stored.handle[0]}")
                        elif stored.handle is not None:
                            path = paths[stored.key].replace("{}", entry.stem)
                            yield Record(path, stored.checksum, stored.size, stored.handle)
    for pack in sorted(packs):
        for name in (pack, f"{pack}.open"):
            with contextlib.suppress(OSError), open(root / name, "rb") as file:
                if (start := file.read(_FIRST_BLOCK))[257:262] == b"ustar":
                    yield Record(pack, hash_bytes(start), len(start), start_only=True)
                    yield Record(name, hash_bytes(start), len(start), start_only=True)


def _published(root: Path, kind: Kind) -> Iterator[Record]:
    published, info = read_state(root / PUBLISHED), read_info(root)
    checksums, of_layout = published.get("checksums", {}), published.get("summaries", {}).get("layout", {})
    for name in {*published.get("ever", ()), *info.get("files", ())}:
        for_trainer = name in of_layout.get("files", ()) or (name not in checksums and _TRAINER_LISTS.fullmatch(name))
        if kind is (Kind.TRAINER if for_trainer else Kind.SUMMARY):
            yield Record(name, checksums.get(name, ""))
    if info and kind is Kind.SUMMARY:
        yield Record(INFO, hash_file(root / INFO))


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
