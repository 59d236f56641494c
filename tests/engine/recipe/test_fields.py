"""Stages that write fields, and stages that only filter."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError
from preprocess.datasets import OfflineDataset
from preprocess.stages import ClipStage, Field
from tests import own_stages
from tests.engine.stages import add
from tests.support import NO_SSL, SAMPLE, content, load, redone, rejects, rows, run, stamps, tone, tones, write

pytestmark = pytest.mark.quick
LIGHT = NO_SSL, "~stages.pitch"
HEARING = *LIGHT, *own_stages.add("letters", "Letters"), *add("hear", "Hear")


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "in")


def test_a_field_is_in_the_manifest_and_is_redone_only_with_what_it_comes_from(corpus, out, computed):
    run(corpus, out, *LIGHT, *add("band", "Band"))
    assert [row["band"] for row in rows(out)] == [load(out, "mel", row["id"]).mean(1).argmax() for row in rows(out)]
    assert OfflineDataset(out, "all")[0]["band"] == rows(out)[0]["band"]
    assert not (out / "band").exists()
    computed()
    run(corpus, out, *LIGHT, *add("band", "Band"), "stages.energy.mode=mel")
    run(None, out, "action=prune", recipe=None)
    write(corpus / "ann/0.wav", tone(440))
    run(corpus, out, *LIGHT, *add("band", "Band"))
    assert computed() == ["band ann/0"]
    before, old = stamps(out), rows(out)
    plan = run(corpus, out, *LIGHT, *add("band", "Band", plus=1), "action=plan")
    assert "band: plus 0 -> 1, 6 clips" in plan.details
    run(corpus, out, *LIGHT, *add("band", "Band", plus=1))
    assert [x["band"] for x in rows(out)] == [x["band"] + 1 for x in old]
    assert not redone(out, before)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_later_stage_reads_the_field_that_a_device_stage_wrote(corpus, out, workers):
    (corpus / "ann/0.txt").unlink()
    run(corpus, out, *HEARING, f"workers={workers}")
    texts = {row["id"]: (row["text"], row["text_origin"]) for row in rows(out)}
    assert texts["ann/0"] == ("heard 26", "model")
    assert texts["bob/1"] == ("clip 1", "corpus")
    assert all(load(out, "letters", name).tobytes().decode() == text for name, (text, _) in texts.items())


def test_what_reads_a_field_follows_it_and_the_listing_that_it_comes_from(corpus, out, tmp_path, computed):
    (corpus / "ann/0.txt").unlink()
    run(corpus, out, *HEARING)
    computed()
    (corpus / "bob/1.txt").write_text("corrected")
    run(corpus, out, *HEARING)
    assert computed() == ["hear bob/1"]
    assert load(out, "letters", "bob/1").tobytes() == b"corrected"
    for number, settings in enumerate([[*HEARING, "stages.hear.word=other"], [*HEARING, "~stages.hear"], HEARING]):
        run(corpus, out, *settings)
        run(corpus, tmp_path / f"clean{number}", *settings)
        assert content(out) == content(tmp_path / f"clean{number}")


def test_the_extractor_makes_the_fields_that_a_feature_needs_or_that_are_named(corpus, out):
    (corpus / "ann/0.txt").unlink()
    run(corpus, out, *HEARING)
    found = Extractor.from_directory(out, features=["letters", "text_origin"], trust_code=True)(corpus / "ann/0.wav")
    assert (found["letters"].tobytes(), found["text_origin"]) == (b"heard 26", "model")
    assert "text" not in Extractor.from_directory(out, trust_code=True).features


@pytest.mark.parametrize("layout", ["native", "packed"])
def test_a_recipe_may_make_only_fields_and_is_then_a_corpus(corpus, tmp_path, layout):
    only = *add("hear", "Hear"), f"layout={layout}"
    run(corpus, first := tmp_path / "first", *only, recipe=None)
    assert [item["text_origin"] for item in OfflineDataset(first, "all")] == ["corpus"] * 6
    assert run(corpus, first, *only, recipe=None).reused == 6
    for action in ("verify", "report", "prune"):
        assert run(None, first, f"action={action}", recipe=None).finished
    run(first, tmp_path / "second", *LIGHT, "keep.one_of.text_origin=corpus")
    assert [x["id"] for x in rows(tmp_path / "second")] == [x["id"] for x in rows(first)]


@pytest.mark.parametrize(
    ("value", "stored"),
    [("np.float32(0.1)", 0.1), ("np.arange(2)", [0, 1]), ("np.bool_(1)", True), ("None", None), ("{1: ()}", {"1": []})],
)
def test_numpy_values_become_plain_ones(corpus, out, monkeypatch, value, stored):
    monkeypatch.setenv("VALUE", value)
    run(corpus, out, *add("gives", "Gives"), recipe=None)
    assert json.dumps(rows(out)[0]["value"]) == json.dumps(stored)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("value", "[np.nan]", "came out as nan"),
        ("value", "{1}", "is a set, which JSON cannot hold"),
        ("value", "2**70", "over 64 bits"),
        ("value", "chr(0xD800)", "surrogates not allowed"),
        ("speaker", "None", "must be a name"),
        ("text", "3", "must be text or None"),
    ],
)
def test_a_value_that_the_manifest_cannot_hold_rejects_the_clip(corpus, out, monkeypatch, name, value, said):
    monkeypatch.setenv("VALUE", value)
    with pytest.raises(PreprocessError, match=said):
        run(corpus, out, *add("gives", "Gives"), f"stages.gives.name={name}", recipe=None)
    assert len(rejects(out)) == 6


def test_a_stage_may_name_the_speaker(corpus, out, monkeypatch):
    monkeypatch.setenv("VALUE", "'low' if clip.id < 'b' else 'high'")
    naming = *LIGHT, *add("gives", "Gives"), "stages.gives.name=speaker"
    run(corpus, out, *naming)
    assert {(x["speaker"], x["speaker_id"]) for x in rows(out)} == {("high", 0), ("low", 1)}
    assert json.loads((out / "stats.json").read_text())["speakers"].keys() == {"high", "low"}
    with pytest.raises(PreprocessError, match=r"split\.by=speaker.*stages\.gives"):
        run(corpus, out, *naming, "split.by=speaker")


def test_an_output_called_text_is_the_field(corpus, out):
    run(corpus, out, *LIGHT, *add("about", "TextAsArray"))
    assert rows(out)[0]["text"] == "about ann/0"


def test_a_stage_without_outputs_is_a_filter_whose_rejects_are_no_failures(corpus, out, computed):
    for name in ("ann/0", "ann/2", "bob/1"):
        write(corpus / f"{name}.wav", tone(level=0.01))
    settings = *LIGHT, *add("band", "Band"), *add("loud", "NotQuiet"), "max_failed=0"
    assert run(corpus, out, *settings).reasons == {"too_quiet": 3}
    assert rejects(out)["ann/0"]["stage"] == "loud"
    assert computed("band") == ["band ann/4", "band bob/3", "band bob/5"]  # it ran first, though it is listed last
    assert (run(corpus, out, *settings).done, computed()) == (0, [])
    before = stamps(out)
    assert run(corpus, out, *settings, "stages.loud.least=0.001").reasons == {}
    assert all(stamps(out)[path] == before[path] for path in before if path.startswith("mel/"))


def test_a_filter_that_returns_false_is_told_how_to_reject(corpus, out):
    with pytest.raises(PreprocessError, match="rejects a clip by raising ClipError"):
        run(corpus, out, *LIGHT, *add("no", "SaysNo"))


@pytest.mark.parametrize(
    ("stages", "said"),
    [
        ([*add("table", "Table"), *add("reads", "Reads")], "reads table from stages.table, a summary.*FittedStage"),
        ([*add("band", "Band"), *add("reads", "Reads"), "stages.reads.name=band"], "Move it to its fields"),
        ([*add("gives", "Gives"), "stages.gives.name=duration"], "like a manifest field. Give it another name"),
        (add("noisy", "NoisyBeside"), "has a side_input, which a stage that makes variants"),
        ([*add("a", "Band"), *add("b", "Band")], "both make band. Rename an output"),
        (["stages.two._target_=preprocess.stages.Pitch"], r"Set stages\.two\.output to another name"),
    ],
)
def test_wrong_declarations_are_refused_before_any_work(corpus, out, stages, said):
    with pytest.raises(PreprocessError, match=said):
        run(corpus, out, NO_SSL, *stages)
    assert not out.exists()


@pytest.mark.parametrize(("settings", "span"), [([], (1.0, 2.0)), (["trim=true", "trim_margin=0"], (1.5, 1))])
def test_an_audio_stage_that_stretches_time_reports_the_span_of_the_source(tmp_path, out, settings, span):
    write(tmp_path / "a.wav", np.pad(tone(seconds=1), round(1.5 * 22050)))
    (tmp_path / "all.jsonl").write_text(json.dumps({"audio": "a.wav", "offset": 1, "duration": 2, "text": "a"}))
    slower = add("slower", "Slower") + [f"stages.audio.{x}" for x in settings]
    summary = run(tmp_path / "all.jsonl", out, *slower, "~stages.pitch", recipe="nemo_fastpitch")
    (row,) = rows(out)
    assert (row["offset"], row["duration"]) == pytest.approx(span, abs=0.05)
    assert row["stretched_duration"] == row["num_samples"] / 22050 == pytest.approx(2 * row["duration"])
    assert summary.hours * 3600 == pytest.approx(row["stretched_duration"])
    assert rows(out, f"{row['split']}_manifest.json")[0]["duration"] == row["stretched_duration"]


def test_stages_that_wait_for_each_other_are_refused_even_when_another_is_dropped(corpus, out):
    circle = *add("lang", "Relay", reads="text", writes="lang"), *add("asr", "Relay", reads="lang", writes="text")
    with pytest.raises(PreprocessError, match=r"wait for each other: stages\.lang needs text, stages\.asr needs lang"):
        run(corpus, out, *LIGHT, *circle)


def test_reading_a_field_that_nothing_gives_draws_a_warning(corpus, out, caplog):
    run(corpus, out, *LIGHT, *add("relay", "Relay", reads="txet", writes="copy"))
    assert "stages.relay reads the field txet, which neither the corpus nor another stage gives" in caplog.text


def test_a_side_input_redoes_only_its_clip_and_a_missing_one_costs_only_that(corpus, out, computed):
    for path in corpus.glob("*/[1-5].wav"):
        path.with_suffix(".note").write_text("first")
    settings = *LIGHT, *add("notes", "Notes"), "max_failed=0.2"
    assert run(corpus, out, *settings).reasons == {"stage_error": 1}
    (corpus / "ann/0.note").write_text("edited meanwhile")
    (corpus / "bob/1.note").write_text("second")
    computed()
    run(corpus, out, *settings)
    assert computed() == ["notes ann/0", "notes bob/1"]
    run(corpus, out, *settings)
    assert computed() == ["notes ann/0"]
    assert [x["note"] for x in rows(out)] == ["later", "first", "first", "second", "first", "first"]
    assert run(corpus, out, *settings).done == 0


def test_a_wrong_rate_is_told_on_every_run_and_a_whole_number_as_a_default_suits_the_extractor(out):
    run(SAMPLE / "cards", out, *LIGHT, *add("tokens", "Tokens"))
    found = Extractor.from_directory(out, trust_code=True)(SAMPLE / "cards/001.flac")
    assert np.array_equal(found["tokens"], load(out, "tokens", "001"))
    for _ in range(2):
        (caution,) = run(SAMPLE / "cards", out, *LIGHT, *add("tokens", "Tokens", hertz=50)).cautions
        assert caution.startswith("5 clips (001, ...) whose tokens has more or fewer steps")


def test_a_device_stage_may_fill_one_buffer_again_and_again(corpus, out):
    run(corpus, out, *add("buffer", "OneBuffer"), recipe=None)
    assert [load(out, "length", x["id"])[0] for x in rows(out)] == [x["num_samples"] for x in rows(out)]


@dataclass(frozen=True)
class WithActivity(ClipStage):
    activity: float = 0.5
    outputs = (Field("level"),)

    def compute(self, clip):
        return {"level": self.activity}


def test_a_stage_may_have_a_setting_called_activity(tmp_path, out):
    stage = f"stages.own._target_={__name__}.WithActivity"
    run(tones(tmp_path / "in", 1), out, stage, recipe="vocoder")
    assert rows(out)[0]["level"] == 0.5
