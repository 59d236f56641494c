"""Corrections of the clips that a corpus lists."""

import shutil

import pytest

from preprocess.corrections.preview import Preview
from preprocess.datasets import OfflineDataset, collate
from preprocess.errors import CorpusError
from tests import own_stages
from tests.corrections.stages import record
from tests.corrections.support import clips, previewed, review, type_in, unfit
from tests.engine import stages
from tests.support import SAMPLE, content, rejects, rewritten, rows, run, stamps, tone, tones, write

pytestmark = pytest.mark.quick
LETTERS = own_stages.add("letters", "Letters")


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "in")


def make(corpus, out, *overrides):
    return run(corpus, out, *LETTERS, *overrides, recipe="vocoder")


def by_id(out):
    return {row["id"]: row for row in rows(out)}


def features_written(out, before):
    return {path for path in rewritten(out, before) if "/" in path}


@pytest.mark.parametrize("correct", [type_in, review])
def test_a_text_redoes_only_what_reads_it_here_and_in_the_next_directory(corpus, out, tmp_path, correct):
    make(corpus, out)
    make(out, later := tmp_path / "later")
    correct(out, {"id": "ann/2", "text": "First try."}, {"id": "ann/2", "text": "Mended."})
    for source, made in (corpus, out), (out, later):
        before = stamps(made)
        assert make(source, made).done == 1
        assert features_written(made, before) == {"letters/ann/2.npy"}
        assert (by_id(made)["ann/2"]["text"], by_id(made)["ann/2"]["text_origin"]) == ("Mended.", "corrected")
        before = stamps(made)
        make(source, made)
        assert not rewritten(made, before)
    data = OfflineDataset(later, "all", features=["mel"])
    assert len(collate([data[n] for n in range(len(data))])["text"]) == 6


def test_the_run_gives_what_the_preview_showed_and_undoing_restores_all(corpus, out):
    make(corpus, out)
    first, as_made = clips(out), content(out)
    review(
        out,
        {"id": "ann/0", "start": 0.05, "end": 0.25},
        {"id": "ann/2", "speaker": "bob"},
        {"rename": "bob", "speaker": "Robert"},
        {"id": "ann/4", "drop": True},
        {"id": "bob/5", "split_at": 0.2, "text": "clip", "text_after": "five"},
        {"id": "bob/5_00000200", "speaker": "Guest"},
        {"id": "bob/3", "accept": True},
    )
    expected = {
        "ann/0": (0.05, 0.25, "ann", "clip 0"),
        "ann/2": (0, 0.32, "Robert", "clip 2"),
        "bob/1": (0, 0.31, "Robert", "clip 1"),
        "bob/3": (0, 0.33, "Robert", "clip 3"),
        "bob/5": (0, 0.2, "Robert", "clip"),
        "bob/5_00000200": (0.2, 0.35, "Guest", "five"),
    }
    assert (previewed(out), Preview(out).pending) == (expected, 6)
    assert make(corpus, out).done == 3
    assert (clips(out), previewed(out), Preview(out).pending) == (expected, expected, 0)
    assert rejects(out)["ann/4"]["reason"] == "excluded"
    assert Preview(out).reviewed == {*expected, "ann/4"} - {"bob/1"}
    review(out, *({"undo": row.key} for row in Preview(out).in_force))
    assert (previewed(out), Preview(out).pending) == (first, 6)
    make(corpus, out)
    assert content(out) == as_made


def test_a_row_that_cannot_be_applied_is_not_saved(corpus, out):
    make(corpus, out)
    for row, cause in [
        ({"id": "ann/9", "drop": True}, "no clip has the id"),
        ({"rename": "eve", "speaker": "ann"}, "no clip has the speaker"),
        ({"id": "ann/0", "split_at": 0.1}, "have no times"),
        ({"id": "ann/0", "split_at": 9}, "must be within"),
        ({"id": "ann/0", "join": "ann/2"}, "not neighbours"),
        ({"id": "ann/0", "text": " "}, "changes nothing"),
    ]:
        with pytest.raises(CorpusError, match=cause):
            review(out, row)
    assert not (out / "corrections.jsonl").exists()


def test_a_run_with_nothing_to_do_notices_every_edit_of_a_spreadsheet(corpus, out, tmp_path):
    sheet, named = tmp_path / "fixes.csv", f"corpus.corrections={tmp_path / 'fixes.csv'}"
    for speaker in "eve", "ida":
        sheet.write_text(f"id,speaker,comment\nann/0,{speaker},too soft\nann/2,,\n")
        make(corpus, out, named)
        assert clips(out)["ann/0"][2] == speaker
    review(out, {"id": "ann/0", "speaker": "una"})
    assert "manifest.jsonl: the corrections changed" in make(corpus, out, named, "action=plan").details
    assert (make(corpus, out, named).done, clips(out)["ann/0"][2]) == (0, "una")
    assert sheet.read_text().count("\n") == 3


