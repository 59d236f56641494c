"""Stages that cut recordings into segments, and stages that add variants."""

import json
import shutil

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError, load_audio
from preprocess.audio.file import AudioFile
from preprocess.datasets import Blend
from preprocess.display.messages import print_summary
from preprocess.engine.work import tasks
from preprocess.engine.work.processes import WorkerProcess
from tests.engine.stages import add
from tests.support import NO_SSL, SAMPLE, content, load, redone, rejects, rows, run, stamps, tone, tones, write

LIGHT = NO_SSL, "~stages.pitch"
CUT = "stages.slice._target_=preprocess.stages.Cut"
ENDS = *LIGHT, *add("peaks", "Peaks"), *add("ends", "Ends")
ALL_TRAIN = "split.valid=0", "split.test=0"
NOISY = *LIGHT, *add("noisy", "Noisy")


def prune(out, *settings):
    return run(None, out, "action=prune", *settings, recipe=None).details


@pytest.fixture
def takes(tmp_path):
    clips = [load_audio(path) for path in sorted(SAMPLE.glob("austen/*.flac"))]
    write(tmp_path / "takes/ann/take.flac", np.concatenate([np.pad(clip, 16000) for clip in clips]), 16000)
    return tmp_path / "takes"


@pytest.mark.parametrize("split", [[], ["split.by=segment", "split.valid=0.5"]])
def test_one_command_gives_what_slicing_and_then_a_recipe_give(takes, tmp_path, out, split):
    summary = run(takes, out, *LIGHT, CUT, "corpus.max_duration=15", *split)
    run(takes, tmp_path / "sliced", *split, recipe="slice")
    run(tmp_path / "sliced", tmp_path / "two", *LIGHT)
    assert content(out) == content(tmp_path / "two")
    assert [(x["step"], x["clips"]) for x in summary.funnel] == [("found", 1), ("cut by stages.slice", 5), ("kept", 5)]
    assert len(summary.splits) == 2
    row = rows(out)[2]
    found = Extractor.from_directory(out)(row["source"], offset=row["offset"], duration=row["duration"])
    assert np.array_equal(found["mel"], load(out, "mel", row["id"]))


def test_segments_are_divided_on_request_unless_the_corpus_chose_their_split(takes, tmp_path, out, caplog):
    shares = "split.valid=0.4", "split.test=0.3"
    run(takes, sliced := tmp_path / "sliced", recipe="slice")
    assert run(sliced, out, *shares, recipe="amphion_vocoder").splits == {"train": 4, "valid": 1}
    assert "to draw them anew, set split.keep_own=false" in caplog.text
    assert len(run(sliced, out, *shares, "split.keep_own=false", recipe="amphion_vocoder").splits) == 3
    assert len(run(sliced, out, *shares, "split.by=segment", recipe="amphion_vocoder").splits) > 1
    run(takes, sliced, *shares, "split.by=segment", recipe="slice")
    assert [x["split"] for x in rows(sliced)] == [x["split"] for x in rows(out)]

    (takes / "all.jsonl").write_text(json.dumps({"audio": "ann/take.flac", "split": "test"}))
    assert run(takes, tmp_path / "own", *LIGHT, CUT, *shares, "split.by=segment").splits == {"test": 5}
    run(takes, sliced, *shares, "split.by=segment", recipe="slice")
    assert run(sliced, out, *shares, "split.by=segment", recipe="amphion_vocoder").splits == {"test": 5}


def test_a_few_segments_with_none_held_out_are_told_that_an_export_needs_none(takes, out, caplog):
    summary = run(takes, out, "split.by=segment", "split.valid=0.001", "split.test=0", recipe="slice")
    assert summary.splits == {"train": 5}
    assert "An export for a trainer does without. Otherwise set split.valid above 0.001." in caplog.text


def test_a_recording_of_which_nothing_is_kept_is_named_and_counted_once(takes, out, capsys):
    write(takes / "bob/take.flac", load_audio(SAMPLE / "austen/0870.flac"), 16000)
    print_summary(run(takes, out, "keep.one_of.speaker=ann", recipe="slice"))
    said = capsys.readouterr().out
    assert "No clip is kept of 1 recording (bob/take)." in said
    assert "Rejected: 1 filtered" in said and "0 rejected" not in said


