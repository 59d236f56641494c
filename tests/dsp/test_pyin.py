import librosa
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from preprocess import load_audio, pyin
from preprocess.dsp.pitch.pyin import difference, fourier, viterbi
from preprocess.dsp.simd import LANES
from tests.support import SAMPLE, tone

pytestmark = pytest.mark.quick
SETTINGS = [
    {"sr": 22050, "fmin": 65.406, "fmax": 500, "frame_length": 1024, "hop_length": 256},
    {"sr": 16000, "fmin": 60, "fmax": 640, "frame_length": 1024, "hop_length": 160},
    {"sr": 44100, "fmin": 80, "fmax": 1100, "frame_length": 2048, "hop_length": 512},
    {"sr": 22050, "fmin": 65.406, "fmax": 2093.005, "frame_length": 2048},
    {"sr": 8000, "fmin": 70, "fmax": 400, "frame_length": 301, "hop_length": 125, "center": False},
]


def differing(y, **settings):
    ours, theirs = pyin(y, **settings), librosa.pyin(y, **settings)
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    wrong = (np.nan_to_num(ours[0]) != np.nan_to_num(theirs[0])) | (ours[1] != theirs[1])
    assert np.mean(np.abs(ours[2] - theirs[2]) > 1e-6) < 0.01
    return wrong.ravel()


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda x: f"{x['sr']}-{x['fmax']}")
def test_speech_song_noise_and_silence_equal_librosa(data, settings):
    rate = settings["sr"]
    files = ["ljspeech/wavs/LJ001-0004.wav", "vctk/wav48/p226/p226_002.wav", "pitch/vocadito/Audio/vocadito_1.flac"]
    files += ["captions/esc10/003 - Sea waves/1-28135-A.ogg"]
    clips = [load_audio(data / name, sample_rate=rate, duration=4) for name in files]
    clips += [np.random.default_rng(0).normal(0, 0.1, rate).astype(np.float32), np.zeros(rate, np.float32)]
    assert np.concatenate([differing(y, **settings) for y in clips]).mean() <= 0.001


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"resolution": 0.2},
        {"resolution": 0.34, "fmax": 420},
        {"n_thresholds": 37, "beta_parameters": (2, 11.5), "boltzmann_parameter": 1.2},
        {"switch_prob": 0.2, "no_trough_prob": 0.1, "max_transition_rate": 12},
        {"hop_length": 1000, "max_transition_rate": 10},
        {"hop_length": 37, "pad_mode": "reflect", "fill_na": 0.0},
    ],
    ids=str,
)
def test_every_argument_means_what_it_does_in_librosa(extra):
    y = load_audio(SAMPLE / "austen/0880.flac", duration=2)
    assert not differing(y, **{"sr": 16000, "fmin": 65, "fmax": 400, "frame_length": 800} | extra).any()


def test_an_octave_jump_in_a_clean_tone_is_followed_as_librosa_does():
    y = np.concatenate([tone(110), tone(440), np.zeros(3000, np.float32), tone(150)])
    assert not differing(y, **SETTINGS[0]).any()


def test_channels_are_tracked_apart():
    f0, _, _ = pyin(np.stack([tone(110), tone(330)]).astype(np.float64), fmin=65, fmax=500)
    assert np.nanmedian(f0, axis=1) == pytest.approx([110, 330], rel=0.01)


def test_decoding_in_spans_changes_nothing(monkeypatch):
    y = load_audio(SAMPLE / "austen/0870.flac")
    whole = pyin(y, fmin=65, fmax=500, sr=16000, hop_length=160, fill_na=None)
    monkeypatch.setattr(viterbi, "_SPAN", 37)
    np.testing.assert_array_equal(pyin(y, fmin=65, fmax=500, sr=16000, hop_length=160, fill_na=None), whole)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (tone(), {"fmax": 20000}, "11025 or less"),
        (tone(), {"fmin": 600}, "below fmax"),
        (tone(), {"frame_length": 256}, "frame_length=682"),
        (tone(), {"hop_length": 0}, "positive"),
        (np.array([0.0, np.nan]), {}, "NaN"),
        (np.zeros(4000, np.int16), {}, "floating-point"),
        (tone()[:100], {"center": False}, "center=True"),
    ],
)
def test_bad_arguments_are_explained(y, settings, message):
    with pytest.raises(ValueError, match=message):
        pyin(y, **{"fmin": 65, "fmax": 500} | settings)


@pytest.mark.parametrize("width", [*range(1, 40), 51, 101])
def test_the_filter_equals_the_plain_maximum_for_every_width_of_band(width):
    moves, out = viterbi.transitions(160, width, 0.01), np.empty(160, np.float32)
    leaving = np.random.default_rng(width).normal(size=160 + len(moves.band)).astype(np.float32)
    leaving[40:150] = -1e4  # where a jump from the best state wins
    viterbi.band_filter(leaving, moves, -1.0, out)
    arrivals = np.float32([(leaving[j : j + width] + moves.band[:width]).max() for j in range(160)])
    np.testing.assert_array_equal(out, np.maximum(arrivals, np.float32(np.log(np.finfo(float).tiny))) - 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-3), (np.float64, 1e-9)])
@pytest.mark.parametrize("n_frames", [1, 16, 37])
@pytest.mark.parametrize(
    ("frame_length", "hop", "max_period"),
    [(1024, 256, 338), (1024, 160, 267), (301, 125, 115), (256, 400, 255), (64, 1, 9)],
)
def test_the_difference_function_equals_its_definition(frame_length, hop, max_period, n_frames, dtype, tolerance):
    y = load_audio(SAMPLE / "austen/0870.flac")[8000:][: frame_length + (n_frames - 1) * hop].astype(float)
    frames, lags = sliding_window_view(y, frame_length)[::hop], np.arange(1, max_period + 1)
    products = np.array([np.correlate(frame, frame, "full")[frame_length - 1 :] for frame in frames])
    energy = np.cumsum(frames**2, axis=1)[:, :max_period] * (lags > 1)
    squared = 2 * (products[:, :1] - products[:, lags]) - energy
    expected = squared * lags / np.cumsum(squared, axis=1)
    curves = difference.Difference(frame_length, hop, 3, max_period, 40, dtype)(y.astype(dtype))
    np.testing.assert_allclose(curves[:, : -difference.MARGIN], expected[:, 2:], atol=tolerance)


@pytest.mark.parametrize("size", [1, 2, 8, 256])
def test_the_transform_evaluates_each_lane_at_its_frequencies_and_comes_back(size):
    signals, angles = np.random.default_rng(size).normal(size=(size, LANES)), fourier.root_angles(size)
    values, twiddles = np.stack([signals, np.zeros_like(signals)], axis=1), np.exp(1j * angles[::2])
    fourier.transform(values, twiddles)
    expected = np.exp(1j * np.outer(angles[size:], np.arange(size))) @ signals
    np.testing.assert_allclose(values[:, 0] + 1j * values[:, 1], expected, atol=1e-9)
    fourier.transform_back(values, twiddles)
    np.testing.assert_allclose(values[:, 0] / size, signals, atol=1e-12)
