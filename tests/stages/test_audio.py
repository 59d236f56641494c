import re

import librosa
import numpy as np
import pyloudnorm
import pytest
import soundfile

from preprocess import load_audio
from tests.support import NO_SSL, SAMPLE, load, rejects, rows, run, tone, write


def stored(out, clip):
    return soundfile.read(out / "audio" / f"{clip}.wav", dtype="float32")[0]


@pytest.mark.parametrize(
    ("encoding", "subtype", "step"), [("pcm16", "PCM_16", 2**-15), ("pcm24", "PCM_24", 2**-23), ("float32", "FLOAT", 0)]
)
def test_audio_is_librosas_resampling_in_the_chosen_encoding(tmp_path, encoding, subtype, step):
    run(SAMPLE, tmp_path, NO_SSL, "corpus.limit=1", f"stages.audio.encoding={encoding}")
    info = soundfile.info(tmp_path / "audio/austen/0870.wav")
    assert (info.samplerate, info.channels, info.subtype) == (22050, 1, subtype)
    np.testing.assert_allclose(
        stored(tmp_path, "austen/0870"), librosa.load(SAMPLE / "austen/0870.flac")[0], atol=step / 2, rtol=0
    )


def test_trimming_equals_librosa_and_the_manifest_gives_the_span(tmp_path):
    y = np.pad(load_audio(SAMPLE / "cards/002.flac"), (9000, 7000))
    write(tmp_path / "in/a.wav", y, 16000)
    run(
        tmp_path / "in",
        out := tmp_path / "out",
        NO_SSL,
        "sample_rate=16000",
        "stages.audio.trim=true",
        "stages.audio.trim_margin=0",
        "stages.audio.trim_db=25",
    )
    kept, (start, stop) = librosa.effects.trim(y, top_db=25, frame_length=640, hop_length=160)
    assert np.array_equal(stored(out, "a"), kept)
    assert (rows(out)[0]["offset"], rows(out)[0]["duration"]) == (start / 16000, (stop - start) / 16000)


def test_every_feature_describes_the_trimmed_and_scaled_audio(tmp_path, tiny):
    y = np.pad(0.1 * load_audio(SAMPLE / "cards/002.flac", sample_rate=22050), 9000)
    write(tmp_path / "in/a.wav", y, subtype="FLOAT")
    shaping = "trim=true", "normalize=peak", "pad_multiple=1024", "encoding=float32"
    run(tmp_path / "in", first := tmp_path / "first", tiny, *(f"stages.audio.{x}" for x in shaping))
    audio = stored(first, "a")
    assert len(audio) % 1024 == 0
    assert len(audio) < len(y) - 12000
    assert np.abs(audio).max() == pytest.approx(0.95)
    run(write(tmp_path / "again/a.wav", audio, subtype="FLOAT").parent, second := tmp_path / "second", tiny)
    for name in ("mel", "energy", "pitch", "content_durations"):
        assert np.array_equal(load(first, name, "a"), load(second, name, "a"))
    np.testing.assert_allclose(load(first, "content", "a"), load(second, "content", "a"), atol=2e-3)


def test_loudness_is_lufs_and_never_clips(tmp_path):
    sine = np.sin(2 * np.pi * 997 * np.arange(48000) / 48000)
    write(tmp_path / "in/sine.wav", 0.01 * sine, 48000, subtype="FLOAT")
    write(tmp_path / "in/brief.wav", 0.01 * sine[:9600], 48000, subtype="FLOAT")
    write(tmp_path / "in/spiky.wav", np.r_[0.002 * sine, 0.5, 0.002 * sine], 48000, subtype="FLOAT")
    write(tmp_path / "in/silent.wav", 0 * sine, 48000)
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL, "sample_rate=48000", "stages.audio.normalize=loudness")
    peaks = {name: np.abs(stored(out, name)).max() for name in ("sine", "brief", "spiky", "silent")}
    # By BS.1770, a 997 Hz sine at -20 dB of full scale is -23.01 LUFS.
    assert peaks == pytest.approx({"sine": 0.1, "brief": 0.1, "spiky": 0.95, "silent": 0}, rel=0.01)


def test_a_full_scale_square_wave_is_turned_down_or_saturates_and_never_wraps(tmp_path):
    square = np.where(np.arange(48000) % 240 < 120, 32767 / 32768, -1.0)
    for subtype in ("PCM_16", "PCM_24", "FLOAT"):
        write(tmp_path / f"in/{subtype}.wav", square, 48000, subtype=subtype)
    write(tmp_path / "in/stereo.wav", np.stack([square, square], 1), 48000)
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL)
    expected = librosa.resample(square, orig_sr=48000, target_sr=22050)
    assert expected.max() > 1.1
    for name in ("PCM_16", "PCM_24", "FLOAT", "stereo"):
        np.testing.assert_allclose(stored(out, name), expected * 0.99 / np.abs(expected).max(), atol=2e-4)
    run(tmp_path / "in", out, NO_SSL, "repair=false")
    np.testing.assert_allclose(stored(out, "PCM_16"), expected.clip(-1, 1), atol=1e-4)


def test_cropping_and_padding_give_one_length(tmp_path):
    write(tmp_path / "in/short.wav", tone(seconds=0.3, rate=44100), 44100)
    write(tmp_path / "in/long.mp3", tone(seconds=3, rate=48000), 48000)
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL, "stages.audio.crop_seconds=1", "stages.audio.pad_seconds=1")
    assert [(row["duration"], row["num_samples"]) for row in rows(out)] == [(1.0, 22050), (0.3, 22050)]
    assert not stored(out, "short")[6615:].any()


