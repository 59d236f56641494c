"""The frame grid that all frame features of a recipe share."""

from dataclasses import dataclass

import numpy as np

from preprocess.dsp.types import Array


@dataclass(frozen=True)
class Grid:
    """Where frames lie in time, for N samples and hop H.

    With ``center``, frame t is centred on sample t*H and there are N // H + 1 frames. Without, it is centred on
    t*H + H/2 and there are N // H, as in HiFi-GAN. ``drop_last_sample`` frames N - 1 samples, which gives
    N / H centred frames where H divides N.
    """

    sample_rate: int
    hop_length: int
    center: bool = True
    drop_last_sample: bool = False

    @property
    def frame_rate(self) -> float:
        return self.sample_rate / self.hop_length

    def frames(self, num_samples: int) -> int:
        """The number of frames, T, of a clip."""
        hops = self._framed(num_samples) // self.hop_length
        return hops + 1 if self.center else hops

    def _framed(self, num_samples: int) -> int:
        return num_samples - 1 if self.drop_last_sample else num_samples

    def times(self, num_samples: int) -> Array:
        """The centre of each frame in seconds, (T,)."""
        first = 0.0 if self.center else 0.5
        return (np.arange(self.frames(num_samples)) + first) / self.frame_rate

    def margin(self, frame_length: int) -> int:
        """How many samples of the first frame lie before the clip's start."""
        return frame_length // 2 if self.center else (frame_length - self.hop_length) // 2

    def pad(self, samples: Array, frame_length: int, *, reflect: bool = False) -> Array:
        """Extend ``samples`` so that windows of ``frame_length``, one every hop, are exactly the grid's frames."""
        total = (self.frames(len(samples)) - 1) * self.hop_length + frame_length
        before = self.margin(frame_length)
        kept = samples[max(-before, 0) : self._framed(len(samples))]
        before = max(before, 0)
        after = max(total - before - len(kept), 0)
        if not reflect:  # np.pad takes several times as long on a short clip
            return np.concatenate([np.zeros(before, kept.dtype), kept, np.zeros(after, kept.dtype)])[:total]
        if max(before, after) < len(kept):
            return np.concatenate([kept[1 : before + 1][::-1], kept, kept[len(kept) - 1 - after : -1][::-1]])[:total]
        return np.pad(kept, (before, after), mode="reflect")[:total]
