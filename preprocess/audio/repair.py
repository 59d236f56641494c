"""Mending a clip's channels, offset and level. Few clips need it, so it is recorded for each and in no fingerprint."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from preprocess.audio.file import AudioFile
from preprocess.dsp.channels import ChannelSurvey
from preprocess.dsp.level import peak
from preprocess.dsp.measures import NOTABLE_OFFSET, constant_offset
from preprocess.dsp.types import Array, Samples
from preprocess.errors import ClipError

HIGHEST_PEAK = 10.0  # Beyond it, turning a clip down would bury its sound under one wild sample.
_FULL_SCALE = 1.0001  # with room for rounding
_CEILING = 0.99
# Unrelated channels lose 3 dB in a stereo mean, and one sounding channel among 64 loses 18 dB.
_MOST_LOSS_DB = 20.0


@dataclass(frozen=True)
class Repair:
    """The clip is ``channel`` of its source, or else the mean, less ``removed_offset`` and times ``applied_gain``."""

    channel: int | None = None
    removed_offset: float = 0.0
    applied_gain: float = 1.0

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """From a manifest row, or from ``as_fields``."""
        return cls(**{x.name: row[x.name] for x in fields(cls) if row.get(x.name) is not None})

    def as_fields(self) -> dict[str, Any]:
        """Only what was done, for the manifest."""
        return {x.name: getattr(self, x.name) for x in fields(self) if getattr(self, x.name) != x.default}

    def level(self, samples: Samples) -> Samples:
        """For samples of the right channel."""
        if self.removed_offset:
            samples = samples - np.float32(self.removed_offset)
        return samples if self.applied_gain == 1 else samples * np.float32(self.applied_gain)

    def followed_by(self, offset: float = 0.0, gain: float = 1.0) -> Self:
        """With a further offset and gain, which are for the samples that ``level`` gives."""
        removed_offset = round(self.removed_offset + offset / self.applied_gain, 6)
        return replace(self, removed_offset=removed_offset, applied_gain=round(self.applied_gain * gain, 6))


def offset_to_remove(samples: Array, gain: float = 1.0) -> float:
    """The mean if it is constant and, after ``gain``, large enough to disturb pitch and energy. Else 0."""
    if abs(constant_offset(samples)) * gain < NOTABLE_OFFSET:
        return 0.0
    return round(float(samples.mean(dtype=np.float64)), 6)


def gain_to_fit(highest: float) -> float:
    """What brings a peak that is over full scale just under it. Else 1."""
    return math.floor(_CEILING / highest * 1e4) / 1e4 if _FULL_SCALE < highest <= HIGHEST_PEAK else 1.0


def with_level_of_stream(repair: Repair, pieces: Iterable[Samples]) -> Repair:
    """For a recording that is too long to hold. ``pieces`` are of one length, and as ``repair`` leaves them."""
    means: list[float] = []
    extremes: list[float] = []
    for piece in pieces:
        means.append(float(piece.mean(dtype=np.float64)))
        extremes += float(piece.min()), float(piece.max())
    offset = offset_to_remove(np.array(means))
    return repair.followed_by(offset, gain_to_fit(peak(np.array(extremes, np.float32) - np.float32(offset))))


class Downmix:
    """Mixes channels to one, and notices when their mean spoils the clip. ``channel`` is the user's choice, if any."""

    def __init__(self, file: AudioFile, channel: int | None) -> None:
        self._file, self._channel = file, channel
        is_mixed = channel is None and file.channels > 1
        self._survey = ChannelSurvey(file.channels, file.sample_rate) if is_mixed else None

    def mono(self, block: Samples) -> Samples:
        """From (channels, n) to (n,)."""
        if self._survey:
            self._survey.add(block)
        return self._file.mono(block, self._channel)

    def repair(self) -> Repair:
        """What all the blocks so far need in place of their plain mean."""
        if not self._survey:
            return Repair()
        self._survey.end()
        if (channel := self._survey.best_channel()) is not None:
            return Repair(channel)
        return Repair().followed_by(gain=self._file.channels / len(self._survey.sounding()))

    def require_no_cancelling(self) -> None:
        """Judges all the blocks so far."""
        if not self._survey:
            return
        self._survey.end()
        if self._survey.loses(_MOST_LOSS_DB):
            raise ClipError(
                "opposite_phase",
                f"The channels of {self._file.path} are in opposite phase, so their mean holds almost nothing. Take "
                "one channel with repair=true, or with a channel column in the listing.",
            )