def test_a_command_that_forgets_the_spreadsheet_says_so(corpus, out, tmp_path):
    sheet, named = tmp_path / "fixes.csv", f"corpus.corrections={tmp_path / 'fixes.csv'}"
    for speaker in "eve", "ida":
        sheet.write_text(f"id,speaker\nann/0,{speaker}\n")
        assert "taken back" not in "".join(make(corpus, out, named).cautions)
    assert f"taken back, since this command lacks {named}" in "".join(make(corpus, out).cautions)
    sheet.write_text("id,drop\nann/0,perhaps\n")
    with pytest.raises(CorpusError, match="line 2: drop is 'perhaps'"):
        make(corpus, out, named)


@pytest.mark.parametrize("correct", [type_in, review])
def test_they_follow_a_moved_corpus_and_never_another_take(corpus, out, tmp_path, correct):
    make(corpus, out)
    correct(out, {"id": "ann/0", "text": "Mended."}, {"id": "ann/2", "drop": True})
    type_in(out, {"id": "ann/7", "drop": True}, {"rename": "eve", "speaker": "Eve"})
    as_saved = (out / "corrections.jsonl").read_bytes()
    make(corpus, out)
    corpus, out = shutil.move(corpus, tmp_path / "moved"), shutil.move(out, tmp_path / "moved out")
    summary = make(corpus, out)
    assert (summary.done, clips(out)["ann/0"][3], "ann/2" in clips(out)) == (0, "Mended.", False)
    assert "line 3: no clip has the id ann/7" in unfit(summary)
    assert "line 4: no clip has the speaker eve" in unfit(make(corpus, out))

    first_take = (corpus / "ann/2.wav").read_bytes()
    write(corpus / "ann/0.wav", tone(400, 0.3))
    write(corpus / "ann/2.wav", tone(400, 0.32))
    assert "line 1: the audio of ann/0 has changed" in unfit(make(corpus, out))
    assert (clips(out)["ann/0"][3], "ann/2" in clips(out)) == ("clip 0", True)
    run(None, out, "action=prune", recipe=None)
    assert (out / "corrections.jsonl").read_bytes() == as_saved
    (corpus / "ann/2.wav").write_bytes(first_take)
    (out / "corrections.jsonl").write_bytes(as_saved.replace(b'"Mended."', b'"Mended.", "same_speech": true'))
    make(corpus, out)
    assert (clips(out)["ann/0"][3], "ann/2" in clips(out)) == ("Mended.", False)


def test_listed_spans_are_joined_held_or_found_to_be_other_speech(tmp_path, out):
    record(tmp_path / "in/talk.wav")

    def listing(*spans):
        lines = (f"{n},talk.wav,{start},{end},part {n},PART {n}\n" for n, (start, end) in enumerate(spans))
        (tmp_path / "in/list.csv").write_text("id,audio,start,end,text,normalized_text\n" + "".join(lines))
        return tmp_path / "in/list.csv"

    type_in(out, {"id": 0, "join": 1}, {"id": 2, "text": "Mended."}, {"id": 3, "drop": True})
    make(listing((0, 1), (1.5, 2), (3, 4), (5, 6)), out)
    expected = {"0": (0, 2, "default", "part 0 part 1"), "2": (3, 4, "default", "Mended.")}
    assert clips(out) == previewed(out) == expected
    assert [row["normalized_text"] for row in rows(out)] == [None, None]
    assert "joined to 0" in rejects(out)["1"]["message"]
    summary = make(listing((0, 1), (1.5, 2), (3, 4.8), (8, 9)), out)
    assert clips(out) == expected | {"3": (8, 9, "default", "part 3")}
    assert "another part of its recording as 3" in unfit(summary)


def test_keep_overrules_the_rules_for_a_clip_and_its_variants_follow_it(corpus, out):
    settings = *stages.add("noisy", "Noisy"), "keep.max.duration=0.315", "split.valid=0", "split.test=0"
    type_in(out, {"id": "bob/5", "keep": True, "text": "Mended."}, {"id": "ann/0", "drop": True})
    type_in(out, {"rename": "bob", "speaker": "Robert"})
    make(corpus, out, *settings, "corpus.speakers=[ann,bob]")
    assert clips(out)["bob/5"][2:] == clips(out)["bob/5@noisy"][2:] == ("Robert", "Mended.")
    assert {"bob/3", "ann/0", "ann/0@noisy"}.isdisjoint(clips(out))


