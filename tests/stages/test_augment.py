import json
import shutil

import numpy as np
import pytest
from scipy.signal import correlate

from preprocess import PreprocessError, load_audio
from preprocess.alignment.textgrid import from_textgrid
from tests.support import NO_SSL, SAMPLE, content, load, redone, rejects, rows, run, stamps, tone, write

SPEECH = SAMPLE / "austen/0880.flac"


def augment(*settings, stage="augment"):
    return [f"stages.{stage}.{x}" for x in ("_target_=preprocess.stages.Augment", *settings)]


def vocode(corpus, out, *overrides):
    run(corpus, out, "stages.audio.encoding=float32", *overrides, recipe="vocoder")
    return {row["id"]: row for row in rows(out)}


def audio(out, clip):
    return load_audio(out / f"audio/{clip}.wav")


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)))


@pytest.fixture
def noises(tmp_path):
    """White noise with a band wider than the recipe's, a short stereo one, and one that is mostly silence."""
    random = np.random.default_rng(0)
    write(tmp_path / "noise/white.wav", random.normal(0, 0.1, 48000 * 9), 48000)
    write(tmp_path / "noise/deep/short.FLAC", random.normal(0.2, 0.05, (4000, 2)), 8000)
    write(tmp_path / "noise/late.wav", np.concatenate([np.zeros(16000 * 4), random.normal(0, 0.1, 16000)]), 16000)
    (tmp_path / "noise/README.txt").write_text("not a noise")
    return tmp_path / "noise"


@pytest.fixture
def rooms(tmp_path):
    response = np.zeros(8000)
    response[[500, 500 + 1600]] = 0.8, 0.4
    return write(tmp_path / "rooms/echo.wav", response, 16000, subtype="FLOAT").parent


def test_speed_moves_pitch_and_length_and_a_shift_moves_pitch_alone(out):
    changes = *augment("speeds=[1,1.1]", "semitones=[0,-3]"), "stages.pitch.method=swiftf0"
    run(SAMPLE / "austen/0870.flac", out, NO_SSL, *changes)
    original, *variants = rows(out)
    assert [x["id"] for x in variants] == ["0870@pitch-3", "0870@speed1.1", "0870@speed1.1_pitch-3"]
    before = load(out, "pitch", "0870")
    for row in variants:
        assert row["num_samples"] == pytest.approx(original["num_samples"] / row["speed"], abs=2)
        after = load(out, "pitch", row["id"])
        same_moment = before[np.rint(np.arange(len(after)) * row["speed"]).astype(int).clip(max=len(before) - 1)]
        assert ((after > 0) == (same_moment > 0)).mean() > 0.9
        both = (after > 0) & (same_moment > 0)
        expected = row["speed"] * 2 ** (row["semitones"] / 12)
        assert np.median(after[both] / same_moment[both]) == pytest.approx(expected, rel=0.003)


@pytest.mark.parametrize("source_rate", [16000, 48000])
def test_noise_asked_for_at_10_db_measures_10_db_and_is_the_one_recorded(tmp_path, out, noises, source_rate):
    source = write(tmp_path / "a.wav", load_audio(SPEECH, sample_rate=source_rate), source_rate)
    found = vocode(source, out, *augment(f"noise={noises}", "snr_db=10", "copies=12"))
    clean = audio(out, "a")
    assert {row.get("noise") for row in found.values()} == {None, "white.wav", "deep/short.FLAC", "late.wav"}
    for row in list(found.values())[1:]:
        added = audio(out, row["id"]) - clean
        assert decibels(clean - clean.mean()) - decibels(added) == pytest.approx(row["snr_db"], abs=0.05) == 10
        if row["noise"] == "white.wav" and source_rate == 48000:
            noise = load_audio(noises / "white.wav", offset=row["noise_offset"], duration=row["duration"])
            noise = load_audio(write(tmp_path / "n.wav", noise, 48000), sample_rate=24000)
            assert np.corrcoef(noise[:20000], added[:20000])[0, 1] > 0.99


def test_reverberation_keeps_the_time_the_length_and_the_power(out, rooms):
    assert vocode(SPEECH, out, "sample_rate=16000", *augment(f"reverb={rooms}"))["0880@reverb"]["reverb"] == "echo.wav"
    dry, wet = audio(out, "0880"), audio(out, "0880@reverb")
    expected = dry + 0.5 * np.pad(dry, (1600, 0))[: len(dry)]
    np.testing.assert_allclose(wet, expected * dry.std() / expected.std(), atol=1e-5)
    assert correlate(wet, dry).argmax() == len(dry) - 1


