import subprocess
import sys

import librosa
import numpy as np
import pytest

from preprocess import PreprocessError, load_audio
from tests.support import NO_SSL, SAMPLE, cli, environment, load, only_in_ci, redone, rejects, rows, run, stamps, write


def by_librosa(y, sr, hop):
    both = {"y": y, "sr": sr, "hop_length": hop}
    return {
        "mfcc": librosa.feature.mfcc(**both),
        "chroma": librosa.feature.chroma_stft(**both),
        "cqt": np.abs(librosa.cqt(**both)),
        "spectral_centroid": librosa.feature.spectral_centroid(**both)[0],
        "spectral_bandwidth": librosa.feature.spectral_bandwidth(**both)[0],
        "spectral_rolloff": librosa.feature.spectral_rolloff(**both)[0],
        "spectral_contrast": librosa.feature.spectral_contrast(**both),
        "spectral_flatness": librosa.feature.spectral_flatness(y=y, hop_length=hop)[0],
        "zero_crossing_rate": librosa.feature.zero_crossing_rate(y, hop_length=hop)[0],
        "onset_strength": librosa.onset.onset_strength(**both),
    }


@pytest.mark.parametrize(("rate", "hop"), [(22050, 512), (44100, 441)])
def test_each_feature_is_librosas_own_with_the_mels_frames(data, tmp_path, out, rate, hop):
    music = load_audio(data / "music/Kevin_MacLeod_-_Vibe_Ace.ogg", sample_rate=rate, offset=10, duration=10)
    source = write(tmp_path / "a.wav", music, rate, subtype="FLOAT")
    run(source, out, f"sample_rate={rate}", f"hop_length={hop}", recipe="music")
    for name, expected in by_librosa(music, rate, hop).items():
        np.testing.assert_array_equal(load(out, name, "a"), expected.astype(np.float32), name, strict=True)
        assert expected.shape[-1] == load(out, "mel", "a").shape[-1]
    assert rows(out)[0]["tempo"] == librosa.feature.tempo(y=music, sr=rate, hop_length=hop)[0]
    before = stamps(out)
    for method in ("cqt", "cens"):
        run(source, out, f"sample_rate={rate}", f"hop_length={hop}", f"stages.chroma.method={method}", recipe="music")
        expected = getattr(librosa.feature, f"chroma_{method}")(y=music, sr=rate, hop_length=hop)
        np.testing.assert_array_equal(load(out, "chroma", "a"), expected.astype(np.float32), strict=True)
    assert redone(out, before) == {"chroma"}


@pytest.mark.parametrize("length", [512 * 40, 512 * 40 + 255, 512 * 41 - 1])
def test_uncentred_frames_lie_where_the_mels_do(tmp_path, out, length):
    click = np.zeros(length)
    click[20 * 512 + 256] = 0.9
    run(write(tmp_path / "a.wav", click), out, "stages.mel.preset=hifigan", recipe="music")
    assert load(out, "mel", "a").sum(0).argmax() == 20
    assert load(out, "mfcc", "a")[0].argmax() == load(out, "cqt", "a")[-1].argmax() == 20
    assert {load(out, name, "a").shape[-1] for name in ("mel", "chroma", "spectral_contrast", "onset_strength")} == {40}


def test_silence_and_a_very_short_clip_are_kept_and_tempo_can_filter(tmp_path, out):
    beats = np.zeros(22050 * 8)
    beats[:: 22050 * 60 // 100] = 0.9
    write(tmp_path / "in/beats.wav", beats)
    write(tmp_path / "in/silence.wav", np.zeros(9000))
    write(tmp_path / "in/short.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 1100))
    run(tmp_path / "in", out, recipe="music")
    tempi = {row["id"]: row["tempo"] for row in rows(out)}
    assert tempi == {"beats": pytest.approx(100, rel=0.02), "short": None, "silence": None}
    write(tmp_path / "in/slow.wav", beats, 22050 * 4 // 5)
    run(tmp_path / "in", out, "keep.max.tempo=90", recipe="music")
    assert [row["id"] for row in rows(out)] == ["slow"]
    assert rejects(out)["beats"]["reason"] == "filtered"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["stages.cqt.n_bins=120"], "use 100 or fewer"),
        (["stages.mfcc.n_mfcc=200"], "from 1 to n_mels=128"),
        (["stages.spectral.descriptors=[centre]"], "some of centroid"),
        (["sample_rate=11025"], "contrast needs a sample_rate above 12800"),
        (["stages.onsets.n_fft=256"], "from 512"),
    ],
)
def test_settings_that_librosa_would_fail_on_are_refused(out, overrides, message):
    with pytest.raises(PreprocessError, match=message):
        run(SAMPLE, out, *overrides, recipe="music")


def test_tts_does_not_import_what_other_recipes_need(out):
    code = (
        "from preprocess.stages import *; "
        f"import sys, preprocess; preprocess.run('tts', {str(SAMPLE / 'cards')!r}, {str(out)!r}, "
        f"[{NO_SSL!r}, 'workers=0']); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True).split()
    assert "preprocess.stages.signal.music" in modules
    assert {"librosa", "sklearn", "onnxruntime", "swift_f0", "python_stretch"}.isdisjoint(modules)


def test_workers_that_start_on_an_empty_cache_leave_one_that_works(tmp_path):
    only_in_ci("it compiles librosa anew")
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    dropped = [f"~stages.{name}" for name in ("chroma", "cqt", "spectral", "onsets", "tempo")]
    for name in ("first", "second"):
        result = cli("+recipe=music", f"output_dir={tmp_path / name}", "workers=3", *dropped, **cache)
        assert result.returncode == 0, result.stderr
    assert len(list((tmp_path / "cache").rglob("compiled-*"))) == 1
    assert np.array_equal(*(load(tmp_path / name, "mfcc", "cards/001") for name in ("first", "second")))
