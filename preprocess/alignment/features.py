"""What the aligner hears: 13 cepstra with their first and second differences, from 15 ms of audio every 10 ms."""

import numpy as np

from preprocess.dsp.grid import Grid
from preprocess.dsp.mel import mel_filters
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Samples

GRID = Grid(16000, 160)
WIDTH = 39
_STFT = Stft(n_fft=256, win_length=240)
_BANDS, _LOWEST_HERTZ, _HIGHEST_HERTZ = 26, 20.0, 7600.0
_EMPHASIS = np.float32(0.97)
_FLOOR, _FLOOR_STEP = 1e-8, 4  # of a loud band's power, as judged by every fourth frame
_DIGITAL_SILENCE = 1e-4  # of the peak
_SPEECH_FROM = 0.25  # of the way from a clip's quietest frames to its loudest


def sounding_span(samples: Samples) -> tuple[int, int]:
    """Without any digital silence at the ends, which is so unlike a room's that it would distort the model of that."""
    sounding = np.abs(samples) > _DIGITAL_SILENCE * np.abs(samples).max()
    return int(sounding.argmax()), len(samples) - int(sounding[::-1].argmax())


def features(samples: Samples) -> Samples:
    """(frames, 39), from samples at 16 kHz.

    Each is scaled to a mean of 0 and a variance of 1 over the clip's louder frames, so that neither the microphone nor
    the share of silence matters.
    """
    import scipy.fft

    power = np.square(magnitudes(np.append(samples[:1], samples[1:] - _EMPHASIS * samples[:-1]), GRID, _STFT))
    filters = mel_filters(GRID.sample_rate, _STFT.n_fft, _BANDS, _LOWEST_HERTZ, _HIGHEST_HERTZ, True, False)
    mel = power @ filters.weights.T
    floor = max(float(np.quantile(mel[::_FLOOR_STEP], 0.99)) * _FLOOR, 1e-20)
    cepstra = scipy.fft.dct(np.log(mel + floor), norm="ortho")[:, : WIDTH // 3]
    differences = np.gradient(cepstra, axis=0)
    frames = np.hstack([cepstra, differences, np.gradient(differences, axis=0)])
    quiet, loud = np.quantile(cepstra[:, 0], [0.02, 0.98])
    speech = frames[cepstra[:, 0] >= quiet + _SPEECH_FROM * (loud - quiet)]
    return np.asarray((frames - speech.mean(axis=0)) / (speech.std(axis=0) + 1e-6), np.float32)
