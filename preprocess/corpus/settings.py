"""The ``corpus`` and ``split`` settings."""

import codecs
import math
import re
from dataclasses import dataclass, field
from typing import Literal

from preprocess.errors import SettingsError
from preprocess.io.addresses import require_plain

ROLES = ("audio", "id", "text", "speaker", "split", "offset", "end", "duration", "channel")


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """How to read one corpus. In ``corpus.sources``, a setting left out is taken from ``corpus``."""

    path: str | None = None
    name: str | None = None
    format: str | None = None
    root: str | None = None
    strip_prefix: str | None = None
    encoding: str | None = None
    columns: dict[str, str | None] = field(default_factory=dict)
    pattern: str | None = None
    channel: int | None = None
    time_unit: Literal["seconds", "milliseconds", "samples"] | None = None
    transcripts: str | None = None
    cues: bool | Literal["recording"] | None = None
    speech: bool | None = None
    speaker_folder: int | None = None

    def __post_init__(self) -> None:
        if unknown := sorted(set(self.columns) - set(ROLES)):
            raise SettingsError(f"corpus.columns.{unknown[0]} is not a role. The roles are: {', '.join(ROLES)}.")
        if self.channel is not None and self.channel < 0:
            raise SettingsError(f"corpus.channel={self.channel} must be 0 or more, or null for the mean of all.")
        if self.speaker_folder is not None and self.speaker_folder < 0:
            raise SettingsError(f"corpus.speaker_folder={self.speaker_folder} must be 1 or more, or 0 for none.")
        require_plain("corpus.path", self.path)
        require_plain("corpus.root", self.root)
        if self.path is not None and not self.path.strip():
            raise SettingsError("corpus.path is empty. Give a folder or a listing.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise SettingsError(f"corpus.encoding={self.encoding} is unknown. Try utf-8, cp1252 or gbk.") from None
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise SettingsError(f"corpus.pattern is not a regular expression: {error}.") from None


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(SourceSettings):
    sources: list[str | SourceSettings] = field(default_factory=list)
    min_duration: float | None = None
    max_duration: float | None = 600.0
    limit: int | None = None
    exclude: str | None = None
    corrections: str | None = None
    speakers: list[str] | None = None
    exclude_speakers: list[str] = field(default_factory=list)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    needs_text: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path is not None and self.sources:
            raise SettingsError("corpus.path and corpus.sources are both set. Put every corpus in corpus.sources.")
        for source in (x for x in self.sources if isinstance(x, str)):
            require_plain("corpus.sources", source)
        if self.limit is not None and self.limit < 1:
            raise SettingsError(f"corpus.limit={self.limit} must be 1 or more, or null for all clips.")
        low = self.min_duration or 0.0
        high = math.inf if self.max_duration is None else self.max_duration
        if low < 0 or high <= 0 or high < low:
            raise SettingsError(
                f"corpus.min_duration={self.min_duration} and corpus.max_duration={self.max_duration} leave no clip. "
                "Give seconds with 0 <= min <= max, or null for no limit."
            )


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    valid: float = 0.05
    test: float = 0.05
    by: Literal["clip", "segment", "speaker"] = "clip"
    seed: int = 0
    keep_own: bool = True

    def __post_init__(self) -> None:
        if min(self.valid, self.test, self.seed) < 0 or self.valid + self.test > 1:
            raise SettingsError(
                f"split.valid={self.valid:g} and split.test={self.test:g} must be shares that sum to at most 1, "
                "such as 0.05, and split.seed must not be negative."
            )

    @property
    def train(self) -> float:
        return 1 - (self.valid + self.test)
