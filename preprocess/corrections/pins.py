"""What the rows make of the clips that they name. A clip that is corrected is pinned to its place in the recording."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from preprocess.corpus.item import BY_MODEL, HEARD, TEXT_ORIGIN, WORD_TIMES
from preprocess.corpus.segments import segment_id
from preprocess.corrections import words
from preprocess.corrections.row import Anchor, Correction

_FARTHEST = 5.0  # seconds by which one row may widen a clip; more is a slip, such as a time from the clip's start


class UnfitError(Exception):
    """A row cannot be applied to its clip."""


@dataclass(frozen=True)
class Pin:
    id: str
    start: float
    end: float
    origins: tuple[Anchor, ...]  # the uncorrected clips that it takes the place of
    fields: dict[str, Any]  # as they were heard, and then divided or joined with the clip
    is_reshaped: bool = False  # by a split or a join
    text: str | None = None
    language: str | None = None
    speaker_row: str | None = None  # the key of the row that gives its speaker
    drop: bool = False
    keep: bool = False
    rows: tuple[str, ...] = field(default=(), compare=False)  # the keys of all that made it
    times: list[words.Word] = field(default_factory=list, compare=False)  # by which it was split, in its source

    @classmethod
    def of(cls, clip_id: str, anchor: Anchor) -> Self:
        return cls(clip_id, anchor.start, anchor.end, (anchor,), anchor.fields)

    @property
    def is_joined(self) -> bool:
        return len(self.origins) > 1

    @property
    def is_moved(self) -> bool:
        return self.is_reshaped or not self.origins[0].lies_at(self.start, self.end)

    @property
    def where(self) -> str:
        return f"{self.id} lies from {self.start:.2f} to {self.end:.2f} s of its recording"


class Pins:
    """Of rows that have their anchors. With ``recording``, they are its segments, whatever its id was before."""

    def __init__(self, rows: Iterable[Correction], recording: str | None = None) -> None:
        self.by_id: dict[str, Pin] = {}
        self.unfit: dict[str, str] = {}  # why, by the row's key
        self._recording = recording
        self._joined_to: dict[str, str] = {}
        for row in rows:
            try:
                self._apply(row)
            except UnfitError as error:
                self.unfit[row.key] = str(error)

    def _apply(self, row: Correction) -> None:
        pin = self._pin(str(row.id), row.clip)
        other = self._pin(row.join, row.joined) if row.join else None
        if other:
            pin = _joined(pin, other)
        pin = _changed(pin, row)
        parts = [pin]
        if row.split_at is not None:
            second_id = segment_id(self._recording or pin.origins[0].recording, row.split_at)
            if second_id in self.by_id or second_id == pin.id:
                raise UnfitError(f"another clip has the id {second_id}. Split it a millisecond later")
            parts = _split(pin, row, second_id)
            self._joined_to.pop(second_id, None)
        elif row.text:
            parts = [replace(pin, text=row.text)]
        if other:
            self.by_id.pop(other.id, None)
            self._joined_to[other.id] = pin.id
        self.by_id |= {part.id: part for part in parts}

    def _pin(self, clip_id: str, anchor: Anchor | None) -> Pin:
        own_id = clip_id
        if anchor and self._recording:
            own_id = self._recording + clip_id.removeprefix(anchor.recording)
        if own_id in self.by_id:
            return self.by_id[own_id]
        if own_id in self._joined_to:
            raise UnfitError(f"an earlier row joins {clip_id} to {self._joined_to[own_id]}")
        if not anchor or anchor.id != clip_id:
            raise UnfitError(f"no clip has the id {clip_id}")
        return Pin.of(own_id, anchor)


def _changed(pin: Pin, row: Correction) -> Pin:
    """All but the text, which depends on whether the row splits the clip."""
    start = pin.start if row.start is None else row.start
    end = pin.end if row.end is None else row.end
    is_near = start >= pin.start - _FARTHEST and end <= pin.end + _FARTHEST
    if not is_near or max(start, pin.start) >= min(end, pin.end):
        raise UnfitError(f"{pin.where}, and its new start and end must be near that")
    is_still_dropped = pin.drop and not row.keep
    return replace(
        pin,
        start=start,
        end=end,
        language=row.language or pin.language,
        speaker_row=row.key if row.speaker else pin.speaker_row,
        drop=is_still_dropped if row.drop is None else row.drop,
        keep=pin.keep if row.keep is None else row.keep,
        rows=(*pin.rows, row.key),
    )


def _joined(pin: Pin, other: Pin) -> Pin:
    first, second = sorted((pin, other), key=lambda x: x.start)
    sounds = {(x.origins[0].content, x.origins[0].channel) for x in (pin, other)}
    if len(sounds) > 1 or first.start == second.start or second.start - first.end > _FARTHEST:
        raise UnfitError(f"{pin.id} and {other.id} are not neighbours in one recording")
    fields = other.fields | pin.fields
    for name in fields.keys() & {"text", HEARD}:
        fields[name] = words.joined(first.fields.get(name), second.fields.get(name))
    if other.fields.get(TEXT_ORIGIN) == BY_MODEL:
        fields[TEXT_ORIGIN] = BY_MODEL
    texts = (x.text or x.fields.get("text") for x in (first, second))
    return replace(
        pin,
        start=first.start,
        end=max(first.end, second.end),
        origins=(*pin.origins, *other.origins),
        fields=fields,
        is_reshaped=True,
        text=words.joined(*texts) if first.text or second.text else None,
        keep=pin.keep or other.keep,
        rows=(*other.rows, *pin.rows),
        times=[],
    )


def _split(pin: Pin, row: Correction, second_id: str) -> list[Pin]:
    assert row.split_at is not None
    if not pin.start < row.split_at < pin.end:
        raise UnfitError(f"{pin.where}, and split_at must be within that")
    # A typed row has no anchor if it is about a part that no run has made yet.
    times = words.shifted(row.clip.fields.get(WORD_TIMES), row.clip.start) if row.clip else pin.times
    has_own_text = pin.text or (pin.fields.get("text") and pin.fields.get(TEXT_ORIGIN) != BY_MODEL)
    if has_own_text and not times and not (row.text and row.text_after):
        raise UnfitError(f"the words of {pin.id} have no times. Give the two parts' texts as text and text_after")

    def part(text: str | None, start: float, end: float) -> Pin:
        def said(whole: str | None) -> str | None:
            return words.said_between(whole, times, start, end) if whole and times else None

        fields = pin.fields | {name: said(pin.fields[name]) for name in pin.fields.keys() & {"text", HEARD}}
        return replace(pin, fields=fields, is_reshaped=True, text=text or said(pin.text) or None, times=times)

    first, second = part(row.text, -math.inf, row.split_at), part(row.text_after, row.split_at, math.inf)
    return [replace(first, end=row.split_at), replace(second, id=second_id, start=row.split_at)]
