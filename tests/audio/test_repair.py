"""With no settings, a clip's channels, offset and level are mended where they need it, and only there."""

import json
import logging

import numpy as np
import pytest

from preprocess import ClipError, Extractor, load_audio
from preprocess.dsp.measures import measure
from preprocess.store.format.rows import REPAIR_FIELDS
from tests.support import SAMPLE, encode, load, rejects, rewritten, rows, run, stamps, write

pytestmark = pytest.mark.quick
RATE = 24000  # that of the vocoder recipe
SPEECH = load_audio(SAMPLE / "austen/0870.flac", sample_rate=RATE, duration=3)
SPEECH -= SPEECH.mean()
OTHER = np.resize(load_audio(SAMPLE / "cards/002.flac", sample_rate=RATE), len(SPEECH)) / 2
NONE = np.zeros_like(SPEECH)
HISS = np.random.default_rng(0).normal(0, 0.002, len(SPEECH))
ONE_WORD = np.where(np.abs(np.arange(len(OTHER)) - OTHER.argmax()) < RATE // 5, OTHER, 0)
HOT = SPEECH * 1.16 / np.abs(SPEECH).max()
# Name -> the channels, the samples that the clip should have, and what its row should say.
MENDED = {
    "inverted": ([SPEECH, -SPEECH], SPEECH, {"channel": 0}),
    "partly_inverted": ([-0.7 * SPEECH, SPEECH], SPEECH, {"channel": 1}),
    "delayed": ([SPEECH, np.roll(SPEECH, 12)], SPEECH, {"channel": 0}),
    "dead": ([NONE, SPEECH], SPEECH, {"channel": 1}),
    "hissing": ([HISS + 0.1, SPEECH], SPEECH, {"channel": 1}),
    "centre": ([OTHER / 10, OTHER / 10, SPEECH, NONE, NONE, NONE], SPEECH, {"channel": 2}),
    "two_of_four": ([SPEECH, OTHER, NONE, NONE], (SPEECH + OTHER) / 2, {"applied_gain": 2}),
    "shifted": ([SPEECH + 0.05], SPEECH, {"removed_offset": 0.05}),
    "hot": ([HOT], HOT * 0.99 / 1.16, {"applied_gain": 0.99 / 1.16}),
    "all": (
        [NONE, HOT - 0.05],
        HOT * 0.99 / 1.16,
        {"channel": 1, "removed_offset": -0.05, "applied_gain": 0.99 / 1.16},
    ),
}
SOUND = {
    "mono": [SPEECH],
    "twice": [SPEECH, SPEECH],
    "panned": [SPEECH, SPEECH / 2],
    "call": [SPEECH, OTHER],
    "faint_call": [SPEECH, OTHER / 30],
    "one_word_over_crosstalk": [SPEECH, SPEECH / 20 + ONE_WORD],
}
CASES = MENDED | {name: (channels, np.mean(channels, 0), {}) for name, channels in SOUND.items()}
CUT = "stages.slice._target_=preprocess.stages.Cut", "stages.slice.min_seconds=1", "stages.slice.max_seconds=2"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in")
    for name, (channels, _, _) in CASES.items():
        write(folder / f"{name}.wav", np.stack(channels, 1), RATE, subtype="FLOAT")
    return folder


@pytest.fixture(scope="module")
def made(corpus, tmp_path_factory):
    summary = run(corpus, out := tmp_path_factory.mktemp("out"), recipe="vocoder")
    assert (summary.reasons, summary.cautions) == ({}, [])
    return out


def repairs(out):
    return {row["id"]: {name: row[name] for name in REPAIR_FIELDS if name in row} for row in rows(out)}


def mels_written(out, before):
    return {path[4:-4] for path in rewritten(out, before) if path.startswith("mel/")}


@pytest.mark.parametrize("name", CASES)
def test_a_clip_has_the_right_samples_and_its_row_says_how(made, name):
    _, expected, fields = CASES[name]
    np.testing.assert_allclose(load_audio(made / f"audio/{name}.wav"), expected, atol=2e-4)
    assert repairs(made)[name] == pytest.approx(fields, abs=2e-4)


@pytest.mark.parametrize("name", CASES)
def test_an_extractor_repairs_files_and_arrays_as_the_run_did(corpus, made, name):
    extractor = Extractor.from_directory(made)
    for features in extractor(corpus / f"{name}.wav"), extractor(np.stack(CASES[name][0]), RATE):
        np.testing.assert_array_equal(features["mel"], load(made, "mel", name))


def test_an_extractor_refuses_floats_on_the_scale_of_integers(made, tmp_path):
    extractor, samples = Extractor.from_directory(made), SPEECH * 32768
    for audio in (samples, RATE), (write(tmp_path / "a.wav", samples, RATE, subtype="FLOAT"),):
        with pytest.raises(ClipError, match="from -1 to 1"):
            extractor(*audio)


def test_one_wild_sample_does_not_turn_a_clip_down_to_nothing(tmp_path):
    write(tmp_path / "in/plain.wav", SPEECH, RATE)
    write(tmp_path / "in/wild.wav", np.r_[SPEECH, 1000], RATE, subtype="FLOAT")
    run(tmp_path / "in", tmp_path / "out", "max_failed=1", recipe="vocoder")
    assert rejects(tmp_path / "out")["wild"]["reason"] == "too_loud"


def test_a_peak_that_resampling_raises_is_not_clipped(tmp_path):
    run(source := SAMPLE / "cards/005.flac", out := tmp_path / "out", recipe="vocoder")
    (row,), resampled = rows(out), load_audio(source, sample_rate=RATE)
    assert np.abs(load_audio(source)).max() <= 1 < np.abs(resampled).max()
    np.testing.assert_allclose(load_audio(out / f"audio/{row['id']}.wav"), resampled * row["applied_gain"], atol=1e-4)


def test_an_offset_that_normalising_raises_is_removed(tmp_path):
    write(tmp_path / "in/a.wav", SPEECH / 20 + 0.004, RATE, subtype="FLOAT")
    run(tmp_path / "in", out := tmp_path / "out", "stages.audio.normalize=peak", recipe="vocoder")
    np.testing.assert_allclose(load_audio(out / "audio/a.wav"), SPEECH * 0.95 / np.abs(SPEECH).max(), atol=1e-3)


@pytest.mark.parametrize("recipe", [("vocoder", "~stages.audio"), ("slice",)], ids=["no audio stage", "streams"])
def test_other_recipes_and_their_exports_get_the_same_samples(corpus, made, tmp_path, recipe):
    run(corpus, out := tmp_path / "out", *recipe[1:], recipe=recipe[0])
    found = {name.removesuffix("_00000000"): x for name, x in repairs(out).items()}  # each is one segment
    assert found == {name: pytest.approx(x, abs=2e-4) for name, x in repairs(made).items()}
    run(None, out, "action=export", "export.format=nemo", f"export.path={tmp_path / 'export'}", recipe=None)
    exported = [row for path in (tmp_path / "export").glob("*.json*") for row in rows(path.parent, path.name)]
    assert len(exported) == len(CASES)
    for row in exported:
        samples, start = load_audio(row["audio_filepath"]), round(row["source_offset"] * RATE)
        expected = CASES[row["source_name"].removesuffix(".wav")][1]
        np.testing.assert_allclose(samples, expected[start : start + len(samples)], atol=3e-4)


def test_segments_and_variants_are_repaired(corpus, tmp_path):
    speeds = "stages.speed._target_=preprocess.stages.Augment", "stages.speed.speeds=[0.9]"
    run(corpus / "all.wav", out := tmp_path / "out", *CUT, *speeds, "split.valid=0", "split.test=0", recipe="vocoder")
    assert len(rows(out)) >= 4
    for row in rows(out):
        samples = load_audio(out / f"audio/{row['id']}.wav")
        assert row["channel"] == 1
        assert abs(samples.mean()) < 1e-3
        assert np.abs(samples).max() < 0.9999


def test_an_older_directory_redoes_only_the_clips_that_change_and_says_so_first(corpus, made, tmp_path, caplog):
    summary = run(corpus, out := tmp_path / "out", "repair=false", "max_failed=1", recipe="vocoder")
    assert summary.reasons == {"opposite_phase": 1}
    info = json.loads((out / "dataset.json").read_text())
    assert info["features"] == json.loads((made / "dataset.json").read_text())["features"]
    np.testing.assert_array_equal(Extractor.from_directory(out)(corpus / "all.wav")["mel"], load(out, "mel", "all"))
    before = stamps(out)
    with caplog.at_level(logging.INFO, "preprocess"):
        assert run(corpus, out, recipe="vocoder").done == len(MENDED)
    assert f"Redoing audio, mel for {len(MENDED) - 1} clips: the repair" in caplog.text
    assert mels_written(out, before) == MENDED.keys()
    assert rows(out) == rows(made)
    before = stamps(out)
    run(corpus, out, "repair=false", "max_failed=1", recipe="vocoder")
    assert mels_written(out, before) == MENDED.keys() - {"inverted"}
    assert not any(repairs(out).values())


def test_a_clip_that_a_stage_rejected_is_tried_again_if_it_is_now_repaired(tmp_path):
    write(tmp_path / "in/plain.wav", SPEECH, RATE)
    write(tmp_path / "in/silent.wav", NONE, RATE)
    write(tmp_path / "in/dead.wav", np.stack([NONE, SPEECH], 1), RATE)
    loud = "stages.loud._target_=tests.audio.loud_stage.Loud", "max_failed=1"
    summary = run(tmp_path / "in", out := tmp_path / "out", *loud, "repair=false", recipe="vocoder")
    assert summary.reasons == {"soft": 2}
    summary = run(tmp_path / "in", out, *loud, recipe="vocoder")
    assert (summary.done, summary.reused, summary.reasons) == (1, 1, {"soft": 1})


@pytest.mark.parametrize("recipe", ["nemo_fastpitch", "amphion_vocoder"])
def test_recipes_that_match_a_trainer_keep_the_plain_mean_and_level(corpus, tmp_path, recipe):
    run(corpus / "all.wav", tmp_path / "out", recipe=recipe)
    assert repairs(tmp_path / "out") == {"all": {}}


def test_real_stereo_music_keeps_its_mean(data, tmp_path):
    songs = [x for x in (data / "music").iterdir() if x.suffix in (".mp3", ".flac") or ".hq." in x.name]
    for number, song in enumerate(songs):
        for start in (0, 4):
            samples = load_audio(song, sample_rate=RATE, offset=start, duration=4, channels=2)
            write(tmp_path / f"in/{number}_{start}.wav", samples.T / 2, RATE)
    run(tmp_path / "in", tmp_path / "out", recipe="vocoder")
    assert list(repairs(tmp_path / "out").values()) == [{}] * 8


@pytest.mark.parametrize("name", ["austen/0870", "austen/0920", "cards/002"])
def test_telephone_speech_in_opus_has_the_bandwidth_of_a_telephone(tmp_path, name):
    call = write(tmp_path / "call.wav", load_audio(SAMPLE / f"{name}.flac", sample_rate=8000), 8000, subtype="ULAW")
    opus = encode(tmp_path / "call.webm", load_audio(call, sample_rate=48000)[None], 48000, "libopus")
    assert 3500 < measure(load_audio(opus), 48000)["bandwidth"] < 5000


def test_a_clip_that_is_turned_down_still_shows_its_clipping(tmp_path):
    loud = np.clip(8 * load_audio(SAMPLE / "cards/002.flac", sample_rate=48000), -1, 1)
    (tmp_path / "in").mkdir()
    source = encode(tmp_path / "in/a.webm", loud[None], 48000, "libopus")
    run(tmp_path / "in", tmp_path / "out", "stages.quality._target_=preprocess.stages.Quality", recipe="vocoder")
    (row,) = rows(tmp_path / "out")
    assert row["applied_gain"] < 1
    assert row["clipping"] == pytest.approx(measure(load_audio(source), 48000)["clipped"], rel=0.01)
