"""What the audit reports, and what it has to go on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from preprocess.audio.load import load_audio
from preprocess.audio.repair import Repair
from preprocess.audio.resample import resample
from preprocess.corpus.item import VARIANT_OF
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError, DirectoryError
from preprocess.store.directory import Directory


@dataclass(frozen=True, slots=True)
class Examined:
    """One row of the manifest, with the measures taken when it was decoded."""

    index: int
    id: str
    speaker: str
    split: str
    text: str | None
    duration: float
    span: tuple[Any, ...]  # equal for rows that are the same audio on purpose, such as one clip's captions
    measures: dict[str, Any] | None
    is_variant: bool = False


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    severity: float  # orders the findings of one check
    clip: Examined | None = None
    speaker: str | None = None
    keep: bool = False  # ``corpus.exclude`` passes over it: the best copy of a duplicate, or what a setting mends
    copies: tuple[Examined, ...] = ()  # with the best copy of a duplicate, the others

    def row(self) -> dict[str, Any]:
        subject = {"id": self.clip.id} if self.clip else {"speaker": self.speaker}
        return subject | {"check": self.check, "message": self.message} | ({"keep": True} if self.keep else {})


class NotChecked(Exception):
    """A check that this directory gives nothing to go on for; the message says why."""


def by_speaker(clips: Sequence[Examined]) -> dict[str, list[Examined]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.speaker].append(clip)
    return groups


def audio_of(
    data: Directory, index: int, rate: int, seconds: float, *, middle: bool = False, file: BinaryIO | None = None
) -> Samples | None:
    """Part of a clip, from its stored audio or else its source, which may be the open ``file``. None if that fails."""
    row = data.row(index)
    skip = max(row["duration"] - seconds, 0) / 2 if middle else 0
    if "audio" not in data.features:
        return source_audio(row, rate, seconds, skip, file)
    try:
        own = data.info["grid"]["sample_rate"]
        return resample(data.load(index, "audio", row)[round(skip * own) :][: round(seconds * own)], own, rate)
    except (ClipError, DirectoryError):
        return None


def source_audio(
    row: dict[str, Any], rate: int, seconds: float, skip: float = 0, file: BinaryIO | None = None
) -> Samples | None:
    if VARIANT_OF in row:  # the source has only its original
        return None
    try:
        span = {"offset": row["offset"] + skip, "duration": min(row["duration"], seconds)}
        samples = load_audio(file or row["source"], sample_rate=rate, channel=row.get("channel"), **span)
        return Repair.of(row).level(samples)
    except ClipError:
        return None
