import librosa
import numpy as np
import pytest

from preprocess import load_audio
from tests.support import NO_SSL, SAMPLE, load, redone, run, stamps, tone, write


def test_the_recipes_pitch_is_librosas(tmp_path):
    run(SAMPLE / "cards", tmp_path, NO_SSL)
    y = load_audio(SAMPLE / "cards/005.flac", sample_rate=22050)
    f0, voiced, _ = librosa.pyin(y, fmin=librosa.note_to_hz("C2"), fmax=500, frame_length=1024, fill_na=0.0)
    np.testing.assert_array_equal(load(tmp_path, "pitch", "005"), f0.astype(np.float32), strict=True)
    np.testing.assert_array_equal(load(tmp_path, "voiced", "005"), voiced, strict=True)


@pytest.mark.parametrize("method", ["pyin", "dio", "harvest"])
@pytest.mark.parametrize("preset", ["tacotron", "hifigan"])
def test_a_tone_reads_true_and_a_step_lands_on_the_mels_frame(tmp_path, method, preset):
    phase = 2 * np.pi * np.cumsum(np.repeat([220, 262], 44100)) / 44100
    write(
        tmp_path / "in/step.wav", sum(0.3 * np.sin(k * phase) / k for k in range(1, 20)), 44100
    )  # Harvest needs overtones
    grid = "sample_rate=44100", "hop_length=512", "stages.mel.n_fft=2048", f"stages.mel.preset={preset}"
    run(tmp_path / "in", tmp_path / "out", NO_SSL, *grid, f"stages.pitch.method={method}")
    pitch, mel = (load(tmp_path / "out", name, "step") for name in ("pitch", "mel"))
    assert np.median(pitch[5:80]) == pytest.approx(220, rel=0.005)
    in_mel = 40 + np.argmax((mel[mel[:, 130].argmax()] > mel[mel[:, 40].argmax()])[40:])
    assert abs(40 + np.argmax(pitch[40:] > 240) - in_mel) <= 1
    assert abs(in_mel - 44100 / 512) <= 1


def test_interpolated_and_log_pitch_bridge_the_gaps(tmp_path):
    write(tmp_path / "in/gap.wav", np.concatenate([tone(200), np.zeros(8000), tone(300)]))
    write(tmp_path / "in/silent.wav", np.zeros(8000))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL, "stages.pitch.interpolated=true", "stages.pitch.log=true")
    raw, filled, log = (load(out, name, "gap") for name in ("pitch", "pitch_interpolated", "log_pitch"))
    assert (raw == 0).sum() > 20
    assert np.array_equal(filled[raw > 0], raw[raw > 0])
    assert filled[58] == pytest.approx(250, abs=10)
    np.testing.assert_allclose(log, np.log(filled), rtol=1e-6)
    assert not load(out, "log_pitch", "silent").any()


def test_a_second_pitch_stage_has_its_own_names_and_redoes_nothing_of_the_first(tmp_path, out):
    write(tmp_path / "in/high.wav", tone(700))
    run(tmp_path / "in", out, NO_SSL)
    before = stamps(out)
    settings = "_target_=preprocess.stages.Pitch output=f0 fmax=900 probability=true interpolated=true log=true"
    run(tmp_path / "in", out, NO_SSL, *(f"+stages.wide.{x}" for x in settings.split()))
    assert redone(out, before) == {"f0", "f0_voiced", "f0_voiced_probability", "f0_interpolated", "f0_log"}
    assert np.median(load(out, "f0", "high")) == pytest.approx(700, rel=0.01)
    assert np.median(load(out, "f0_log", "high")) == pytest.approx(np.log(700), abs=0.01)
    assert np.array_equal(load(out, "f0_voiced", "high"), load(out, "f0", "high") > 0)
    assert load(out, "pitch", "high").max() <= 500
