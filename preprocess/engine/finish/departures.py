"""The clips that have left the corpus or the manifest: why, and what prune must know so as to spare their features."""

import os
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from preprocess.corpus.item import Item
from preprocess.engine.finish.listings import state_of_listings
from preprocess.engine.plan.clips import Clips
from preprocess.io.addresses import is_address
from preprocess.io.containers import SEPARATOR
from preprocess.io.location import file_of
from preprocess.store.compact import HashSet
from preprocess.store.format.info import MANIFEST
from preprocess.store.journal.journal import UNCUT, Journal
from preprocess.store.journal.memory import origins_of, rows_in
from preprocess.store.provenance.absence import Absences, mount_points, why_damaged
from preprocess.util.hashing import hash_number, hash_value
from preprocess.util.paths import slashed


class Departures:
    """Make it while the last manifest is still in place, and then tell it of every clip."""

    def __init__(self, root: Path, clips: Clips, *, cuts: bool) -> None:
        self._root, self._corpus, self._cuts = root, clips.corpus, cuts
        self._before = HashSet(hash_number(clip_id) for clip_id, _ in _ids_and_sources(root / MANIFEST))
        self._cut_sources: dict[str, str] = {}  # source -> why a clip of it is gone
        now = array("Q")
        walked = clips.walk(clips.corpus) if self._before else ()
        for pipeline, item in walked:
            if pipeline.cuts:
                self._cut_sources[item.source] = "replaced by other segments"
            else:
                now.append(hash_number(item.id))
        still_clips = HashSet(now)
        # The sources of that manifest's clips that are no clips any more, by their ids.
        self.gone = {x: source for x, source in _ids_and_sources(root / MANIFEST) if hash_number(x) not in still_clips}
        self._reasons = Counter[str]()
        self._folders: set[str] = set()
        self._bad_rows = Counter[str]()  # by listing
        self._rejected: dict[str, str] = {}  # the reasons of those that variants or segments have left with
        self._origins = {origin for clip_id in self.gone for origin in origins_of(clip_id)}

    def note_finished(self, item: Item) -> None:
        self._folders.add(os.path.dirname(file_of(item.source)))

    def note_rejected(self, item: Item, reason: str, is_cut: bool) -> None:
        if reason == "bad_row" and SEPARATOR not in item.source:
            self._bad_rows[item.source] += 1
        if item.id in self._origins:
            self._rejected[item.id] = reason
        if not is_cut and hash_number(item.id) in self._before:
            self._reasons[f"rejected as {reason}"] += 1
        elif is_cut and self.gone:
            self._cut_sources[item.source] = f"of a recording that is rejected as {reason}"

    def whereabouts(self, before: dict[str, Any], journal: Journal) -> dict[str, Any]:
        """Every listing and mounted disk that this corpus was read from, so that prune notices one that is away.

        ``before`` is the last such record, and ``journal`` has been told of every clip that is listed now.
        """
        places = hash_value(self._corpus.places)
        listings = set(before.get("listings", ()) if before.get("places") == places else ())
        for listing in self._corpus.listings:  # one in the directory is named from there, and so survives a move
            real, root = listing.resolve(), self._root.resolve()
            listings.add(slashed(real.relative_to(root) if real.is_relative_to(root) else listing))
        mounts = {*before.get("mounts", ()), *mount_points(self._folders)}
        # After a trial, prune keeps the features of unlisted clips anyway.
        sources, unlisted = set[str](), dict[str, str]()
        entries = () if self._corpus.limited else journal.unlisted()
        for entry in entries:
            if entry.outputs and entry.source:
                sources.add(entry.source)
            if entry.id.startswith(UNCUT) or not self._cuts:
                unlisted[entry.id] = entry.source
        # These may be back before a prune.
        missing = {x for x in (*listings, *sources) if not os.access(self._root / file_of(x), os.R_OK)}
        files = [self._root / path for path in listings]
        state = state_of_listings(files, self._bad_rows, before, clips_left=bool(self.gone or self._reasons))
        # These were taken out on purpose, so no damage hides them. A container that is missing may be on its way back.
        dropped = [x for x, source in unlisted.items() if not (SEPARATOR in source and source in missing)]
        return state | {
            "places": places,
            "listings": sorted(listings),
            "mounts": sorted(mounts),
            "missing": sorted(missing),
            "dropped": before.get("dropped", []) if self._corpus.limited or state["damaged"] else sorted(dropped),
            "trial": self._corpus.limited,
        }

    def reasons(self, whereabouts: dict[str, Any]) -> dict[str, int]:
        absences = Absences(whereabouts["mounts"])
        no_listing = absences.why_any_away(self._root / path for path in whereabouts["listings"])
        no_listing = no_listing or why_damaged(whereabouts["damaged"])
        gone = Counter(self._why_gone(x, source, absences, no_listing) for x, source in self.gone.items())
        return dict(self._reasons + gone)

    def _why_gone(self, clip_id: str, source: str, absences: Absences, no_listing: str | None) -> str:
        if reason := next((self._rejected[x] for x in origins_of(clip_id) if x in self._rejected), None):
            return f"of a recording that is rejected as {reason}"
        if source in self._cut_sources:
            return self._cut_sources[source]
        if self._corpus.limited:
            return "beyond corpus.limit"
        if why := no_listing or absences.why_away(source):
            return f"out of reach, since {why}"
        if not is_address(source) and not os.path.exists(file_of(source)):
            return "deleted or moved"
        return "no longer listed"


def _ids_and_sources(manifest: Path) -> Iterator[tuple[str, str]]:
    return ((row["id"], row["source"]) for row in rows_in(manifest))
