"""What a directory keeps about its corrections, since their own file is never written by a run."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import orjson

from preprocess.corrections.row import Anchor, Correction, Moment
from preprocess.store.format.info import read_state
from preprocess.store.ownership.state import write_state
from preprocess.util.paths import STATE_FOLDER

RECORD = f"{STATE_FOLDER}/corrections.json"


@dataclass
class Record:
    # By the key of each row that was typed without them. None is forgotten, since a file may be away for a time.
    anchors: dict[str, dict[str, Any]] = field(default_factory=dict)
    contents: dict[str, list[str]] = field(default_factory=dict)  # by a corrected clip's source: its signature and hash
    applied: dict[str, str] = field(default_factory=dict)  # the digests of the rows that the manifest follows, by key
    unfit: dict[str, str] = field(default_factory=dict)  # why the others were not applied, by their keys
    # By the id of each segment that is joined: the model's present name for its speaker, which the manifest lacks.
    speakers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, root: Path) -> Self:
        return cls(**read_state(root / RECORD))

    def save(self, root: Path, scratch: Path) -> None:
        if orjson.dumps(self) != orjson.dumps(Record.of(root)):
            write_state(root / RECORD, self, scratch)

    def has_applied(self, row: Correction) -> bool:
        return self.applied.get(row.key) == row.digest

    def speaker_of(self, joined: Anchor) -> str:
        return self.speakers.get(joined.id) or str(joined.fields.get("speaker", ""))

    def anchored(self, row: Correction) -> Correction:
        if row.clip or row.voices or row.key not in self.anchors:
            return row
        kept = self.anchors[row.key]
        clip, joined = (Anchor.from_json(kept[x]) if kept[x] else None for x in ("clip", "joined"))
        voices = {name: [Moment(*x) for x in moments] for name, moments in (kept["voices"] or {}).items()}
        return replace(row, clip=clip, joined=joined, voices=voices or None)

    def remember(self, row: Correction) -> None:
        clip, joined = (x and vars(x) for x in (row.clip, row.joined))
        voices = {name: [list(x) for x in moments] for name, moments in (row.voices or {}).items()}
        self.anchors[row.key] = {"clip": clip, "joined": joined, "voices": voices}