def test_gain_is_drawn_from_its_range_and_gives_way_to_full_scale(tmp_path, out):
    found = vocode(write(tmp_path / "a.wav", tone(level=0.3)), out, *augment("gain_db=[-6,18]", "copies=10"))
    variants = list(found.values())[1:]
    assert len({row["gain_db"] for row in variants}) == 10
    assert {row["attenuation_db"] > 0 for row in variants} == {True, False}
    for row in variants:
        change = decibels(audio(out, row["id"])) - decibels(audio(out, "a"))
        assert -6 <= row["gain_db"] <= 18
        assert change == pytest.approx(row["gain_db"] - row["attenuation_db"], abs=0.01)
        assert np.abs(audio(out, row["id"])).max() < 1
        mel_change = np.median((load(out, "mel", row["id"]) - load(out, "mel", "a"))[5:10])
        assert mel_change == pytest.approx(change / 20 * np.log(10), abs=0.01)


def test_every_effect_at_once_gives_identical_files_on_workers_and_shards(tmp_path, out, noises, rooms):
    effects = augment("speeds=[0.9]", "semitones=[2]", f"reverb={rooms}", f"noise={noises}", "gain_db=[-3,3]")
    vocode(SAMPLE, out, *effects)
    for index in (0, 1):
        shard = "workers=2", "shard.count=2", f"shard.index={index}", "stages.audio.encoding=float32"
        run(SAMPLE, tmp_path / "again", *effects, *shard, recipe="vocoder")
    assert content(out)[:2] == content(tmp_path / "again")[:2]
    assert rows(out)[1]["id"] == "austen/0870@speed0.9_pitch+2_reverb_noise_gain"
    assert len({row.get("snr_db") for row in rows(out)}) == 10


def test_only_what_changes_is_redone(out, noises):
    noisy = augment(f"noise={noises}")
    vocode(SAMPLE / "cards", out, *noisy, *augment("speeds=[0.9]", stage="speed"))
    before = stamps(out)
    more = *noisy, "stages.augment.copies=2", *augment("speeds=[1.1,0.9]", stage="speed")
    vocode(SAMPLE / "cards", out, *more)
    assert all(stamps(out)[path] == stamp for path, stamp in before.items() if "/" in path)
    before = stamps(out)
    for path in ("white.wav", "deep/short.FLAC", "late.wav"):
        write(noises / path, tone(300, 9))
    found = vocode(SAMPLE / "cards", out, *more)
    changed = {path for path, stamp in stamps(out).items() if "/" in path and before[path] != stamp}
    assert changed == {path for path in before if "@noise" in path}
    assert np.abs(np.fft.rfft(audio(out, "001@noise") - audio(out, "001"), 24000)).argmax() == 300
    assert vocode(SAMPLE / "cards", out, *more, "stages.augment.seed=1")["001@noise"] != found["001@noise"]


def test_variants_are_for_training_and_leave_the_statistics_alone(tmp_path, out):
    for split, hertz in ("train", 200), ("valid", 300):
        write(tmp_path / f"in/{split}/a.wav", tone(hertz))
    run(tmp_path / "in", out, NO_SSL)
    stats, before = json.loads((out / "stats.json").read_text()), stamps(out)
    run(tmp_path / "in", out, NO_SSL, *augment("semitones=[7]"))
    assert {x["id"]: x["split"] for x in rows(out)} == {
        "train/a": "train",
        "train/a@pitch+7": "train",
        "valid/a": "valid",
    }
    assert json.loads((out / "stats.json").read_text()) == stats
    assert "pitch" in redone(out, before)
    run(tmp_path / "in", out, NO_SSL, *augment("semitones=[7]", "splits=[valid]"))
    assert [(x["id"], x["split"]) for x in rows(out) if "variant_of" in x] == [("valid/a@pitch+7", "valid")]
    run(None, out, "action=report", recipe=None)
    assert "valid/a@pitch+7" in (out / "report.html").read_text()


