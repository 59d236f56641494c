"""The clips that leave the manifest, and why."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import orjson

from preprocess.corpus.corpus import Corpus
from preprocess.store.absence import Absences
from preprocess.store.info import MANIFEST


class Departures:
    """Make it while the last manifest is still in place."""

    def __init__(self, root: Path, corpus: Corpus) -> None:
        self._root, self._corpus, self._rejected = root, corpus, Counter[str]()
        self._listed, self.unlisted = set[str](), _sources_by_id(root / MANIFEST)
        for item in corpus if self.unlisted else ():
            if self.unlisted.pop(item.id, None) is not None:
                self._listed.add(item.id)

    def note_reject(self, clip_id: str, reason: str) -> None:
        if clip_id in self._listed:
            self._rejected[f"rejected as {reason}"] += 1

    def reasons(self, absences: Absences, listings: Iterable[str]) -> dict[str, int]:
        """``listings`` are all that this corpus was ever read from."""
        no_listing = absences.why_any_away(self._root / path for path in listings)
        unlisted = Counter(self._why_unlisted(source, absences, no_listing) for source in self.unlisted.values())
        return dict(self._rejected + unlisted)

    def _why_unlisted(self, source: str, absences: Absences, no_listing: str | None) -> str:
        if self._corpus.limited:
            return "beyond corpus.limit"
        if why := no_listing or absences.why_away(source):
            return f"out of reach, since {why}"
        return "no longer listed" if os.path.exists(source) else "deleted or moved"


def _sources_by_id(manifest: Path) -> dict[str, str]:
    sources = {}
    with contextlib.suppress(OSError), open(manifest, "rb") as file:
        for line in file:
            with contextlib.suppress(orjson.JSONDecodeError, TypeError, KeyError):
                row = orjson.loads(line)
                sources[row["id"]] = row["source"]
    return sources
