"""How much of a recording is something other than one voice."""

import numpy as np

from preprocess.dsp.grid import Grid
from preprocess.dsp.pitch import swiftf0
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Samples

RATE = swiftf0.RATE
MIX_DB = -30.0  # a voice alone stays under this
_GRID, _STFT = Grid(RATE, 256), Stft(n_fft=1024, win_length=1024, pad_mode="zeros")
_BAND = 55.0, 2500.0  # Hz; rumble lies below it, and hiss and consonants above
_LOBE_HZ, _WAVERING = 35.0, 0.02  # a harmonic's width on each side, and what vibrato adds as a share of its frequency
_HELD_FRAMES, _PASSAGE_FRAMES = 13, 500  # 0.2 s and 8 s
_LOUD_PERCENTILE, _PLAYING_PERCENTILE, _HUM_PERCENTILE = 90, 70, 2


def beside_the_voice_db(samples: Samples) -> float:
    """The level of held sound that is no harmonic of the one pitch, in the passage that has most, against the voice's.

    A voice's breaths, consonants and glides pass quickly, while instruments hold their notes.
    """
    from scipy.ndimage import minimum_filter1d

    f0, _ = swiftf0.track(samples, _GRID.times(len(samples)), fmin=swiftf0.LOWEST, fmax=swiftf0.HIGHEST)
    hertz = np.fft.rfftfreq(_STFT.n_fft, 1 / RATE)
    in_band = (hertz >= _BAND[0]) & (hertz <= _BAND[1])
    hertz, power = hertz[in_band], np.square(magnitudes(samples, _GRID, _STFT)[:, in_band])
    pitch = np.maximum(f0, 1)[:, None]
    nearest = np.maximum(np.rint(hertz / pitch), 1) * pitch
    is_harmonic = (f0 > 0)[:, None] & (np.abs(hertz - nearest) < np.minimum(_LOBE_HZ + _WAVERING * hertz, 0.35 * pitch))
    held = minimum_filter1d(power, _HELD_FRAMES, axis=0, mode="constant")
    hum = np.percentile(power, _HUM_PERCENTILE, axis=0)  # which never stops or changes its note
    rest = ((held - hum).clip(0) * ~is_harmonic).sum(1)
    passages = np.array_split(rest, max(len(rest) // _PASSAGE_FRAMES, 1))
    playing = max(np.percentile(x, _PLAYING_PERCENTILE) for x in passages)
    lead = power[f0 > 0] if f0.any() else power
    loud = np.percentile(lead.sum(1), _LOUD_PERCENTILE)
    return float(10 * np.log10((playing + 1e-20) / (loud + 1e-12)))
