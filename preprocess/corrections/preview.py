"""A directory's clips as they will be once its corrections are applied, for a person who is making more."""

import contextlib
import math
import secrets
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import orjson

from preprocess.corpus.item import CORRECTED, LANGUAGE, TEXT_ORIGIN, VARIANT_OF, WORD_TIMES
from preprocess.corpus.segments import recording_of
from preprocess.corpus.side_files.own_file import composed
from preprocess.corrections import words
from preprocess.corrections.as_listed import AS_LISTED, LISTED_SPEAKER
from preprocess.corrections.file import append_correction, files_of, read_corrections
from preprocess.corrections.parsing import parse_row
from preprocess.corrections.pins import Pin, Pins
from preprocess.corrections.record import Record
from preprocess.corrections.row import Anchor, Correction, Moment, in_force
from preprocess.corrections.speakers import Speakers
from preprocess.errors import ClipError, CorpusError
from preprocess.io.location import location_of
from preprocess.store.format.info import MANIFEST, REJECTED, read_info
from preprocess.store.format.rows import FILTERED
from preprocess.store.journal.journal import FIRST_UNCUT, Journal
from preprocess.store.journal.memory import rows_in
from preprocess.store.provenance.lineage import Lineage
from preprocess.util.hashing import signature

Clip = dict[str, Any]
DROPPED = "is dropped by a correction."  # ends its reject's message
UNKNOWN_FIELDS = {"offset": 0.0, "duration": None, "speaker": "", "text": None}  # of a reject without a row
_MOMENTS = 9  # by which a voice is known


