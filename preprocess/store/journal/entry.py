"""One clip's state, as a line of the journal holds it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import orjson

# Raised when a correction gives some clips other samples. Entries of an earlier revision are checked by decoding again.
REVISION = 1


class Stored(NamedTuple):
    """One output of one clip. ``key`` and ``origin`` together are its fingerprint."""

    key: str  # the settings, code, weights and placement that it was made with, and those of its inputs
    origin: str  # the audio's content and span, and any corpus fields that were read
    size: int
    checksum: str
    handle: Any  # by which the store finds the file; None for a field, which has none
    value: Any = None  # a field's own; a stage's audio has its trace, and a feature whether it does not fit its rate


@dataclass(slots=True)
class Facts:
    """What decoding a clip showed. Times are in seconds."""

    key: str  # of how it was decoded
    origin: str
    offset: float  # with ``duration``, the span of the source that its audio stands for
    duration: float
    num_samples: int  # at the recipe's rate
    listed_duration: float | None  # before any change to its audio; None if only its start was read
    measures: dict[str, Any] | None  # None if it was streamed
    repair: dict[str, Any] | None = None  # as manifest fields; None if the recipe makes no repairs
    stretched_duration: float | None = None  # how long it sounds, where that is not ``duration``
    variant_fields: dict[str, Any] | None = None  # that stages gave with its audio
    tracks: int = 1
    gap_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        """How long the clip sounds."""
        return self.duration if self.stretched_duration is None else self.stretched_duration


@dataclass(slots=True)
class Reject:
    stage: str
    reason: str
    message: str
    key: str = ""  # of all that could have caused it
    release: str = ""  # that could not decode the file
    repairs: bool = False  # whether the recipe made repairs, for the reasons that this decides
    seconds: float | None = None  # of a clip that is outside the limits


@dataclass(slots=True)
class Entry:
    id: str
    stem: str
    seen: str = ""  # the source's path, size and times when ``content`` was taken
    content: str = ""
    facts: Facts | None = None
    outputs: dict[str, Stored] = field(default_factory=dict)
    reject: Reject | None = None
    source: str = ""
    revision: int = 0

    def to_line(self) -> bytes:
        return orjson.dumps(self, default=tuple, option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        """Raises ``ValueError``, ``TypeError`` or ``KeyError`` if the line is damaged."""
        values = orjson.loads(line)
        values["facts"] = _record(Facts, values["facts"])
        values["reject"] = _record(Reject, values["reject"])
        values["outputs"] = {name: Stored(*stored) for name, stored in dict(values["outputs"]).items()}
        return cls(**values)


def _record(kind: type[Facts | Reject], values: dict[str, Any] | None) -> Facts | Reject | None:
    """Whatever else another release has noted is passed over."""
    return kind(**{name: values[name] for name in kind.__slots__ if name in values}) if values else None
