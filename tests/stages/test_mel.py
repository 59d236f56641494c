import librosa
import numpy as np
import pytest

from preprocess import load_audio
from tests.support import NO_SSL, SAMPLE, load, rejects, rows, run, tone, write

pytestmark = pytest.mark.quick
CLIPS = ["LJ001-0002", "LJ001-0008"]
GOLDEN = {
    "tacotron": ([], "amphion", "taco_mel", "taco_energy"),
    "hifigan": (["stages.mel.fmax=null", "stages.energy.mode=mel"], "amphion", "mel", "energy_from_mel"),
    "nemo": ([], "nemo", "tts_log_mel", "tts_energy"),
}


@pytest.mark.parametrize("preset", GOLDEN)
def test_presets_equal_the_trainers_own_extractors(shared, data, tmp_path, preset):
    overrides, source, mel, energy = GOLDEN[preset]
    run(data / "ljspeech", tmp_path, NO_SSL, "corpus.limit=8", f"stages.mel.preset={preset}", *overrides)
    for clip in CLIPS:
        golden = np.load(shared / "golden" / f"{source}-{clip}.npz")
        np.testing.assert_allclose(load(tmp_path, "mel", clip), golden[mel].squeeze(), atol=5e-3, rtol=0, strict=True)
        np.testing.assert_allclose(load(tmp_path, "energy", clip), golden[energy], rtol=1e-3, strict=True)


@pytest.mark.parametrize(("scale", "norm", "pad"), [("slaney", "slaney", "reflect"), ("htk", "none", "zeros")])
def test_other_settings_equal_librosa(tmp_path, scale, norm, pad):
    settings = {"n_fft": 512, "win_length": 400, "n_mels": 43, "fmin": 50, "fmax": 7600}
    overrides = [f"stages.mel.{k}={v}" for k, v in (settings | {"scale": scale, "norm": norm, "pad_mode": pad}).items()]
    run(SAMPLE, tmp_path, NO_SSL, "corpus.limit=1", "sample_rate=16000", "hop_length=160", *overrides)
    y, pad = load_audio(SAMPLE / "austen/0870.flac"), pad.replace("zeros", "constant")
    spectrum = np.abs(librosa.stft(y, n_fft=512, win_length=400, hop_length=160, pad_mode=pad))
    bank = librosa.filters.mel(
        sr=16000, n_fft=512, n_mels=43, fmin=50, fmax=7600, htk=scale == "htk", norm=None if norm == "none" else norm
    )
    np.testing.assert_allclose(load(tmp_path, "mel", "austen/0870"), np.log((bank @ spectrum).clip(1e-5)), atol=1e-3)
    np.testing.assert_allclose(load(tmp_path, "energy", "austen/0870"), np.linalg.norm(spectrum, axis=0), rtol=1e-4)


@pytest.mark.parametrize("method", ["pyin", "dio", "harvest"])
@pytest.mark.parametrize("preset", ["tacotron", "hifigan"])
def test_every_frame_feature_has_the_mels_length(tmp_path, method, preset):
    lengths = [25_600, 13 * 256 - 1, 13 * 256, 13 * 256 + 1]
    for n in lengths:
        write(tmp_path / f"in/{n}.wav", tone(seconds=2)[:n])
    run(
        tmp_path / "in", out := tmp_path / "out", NO_SSL, f"stages.mel.preset={preset}", f"stages.pitch.method={method}"
    )
    expected = [101, 13, 14, 14] if preset == "tacotron" else [100, 12, 13, 13]
    for name in ("mel", "energy", "pitch", "voiced"):
        assert [load(out, name, n).shape[-1] for n in lengths] == expected
    assert {row["id"]: row["num_frames"] for row in rows(out)} == dict(zip(map(str, lengths), expected, strict=True))


@pytest.mark.parametrize("rate", [16000, 22050])
def test_tiny_clips_are_rejected_with_the_minimum(tmp_path, tiny, rate):
    for n in (1, 200, 399, 8000):
        write(tmp_path / f"in/{n}.wav", tone()[:n], rate)
    assert run(tmp_path / "in", tmp_path / "out", tiny, "max_failed=1").done == 1
    found = rejects(tmp_path / "out")
    assert {name: row["reason"] for name, row in found.items()} == dict.fromkeys(["1", "200", "399"], "too_short")
    assert all("minimum for ssl is 552" in row["message"] for row in found.values())
