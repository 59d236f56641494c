"""Mixing a clip's channels to one, and noticing when they cancel each other."""

import numpy as np

from preprocess.audio.file import AudioFile
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError

# Unrelated channels lose 3 dB in a stereo mean, and one sounding channel among 64 loses 18 dB.
_MOST_LOSS_DB = 20.0


class Downmix:
    def __init__(self, file: AudioFile, channel: int | None) -> None:
        self._file, self._channel = file, channel
        self._channel_energy = self._mixed_energy = 0.0

    def mono(self, block: Samples) -> Samples:
        """From (channels, n) to (n,)."""
        mixed = self._file.mono(block, self._channel)
        if self._channel is None and len(block) > 1:
            with np.errstate(over="ignore"):
                self._channel_energy += float(np.einsum("cn,cn->", block, block)) / len(block)
                self._mixed_energy += float(np.einsum("n,n->", mixed, mixed))
        return mixed

    def require_no_cancelling(self) -> None:
        """Judges all the blocks so far."""
        if self._mixed_energy < self._channel_energy * 10 ** (-_MOST_LOSS_DB / 10):
            raise ClipError(
                "opposite_phase",
                f"The channels of {self._file.path} are in opposite phase, so their mean holds almost nothing. Take "
                "one channel with corpus.channel=0, or with a channel column in the listing.",
            )
