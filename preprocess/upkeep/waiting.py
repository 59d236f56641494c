"""The clips that are not in the manifest but may well come back, so that their features must not be pruned."""

import os

import orjson

from preprocess.store.absence import Absences
from preprocess.store.directory import Directory
from preprocess.store.info import PUBLISHED, REJECTED
from preprocess.store.journal import Entry
from preprocess.store.rows import FILTERED
from preprocess.store.serialization import read_state


class Waiting:
    def __init__(self, data: Directory) -> None:
        published = read_state(data.root / PUBLISHED)
        self._absences = Absences(published.get("mounts", ()))
        self.listings = [data.root / path for path in published.get("listings", ())]
        self.rejects = {row["id"]: row for row in map(orjson.loads, data.read(REJECTED).splitlines())}
        self.partly_read = self._why_partly_read(data)
        # An earlier release recorded no source for a clip. In a folder corpus, its id is its path below the folder.
        first = data.row(0)
        self._folder = os.path.splitext(first["source"])[0].removesuffix(first["id"])

    def _why_partly_read(self, data: Directory) -> str | None:
        corpus = data.info["recipe"]["corpus"]
        if corpus["limit"] is not None:
            return f"the last run had corpus.limit={corpus['limit']}"
        if corpus["path"] is None and not corpus["sources"]:
            return "the last run was on the bundled sample"
        return next(filter(None, (self._absences.why_away(str(path)) for path in self.listings)), None)

    def why(self, entry: Entry) -> str | None:
        """For a clip that is not in the manifest. None if it was left out or removed on purpose."""
        if reject := self.rejects.get(entry.id):
            return None if reject["reason"] in FILTERED else f"they failed as {reject['reason']}, which can be mended"
        return self._absences.why_away(entry.source or self._folder + entry.id)
