"""How a clip's audio comes of its source, followed through the stages that change it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

from preprocess.audio.repair import Repair
from preprocess.audio.waveform import Waveform


@dataclass(frozen=True)
class Trace:
    """The audio lasts ``seconds`` at ``sample_rate``, and stands for the source's time from ``start`` to ``end``."""

    start: float
    end: float
    seconds: float
    sample_rate: int
    source_rate: int
    listed_duration: float | None  # before any change; None if only the clip's start was read
    repair: Repair
    tracks: int
    gap_seconds: float
    fields: dict[str, Any] = field(default_factory=dict)  # that stages gave with their audio

    @property
    def scale(self) -> float:
        """Seconds of the source for each of the audio's."""
        return (self.end - self.start) / self.seconds if self.seconds else 1.0

    def followed_by(self, waveform: Waveform) -> Self:
        """For what a stage has made of this audio."""
        start = min(self.start + waveform.start * self.scale, self.end)
        end = self.end if waveform.end is None else min(self.start + waveform.end * self.scale, self.end)
        fields = self.fields | dict(waveform.fields)
        return replace(
            self, start=start, end=end, seconds=waveform.seconds, sample_rate=waveform.sample_rate, fields=fields
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return replace(cls(**values), repair=Repair(**values["repair"]))


class Sound(NamedTuple):
    waveform: Waveform
    trace: Trace