class Preview:
    """``clips`` has every clip but the variants, by id. Each is its manifest row, with its span before any trimming,
    its ``recording``, a ``reject`` with its reason and message if it is left out, and no word times. It is for one
    thread, and for the directory as it is now, so make a new one after a run.

    A run gives the ``files`` that it reads. By default they are those of the last run.
    """

    def __init__(self, root: Path, files: list[Path] | None = None) -> None:
        self._root, self._record = root, Record.of(root)
        self.files = files or files_of(root, Lineage(root).corrections)
        self._cuts = bool(read_info(root).get("uncut"))
        self._words: dict[str, str] = {}  # as JSON, since as objects they would take most of the memory
        self._published = {clip["id"]: clip for clip in self._published_clips()}
        self._contents: dict[str, str] = {}
        self._signatures: object = None
        self.refresh()

    def _published_clips(self) -> Iterator[Clip]:
        listed = {}
        with contextlib.suppress(OSError, ValueError):
            listed = {x["id"]: x for x in map(orjson.loads, (self._root / AS_LISTED).read_bytes().splitlines())}
        rejects = (
            {"id": x["id"], "source": x["source"], **UNKNOWN_FIELDS, **x.get("row", {}), "reject": _reject(x)}
            for x in rows_in(self._root / REJECTED)
            if "row" in x or x["id"] in listed
        )
        for clips in rows_in(self._root / MANIFEST), rejects:
            for clip in (x for x in clips if VARIANT_OF not in x):
                clip["recording"] = recording_of(clip["id"]) if self._cuts else clip["id"]
                clip.update(listed.get(clip["id"], ()))
                if times := clip.pop(WORD_TIMES, None):
                    self._words[clip["id"]] = orjson.dumps(times).decode()  # its bytes hold on to spare room
                yield clip

    def refresh(self) -> bool:
        """Reads the files again if they have changed, and says whether they had."""
        signatures = [signature(str(path)) for path in self.files if path.exists()]
        if signatures == self._signatures:
            return False
        self._follow([row for path in self.files for row in read_corrections(path)])
        self._signatures = signatures
        return True

    def _follow(self, rows: list[Correction]) -> None:
        applied = (x for x in map(self._record.anchored, rows) if self._record.has_applied(x) and x.changes_a_clip)
        self._published_pins = Pins(applied).by_id
        self.clips, self._pins = self._published, self._published_pins
        self._moments: dict[tuple[str, bool], list[Moment]] = {}
        self.rows = [self._anchored_if_typed(row) for row in rows]  # all of them, in the order in which they count
        self.in_force = in_force(self.rows)
        fitting = [row for row in self.in_force if row.key not in self._record.unfit]
        pins = Pins(row for row in fitting if row.changes_a_clip)
        speakers = Speakers(fitting, map(_listed_speaker, self._published.values()), self._speaker_at)
        self._pins = pins.by_id
        self.unfit = self._record.unfit | pins.unfit | speakers.unfit  # why, by the row's key
        self.clips = self._with_speakers(self._with_pins(), speakers)
        self._moments = {}

    def _with_pins(self) -> dict[str, Clip]:
        """The published clips follow the rows that were applied, so only the difference from those is made."""
        before = self._published_pins
        clips, restored = dict(self._published), dict[str, Clip]()
        for pin in before.values():
            if pin != self._pins.get(pin.id) and pin.id in clips:
                clip = clips.pop(pin.id)
                restored |= {origin.id: _restored(clip, origin, pin, self._record) for origin in pin.origins}
        made = {}
        for pin in self._pins.values():
            origin = restored.get(pin.origins[0].id) or clips.get(pin.origins[0].id)
            if pin != before.get(pin.id) and origin:
                made[pin.id] = _pinned(pin, origin)
        for taken in {origin.id for pin in self._pins.values() for origin in pin.origins}:
            restored.pop(taken, None)
            if taken not in self._pins:
                clips.pop(taken, None)
        return clips | restored | made

    def word_times(self, clip: Clip) -> list[words.Word] | None:
        """Of one of ``clips``, for its text and span as they are now."""
        start, end = clip["offset"], clip["offset"] + (clip["duration"] or math.inf)
        others = [x for x in self._by_source[clip["source"]] if x.get("channel") == clip.get("channel")]
        near = [x for x in others if x["offset"] < end and x["offset"] + (x["duration"] or math.inf) > start]
        timed = ((x["offset"], orjson.loads(self._words[x["id"]])) for x in near if x["id"] in self._words)
        return words.timed(clip["text"] or "", words.spoken_in(start, end, timed))

    def _with_speakers(self, clips: dict[str, Clip], speakers: Speakers) -> dict[str, Clip]:
        given = {x.id: speakers.given[x.speaker_row] for x in self._pins.values() if x.speaker_row in speakers.given}
        name_of = cache(speakers.name_of)
        for clip_id, clip in clips.items():
            listed = _listed_speaker(clip)
            name = given.get(clip_id) or name_of(listed)
            if name != clip["speaker"]:
                clips[clip_id] = clip | {"speaker": name, LISTED_SPEAKER: listed}
        return clips

    def state_of(self, row: Correction) -> Literal["applied", "pending", "unfit"]:
        """For one that is in force."""
        if row.key in self.unfit:
            return "unfit"
        return "pending" if row.has_effect and not self._record.has_applied(row) else "applied"

    @property
    def pending(self) -> int:
        """How many rows the next run will apply or take back."""
        now = {row.key: row.digest for row in self.in_force if row.has_effect and row.key not in self.unfit}
        return len({key for key, _ in now.items() ^ self._record.applied.items()})

    @property
    def reviewed(self) -> set[str]:
        """The ids of the clips that are corrected, or accepted and still as they were then."""
        accepted = (row.clip for row in self.in_force if row.accept and row.clip and row.clip.id in self.clips)
        return {x.id for x in accepted if _is_as_heard(self.clips[x.id], x)} | (self._pins.keys() & self.clips.keys())

    def add(self, **values: Any) -> Correction:
        """Appends a row with these fields of ``Correction``. One that cannot be applied raises ``CorpusError``."""
        self.refresh()
        try:
            row = self._anchored(parse_row(values | {"key": secrets.token_hex(6)}))
        except ValueError as error:
            raise CorpusError(f"This correction is not saved: {error}") from None
        if why := self._why_unfit(row):
            raise CorpusError(f"This correction is not saved: {why}.")
        append_correction(self.files[-1], row)
        self.refresh()
        return next(x for x in reversed(self.rows) if x.key == row.key)

    def _why_unfit(self, row: Correction) -> str | None:
        if row.undo:
            return None if any(x.key == row.undo for x in self.rows) else f"no row has the key {row.undo}"
        if row.rename:
            is_known = any(composed(clip["speaker"]) == row.rename for clip in self.clips.values())
            return None if is_known else f"no clip has the speaker {row.rename}"
        if not row.clip:
            return f"no clip has the id {row.id}"
        if not row.changes_a_clip:
            return None if row.accept else "it changes nothing"
        earlier = (x for x in self.in_force if x.changes_a_clip and x.key not in self.unfit)
        return Pins([*earlier, row]).unfit.get(row.key)

    def _anchored_if_typed(self, row: Correction) -> Correction:
        """A row that is typed is about the clips of the last run, since those are what its author has seen."""
        row = self._record.anchored(row)
        if row.clip or row.voices or row.key in self._record.anchors:
            return row
        row = self._anchored(row)
        # The edit of a typed row is about the clip that the row was about, which the manifest shows only as corrected.
        if row.clip and (earlier := self._applied_anchors.get((row.clip.id, row.clip.content))):
            times = words.shifted(row.clip.fields.get(WORD_TIMES), row.clip.start - earlier.start)
            row = replace(row, clip=replace(earlier, fields=({WORD_TIMES: times} if times else {}) | earlier.fields))
        return row

    @cached_property
    def _applied_anchors(self) -> dict[tuple[str, str], Anchor]:
        kept = (self._record.anchors[key]["clip"] for key in self._record.applied if key in self._record.anchors)
        return {(x["id"], x["content"]): Anchor.from_json(x) for x in kept if x}

    def _anchored(self, row: Correction) -> Correction:
        names = filter(None, (row.rename, row.speaker)) if self._cuts else ()
        voices = {name: moments for name in names if (moments := self._moments_of(name, is_old=name == row.rename))}
        clip = self._anchor(row.id, with_words=row.split_at is not None)
        return replace(row, clip=clip, joined=self._anchor(row.join, with_words=False), voices=voices or None)

    def _anchor(self, clip_id: str | None, *, with_words: bool) -> Anchor | None:
        if not (clip := self.clips.get(clip_id or "")):
            return None
        heard = {"speaker": _listed_speaker(clip), WORD_TIMES: self.word_times(clip) if with_words else None}
        return Anchor.of(clip | heard, self._content_of(clip), with_words=with_words)

    def _moments_of(self, speaker: str, *, is_old: bool) -> list[Moment]:
        """From all over the corpus. A name that a person made up has none, since it cannot move."""
        if (speaker, is_old) not in self._moments:
            shown = [x for x in self.clips.values() if composed(x["speaker"]) == speaker]
            if is_old and not shown:  # a run has renamed it already
                shown = list(self.clips.values())
            own = [x for x in shown if composed(_listed_speaker(x)) == speaker and x["duration"]]
            self._moments[speaker, is_old] = [
                Moment(x["recording"], self._content_of(x), self._own_second(x), x.get("channel"))
                for x in own[:: math.ceil(len(own) / _MOMENTS) or 1]
            ]
        return self._moments[speaker, is_old]

    def _own_second(self, clip: Clip) -> float:
        """One at which its listed speaker is heard. What was joined to it may be another's speech."""
        if (pin := self._pins.get(clip["id"])) and pin.is_joined:
            return round((pin.origins[0].start + pin.origins[0].end) / 2, 2)
        return float(round(clip["offset"] + clip["duration"] / 2, 2))

    def _speaker_at(self, moment: Moment) -> str | None:
        for clip in self._by_source.get(self._sources.get(moment.recording, ""), ()):
            is_then = 0 <= moment.second - clip["offset"] < (clip["duration"] or 0)
            if is_then and clip.get("channel") == moment.channel:
                return self._speaker_within(clip, moment.second)
        return None

    def _speaker_within(self, published: Clip, second: float) -> str | None:
        if (pin := self._published_pins.get(published["id"])) and pin.is_joined:
            return next((self._record.speaker_of(x) for x in pin.origins if x.start <= second < x.end), None)
        return _listed_speaker(published)

    @cached_property
    def _sources(self) -> dict[str, str]:
        return {clip["recording"]: clip["source"] for clip in self._published.values()}

    @cached_property
    def _by_source(self) -> dict[str, list[Clip]]:
        clips = defaultdict(list)
        for clip in self._published.values():
            clips[clip["source"]].append(clip)
        return clips

    def _content_of(self, clip: Clip) -> str:
        """Of its source when the last run read that, or else now. It is empty if neither is known."""
        source = clip["source"]
        if source not in self._contents:
            entry = self._journal.get(FIRST_UNCUT + clip["recording"] if self._cuts else clip["id"])
            self._contents[source] = self._record.contents.get(source, ["", entry.content if entry else ""])[1]
            with contextlib.suppress(OSError, ClipError):
                self._contents[source] = self._contents[source] or location_of(source).content_hash()
        return self._contents[source]

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self._root, only_uncut=self._cuts)

    def close(self) -> None:
        if journal := vars(self).pop("_journal", None):
            journal.__exit__()


