"""Taking false voicing out of a pitch track.

pYIN prefers an unbroken track, so it carries a voice on through the hiss, rumble and hum around it. Here each voiced
frame must show for itself that it repeats at its pitch, and that it is not far quieter than the voice.
"""

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.types import Array, Samples

_WINDOW_SECONDS, _WINDOW_PERIODS = 0.02, 1.5  # the longer of the two
_LAGS = np.array([0.96, 0.98, 1.0, 1.02, 1.04])  # in periods, since a tracker's longer frame blurs a glide
_RUMBLE_HZ = 100.0  # a voice that is lower still repeats in its overtones
_LEAST_CORRELATION = 0.45
_LOUD_PERCENTILE = 95  # of the voiced frames; the other levels are in dB below it
_QUIET_DB = 25
_NOTE_DB, _NOTE_CORRELATION, _HUM_HZ = 45, 0.95, 130.0  # a soft note is kept if it is pure and above the mains' hum
_NO_CANDIDATE, _UNDOUBTED_DB = 0.0101, 12  # pYIN's probability where it found no period, which a loud frame outweighs
HIGHEST_SPOKEN_HZ = 500.0
_SUNG_CORRELATION, _NOISY_CORRELATION = 0.9, 0.75  # of a true pitch above that: a few such frames, and most of a clip


def without_offset(samples: Samples) -> Samples:
    """Zeros at the end are padding, which has no offset to take away."""
    end = len(samples) - int(np.argmax(samples[::-1] != 0))
    centred = samples.copy()
    centred[:end] -= centred[:end].mean(dtype=np.float64)
    return centred


def without_rumble(samples: Samples, sample_rate: int, fmin: float) -> Samples:
    """Mains hum just below the range repeats so well that pYIN would follow it and never find the voice."""
    from scipy.signal import butter, sosfiltfilt

    steep = butter(8, 1.1 * fmin, "highpass", fs=sample_rate, output="sos")
    return np.asarray(sosfiltfilt(steep, samples, padtype=None), np.float32)


def follows_a_formant(f0: Array, samples: Samples, sample_rate: int, times: Array) -> bool:
    """Whether the frames above the range of speech are a formant's ringing, which repeats less well than a voice."""
    high = np.flatnonzero(f0 > HIGHEST_SPOKEN_HZ)
    if not len(high):
        return False
    correlation, _ = _repetition_at(high, f0, samples, sample_rate, times)
    is_high_voice = len(high) > np.count_nonzero(f0) / 2
    return bool(np.median(correlation) < (_NOISY_CORRELATION if is_high_voice else _SUNG_CORRELATION))


def gated(f0: Array, samples: Samples, sample_rate: int, times: Array, probability: Array | None = None) -> Array:
    """``f0``, which is in Hz at ``times``, with 0 in the frames that are not voice. ``probability`` is pYIN's."""
    from scipy.signal import butter, sosfilt

    voiced = np.flatnonzero(f0)
    if not len(voiced):
        return f0
    filtered = sosfilt(butter(2, _RUMBLE_HZ, "highpass", fs=sample_rate, output="sos"), samples)
    correlation, power = _repetition_at(voiced, f0, filtered, sample_rate, times)
    level = 10 * np.log10(power + 1e-20)
    below = np.percentile(level, _LOUD_PERCENTILE) - level

    is_soft_note = (below < _NOTE_DB) & (correlation > _NOTE_CORRELATION) & (f0[voiced] > _HUM_HZ)
    is_voice = (correlation > _LEAST_CORRELATION) & ((below < _QUIET_DB) | is_soft_note)
    if probability is not None:
        is_voice &= (probability[voiced] > _NO_CANDIDATE) | (below < _UNDOUBTED_DB)
    kept = f0.copy()
    kept[voiced[~is_voice]] = 0
    return kept


def _repetition_at(frames: Array, f0: Array, samples: Array, sample_rate: int, times: Array) -> tuple[Array, Array]:
    periods, window = sample_rate / f0[frames].astype(np.float64), _WINDOW_SECONDS * sample_rate
    margin = int(window + 2 * periods.max())
    centres = np.rint(times[frames] * sample_rate).astype(np.int64) + margin
    return _repetition(np.pad(samples.astype(np.float64, copy=False), margin), centres, periods, window)


@kernel
def _repetition(samples: Array, centres: Array, periods: Array, window: float) -> tuple[Array, Array]:
    """Around each centre, the best normalised correlation at about one period, and the mean square."""
    correlation, power = np.zeros(len(centres)), np.zeros(len(centres))
    for frame in range(len(centres)):
        length = int(max(window, _WINDOW_PERIODS * periods[frame]))
        for share in _LAGS:
            lag = round(share * periods[frame])
            start = centres[frame] - (length + lag) // 2
            product = earlier = later = 0.0
            for n in range(start, start + length):
                product += samples[n] * samples[n + lag]
                earlier += samples[n] ** 2
                later += samples[n + lag] ** 2
            correlation[frame] = max(correlation[frame], product / np.sqrt(earlier * later + 1e-30))
            power[frame] += (earlier + later) / (2 * length * len(_LAGS))
    return correlation, power
