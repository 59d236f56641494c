"""How much of a recording is something other than one voice."""

import numpy as np

from preprocess.dsp.grid import Grid
from preprocess.dsp.pitch import swiftf0
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Samples

RATE = swiftf0.RATE
_GRID, _STFT = Grid(RATE, 256), Stft(n_fft=1024, win_length=1024, pad_mode="zeros")
_BAND = 55.0, 2500.0  # Hz; rumble lies below it, and hiss and consonants above
_LOBE_HZ, _WAVERING = 35.0, 0.02  # a harmonic's width on each side, and what vibrato adds as a share of its frequency
_LOUD_PERCENTILE, _STEADY_PERCENTILE = 90, 30


def beside_the_voice_db(samples: Samples) -> float:
    """The level, against the loud frames', that most frames keep without the harmonics of their one pitch.

    A voice alone leaves next to nothing in its pauses and held notes. A band plays on through both.
    """
    f0, _ = swiftf0.track(samples, _GRID.times(len(samples)), fmin=swiftf0.LOWEST, fmax=swiftf0.HIGHEST)
    hertz = np.fft.rfftfreq(_STFT.n_fft, 1 / RATE)
    in_band = (hertz >= _BAND[0]) & (hertz <= _BAND[1])
    hertz, power = hertz[in_band], np.square(magnitudes(samples, _GRID, _STFT)[:, in_band])
    pitch = np.maximum(f0, 1)[:, None]
    nearest = np.maximum(np.rint(hertz / pitch), 1) * pitch
    is_harmonic = (f0 > 0)[:, None] & (np.abs(hertz - nearest) < np.minimum(_LOBE_HZ + _WAVERING * hertz, 0.35 * pitch))
    rest = np.percentile((power * ~is_harmonic).sum(1), _STEADY_PERCENTILE)
    return float(10 * np.log10((rest + 1e-20) / (np.percentile(power.sum(1), _LOUD_PERCENTILE) + 1e-12)))
