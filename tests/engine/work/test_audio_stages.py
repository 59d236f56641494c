"""Stages that replace the audio: what later stages see, what is stored, and how times map back."""

import json
import shutil

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError, load_audio
from preprocess.store.directory import Directory
from tests.engine.stages import add
from tests.support import NO_SSL, REPO, SAMPLE, content, edit_in_place, load, rejects, rows, run, tone, tones, write

pytestmark = pytest.mark.quick
LIGHT = NO_SSL, "~stages.pitch"
CHAIN = *add("skip", "Skip"), *add("louder", "Louder")


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Gives the stages' calls since it was last asked."""
    log = tmp_path / "calls.txt"
    monkeypatch.setenv("STAGE_LOG", str(log))

    def since_last():
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return sorted(lines)

    return since_last


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


def test_the_examples_audio_reaches_the_mel_the_stored_file_and_an_export(tmp_path, out):
    speech = np.pad(load_audio(SAMPLE / "austen/0870.flac"), 16000)
    noisy = speech + np.random.default_rng(0).normal(0, 0.005, len(speech))
    write(tmp_path / "in/a.wav", noisy, 16000, subtype="FLOAT").with_suffix(".txt").write_text("some words")
    gated = {"recipe": REPO / "egs/own_audio/gated_tts.yaml"}
    settings = *LIGHT, "sample_rate=16000", "stages.audio.encoding=float32"
    run(tmp_path / "in", out, *settings, **gated)
    stored = load_audio(out / "audio/a.wav")
    assert decibels(stored[:16000]) < decibels(noisy[:16000]) - 4
    assert decibels(stored - speech) < decibels(noisy - speech)
    run(out / "audio", plain := tmp_path / "plain", *settings)
    assert np.array_equal(load(out, "mel", "a"), load(plain, "mel", "a"))
    run(None, out, "action=export", "export.format=nemo", f"export.path={tmp_path / 'nemo'}", recipe=None)
    (exported,) = tmp_path.glob("nemo/**/*.wav")
    np.testing.assert_allclose(load_audio(exported), stored, atol=1e-4)

    made = (out / "stage-audio/gate/a.wav").stat().st_mtime_ns
    run(tmp_path / "in", out, *LIGHT, "stages.mel.preset=hifigan", "stages.mel.n_mels=40", "hop_length=200", **gated)
    assert len(load(out, "mel", "a")) == 40
    assert (out / "stage-audio/gate/a.wav").stat().st_mtime_ns == made


@pytest.mark.parametrize("settings", [["layout=native", "workers=1"], ["layout=packed"]])
@pytest.mark.slow
def test_stored_audio_is_made_once_and_only_a_change_before_it_makes_it_again(tmp_path, out, calls, settings):
    corpus = tones(tmp_path / "in", 2)
    settings = [*LIGHT, *CHAIN, *settings]
    run(corpus, out, *settings)
    assert calls() == ["louder ann/0", "louder bob/1", "skip ann/0", "skip bob/1"]
    assert list(Directory(out).features) == ["audio", "mel", "energy"]
    run(None, out, "action=prune", recipe=None)
    settings += ["stages.mel.preset=hifigan", "hop_length=128", "stages.audio.normalize=peak"]
    assert run(corpus, out, *settings).done == 2
    assert calls() == []
    run(corpus, out, *settings, "stages.louder.gain=2")
    assert calls() == ["louder ann/0", "louder bob/1"]
    (corpus / "ann/0.txt").write_text("a longer text")
    run(corpus, out, *settings, "stages.louder.gain=2")
    assert calls() == ["louder ann/0"]
    run(corpus, tmp_path / "clean", *settings, "stages.louder.gain=2")
    assert content(out) == content(tmp_path / "clean")


def test_damaged_audio_is_made_again_with_all_that_came_of_it_and_unused_audio_is_pruned(tmp_path, out, calls):
    corpus = tones(tmp_path / "in", 2)
    run(corpus, out, *LIGHT, *CHAIN)
    before, _ = content(out), calls()
    edit_in_place(out / "stage-audio/skip/ann/0.wav", 100)
    assert run(corpus, out, *LIGHT, *CHAIN).done == 1
    assert calls() == ["louder ann/0", "skip ann/0"]
    assert content(out) == before
    run(corpus, out, *LIGHT, *add("skip", "Skip"))
    run(None, out, "action=prune", recipe=None)
    assert {x.parts[-3] for x in out.glob("stage-audio/**/*.wav")} == {"skip"}


def test_a_limit_that_comes_later_is_applied_to_stored_audio(tmp_path, out, calls):
    corpus = tones(tmp_path / "in", 2)
    run(corpus, out, *LIGHT, *CHAIN)
    calls()
    run(corpus, out, *LIGHT, *CHAIN, "corpus.min_duration=0.305")
    assert {name: x["reason"] for name, x in rejects(out).items()} == {"ann/0": "too_short"}
    run(corpus, out, *LIGHT, *CHAIN)
    assert (len(rows(out)), calls()) == (2, [])


