"""``action=prune``: delete the files that we wrote and that a finished directory no longer uses."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from preprocess.engine.result import Summary
from preprocess.engine.shards.claim import claim
from preprocess.errors import DirectoryError
from preprocess.io.containers import is_table
from preprocess.io.location import container_of, file_of
from preprocess.store import packs
from preprocess.store.directory import Directory, finished_info
from preprocess.store.format.info import CORRECTIONS, INFO, PUBLISHED, REJECTED, read_state
from preprocess.store.format.rows import FAILED, FILTERED, tells_of_damage
from preprocess.store.journal.journal import UNCUT, Entry, Journal, known_features
from preprocess.store.journal.memory import listed_id, origins_of
from preprocess.store.journal.writer import Writer
from preprocess.store.ownership.ledger import Ledger
from preprocess.store.ownership.owner import SET_ASIDE, Owner, files_set_aside
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.rule import Standing, judge, status_at
from preprocess.store.provenance.absence import Absences, why_damaged
from preprocess.store.upgrade.entries import why_any_folder_away
from preprocess.util.paths import STATE_FOLDER, slashed
from preprocess.util.wording import counted

_MOST_NAMED = 5


def prune(root: Path, *, absent: bool = False) -> Summary:
    """With ``absent``, the features of clips that may come back go too."""
    if not finished_info(root)["clips"]:
        raise DirectoryError(f"{root} has no usable clip, so pruning would delete everything. Mend the run first.")
    with claim(root, {"run": None, "shard": "prune"}) as writer:
        pruning = _Pruning(Directory(root), absent)
        deleted: dict[str, int] = {}
        if absent or not pruning.follows_a_trial():
            pruning.slim_journal(writer)  # first, so that a kill leaves nothing in the journal that is gone
            deleted = pruning.delete_unused()
        lines = [f"Deleted {_amount(deleted)} from {root}.", *pruning.kept(), *pruning.left()]
    return Summary("prune", root, True, details=lines)


class _Pruning:
    def __init__(self, data: Directory, absent: bool) -> None:
        self._data, self._root, self._absent = data, data.root, absent
        self._waiting = Waiting(data)
        self._used = {
            INFO,
            CORRECTIONS,
            *data.info["files"],
            *(f"{packs.FOLDER}/{name}" for name in data.info.get("packs") or ()),
        }
        self._ids = set[str]()
        self._sources = {row["source"] for row in self._waiting.rejects.values()}
        for row in data.rows():
            self._ids.add(row["id"])
            self._sources.add(row["source"])
            if "packs" not in data.info:
                self._used.update(data.path(row, name) for name in data.features)
        self._listed_sources = frozenset(self._sources)
        self._kept = Counter[str]()  # why -> clips
        self._standings: dict[str, Standing] = {}  # of the unused files that we have records of

    def follows_a_trial(self) -> bool:
        """Whether the last run saw only part of what was made here. Its recipe then says nothing of what is needed."""
        if why := self._waiting.partly_read:
            with Journal(self._root) as journal:
                listed = self._ids | self._waiting.rejects.keys()
                unlisted = (x for x in journal if x.id not in listed and not self._is_listed_recording(x))
                self._kept.update(why for entry in unlisted if entry.outputs)
        return bool(self._kept)

    def slim_journal(self, writer: Writer) -> None:
        known = known_features(self._root)
        with Journal(self._root) as journal:
            writer.compact(filter(None, (self._slimmed(entry, known) for entry in journal)), known)

    def _slimmed(self, entry: Entry, known: dict[str, Any]) -> Entry | None:
        self._sources.add(entry.source)
        if entry.id in self._ids:  # its fields take no file, and stay
            used = {*self._data.features, *self._data.info.get("stage_audio", ())}
            entry.outputs = {name: x for name, x in entry.outputs.items() if name in used or x.handle is None}
        elif self._is_listed_recording(entry):
            keys = self._data.info.get("uncut", ())
            names = {known[key]["made"]["output"][0] for key in keys if key in known}  # their keys may be renewed
            entry.outputs = {name: x for name, x in entry.outputs.items() if x.key in keys or name in names}
        elif entry.outputs:
            why = None if self._absent else self._waiting.why(entry)
            if not why:
                entry.outputs = {}
            elif not entry.id.startswith(UNCUT):
                self._kept[why] += 1
        for stored in entry.outputs.values():
            path = known.get(stored.key, {}).get("stored", {}).get("path", "")
            self._used.add(packs.holder(path.replace("{}", entry.stem), stored.handle))
        return entry if entry.outputs or entry.reject or entry.id in self._ids else None

    def _is_listed_recording(self, entry: Entry) -> bool:
        """Whether the entry is of a recording that is cut into segments, and is still in the corpus."""
        return entry.id.startswith(UNCUT) and entry.source in self._listed_sources

    def delete_unused(self) -> dict[str, int]:
        """Gives each deleted file's size. A trainer's index goes before the features that it lists."""
        root, ledger, owner = self._root, Ledger(self._root), Owner(self._root)
        kinds = Kind.TRAINER, Kind.SUMMARY, Kind.FEATURE
        unused = dict.fromkeys(record.path for record in ledger.records(kinds) if record.path not in self._used)
        # A file in use may be an unused one by another name: through a link, or on a case-blind file system.
        in_use = chain(map(file_of, self._sources), self._waiting.listings, (f"{root}/{path}" for path in self._used))
        deleted = {}
        for path, verdict in judge(root, unused, kinds, in_use).items():
            if (size := owner.delete(path, verdict)) is None:
                self._standings[path] = verdict.standing
            else:
                deleted[path] = size
        ledger.compact(forget=deleted)
        return deleted

    def kept(self) -> Iterator[str]:
        for why, clips in self._kept.most_common(_MOST_NAMED):
            yield f"Kept the features of {counted(clips, 'clip')} that may come back: {why}."
        if len(self._kept) > _MOST_NAMED:
            yield f"In all, the features of {counted(self._kept.total(), 'such clip')} were kept."
        if self._kept:
            yield "To delete those too, add prune_absent=true."

    def left(self) -> Iterator[str]:
        unused = {path for path in _files_in(self._root) if path not in self._used}
        unused.difference_update(record.path for record in Ledger(self._root).records(Kind))
        others = dict.fromkeys(unused, Standing.FOREIGN) | self._standings
        wordings = {
            Standing.FOREIGN: "that preprocess did not write",
            Standing.CHANGED: "that may have been edited since preprocess wrote there",
            Standing.INPUT: "that the corpus or the directory reads",
        }
        for standing, wording in wordings.items():
            paths = sorted(path for path in others if others[path] is standing)
            statuses = {path: status_at(self._root / path) for path in paths}
            if sizes := {path: status.st_size for path, status in statuses.items() if status}:
                names = ", ".join(paths[:_MOST_NAMED]) + (", ..." if len(paths) > _MOST_NAMED else "")
                yield f"Left {_amount(sizes)} {wording}: {names}"
        if set_aside := {path: os.lstat(path).st_size for path in files_set_aside(self._root)}:
            yield f"Left {_amount(set_aside)} that runs have set aside in {self._root / SET_ASIDE}."


def _files_in(root: Path) -> Iterator[str]:
    """Without the state folder, and without following links."""
    for folder, folders, files in os.walk(root):
        prefix = "" if folder == str(root) else slashed(os.path.relpath(folder, root)) + "/"
        if not prefix and STATE_FOLDER in folders:
            folders.remove(STATE_FOLDER)
        yield from (prefix + name for name in files)


def _amount(sizes: dict[str, int]) -> str:
    size = sum(sizes.values())
    megabytes = f", or {size / 1e6:,.1f} MB" if size >= 1e5 else ""
    return f"{counted(len(sizes), 'file')} ({counted(size, 'byte')}{megabytes})"


class Waiting:
    """The clips that are not in the manifest but may well come back, so that their features must not be pruned."""

    def __init__(self, data: Directory) -> None:
        published = read_state(data.root / PUBLISHED)
        self._absences = Absences(published.get("mounts", ()))
        self.listings = [data.root / path for path in published.get("listings", ())]
        self.rejects: dict[str, dict[str, Any]] = {
            row["id"]: row for row in map(orjson.loads, data.read(REJECTED).splitlines())
        }
        self._failed = {x["source"]: x for x in self.rejects.values() if x["reason"] in FAILED}
        self._damaged = {container_of(x["source"]): x for x in self.rejects.values() if tells_of_damage(x)}
        self._damaged_table = next((x for file, x in self._damaged.items() if is_table(file)), None)
        self._damaged_listing = why_damaged(published.get("damaged", ()))
        self._data, self._missing = data, set(published.get("missing", ()))
        self.partly_read = self._why_partly_read(data, published.get("listings", ())) or self._damaged_listing

    def _why_partly_read(self, data: Directory, listings: Sequence[str]) -> str | None:
        corpus = data.info["recipe"]["corpus"]
        if corpus["limit"] is not None:
            return f"the last run had corpus.limit={corpus['limit']}"
        if corpus["path"] is None and not corpus["sources"]:
            return "the last run was on the bundled sample"
        return next(filter(None, map(self._why_kept, listings)), None)

    def _why_kept(self, path: str) -> str | None:
        if path in self._missing and os.access(self._data.root / file_of(path), os.R_OK):
            return "what the last run could not find is there again, so run the recipe"
        return self._absences.why_away(str(self._data.root / path))

    def why(self, entry: Entry) -> str | None:
        """For a clip that is not in the manifest. None if it was left out or removed on purpose."""
        reject = self.rejects.get(entry.id) or self._failure_behind(entry)
        if reject and reject["reason"] == FILTERED:
            return "only a keep rule leaves them out"
        if reject and reject["reason"] in FAILED:
            return f"they failed as {reject['reason']}, which can be mended"
        if reject:
            return None if reject["reason"] == "excluded" else self._damaged_listing  # which may have held its text
        return self._why_kept(entry.source) if entry.source else self._sign_of_absence

    def _failure_behind(self, entry: Entry) -> dict[str, Any] | None:
        """A clip that fails takes its segments and variants with it, and damage may hide a clip or its id."""
        clip_id, file = listed_id(entry.id), container_of(entry.source)
        for origin in (clip_id, *origins_of(clip_id)):
            if origin in self.rejects and self.rejects[origin]["reason"] in FAILED:
                return self.rejects[origin]
        if entry.source in self._failed and (file != entry.source or self._data.info.get("uncut")):
            return self._failed[entry.source]
        if file in self._damaged or is_table(file):
            return self._damaged.get(file)
        return self._damaged_table  # which may have named its file

    @cached_property
    def _sign_of_absence(self) -> str | None:
        return why_any_folder_away(self._data.info, self._data.rows(), self._absences)
