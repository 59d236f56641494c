"""A directory's clips as the page lists them: corrected, with their doubts and how far each is reviewed."""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from preprocess.corpus.segments import segment_id
from preprocess.corrections.preview import DROPPED, UNKNOWN_FIELDS, Clip, Preview
from preprocess.corrections.row import Correction
from preprocess.errors import CorpusError, PreprocessError
from preprocess.review.doubt import Doubt, findings_of, score_of
from preprocess.store.directory import Directory
from preprocess.store.format.info import INFO, REJECTED, allow_recorded_buckets
from preprocess.store.format.rows import ROW_FIELDS
from preprocess.store.journal.memory import rows_in
from preprocess.util.hashing import signature

_LOOKED_AT = 1000  # clips that tell which of the stages' fields are numbers


class UnknownClipError(CorpusError):
    """No clip has that id, at least not now."""


class Catalogue:
    """Of the directory as one run has left it. Only ``clip`` may be called from more than one thread at a time."""

    def __init__(self, root: Path) -> None:
        self.data = Directory(root, on_disk=True)
        self.made = signature(str(root / INFO))
        allow_recorded_buckets(self.data.info)
        self.preview = Preview(root)
        self.revision = 0  # of the corrections
        self._follow()
        self._uncorrectable = self._other_rejects()
        self.scores = self._score_names()
        self.doubt = Doubt(self._clips.values(), self.scores)
        self.is_checked = False
        self._checks = threading.Thread(target=self._check, daemon=True)

    def _other_rejects(self) -> dict[str, Clip]:
        """Bad rows, and recordings that were not cut. They can be seen, and perhaps heard."""
        rejects = (x for x in rows_in(self.data.root / REJECTED) if "row" not in x)
        return {
            x["id"]: {"id": x["id"], "source": x["source"], **UNKNOWN_FIELDS, "reject": x}
            for x in rejects
            if x["id"] not in self._clips and not is_dropped({"reject": x})
        }

    def _score_names(self) -> list[str]:
        clips = list(self._clips.values())
        some = clips[:: len(clips) // _LOOKED_AT + 1]
        names = dict.fromkeys([*self.data.info.get("fields", ()), *(name for clip in some for name in clip)])
        scores = [name for name in names if name not in ROW_FIELDS]
        return [name for name in scores if any(not math.isnan(score_of(clip, name)) for clip in some)]

    def start_checks(self) -> None:
        """They take seconds in a large directory, so they begin once the page has a list that it can show."""
        if self._checks.ident is None:
            self._checks.start()

    def _check(self) -> None:
        try:
            self.doubt.findings = findings_of(self.data)
        except PreprocessError as error:
            logging.getLogger(__name__).warning("The clips are ordered only by their scores. %s", error)
        finally:
            self.is_checked = True

    def refresh(self) -> None:
        self.preview.refresh()
        if self.preview.clips is not self._clips:
            self._follow()

    def _follow(self) -> None:
        preview = self.preview
        self._clips, self._reviewed = preview.clips, preview.reviewed
        self._corrected, self._pending = set[str](), set[str]()
        in_force = {row.key for row in preview.in_force}
        for row in (x for x in preview.rows if x.changes_a_clip):
            state = preview.state_of(row)
            awaits_a_run = state == ("pending" if row.key in in_force else "applied")
            if awaits_a_run:
                self._pending.update(ids_of(row))
            elif state == "applied":
                self._corrected.update(ids_of(row))
        self.revision += 1

    def clip(self, clip_id: str) -> Clip:
        if clip := self._clips.get(clip_id) or self._uncorrectable.get(clip_id):
            return clip
        raise UnknownClipError(f"No clip has the id {clip_id} now. It may have been joined to another, or cut anew.")

    def is_correctable(self, clip: Clip) -> bool:
        return clip["id"] in self._clips

    def is_reviewed(self, clip: Clip) -> bool:
        return clip["id"] in self._reviewed

    def state_of(self, clip: Clip) -> str:
        if clip["id"] in self._pending:
            return "pending"
        if not self.is_reviewed(clip):
            return "new"
        return "applied" if clip["id"] in self._corrected else "accepted"

    def progress(self) -> dict[str, int]:
        """A rejected clip need not be reviewed, so it counts only once it is. Then ``rejected`` counts it too."""
        waiting = sum("reject" not in clip for clip in self._clips.values())
        waiting -= sum("reject" not in self._clips[clip_id] for clip_id in self._reviewed)
        reviewed = (self._clips[clip_id] for clip_id in self._reviewed)
        rejected = sum("reject" in clip and not is_dropped(clip) for clip in reviewed)
        return {"reviewed": len(self._reviewed), "clips": len(self._reviewed) + waiting, "rejected": rejected}

    def chosen(self, filters: Mapping[str, str]) -> list[Clip]:
        """By the names and values of the page's filters."""
        clips = self._shown(filters.get("show", "kept"))
        if search := filters.get("search", "").strip().casefold():
            clips = [x for x in clips if search in f"{x['id']}\n{x['text'] or ''}\n{x.get('heard') or ''}".casefold()]
        if speaker := filters.get("speaker"):
            clips = [x for x in clips if x["speaker"] == speaker] or [x for x in clips if speaker in x["speaker"]]
        if finding := filters.get("finding"):
            clips = [x for x in clips if finding in self._findings_of(x)]
        if score := filters.get("score"):
            least = float(filters.get("least") or -math.inf)
            most = float(filters.get("most") or math.inf)
            clips = [x for x in clips if least <= score_of(x, score) <= most]
        return sorted(clips, key=_place) if filters.get("order") == "time" else self.doubt.ranked(clips)

    def _shown(self, which: str) -> list[Clip]:
        """A clip that was dropped here stays among the kept, so that it can be found and brought back."""
        tests: dict[str, Callable[[Clip], bool]] = {
            "kept": lambda x: "reject" not in x or is_dropped(x),
            "unreviewed": lambda x: "reject" not in x and x["id"] not in self._reviewed,
            "reviewed": lambda x: x["id"] in self._reviewed,
            "rejected": lambda x: "reject" in x,
        }
        return list(filter(tests.get(which), [*self._clips.values(), *self._uncorrectable.values()]))

    def _findings_of(self, clip: Clip) -> list[str]:
        checks = [row["check"] for row in self.doubt.findings.get(clip["id"], ())]
        return [*checks, clip["reject"]["reason"]] if "reject" in clip else checks

    def finding_names(self) -> list[str]:
        """Those of the checks, and the reasons for rejects."""
        checks = {row["check"] for rows in self.doubt.findings.values() for row in rows}
        return sorted(checks) + sorted({clip["reject"]["reason"] for clip in self._shown("rejected")} - checks)

    def resume_at(self, clips: list[Clip], *, is_in_time: bool) -> int:
        """The place of the first that is not reviewed. In the order of time, that is after the latest correction."""
        latest = next((row.id for row in reversed(self.preview.in_force) if row.id), None)
        first = next((n for n, clip in enumerate(clips) if clip["id"] == latest), 0) if is_in_time else 0
        return next((n for n in range(first, len(clips)) if clips[n]["id"] not in self._reviewed), first)

    def neighbours(self, clip: Clip) -> tuple[Clip | None, Clip | None]:
        source = clip["source"]
        others = [x for x in self._clips.values() if x["source"] == source and x["offset"] != clip["offset"]]
        before = max((x for x in others if x["offset"] < clip["offset"]), key=_place, default=None)
        after = min((x for x in others if x["offset"] > clip["offset"]), key=_place, default=None)
        return before, after

    def by_speaker(self) -> dict[str, list[Clip]]:
        """The clips whose length is known, also if they are rejected."""
        groups = defaultdict(list)
        for clip in self._clips.values():
            if clip["speaker"] and clip["duration"]:
                groups[clip["speaker"]].append(clip)
        return groups


def _place(clip: Clip) -> tuple[str, float]:
    return clip["source"], clip["offset"]


def is_dropped(clip: Clip) -> bool:
    return "reject" in clip and bool(clip["reject"]["message"].endswith(DROPPED))


def ids_of(row: Correction) -> list[str]:
    """Of the clips that it leaves."""
    if row.split_at is not None and row.clip:
        return [row.clip.id, segment_id(row.clip.recording, row.split_at)]
    return [row.id] if row.id else []