def test_times_map_back_through_a_chain_whose_trimming_comes_last(tmp_path, out):
    write(tmp_path / "a.wav", np.pad(tone(seconds=1), 2 * 22050))
    (tmp_path / "all.jsonl").write_text(json.dumps({"audio": "a.wav", "offset": 1, "duration": 3, "text": "a"}))
    chain = *add("slower", "Slower"), *add("skip", "Skip", seconds=0.6), *add("onset", "Onset")
    run(tmp_path / "all.jsonl", out, *LIGHT, *chain)
    (row,) = rows(out)
    assert (row["offset"], row["duration"], row["stretched_duration"]) == pytest.approx((1.3, 2.7, 5.4), abs=1e-3)
    assert (row["onset"], row["skipped"]) == pytest.approx((2, 0.6), abs=2e-3)
    run(tmp_path / "all.jsonl", out, *LIGHT, *chain, "stages.audio.trim=true", "stages.audio.trim_margin=0.2")
    (row,) = rows(out)
    assert (row["offset"], row["duration"]) == pytest.approx((1.9, 1.2), abs=0.03)
    assert row["onset"] == pytest.approx(2, abs=2e-3)


def test_another_rate_is_no_stretch_and_an_extractor_gives_the_same(tmp_path, out):
    run(corpus := tones(tmp_path / "in", 2), out, *LIGHT, *CHAIN, "stages.audio.normalize=peak")
    assert not any("stretched_duration" in row for row in rows(out))
    shutil.rmtree(out / "stage-audio")
    found = Extractor.from_directory(out, trust_code=True)(corpus / "ann/0.wav", fields={"text": "clip 0"})
    assert np.array_equal(found["mel"], load(out, "mel", "ann/0"))


def test_the_order_of_audio_stages_counts(tmp_path, out):
    corpus = tones(tmp_path / "in", 2)
    stages = add("skip", "Skip"), add("slower", "Slower"), add("noisy", "Noisy", splits="[train,valid]")
    for number, order in enumerate([(0, 1, 2), (1, 0, 2), (1, 2, 0)]):
        settings = [*LIGHT, *(x for n in order for x in stages[n])]
        before = content(out)[1] if number else None
        run(corpus, out, *settings)
        run(corpus, tmp_path / str(number), *settings)
        assert content(out)[1] == content(tmp_path / str(number))[1] != before


@pytest.mark.parametrize(
    ("audio", "said"),
    [
        ("clip.audio()", "Waveform(samples, sample_rate), not ndarray"),
        ("Waveform(clip.audio()[None], 22050)", "of shape (n,), not float32 (1, "),
        ("Waveform(clip.audio(), 22.05)", "sample rate 22.05 must be a whole number"),
        ("Waveform(clip.audio(), 22050, 100, 200)", "stands for 100 to 200 s, which is not within"),
        ("Waveform(clip.audio() * np.nan, 22050)", "NaN or infinite samples for ann/0"),
        ("Waveform(clip.audio(), 22050, fields=dict(snr=1))", 'add Field("snr") to its outputs'),
        ("Waveform(clip.audio()[22050:], 22050, 1.0)", "is too short"),
    ],
)
def test_bad_audio_is_refused_with_its_cause(tmp_path, out, audio, said):
    with pytest.raises(PreprocessError):
        run(tones(tmp_path / "in", 1), out, *LIGHT, *add("bad", "GivesAudio", audio=f"'{audio}'"))
    assert said in rejects(out)["ann/0"]["message"]


def test_variants_compose_unless_they_repeat_a_change(tmp_path, out):
    def augment(name, *settings):
        return [f"stages.{name}.{x}" for x in ("_target_=preprocess.stages.Augment", *settings)]

    write(tmp_path / "in/a.wav", tone(seconds=1))
    settings = "stages.audio.encoding=float32", *augment("speed", "speeds=[0.8]"), *augment("gain", "gain_db=[-6]")
    run(tmp_path / "in", out, *settings, *augment("again", "speeds=[0.8]"), recipe="vocoder")
    made = {row["id"]: row for row in rows(out)}
    assert list(made) == ["a", "a@speed0.8", "a@gain", "a@speed0.8@gain", "a@3_speed0.8", "a@gain@speed0.8"]
    both = made["a@speed0.8@gain"]
    assert (both["variant_of"], both["speed"], both["gain_db"], both["duration"]) == ("a", 0.8, -6, 1)
    slower, softer = (load_audio(out / f"audio/a@speed0.8{x}.wav") for x in ("", "@gain"))
    np.testing.assert_allclose(softer, slower * 10 ** (-6 / 20), atol=1e-6)
    run(tmp_path / "in", out, *settings, "stages.gain.originals_only=true", recipe="vocoder")
    assert [row["id"] for row in rows(out)] == ["a", "a@speed0.8", "a@gain"]


def test_an_export_never_gives_the_sources_in_place_of_a_stages_audio(tmp_path, out):
    run(tones(tmp_path / "in", 1), out, *LIGHT, *add("slower", "Slower"), "stages.audio.write=false")
    with pytest.raises(PreprocessError, match=r"lack what stages\.slower made of them"):
        run(None, out, "action=export", "export.format=nemo", f"export.path={tmp_path / 'nemo'}", recipe=None)


def test_a_later_recipe_does_not_lose_a_stages_audio_in_silence(tmp_path, out):
    run(tones(tmp_path / "in", 1), out, *add("slower", "Slower"), recipe="vocoder")
    with pytest.raises(PreprocessError, match=r"was made with stages\.slower, which changed the audio"):
        run(out, tmp_path / "next", recipe="vocoder")
    run(out, tmp_path / "next", *add("slower", "Slower"), recipe="vocoder")
    assert np.array_equal(load(tmp_path / "next", "mel", "ann/0"), load(out, "mel", "ann/0"))
    run(out / "manifest.jsonl", tmp_path / "plain", recipe="vocoder")
    assert rows(tmp_path / "plain")[0]["num_samples"] < 0.6 * rows(out)[0]["num_samples"]
