"""One row of a file of corrections, and the record of the clip that it was made for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

from preprocess.corpus.item import HEARD, HEARD_CONFIDENCE, LANGUAGE, TEXT_ORIGIN, WORD_TIMES
from preprocess.util.hashing import hash_value

AS_HEARD = "speaker", "text", TEXT_ORIGIN, LANGUAGE, HEARD, HEARD_CONFIDENCE  # what an anchor keeps of its clip
_NOT_SAID = "note", "clip", "joined", "voices", "place"
_SAME_TIME = 0.002  # seconds; a manifest's times are rounded to samples


@dataclass(frozen=True)
class Anchor:
    """A clip as the person heard it. Ids and cuts move, so a correction rests on the file's content and on times."""

    id: str
    recording: str  # the id of the listed clip that it was cut from, or else its own
    content: str  # the hash of its source
    start: float  # seconds in the source
    end: float  # infinite for a whole file whose length is not known
    channel: int | None = None
    fields: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, clip: Mapping[str, Any], content: str, *, with_words: bool) -> Self:
        """``clip`` is a manifest row that also has its ``recording``."""
        names = (*AS_HEARD, WORD_TIMES) if with_words else AS_HEARD
        known = {name: clip[name] for name in names if clip.get(name) is not None}
        end = math.inf if clip["duration"] is None else round(clip["offset"] + clip["duration"], 7)
        return cls(clip["id"], clip["recording"], content, clip["offset"], end, clip.get("channel"), known)

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        times = {"start": float(values["start"]), "end": float(values["end"] or math.inf)}
        return cls(**{**values, **times})

    def lies_at(self, start: float, end: float) -> bool:
        return math.isclose(start, self.start, abs_tol=_SAME_TIME) and math.isclose(end, self.end, abs_tol=_SAME_TIME)

    def may_be_on(self, channel: int | None) -> bool:
        return channel is None or self.channel in (None, channel)


class Moment(NamedTuple):
    """One at which a speaker is heard."""

    recording: str
    content: str
    second: float
    channel: int | None


@dataclass(frozen=True, kw_only=True)
class Correction:
    """None leaves a thing as it is. Times are seconds in the clip's source."""

    key: str = ""  # by which it is undone, and by which its state is known
    id: str | None = None
    text: str | None = None
    speaker: str | None = None
    language: str | None = None
    start: float | None = None
    end: float | None = None
    drop: bool | None = None
    keep: bool | None = None  # whatever the ``keep`` rules say
    split_at: float | None = None
    text_after: str | None = None  # of the second part, where ``text`` is that of the first
    join: str | None = None  # a neighbour's id
    rename: str | None = None  # in place of an id: the speaker who is to be ``speaker``, which may merge the two
    accept: bool | None = None  # it was heard and found right, which changes nothing
    undo: str | None = None  # the key of an earlier row
    same_speech: bool | None = None  # the recording's file has changed, but not what is said at any time in it
    note: str | None = None

    clip: Anchor | None = None
    joined: Anchor | None = None
    voices: dict[str, list[Moment]] | None = None  # for each name in the row that a model may give to another person
    place: str = field(default="", compare=False)  # its file and line

    @cached_property
    def digest(self) -> str:
        """Of what the person has said. It changes if a row is edited, where its key may not."""
        return hash_value([getattr(self, x.name) for x in fields(self) if x.name not in _NOT_SAID])

    @property
    def changes_a_clip(self) -> bool:
        changes = self.text, self.speaker, self.language, self.start, self.end, self.drop, self.keep
        return self.id is not None and any(x is not None for x in (*changes, self.split_at, self.join))

    @property
    def has_effect(self) -> bool:
        return self.changes_a_clip or self.rename is not None


def in_force(rows: list[Correction]) -> list[Correction]:
    """Without those that undo, and those that are undone. To undo an undoing brings the row back."""
    undone, kept = set[str](), []
    for row in reversed(rows):
        if row.key in undone:
            continue
        if row.undo:
            undone.add(row.undo)
        else:
            kept.append(row)
    return kept[::-1]
