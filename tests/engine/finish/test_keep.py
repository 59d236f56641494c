import json
import shutil

import numpy as np
import pytest

from preprocess import PreprocessError
from tests.engine.stages import add
from tests.support import NO_SSL, SAMPLE, cli, content, load, redone, rejects, rows, run, stamps, tones

pytestmark = pytest.mark.quick
LIGHT = NO_SSL, "~stages.pitch"


def ids(out):
    return [row["id"] for row in rows(out)]


@pytest.mark.parametrize("layout", ["native", "packed"])
def test_a_threshold_computes_nothing_and_lifting_it_brings_the_clips_back(tmp_path, out, computed, layout):
    settings = *LIGHT, *add("band", "Band"), f"layout={layout}", "max_failed=0"
    run(corpus := tones(tmp_path / "in", 12), out, *settings)
    everything, bands, before = content(out), {x["id"]: x["band"] for x in rows(out)}, stamps(out)
    computed()
    for least in (3, 5):
        summary = run(corpus, out, *settings, f"keep.min.band={least}")
        assert 0 < len(ids(out)) < 12
        assert ids(out) == [name for name in bands if bands[name] >= least]
        assert (summary.done, summary.reasons) == (0, {"filtered": 12 - len(ids(out))})
        assert all(content(out)[1][name][1] == everything[1][name][1] for name in ids(out))
    assert summary.left.keys() == {"rejected as filtered"}
    assert "only a keep rule" in run(None, out, "action=prune", recipe=None).details[1]
    assert run(corpus, out, *settings, "keep.min.band=null").done == 0
    assert content(out) == everything
    assert computed() == []
    assert redone(out, before) <= {"packs"}  # its index


def test_statistics_and_a_trainers_index_follow_the_kept_clips(out, tmp_path):
    run(SAMPLE, out, "keep.min.duration=null", recipe="nemo_fastpitch")
    long = [row["id"] for row in rows(out) if row["duration"] >= 3]
    run(SAMPLE, out, "keep.min.duration=3", "stages.stats._target_=preprocess.stages.Stats", recipe="nemo_fastpitch")
    assert 0 < len(long) < 10
    listed = [x["audio_filepath"] for split in ("train", "valid", "test") for x in rows(out, f"{split}_manifest.json")]
    assert sorted(listed) == sorted(str(out / f"audio/{name.replace('/', '#')}.wav") for name in long)
    run(SAMPLE, native := tmp_path / "native", NO_SSL, "stages.pitch.gate=false")
    run(SAMPLE, native, NO_SSL, "stages.pitch.gate=false", "keep.min.duration=3")
    pitch = np.concatenate([load(native, "pitch", x["id"]) for x in rows(native) if x["split"] == "train"])
    for mean in (
        json.loads((native / "stats.json").read_text())["global"]["pitch"]["mean"],
        json.loads((out / "pitch_stats.json").read_text())["default"]["pitch_mean"],
    ):
        assert mean == pytest.approx(pitch[pitch > 0].mean(), rel=0.02)
    assert json.loads((native / "stats.json").read_text())["global"]["pitch"]["count"] == (pitch > 0).sum()


@pytest.fixture
def table(tmp_path):
    tones(tmp_path / "in", 5, speakers=["x"])
    lines = ["id;path;speaker;score;ok;mood", "a;x/0.wav;7;3,5;TRUE;glad", "b;x/1.wav;007;4;false; sad"]
    lines += ["c;x/2.wav;ann;;true;", "d;x/3.wav;ann;high;true;no", "e;x/4.wav;bob;-1;false;Glad"]
    (tmp_path / "in/all.csv").write_text("\n".join(lines))
    return tmp_path / "in/all.csv"


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        (["keep.min.score=3.5"], "ab"),
        (["keep.max.score=3.5"], "ae"),
        (["keep.min.score=0", "keep.max.duration=0.305"], "a"),
        (["keep.one_of.speaker=[007,bob]"], "be"),
        (["keep.one_of.speaker=007"], "b"),
        (["keep.one_of.speaker=7"], "a"),
        (["keep.one_of.ok=true"], "acd"),
        (["keep.one_of.mood=[sad, no]"], "bd"),
        (["keep.one_of.num_frames=[26,28]"], "ac"),
        (["keep.one_of.mood=glad", "keep.one_of.mood=null"], "abcde"),
    ],
)
def test_rules_on_a_spreadsheets_columns(table, out, rules, kept):
    run(table, out, *LIGHT, *rules)
    assert "".join(ids(out)) == kept
    assert json.loads((out / "speakers.json").read_text()).keys() == {row["speaker"] for row in rows(out)}