def test_they_overrule_what_a_stage_writes_also_for_its_readers(corpus, out):
    writes = [*stages.add("hear", "TextAsArray"), *stages.add("who", "Gives", value="\"'someone'\"")]
    writes.append("stages.who.name=speaker")
    writes += stages.add("relay", "Relay", reads="speaker", writes="copy")
    make(corpus, out, *writes)
    type_in(out, {"id": "ann/0", "text": "Mended."}, {"id": "ann/2", "speaker": "Eve"})
    type_in(out, {"rename": "someone", "speaker": "Sam"})
    before = stamps(out)
    assert not unfit(make(corpus, out, *writes))
    assert features_written(out, before) == {"letters/ann/0.npy"}
    assert (clips(out)["ann/0"][2:], by_id(out)["ann/2"]["copy"]) == (("Sam", "Mended."), "Eve")
    (out / "corrections.jsonl").unlink()
    make(corpus, out, *writes)
    assert (clips(out)["ann/0"][2:], by_id(out)["ann/2"]["copy"]) == (("someone", "about ann/0"), "someone")


def test_a_split_by_speaker_keeps_each_person_in_one_split(tmp_path, out):
    corpus, settings = tones(tmp_path / "in", 8, "abcd"), ("split.by=speaker", "split.valid=0.4")
    make(corpus, out, *settings)
    held_out, trained = (next(x for x in rows(out) if x["split"] == name) for name in ("valid", "train"))
    type_in(out, {"rename": trained["speaker"], "speaker": "Eve"}, {"id": held_out["id"], "speaker": "Eve"})
    make(corpus, out, *settings)
    assert [x["split"] for x in rows(out) if x["speaker"] == "Eve"] == ["train"] * 3


def test_a_speaker_who_is_merged_into_another_joins_their_split(tmp_path, out):
    corpus, settings = tones(tmp_path / "in", 8, "abcd"), ("split.by=speaker", "split.valid=0.4")
    make(corpus, out, *settings)
    held_out, trained = (next(x["speaker"] for x in rows(out) if x["split"] == name) for name in ("valid", "train"))
    type_in(out, {"rename": held_out, "speaker": trained})
    make(corpus, out, *settings)
    assert [x["split"] for x in rows(out) if x["speaker"] == trained] == ["train"] * 4


@pytest.mark.parametrize("correct", [type_in, review])
def test_a_typed_name_is_the_speaker_whose_folder_spells_its_accent_apart(tmp_path, out, correct):
    folders = [f"{x}e\u0301" for x in "abcdef"]  # as on a Mac, where a keyboard gives one character
    corpus, settings = tones(tmp_path / "in", 12, folders), ("split.by=speaker", "split.valid=0.5")
    make(corpus, out, *settings)
    splits = {row["speaker"]: row["split"] for row in rows(out)}
    moved = rows(out)[0]["id"]
    correct(out, {"id": moved, "speaker": "b\u00e9"}, {"rename": "d\u00e9", "speaker": "c\u00e9"})
    correct(out, {"rename": "e\u00e9", "speaker": "Eve"}, {"rename": "f\u00e9", "speaker": "Fay"})
    shown = previewed(out)
    assert not unfit(make(corpus, out, *settings))
    splits |= {"Eve": splits[folders[4]], "Fay": splits[folders[5]]}
    speakers = [folders[0], *[folders[1]] * 3, *[folders[2]] * 4, "Eve", "Eve", "Fay", "Fay"]
    assert sorted((x["speaker"], x["split"]) for x in rows(out)) == sorted((x, splits[x]) for x in speakers)
    assert shown == clips(out)


def test_one_clip_in_another_language_does_not_change_that_of_the_others(tmp_path, out):
    phones = "stages.phones._target_=preprocess.stages.Phones", "stages.phones.from_text=true", "max_failed=1"
    run(SAMPLE / "austen", out, *phones, recipe="vocoder")
    first = rows(out)[0]["id"]
    for made in out, tmp_path / "plain":
        type_in(made, {"id": first, "language": "German"})
    before = stamps(out)
    run(SAMPLE / "austen", out, *phones, recipe="vocoder")
    assert (rejects(out)[first]["reason"], features_written(out, before)) == ("other_language", set())
    run(SAMPLE / "austen", tmp_path / "plain", recipe="vocoder")
    assert by_id(tmp_path / "plain")[first]["language"] == "de"
    run(tmp_path / "plain", tmp_path / "later", *phones, recipe="vocoder")
    assert content(tmp_path / "later")[0] == content(out)[0]