@pytest.mark.parametrize("offset", [0.005, -0.05, 0.3])
def test_a_constant_offset_does_not_defeat_trimming(tmp_path, offset):
    speech = np.pad(load_audio(SAMPLE / "cards/001.flac") / 3, 16000)
    write(tmp_path / "in/plain.wav", speech, 16000, subtype="FLOAT")
    write(tmp_path / "in/shifted.wav", speech + offset, 16000, subtype="FLOAT")
    run(tmp_path / "in", tmp_path / "out", "stages.audio.trim=true", recipe="vocoder")
    plain, shifted = rows(tmp_path / "out")
    assert plain["duration"] < len(speech) / 16000 - 1.8
    assert (shifted["offset"], shifted["duration"]) == pytest.approx((plain["offset"], plain["duration"]), abs=0.021)


def test_an_offset_that_is_kept_is_told_by_every_run_and_the_report(tmp_path):
    write(tmp_path / "in/shifted.wav", tone(rate=24000) + 0.1, 24000)
    write(tmp_path / "in/low.wav", tone(30, 0.26, 24000, level=0.5), 24000)  # its mean is not 0 either
    for _ in range(2):
        (caution,) = run(tmp_path / "in", out := tmp_path / "out", "repair=false", recipe="vocoder").cautions
        assert caution.startswith("1 clip (shifted) with samples over full scale or a constant offset")
    run(None, out, "action=report", recipe=None)
    assert [(x["id"], x["keep"]) for x in rows(out, "audit.jsonl") if x["check"] == "offset"] == [("shifted", True)]
    assert run(tmp_path / "in", out, "repair=false", "stages.audio.remove_offset=true", recipe="vocoder").cautions == []
    np.testing.assert_allclose(load_audio(out / "audio/shifted.wav"), tone(rate=24000), atol=1e-3)


def test_a_click_that_keeps_a_clip_from_its_loudness_is_told(tmp_path):
    speech = load_audio(SAMPLE / "cards/002.flac") / 50
    write(tmp_path / "in/plain.wav", speech, 16000, subtype="FLOAT")
    write(tmp_path / "in/click.wav", np.r_[speech, 0.99, speech], 16000, subtype="FLOAT")
    (caution,) = run(
        tmp_path / "in", out := tmp_path / "out", "stages.audio.normalize=loudness", recipe="vocoder"
    ).cautions
    assert caution.startswith("1 clip (click) over 3 LU below")
    run(None, out, "action=report", recipe=None)
    (finding,) = [x for x in rows(out, "audit.jsonl") if x["check"] == "loudness"]
    stored = pyloudnorm.Meter(24000).integrated_loudness(load_audio(out / "audio/click.wav"))
    assert f"keeps it {-23 - stored:.0f} LU below" in finding["message"]


def test_audio_that_would_be_destroyed_is_rejected_with_the_setting_that_saves_it(tmp_path):
    speech = load_audio(SAMPLE / "cards/001.flac", sample_rate=24000)
    write(tmp_path / "in/integers.wav", speech * 32768, 24000, subtype="FLOAT")
    write(tmp_path / "in/opposite.wav", np.stack([speech, -0.9 * speech], 1), 24000)
    write(tmp_path / "in/one_side.wav", np.stack([speech, 0 * speech], 1), 24000)
    write(tmp_path / "in/hot.wav", 2 * speech / np.abs(speech).max(), 24000, subtype="FLOAT")
    summary = run(tmp_path / "in", out := tmp_path / "out", "max_failed=1", "repair=false", recipe="vocoder")
    assert {name: x["reason"] for name, x in rejects(out).items()} == {
        "integers": "too_loud",
        "opposite": "opposite_phase",
    }
    assert summary.cautions[0].startswith("1 clip (hot) with samples over full scale")
    remedies = [re.search(r"\S+=\w+", x["message"])[0] for x in rejects(out).values()]
    assert run(tmp_path / "in", out, *remedies, recipe="vocoder").cautions == []
    for name in ("integers", "opposite"):
        assert np.corrcoef(load_audio(out / f"audio/{name}.wav"), speech)[0, 1] > 0.9999


def test_a_limiter_lets_a_clip_with_a_click_reach_its_loudness_and_leaves_the_rest_alone(tmp_path):
    speech = load_audio(SAMPLE / "austen/0880.flac") / 8
    speech[20000] = 0.9
    source, found = write(tmp_path / "click.wav", speech, 16000, subtype="FLOAT"), {}
    for limit in ("false", "true"):
        settings = "sample_rate=16000", "stages.audio.normalize=loudness", f"stages.audio.limit={limit}"
        run(source, tmp_path / limit, *settings, "stages.audio.encoding=float32", recipe="vocoder")
        found[limit] = load_audio(tmp_path / limit / "audio/click.wav")
    meter = pyloudnorm.Meter(16000)
    assert meter.integrated_loudness(found["false"]) < -33
    assert meter.integrated_loudness(found["true"]) == pytest.approx(-23, abs=0.1)
    assert np.abs(found["true"]).max() <= 0.9501
    before, after = (np.delete(x, slice(19680, 20321)) for x in (speech, found["true"]))
    np.testing.assert_allclose(after, before * after.std() / before.std(), atol=1e-4)