def test_each_reject_says_which_value_broke_which_rule(table, out):
    run(table, out, *LIGHT, "keep.min.score=3.6")
    assert {name: (x["stage"], x["reason"], x["message"]) for name, x in rejects(out).items()} == {
        "a": ("keep", "filtered", "a has score=3,5, and is left out by keep.min.score=3.6."),
        "c": ("keep", "filtered", "c has no score, and keep.min.score=3.6 asks for one."),
        "d": ("keep", "filtered", "d has score=high, which is not a number as keep.min.score=3.6 needs."),
        "e": ("keep", "filtered", "e has score=-1, and is left out by keep.min.score=3.6."),
    }


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        (["keep.min.scor=1"], r"Did you mean score\? The fields are: id, source, .*mood, ok, score, band\."),
        (["keep.one_of.speaker_id=[1]"], r"Use keep\.one_of\.speaker"),
        (["keep.min.score=2", "keep.max.score=1"], "leaves no clip"),
        (["keep.min.score=high"], "must be a number or null"),
        (["keep.one_of.mood=[]"], "must be a list of values"),
        (["keep.least.score=1"], "keep has: min, max, one_of"),
    ],
)
def test_a_wrong_rule_is_refused_before_any_work(table, out, rules, said):
    with pytest.raises(PreprocessError, match=said):
        run(table, out, *LIGHT, *add("band", "Band"), *rules)
    assert not out.exists()


def test_a_rule_that_leaves_nothing_is_an_error_that_costs_nothing(table, out):
    with pytest.raises(PreprocessError, match=r"No clip is usable.*keep\.min\.score=9"):
        run(table, out, *LIGHT, "keep.min.score=9")
    assert run(table, out, *LIGHT).reused == 5


def test_every_run_ends_with_the_funnel(tmp_path, out):
    corpus = tones(tmp_path / "in", 10)  # of 0.30 to 0.39 s
    (corpus / "ann/broken.wav").write_bytes(b"no audio")
    rules = "corpus.min_duration=0.305", "keep.max.duration=0.375", "keep.one_of.speaker=ann", "keep.min.offset=0"
    expected = [
        ("found", 11, 3.45, 1),
        ("rejected as too_short", 1, 0.3, 0),
        ("rejected as unreadable", 1, 0, 1),
        ("dropped by keep.min.offset=0", 0, 0, 0),
        ("dropped by keep.max.duration=0.375", 2, 0.77, 0),
        ("dropped by keep.one_of.speaker=[ann]", 4, 1.36, 0),
        ("kept", 3, 1.02, 0),
    ]
    for _ in range(2):
        funnel = run(corpus, out, *LIGHT, *rules, "max_failed=0.1").funnel
        assert [(x["step"], x["clips"], round(x["hours"] * 3600, 2), x["unmeasured"]) for x in funnel] == expected
    result = cli("+recipe=tts", f"corpus.path={corpus}", f"output_dir={out}", *LIGHT, *rules, "max_failed=0.1")
    printed = [line.split() for line in result.stdout.splitlines()]
    assert ["dropped", "by", "keep.max.duration=0.375", "2", "0.000"] in printed
    assert ["found", "11", "0.001", "(1", "of", "unknown", "length)"] in printed


def test_a_recipes_rule_is_lifted_by_null_in_any_recipe(tmp_path, out):
    (recipe := tmp_path / "mine.yaml").write_text("defaults: [slice, _self_]\nkeep: {min: {duration: 6}}\n")
    run(SAMPLE / "austen", out, recipe=recipe)
    assert [row["id"] for row in rows(out)] == ["0870_00000000"]
    assert run(SAMPLE / "austen", out, "keep.min.duration=null", recipe=recipe).reused == len(rows(out)) == 5


