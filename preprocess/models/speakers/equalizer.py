"""Taking the colour of a microphone out of a clip, for a speaker model that would mistake it for part of the voice."""

import numpy as np

from preprocess.dsp.grid import Grid
from preprocess.dsp.mel import mel_filters
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Samples
from preprocess.models.speakers.files import RATE

_SIZE = 400
_STFT = Stft(n_fft=_SIZE, win_length=_SIZE, pad_mode="zeros")
_COMPRESSION = 0.3  # of powers before they are averaged, so that neither the loudest vowels nor the pauses decide
_MOST_DB = 26.0  # so that an empty band is not filled with its noise
# The average spectrum of ten of LibriSpeech's readers in 40 mel bands, in dB.
_USUAL_SPECTRUM = np.array([
    -6.6, -3.3, -2.2, -4.2, -4.3, -3.8, -4.9, -6.9, -9.5, -11.7, -13.5, -15.4, -16.7, -17.3,
    -17.8, -17.7, -18.2, -17.5, -16.6, -16.5, -17.1, -18.0, -18.7, -19.2, -19.7, -19.9, -20.5, -20.7,
    -21.8, -22.9, -23.4, -24.2, -26.1, -27.7, -29.3, -30.1, -30.9, -31.7, -33.3, -34.7,
])  # fmt: skip


def equalized(samples: Samples, share: float) -> Samples:
    """With its average spectrum moved that ``share`` of the way to the usual one of speech. It is at 16 kHz."""
    from scipy import fft

    if len(samples) < _SIZE or not samples.any():
        return samples
    filters = mel_filters(RATE, _SIZE, len(_USUAL_SPECTRUM), 0.0, RATE / 2, False, True).weights
    spectra = magnitudes(samples / np.abs(samples).max(), Grid(RATE, 160), _STFT)
    average = np.mean((np.square(spectra) @ filters.T) ** _COMPRESSION, axis=0)
    lacking = _USUAL_SPECTRUM - 10 * np.log10(average + 1e-9) / _COMPRESSION
    decibels = share * np.clip(lacking - lacking.mean(), -_MOST_DB, _MOST_DB)
    centres = filters @ fft.rfftfreq(_SIZE) / filters.sum(1)
    length = fft.next_fast_len(len(samples) + _SIZE, real=True)
    gains = 10 ** (np.interp(fft.rfftfreq(length), centres, decibels) / 20)
    return np.asarray(fft.irfft(fft.rfft(samples, length) * gains.astype(np.float32), length)[: len(samples)])