def test_a_change_to_the_cutting_redoes_only_the_segments_that_move(takes, out):
    run(takes, out, *LIGHT, CUT)
    old, before = {(x["id"], x["duration"]) for x in rows(out)}, stamps(out)
    plan = run(takes, out, *LIGHT, CUT, "stages.slice.max_seconds=6", "action=plan")
    assert "stages.slice: max_seconds 15 -> 6, 1 recording" in plan.details
    summary = run(takes, out, *LIGHT, CUT, "stages.slice.max_seconds=6")
    new = {(x["id"], x["duration"]) for x in rows(out)}
    assert (summary.done, summary.reused) == (len(new - old), len(new & old))
    assert summary.done and summary.reused
    assert all(stamps(out)[f"mel/{name}.npy"] == before[f"mel/{name}.npy"] for name, _ in new & old)
    assert run(takes, out, *LIGHT, CUT).left.keys() == {"replaced by other segments"}


@pytest.mark.parametrize("layout", ["native", "packed"])
def test_what_feeds_the_cutting_runs_once_on_each_recording_and_survives_a_prune(tmp_path, out, computed, layout):
    settings = *ENDS, f"layout={layout}"
    summary = run(corpus := tones(tmp_path / "in", 2), out, *settings)
    assert computed() == ["cut ann/0", "cut bob/1", "peaks ann/0", "peaks bob/1"]
    assert [(x["id"], x["end"], x["text"]) for x in rows(out)[:2]] == [
        ("ann/0_00000000", "first", None),
        ("ann/0_00000060", "last", None),
    ]
    assert [x["speaker"][:3] for x in rows(out)] == ["ann", "voi", "bob", "voi"]
    assert "2 clips (ann/0, ...) with a transcript of the whole recording" in summary.cautions[0]
    assert list(content(out)[3]) == ["audio", "mel", "energy"]
    assert "Deleted 0 files" in prune(out)[0]
    assert (run(corpus, out, *settings).reused, computed()) == (4, [])
    run(corpus, out, *settings, "stages.ends.share=0.9", "keep.one_of.end=last")
    assert computed() == ["cut ann/0", "cut bob/1"]
    assert len(rows(out)) == 2
    assert run(None, out, "action=verify", recipe=None).finished


def test_going_back_to_whole_recordings_redoes_nothing_and_prune_then_deletes_the_rest(tmp_path, out):
    run(corpus := tones(tmp_path / "in", 2), out, *LIGHT)
    whole = stamps(out)
    run(corpus, out, *ENDS)
    assert run(corpus, out, *LIGHT).reused == 2
    prune(out)
    assert stamps(out).keys() == whole.keys()


def test_a_recording_that_fails_is_one_reject_and_keeps_its_segments_features(tmp_path, out, computed):
    corpus = tones(tmp_path / "in", 3)
    write(corpus / "ann/silence.wav", np.zeros(9000))
    (corpus / "all.jsonl").write_text("\n".join(json.dumps({"audio": str(x)}) for x in sorted(corpus.glob("*/*.wav"))))
    assert run(corpus, out, *ENDS, "max_failed=0").reasons == {"no_segments": 1}
    shutil.move(corpus / "bob/1.wav", tmp_path)
    with pytest.raises(PreprocessError, match="1 of 3 recordings failed"):
        run(corpus, out, *ENDS, "max_failed=0.3")
    assert rejects(out)["bob/1"]["reason"] == "missing_file"
    assert "Deleted 0 files" in prune(out)[0]
    shutil.move(tmp_path / "1.wav", corpus / "bob")
    computed()
    assert (run(corpus, out, *ENDS).reused, computed()) == (6, [])


def test_segments_and_variants_can_be_excluded_by_their_ids(tmp_path, out):
    (tmp_path / "ids.txt").write_text("ann/0\nbob/1_00000000\nann/2_00000064@noisy")
    settings = *ENDS, *add("noisy", "Noisy"), *ALL_TRAIN, f"corpus.exclude={tmp_path / 'ids.txt'}"
    assert run(tones(tmp_path / "in", 3), out, *settings).reasons == {"excluded": 3}
    assert [x["id"] for x in rows(out)] == [
        *("ann/2_00000000", "ann/2_00000000@noisy", "ann/2_00000064", "bob/1_00000062", "bob/1_00000062@noisy")
    ]


