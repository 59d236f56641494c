"""The clips that leave the manifest, and why."""

import contextlib
import os
from collections import Counter
from pathlib import Path

import orjson

from preprocess.corpus.corpus import Corpus
from preprocess.store.absence import Absences
from preprocess.store.info import MANIFEST


class Departures:
    """Make it while the last manifest is still in place."""

    def __init__(self, root: Path, corpus: Corpus) -> None:
        self._corpus, self._rejected = corpus, Counter[str]()
        self._listed, self.unlisted = set[str](), _sources_by_id(root / MANIFEST)
        for item in corpus if self.unlisted else ():
            if self.unlisted.pop(item.id, None) is not None:
                self._listed.add(item.id)

    def note_reject(self, clip_id: str, reason: str) -> None:
        if clip_id in self._listed:
            self._rejected[f"rejected as {reason}"] += 1

    def reasons(self, absences: Absences) -> dict[str, int]:
        return dict(self._rejected + Counter(self._why_unlisted(x, absences) for x in self.unlisted.values()))

    def _why_unlisted(self, source: str, absences: Absences) -> str:
        if self._corpus.limited:
            return "beyond corpus.limit"
        if os.path.exists(source):
            return "no longer listed"
        return f"out of reach, since {why}" if (why := absences.why_away(source)) else "deleted or moved"


def _sources_by_id(manifest: Path) -> dict[str, str]:
    sources = {}
    with contextlib.suppress(OSError), open(manifest, "rb") as file:
        for line in file:
            with contextlib.suppress(orjson.JSONDecodeError, TypeError, KeyError):
                row = orjson.loads(line)
                sources[row["id"]] = row["source"]
    return sources
