"""``action=prune``: delete the files that a finished directory no longer uses."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from preprocess.engine.claim import claim
from preprocess.engine.summary import Summary
from preprocess.errors import DirectoryError
from preprocess.store import packs
from preprocess.store.directory import Directory
from preprocess.store.files import read_state
from preprocess.store.info import REJECTED, finished_info
from preprocess.store.journal import Entry, Journal, Stored
from preprocess.store.publisher import PUBLISHED
from preprocess.store.rows import PASSING
from preprocess.store.writer import known_features
from preprocess.wording import counted


def prune(root: Path) -> Summary:
    """Only paths that a feature stored here could have are looked at, and no link is followed."""
    if not finished_info(root)["clips"]:
        raise DirectoryError(f"{root} has no usable clip, so pruning would delete everything. Mend the run first.")
    with claim(root, {"run": None, "shard": "prune"}) as writer:
        data, known = Directory(root), known_features(root)
        used = {*data.info["files"], *(f"{packs.FOLDER}/{name}" for name in data.info.get("packs") or ())}
        ids = set()
        for row in data.rows():
            ids.add(row["id"])
            used.update(() if "packs" in data.info else (data.path(row, name) for name in data.features))
        # A clip whose fault may pass, such as one on a lost mount, keeps the work that was done for it.
        rejects = map(orjson.loads, data.read(REJECTED).splitlines())
        waiting = {row["id"] for row in rejects if row["reason"] in PASSING}

        def slimmed(entry: Entry) -> Entry:
            kept = entry.id in ids or entry.id in waiting
            entry.outputs = {name: x for name, x in entry.outputs.items() if kept and name in data.features}
            for name, stored in entry.outputs.items() if entry.id in waiting else ():
                used.add(packs.holder(data.features[name].placement.file(entry.stem), Stored(*stored).receipt))
            return entry

        with Journal(root) as journal:  # first, so that a kill leaves nothing vouched for that is gone
            writer.compact((slimmed(entry) for entry in journal if entry.reject or entry.id in ids), known)
        patterns = {x["stored"]["path"] for x in (*known.values(), *data.info["features"].values())}
        ours = {path for pattern in (*patterns, f"{packs.FOLDER}/{{}}.tar") for path in _matching(root, pattern)}
        ours |= {path for path in read_state(root / PUBLISHED).get("ever", ()) if _is_plainly_inside(root, path)}
        live = {_identity(root / path) for path in used - ours}  # a case-blind file system may spell one otherwise
        count = size = 0
        for path in sorted(ours - used):
            if _identity(root / path) not in live:
                count, size = count + 1, size + (root / path).stat().st_size
                (root / path).unlink()
                with contextlib.suppress(OSError):
                    os.removedirs((root / path).parent)  # the root is never empty, so this stops there
    said = f"Deleted {counted(count, 'file')}, {size / 1e6:,.1f} MB, from {root}."
    return Summary("prune", root, True, details=[said])


def _matching(root: Path, pattern: str) -> Iterator[str]:
    prefix, _, suffix = pattern.partition("{}")
    top = prefix.rpartition("/")[0]
    if not top or (root / top).resolve() != root.resolve() / top:
        return
    for folder, _, files in os.walk(root / top):
        for path in (os.path.relpath(os.path.join(folder, name), root) for name in files):
            if path.startswith(prefix) and path.endswith(suffix) and not os.path.islink(root / path):
                yield path


def _is_plainly_inside(root: Path, path: str) -> bool:
    return (root / path).is_file() and not os.path.isabs(path) and (root / path).resolve() == root.resolve() / path


def _identity(path: Path) -> Any:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_dev, path.stat().st_ino
    return None
