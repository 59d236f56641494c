"""The clips that are not in the manifest but may well come back, so that their features must not be pruned."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import orjson

from preprocess.io.containers import is_table
from preprocess.io.location import container_of, file_of
from preprocess.store.directory import Directory
from preprocess.store.format.info import PUBLISHED, REJECTED, read_state
from preprocess.store.format.rows import FAILED, FILTERED, tells_of_damage
from preprocess.store.journal.journal import Entry
from preprocess.store.journal.memory import listed_id, origins_of
from preprocess.store.provenance.absence import Absences, why_damaged
from preprocess.store.upgrade.entries import why_any_folder_away


class Waiting:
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