def _reject(row: dict[str, Any]) -> dict[str, str]:
    return {name: row[name] for name in ("stage", "reason", "message")}


def _listed_speaker(clip: Clip) -> str:
    return str(clip.get(LISTED_SPEAKER) or clip["speaker"])


def _is_as_heard(clip: Clip, anchor: Anchor) -> bool:
    now = Anchor.of(clip, "", with_words=False)
    return anchor.lies_at(now.start, now.end) and anchor.fields.get("text") == clip["text"]


def _span(start: float, end: float) -> Clip:
    return {"offset": start, "duration": round(end - start, 7) if end < math.inf else None}


def _restored(clip: Clip, origin: Anchor, pin: Pin, record: Record) -> Clip:
    """As it was before ``pin`` was applied. Whether a rule then leaves it out, only a run can tell."""
    is_undone = {TEXT_ORIGIN: pin.text, LANGUAGE: pin.language, "reject": pin.drop}
    restored = {name: value for name, value in clip.items() if not is_undone.get(name)}
    restored |= {"id": origin.id, "text": None, **_span(origin.start, origin.end), **origin.fields}
    # The model's name for the speaker may have moved since the anchor was taken.
    speaker = _listed_speaker(clip) if origin == pin.origins[0] else record.speaker_of(origin)
    return restored | {"speaker": speaker, LISTED_SPEAKER: speaker}


def _pinned(pin: Pin, origin: Clip) -> Clip:
    clip: Clip = origin | {"id": pin.id, **_span(pin.start, pin.end)}
    if pin.is_reshaped:
        clip |= {name: value for name, value in pin.fields.items() if name != "speaker"}
    if pin.text:
        clip |= {"text": pin.text, TEXT_ORIGIN: CORRECTED}
    if pin.language:
        clip[LANGUAGE] = pin.language
    if pin.keep and clip.get("reject", {}).get("reason") == FILTERED:
        del clip["reject"]
    if pin.drop:
        clip["reject"] = {"stage": "corpus", "reason": "excluded", "message": f"{pin.id} {DROPPED}"}
    return clip
