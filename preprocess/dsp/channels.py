"""Whether the mean of a recording's channels does it justice, and which channel does otherwise."""

import numpy as np

from preprocess.dsp.types import Array, Samples

_FRAME_SECONDS = 0.1
_EXCERPT = 24  # the loudest frames, in which a copy is looked for
_SILENT_DB = 45.0  # below the loudest frame of all
_HISS_DB, _STEADY_DB = 20.0, 3.0  # so far below, a channel is silent too if its level hardly ever rises
_STEADY_FRAMES = 8  # in fewer, a vowel is as steady
_LEAD_DB = 10.0  # over what a copy would hold, at which a channel has a sound of its own
_COPY_LIKENESS = 0.8
_LEAST_DELAY = 50e-6  # seconds; its first notch is at 10 kHz
_MOST_LOSS_DB = 4.5  # of the mean against the strongest channel; a dead channel costs 6
_CANCELLING_DB = 3.0  # beyond what unrelated channels lose in their mean
_SURROUND_CHANNELS, _CENTRE = (6, 8), 2  # 5.1 and 7.1, in the order of WAV, FLAC and FFmpeg


class ChannelSurvey:
    """Takes (channels, n) blocks, and holds only their levels and a short excerpt. Their sizes play no part."""

    def __init__(self, channels: int, rate: int) -> None:
        self._rate, self._size = rate, round(_FRAME_SECONDS * rate)
        self._waiting: list[Samples] = []
        self._waiting_length = 0
        self._powers: list[Array] = []  # each (channels, frames)
        self._mean_energy = 0.0
        self._excerpt = np.empty((channels, 0, self._size), np.float32)
        self._excerpt_power = np.empty(0)

    def add(self, block: Samples) -> None:
        self._waiting.append(block)
        self._waiting_length += block.shape[1]
        if self._waiting_length >= 4 * _EXCERPT * self._size:
            self._take_frames()

    def _take_frames(self) -> None:
        samples = np.empty((len(self._excerpt), self._waiting_length), np.float32)
        np.concatenate(self._waiting, axis=1, out=samples)
        whole = self._waiting_length // self._size * self._size
        self._waiting, self._waiting_length = [samples[:, whole:]], self._waiting_length - whole
        frames = samples[:, :whole].reshape(len(samples), -1, self._size)
        with np.errstate(over="ignore", invalid="ignore"):
            frames -= frames.mean(2, keepdims=True)  # an offset is no sound
            power = np.einsum("ctn,ctn->ct", frames, frames).astype(np.float64)
            mean = frames.mean(0)
            self._mean_energy += float(np.einsum("tn,tn->t", mean, mean).sum(dtype=np.float64))
        self._powers.append(power)
        candidates = np.concatenate([self._excerpt_power, power.sum(0)])
        loudest = np.argsort(-candidates, kind="stable")[:_EXCERPT]
        self._excerpt = np.concatenate([self._excerpt, frames], axis=1)[:, loudest]
        self._excerpt_power = candidates[loudest]

    def end(self) -> None:
        """Call it after the last block, and before any question."""
        if not self._powers and 0 < self._waiting_length < self._size:  # so short a clip is one frame
            self._size = self._waiting_length
            self._excerpt = self._excerpt[:, :, : self._size]
        if self._waiting_length >= self._size:
            self._take_frames()
        self._power = np.concatenate(self._powers, axis=1) if self._powers else np.zeros((len(self._excerpt), 1))
        self._energy = self._power.sum(1)

    def loses(self, decibels: float) -> bool:
        """Whether the mean is so far below the average channel."""
        return bool(self._mean_energy < self._energy.mean() * _share(decibels))

    def sounding(self) -> list[int]:
        """The channels that hold more than hiss or hum, or all if none does."""
        loudest = self._power.max(1)
        is_steady = loudest * _share(_STEADY_DB) < np.median(self._power, axis=1)
        is_steady &= self._power.shape[1] >= _STEADY_FRAMES
        is_silent = loudest < loudest.max() * np.where(is_steady, _share(_HISS_DB), _share(_SILENT_DB))
        return np.flatnonzero(~is_silent).tolist()

    def best_channel(self) -> int | None:
        """None where the mean is right, as it is for stereo and for a speaker on each channel."""
        if not 0 < self._energy.sum() < np.inf:
            return None
        sounding, count = self.sounding(), len(self._energy)
        # Of equals the first, so that the clips of one recording agree.
        strongest = next(x for x in sounding if self._energy[x] >= self._energy[sounding].max() * _share(1.0))
        others = [x for x in sounding if x != strongest]
        is_dialogue = count in _SURROUND_CHANNELS and strongest == _CENTRE
        if not others or (is_dialogue and self._energy[_CENTRE] > self._energy[others].sum()):
            return strongest
        if self.loses(10 * np.log10(count) + _CANCELLING_DB):
            return strongest
        delays = [self._delay_of_copy(x, strongest) for x in others]
        if None in delays:
            return None
        is_weakened = self._mean_energy < self._energy[strongest] * _share(_MOST_LOSS_DB)
        return strongest if is_weakened or max(filter(None, delays), default=0) >= _LEAST_DELAY else None

    def _has_own_sound(self, channel: int, original: int) -> bool:
        """Whether it ever rises over its noise and its usual share of ``original``, as for one word in a long call."""
        ours, theirs = self._power[channel], self._power[original]
        loud = theirs >= theirs.mean() / 2
        as_copy = np.median(ours[loud] / theirs[loud]) * theirs + np.quantile(ours, 0.1)
        leads = (ours * _share(_LEAD_DB) > as_copy) & (ours > theirs.max() * _share(_SILENT_DB))
        return bool(leads.sum() > 1)  # a delayed copy leads where the original stops dead

    def _delay_of_copy(self, channel: int, original: int) -> float | None:
        """In seconds, either way. None unless ``channel`` holds the same sound, at any level and polarity."""
        if self._has_own_sound(channel, original):
            return None
        frames = self._excerpt[[channel, original]]
        size = frames.shape[2]
        spectra = np.fft.rfft(frames * np.hanning(size))
        cross = spectra[0] * spectra[1].conj()
        # Partly whitened, since the bass alone is alike in any stereo recording.
        cross /= np.abs(cross) ** 0.6 + 1e-30
        correlation = np.abs(np.fft.irfft(cross.sum(0), size))
        if correlation.max() <= _COPY_LIKENESS * np.fft.irfft(np.abs(cross).sum(0), size)[0]:
            return None
        lag = int(correlation.argmax())
        return min(lag, size - lag) / self._rate


def _share(decibels: float) -> float:
    """Of a power, that is left so many decibels below it."""
    return float(10 ** (-decibels / 10))
