"""What a directory from before the ledger says of the files in it: its journal, and its list of published files."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from preprocess.store.format.info import AUDIT, INFO, PAGE, PUBLISHED, read_info
from preprocess.store.format.serialization import read_state
from preprocess.store.journal.entry import Entry
from preprocess.store.journal.journal import RECORDS, journal_state, known_features, writer_folders
from preprocess.store.ownership.records import Kind, Record
from preprocess.util.hashing import hash_bytes, hash_file

_TRAINER_LISTS = re.compile(r"(train|valid|test)(_manifest)?\.json")  # by which Amphion and NeMo find features
_FIRST_BLOCK = 512  # bytes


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