def test_two_stages_with_one_effect_give_two_variants(out, noises):
    stages = *augment(f"noise={noises}/white.wav"), *augment(f"noise={noises}/deep", stage="second")
    assert [x.get("noise") for x in vocode(SPEECH, out, *stages).values()] == [None, "white.wav", "short.FLAC"]


def test_a_faster_variant_has_durations_that_fit_it_from_the_aligner_or_from_textgrids(tmp_path, out):
    def phones(folder, clip):
        return from_textgrid((folder / f"textgrids/{clip}.TextGrid").read_text())[0].phones

    faster = augment("speeds=[1.1]")
    run(SAMPLE, out, *faster, recipe="fastspeech2")
    shutil.copytree(out / "textgrids", tmp_path / "grids", ignore=shutil.ignore_patterns("*@*"))
    run(SAMPLE, tmp_path / "given", *faster, f"stages.align.textgrids={tmp_path / 'grids'}", recipe="fastspeech2")
    for folder, tolerance in (out, 0.02), (tmp_path / "given", 0.001):
        assert len(rows(folder)) == 19  # the one clip in valid has no variant
        for row in rows(folder):
            assert load(folder, "phone_durations", row["id"]).sum() == load(folder, "mel", row["id"]).shape[1]
        slow, fast = (np.array([x.end for x in phones(folder, f"austen/0880{name}")]) for name in ("", "@speed1.1"))
        assert np.median(np.abs(slow / 1.1 - fast)) < tolerance


def test_a_bad_noise_or_response_costs_its_variants_and_is_named(tmp_path, out):
    write(tmp_path / "mute/a.wav", np.zeros(800))
    (tmp_path / "torn").mkdir()
    (tmp_path / "torn/b.wav").write_text("no audio")
    for setting, name in ("noise", "mute/a.wav"), ("reverb", "mute/a.wav"), ("noise", "torn/b.wav"):
        assert list(vocode(SPEECH, out, "max_failed=1", *augment(f"{setting}={(tmp_path / name).parent}"))) == ["0880"]
        assert str(tmp_path / name) in rejects(out)[f"0880@{setting}"]["message"]
        assert rejects(out)[f"0880@{setting}"]["reason"] == "bad_effect"


def test_a_rule_on_a_variants_field_keeps_the_originals(out):
    stages = *augment("speeds=[0.9,1.1]"), *augment("speeds=[1.1,1.2]", stage="second")
    assert list(vocode(SPEECH, out, *stages, "keep.min.speed=1.05")) == [
        *("0880", "0880@speed1.1", "0880@2_speed1.1", "0880@speed1.2")
    ]


def test_a_long_lossy_noise_is_added_at_its_ratio(tmp_path, out):
    write(tmp_path / "noise/long.mp3", np.random.default_rng(0).normal(0, 0.1, 16000 * 60), 16000)
    found = vocode(SPEECH, out, *augment(f"noise={tmp_path / 'noise'}", "snr_db=10", "copies=3"))
    clean = audio(out, "0880")
    for name in list(found)[1:]:
        assert decibels(clean - clean.mean()) - decibels(audio(out, name) - clean) == pytest.approx(10, abs=0.05)


def test_variants_that_store_nothing_or_replace_a_column_are_warned_of(tmp_path, out, caplog):
    (tmp_path / "list.csv").write_text(f"path,speed\n{SPEECH},fast\n")
    run(
        tmp_path / "list.csv",
        out,
        *augment("speeds=1.1"),
        "stages.slice._target_=preprocess.stages.Cut",
        recipe="slice",
    )
    assert "only rows of its manifest" in caplog.text
    assert "writes the field speed over the corpus's column" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ([], "no effect is set"),
        (["speeds=[1.0]"], "no effect is set"),
        (["speeds=[0.9]", "snr_db=0"], "no effect without noise"),
        (["speeds=[110]"], "from 0.5 to 2"),
        (["gain_db=[6,-6]"], "the lowest and the highest"),
        (["speeds=[0.9]", "copies=3"], "would all be the same"),
        (["gain_db=[0,1]", "copies=100000000"], "make it 1 to 100"),
        (["noise=nowhere"], "noise=nowhere does not exist"),
        ([f"reverb={SAMPLE / 'LICENSE'}"], "holds no audio file"),
    ],
)
def test_wrong_settings_are_refused(out, settings, message):
    with pytest.raises(PreprocessError, match=message):
        vocode(SPEECH, out, *augment(*settings))
