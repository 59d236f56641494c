"""Mixing a clip's channels to one, and noticing when their mean spoils it."""

from preprocess.audio.file import AudioFile
from preprocess.audio.repair import Repair
from preprocess.dsp.channels import ChannelSurvey
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError

# Unrelated channels lose 3 dB in a stereo mean, and one sounding channel among 64 loses 18 dB.
_MOST_LOSS_DB = 20.0


class Downmix:
    """``channel`` is the one that the user chose, if any."""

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