def test_segments_may_be_cut_again_and_may_start_together(tmp_path, out):
    write(tmp_path / "in/a.wav", samples := tone(seconds=3))
    first, second = "stages.first.spans=[[1,3]]", "stages.second.spans=[[0.5,1.5],[0.5,1],[1,2.05]]"
    run(tmp_path / "in", out, *LIGHT, *add("first", "Spans"), first, *add("second", "Spans"), second)
    assert [(x["id"], x["offset"], x["duration"]) for x in rows(out)] == [
        ("a_00001000_00001500", 1.5, 0.5),
        ("a_00001000_00001500~2", 1.5, 1),
        ("a_00001000_00002000", 2, 1),
    ]
    np.testing.assert_allclose(load_audio(out / "audio/a_00001000_00002000.wav"), samples[44100:], atol=1e-4)


@pytest.mark.parametrize("span", ["[-1,0.2]", "[0.2,0.2]", "[0,9]", "[0,nan]"])
def test_a_segment_outside_its_recording_is_the_stages_error(tmp_path, out, span):
    with pytest.raises(PreprocessError, match=r"is not within the clip's 0.3 s|is empty|must be"):
        run(tones(tmp_path / "in", 1), out, *LIGHT, *add("spans", "Spans", spans=f"[{span}]"))


@pytest.mark.slow
def test_shards_and_workers_give_the_same_new_clips(tmp_path, out):
    settings = *ENDS, *add("noisy", "Noisy"), "split.by=segment", "split.valid=0.3"
    run(corpus := tones(tmp_path / "in", 9), tmp_path / "clean", *settings, "workers=2")
    finished = [run(corpus, out, *settings, f"shard.index={n}", "shard.count=3").finished for n in (2, 0, 1)]
    assert finished == [False, False, True]
    assert content(out) == content(tmp_path / "clean")


def test_variants_are_added_to_training_clips_and_leave_the_rest_as_it_was(tmp_path, out):
    run(corpus := tones(tmp_path / "in", 8), out, *LIGHT, "split.valid=0.4")
    originals, statistics, before = rows(out), (out / "stats.json").read_text(), stamps(out)
    training = [x for x in originals if x["split"] == "train"]
    summary = run(corpus, out, *NOISY, "split.valid=0.4")
    assert (summary.done, summary.reused) == (len(training), 8)
    assert [(x["step"], x["clips"]) for x in summary.funnel][1] == ("added by stages.noisy", len(training))
    variants = [x for x in rows(out) if "variant_of" in x]
    assert [x for x in rows(out) if x not in variants] == originals
    assert all(stamps(out)[path] == before[path] for path in before if "/" in path)
    assert (out / "stats.json").read_text() == statistics
    assert len({x["noise"] for x in variants}) == len(training) < 8
    for variant, original in zip(variants, training, strict=True):
        assert (variant["id"], variant["variant_of"]) == (f"{original['id']}@noisy", original["id"])
        assert all(variant[x] == original[x] for x in ("source", "offset", "duration", "speaker", "text", "split"))
        assert variant["stretched_duration"] == pytest.approx(0.8 * original["duration"], abs=1e-4)
        heard = load_audio(out / f"audio/{variant['id']}.wav")
        noise = heard - np.delete(load_audio(original["source"]), np.s_[::5])
        assert noise.std() == pytest.approx(variant["noise"], rel=0.05)
        mel = Extractor.from_directory(out)(heard, 22050)["mel"]
        np.testing.assert_allclose(np.exp(load(out, "mel", variant["id"])), np.exp(mel), atol=1e-3)
    before = stamps(out)
    assert run(corpus, out, *NOISY, "split.valid=0.4", "stages.noisy.most=0.01").done == len(training)
    assert redone(out, before) == {"audio", "mel", "energy"}
    assert run(corpus, out, *NOISY, "split.valid=0.4", "stages.noisy.splits=[train,valid,test]").done == 8


def test_a_clip_and_its_variants_are_decoded_once(tmp_path, out, monkeypatch):
    decoded, blocks = [], AudioFile.blocks
    monkeypatch.setattr(AudioFile, "blocks", lambda self, *x, **k: decoded.append(self.path) or blocks(self, *x, **k))
    run(tones(tmp_path / "in", 2), out, *NOISY, *add("more", "Noisy"), "stages.more.name=more", *ALL_TRAIN)
    assert (len(rows(out)), len(decoded)) == (6, 2)


