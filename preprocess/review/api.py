"""What the page may ask for. It names clips by id, and never a file."""

import contextlib
import gc
import threading
from pathlib import Path
from typing import Any

from werkzeug.exceptions import BadRequest, Conflict

from preprocess.corrections.preview import Clip
from preprocess.corrections.row import Correction
from preprocess.errors import CorpusError, DirectoryError
from preprocess.review import answers
from preprocess.review.applying import Applying
from preprocess.review.catalogue import Catalogue, UnknownClipError, ids_of
from preprocess.review.sound import Sounds
from preprocess.review.splitting import split_fields
from preprocess.store.format.info import INFO
from preprocess.util.hashing import signature

_EDITS = {"text", "speaker", "language", "start", "end", "drop", "keep", "accept", "join"}
_MOST_UNDONE, _MOST_UNFIT = 200, 50
Json = dict[str, Any]


class Api:
    """Each method's arguments are those of a request. All but ``sound`` are called with ``lock``, after ``refresh``."""

    def __init__(self, root: Path) -> None:
        self.lock = threading.Lock()
        self._root, self.applying = root, Applying(root)
        self._loads = 0
        self._load()

    def _load(self) -> None:
        gc.disable()  # a large manifest is many objects and no garbage
        try:
            self.catalogue = Catalogue(self._root)
        finally:
            gc.freeze()
            gc.enable()
        self._sounds = Sounds(self.catalogue.data)
        self._loads += 1

    def refresh(self) -> None:
        """Follows other writers of corrections, and a run once it has finished."""
        former = self.catalogue
        if not self.applying.is_running and signature(str(self._root / INFO)) != former.made:
            with contextlib.suppress(DirectoryError):  # it is unfinished
                self._load()
                former.preview.close()
        self.catalogue.refresh()

    def state(self) -> Json:
        """``listing`` changes when the clips or their order may have, and ``revision`` with each correction too."""
        catalogue, preview = self.catalogue, self.catalogue.preview
        unfit = [f"{row.place}: {preview.unfit[row.key]}." for row in preview.in_force if row.key in preview.unfit]
        return catalogue.progress() | {
            "name": self._root.name,
            "listing": f"{self._loads} {catalogue.is_checked}",
            "revision": catalogue.revision,
            "checking": not catalogue.is_checked,
            "pending": preview.pending,
            "unfit": len(unfit),
            "why_unfit": unfit[:_MOST_UNFIT],
            "applying": self.applying.state(),
        }

    def clips(self, **filters: str) -> Json:
        catalogue = self.catalogue
        clips = catalogue.chosen(filters)
        catalogue.start_checks()
        return {
            "ids": [clip["id"] for clip in clips],
            "resume": catalogue.resume_at(clips, is_in_time=filters.get("order") == "time"),
            "findings": catalogue.finding_names(),
            "scores": [*catalogue.scores, "duration"],
        }

    def lines(self, ids: list[str]) -> list[Json]:
        """Without those that are no more."""
        found = []
        for clip_id in ids:
            with contextlib.suppress(UnknownClipError):
                found.append(answers.brief(self.catalogue, self.catalogue.clip(clip_id)))
        return found

    def clip(self, id: str) -> Json:
        return answers.detail(self.catalogue, self.catalogue.clip(id))

    def sound(self, id: str, part: int) -> Json:
        return self._sounds.of(self.catalogue.clip(id), part)

    def speakers(self) -> list[Json]:
        return answers.speakers(self.catalogue)

    def history(self) -> list[Json]:
        """What a page that has just opened can undo, the latest last."""
        return [_step(row) for row in self.catalogue.preview.in_force[-_MOST_UNDONE:]]

    def edit(self, id: str, version: str, changes: Json) -> Json:
        if not _EDITS.issuperset(changes):
            raise BadRequest(f"An edit can have only {', '.join(sorted(_EDITS))}.")
        self._as_shown(id, version)
        return self._add(id=id, **changes) | {"clip": self.clip(id)}

    def split(self, id: str, version: str, time: float | None, before: str, after: str, is_by_caret: bool) -> Json:
        clip = self._as_shown(id, version)
        words = self.catalogue.preview.word_times(clip) or []
        fields = split_fields(clip, words, time, before, after, is_by_caret=is_by_caret)
        return self._add(id=id, **fields) | {"clip": self.clip(id)}

    def rename(self, old: str, new: str) -> Json:
        return self._add(rename=old, speaker=new)

    def undo(self, key: str) -> Json:
        return self._add(undo=key)

    def apply(self) -> Json:
        self.applying.start()
        return self.state()

    def _as_shown(self, clip_id: str, version: str) -> Clip:
        clip = self.catalogue.clip(clip_id)
        if not self.catalogue.is_correctable(clip):
            raise CorpusError(f"{clip_id} was rejected before it became a clip, so no correction can mend it.")
        if answers.version_of(clip) != version:
            raise Conflict(f"{clip_id} was changed in another tab or in the file, so this edit is not saved.")
        return clip

    def _add(self, **fields: Any) -> Json:
        row = self.catalogue.preview.add(**fields)
        self.catalogue.refresh()
        return _step(row)


def _step(row: Correction) -> Json:
    """``ids`` are those of the clips that are there before it or after it."""
    joined = [row.join] if row.join else []
    return {"key": row.key, "ids": ids_of(row) + joined, "rename": row.rename}