def test_clips_without_a_number_and_values_that_no_clip_has_are_told_apart(table, out):
    summary = run(table, out, *LIGHT, "keep.min.score=0", "keep.one_of.mood=[glad,sda]")
    assert [(x["step"], x["clips"]) for x in summary.funnel[1:]] == [
        ("dropped by keep.min.score=0", 1),
        ("dropped for having no score that is a number", 2),
        ("dropped by keep.one_of.mood=[glad,sda]", 1),
        ("kept", 1),
    ]
    assert "No clip has mood=sda, which keep.one_of.mood=[glad,sda] allows." in summary.cautions


def test_a_key_that_a_recipe_gives_twice_is_refused(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "defaults: [vocoder, _self_]\nkeep:\n  min: {duration: 6}\n  min: {offset: 0}\n"
    )
    result = cli("+recipe=mine", "action=plan", cwd=tmp_path)
    assert result.returncode == 2
    assert 'mine.yaml, line 4: found duplicate key "min". Join the two' in result.stderr


def test_when_nothing_is_usable_the_commonest_cause_is_named(tmp_path, out):
    (tones(tmp_path / "in", 3) / "a broken one.wav").write_bytes(b"no audio")
    with pytest.raises(PreprocessError, match=r"No clip is usable.*keep\.min\.duration=9.*lift it with null"):
        run(tmp_path / "in", out, *LIGHT, "keep.min.duration=9")


def test_excluded_ids_that_no_clip_has_are_named_on_every_run(tmp_path, out):
    (listed := tmp_path / "bad.txt").write_text("cards/001 \n002.flac\nCards/003\n")
    for _ in range(2):
        summary = run(SAMPLE, out, f"corpus.exclude={listed}", recipe="vocoder")
        assert summary.reasons == {"excluded": 1}
        assert any("lists 2 ids that no clip has, such as '002.flac'" in x for x in summary.cautions)
    listed.write_text("cards/001 \n")
    assert not any("bad.txt" in x for x in run(SAMPLE, out, f"corpus.exclude={listed}", recipe="vocoder").cautions)


def test_excluding_by_the_file_that_a_report_rewrites_draws_a_warning(tmp_path, out):
    corpus = shutil.copytree(SAMPLE / "cards", tmp_path / "in")
    shutil.copy(corpus / "001.flac", corpus / "copy.flac")
    run(corpus, out, "sample_rate=16000", recipe="vocoder")
    run(None, out, "action=report", recipe=None)
    summary = run(corpus, out, "sample_rate=16000", f"corpus.exclude={out / 'audit.jsonl'}", recipe="vocoder")
    assert "copy" not in ids(out)
    assert any("The next report rewrites" in x for x in summary.cautions)


def test_the_best_hours_are_chosen_after_the_other_rules_and_compute_nothing(tmp_path, out):
    corpus = tones(tmp_path / "in", 6, speakers=("ann",))  # of 0.30 to 0.35 s
    scores = [2, 9, 7, "", 8, 1]
    (corpus / "clips.csv").write_text("audio,score\n" + "".join(f"ann/{n}.wav,{x}\n" for n, x in enumerate(scores)))

    def kept(seconds, *rules):
        hours = f"keep.best.hours={seconds / 3600}"
        summary = run(corpus / "clips.csv", out, hours, *rules, "split.valid=0", "split.test=0", recipe="vocoder")
        return summary.done, [int(name[-1]) for name in ids(out)]

    assert kept(0.7, "keep.best.by=score") == (6, [1, 4])
    assert rejects(out)["ann/2"]["message"].startswith("ann/2 has score=7, and better clips fill keep.best.hours=")
    assert "has no score" in rejects(out)["ann/3"]["message"]
    assert kept(0.7, "keep.best.by=score", "keep.max.score=8") == (0, [2, 4])
    assert kept(0.7, "keep.best.by=-score") == (0, [0, 5])
    assert kept(9, "keep.best.by=score") == (0, [0, 1, 2, 4, 5])
    assert kept(0.4, "keep.best.by=duration") == (0, [5])
    with pytest.raises(PreprocessError, match=r"no clip can have the field dnsmos.*keep\.best\.by.*stages\.Quality"):
        kept(1)
    with pytest.raises(PreprocessError, match="must be above 0"):
        kept(0)
    with pytest.raises(PreprocessError, match=r"no effect without keep\.best\.hours"):
        run(corpus, out, "keep.best.by=duration", recipe="vocoder")