def test_nothing_takes_a_variants_source_for_its_audio(tmp_path, out):
    run(SAMPLE / "cards", out, *NOISY, *ALL_TRAIN)
    assert "duplicate: 0 found" in run(None, out, "action=report", recipe=None).details
    run(out, tmp_path / "again", *NOISY)
    assert content(tmp_path / "again")[0] == content(out)[0]
    run(SAMPLE / "cards", vits := tmp_path / "vits", *add("noisy", "Noisy"), *ALL_TRAIN, recipe="amphion_vits")
    for utterance in json.loads((vits / "train.json").read_text()):
        assert len(load_audio(utterance["Path"], sample_rate=8000)) / 8000 == pytest.approx(utterance["Duration"], 1e-3)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["stages.noisy.name=Loud/er"], "cannot name the variants of ann/0.*small letters"),
        (["stages.noisy.splits=[trian]"], "must be a list of any of train, valid, test"),
        (["stages.noisy.name=x"], "ann/0@x is in the corpus, and is also a variant of ann/0"),
    ],
)
def test_variants_whose_ids_would_be_unsafe_or_taken_are_refused(tmp_path, out, settings, said):
    write(tones(tmp_path / "in", 2) / "ann/0@X.wav")
    with pytest.raises(PreprocessError, match=said):
        run(tmp_path / "in", out, *NOISY, *ALL_TRAIN, *settings)


def test_no_form_of_a_recordings_transcript_reaches_its_segments(takes, tmp_path, out):
    row = {
        "audio": "ann/take.flac",
        "normalized_text": "all",
        "Phones": "a l",
        "microphone": "x",
        "text_language": "en",
    }
    (takes / "all.jsonl").write_text(json.dumps(row))
    assert "with a transcript of the whole" in run(takes, out, *LIGHT, CUT).cautions[0]
    run(takes, tmp_path / "sliced", recipe="slice")
    for listed in (rows(out), rows(tmp_path / "sliced")):
        assert [x.keys() & row.keys() for x in listed] == [{"microphone", "text_language"}] * 5


def test_a_stage_that_feeds_the_cutting_runs_on_the_segments_too_and_later_fields_are_theirs(tmp_path, out):
    book = add("book", "Relay", reads="text", writes="book")
    run(tones(tmp_path / "in", 1), out, *LIGHT, *book, *add("cut", "ByBook"), *add("hear", "Hear"))
    (row,) = rows(out)
    assert (row["said"], row["text"], row["book"]) == ("clip 0", "heard 13", "heard 13")
    assert (load(out, "mel", row["id"]).shape, load(out, "uncut/0/mel", "ann/0").shape) == ((80, 13), (80, 26))


def test_a_blend_loses_only_the_segments_that_a_rule_left_out(takes, out):
    assert run(takes, out, *LIGHT, CUT, *ALL_TRAIN, "keep.min.duration=4").reasons == {"filtered": 2}
    assert len(Blend({"a": out}, exclude=[out / "rejected.jsonl"])) == 3


def test_a_limit_on_duration_is_for_how_long_a_variant_sounds(tmp_path, out):
    run(tones(tmp_path / "in", 1), out, *NOISY, *ALL_TRAIN, "keep.min.duration=0.27")
    assert list(rejects(out)) == ["ann/0@noisy"]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg"])
@pytest.mark.long
def test_workers_share_one_recordings_segments_and_give_what_one_gives(takes, tmp_path, out, monkeypatch, suffix):
    write(long := tmp_path / f"long/take.{suffix}", np.tile(load_audio(takes / "ann/take.flac"), 3), 16000)
    given, submit = set(), WorkerProcess.submit
    monkeypatch.setattr(tasks, "_MOST_SECONDS", 5.0)
    monkeypatch.setattr(tasks, "_WORTH_A_WORKER", 10.0)
    run(long, tmp_path / "one", *LIGHT, CUT)
    monkeypatch.setattr(WorkerProcess, "submit", lambda self, jobs: given.add(self) or submit(self, jobs))
    assert run(long, out, *LIGHT, CUT, "workers=2").done == 15
    assert len(given) == 1 + 2  # the one that cuts, and those for the segments
    assert content(out) == content(tmp_path / "one")
