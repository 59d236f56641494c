"""Text for a folder of audio: side files, subtitles, parallel folders and listings among the audio."""

import json

import pytest

from tests.corpus.support import ONE, THREE, TWO, facts, items, problems, texts, warnings

BOTH = "ann/a1.wav bob/b1.wav"
LAYOUTS = {
    "side files": (BOTH, {"ann/a1.txt": ONE, "bob/b1.lab": TWO}),
    "json side files": (BOTH, {"ann/a1.json": json.dumps({"text": ONE}), "bob/b1.json": json.dumps({"Sentence": TWO})}),
    "a parallel folder": ("wav/ann/a1.wav wav/bob/b1.wav", {"txt/ann/a1.txt": ONE, "txt/bob/b1.txt": TWO}),
    "a flat parallel folder": (BOTH, {"transcripts/a1.txt": ONE, "transcripts/b1.txt": TWO}),
    "shared names": ("wav/ann/1.wav wav/bob/1.wav", {"text/ann/1.txt": ONE, "text/bob/1.txt": TWO}),
    "a listing for each": (
        "ann/wavs/1.wav bob/wavs/1.wav",
        {"ann/metadata.csv": f"1|{ONE}", "bob/metadata.csv": f"1|{TWO}"},
    ),
    "prompts for each": (
        "ann/wav/1.wav bob/wav/1.wav",
        {"ann/etc/txt.done.data": f'( 1 "{ONE}" )', "bob/etc/txt.done.data": f'( 1 "{TWO}" )'},
    ),
    "one table aside": ("wav/ann/a1.wav wav/bob/b1.wav", {"transcript/all.txt": f"a1 {ONE}\nb1 {TWO}\n"}),
    "samples before the text": (
        "TRAIN/DR1/ann/SA1.WAV TRAIN/DR2/bob/SA1.WAV",
        {"TRAIN/DR1/ann/SA1.TXT": f"0 46797 {ONE}", "TRAIN/DR2/bob/SA1.TXT": f"0 51200 {TWO}"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_text_and_speakers_are_found(tree, caplog, layout):
    assert [x[1:] for x in facts(tree(*LAYOUTS[layout]))] == [("ann", ONE, 0, None), ("bob", TWO, 0, None)]
    assert not warnings(caplog)


CUES = {
    "talk.srt": "1\n00:00:00,250 --> 00:00:01,000\n<i>The ferry</i>\nleaves at noon.\n\n"
    f"2\n00:00:01,500 --> 00:00:02,750\n{TWO}\n",
    "talk.en.vtt": f"WEBVTT\n\nfirst\n00:00.250 --> 00:01.000 align:start\n{ONE}\n\nNOTE unsaid\n\n"
    f"second\n00:01.500 --> 00:02.750\n{TWO}\n",
    "talk.txt": f"0.250000\t1.000000\t{ONE}\n\\\t100.0\t4000.0\n1,500000\t2,750000\t{TWO}\n",
    "talk.tsv": f"start\tend\ttext\n250\t1000\t{ONE}\n1500\t2750\t{TWO}\n",
    "talk.json": json.dumps(
        {"segments": [{"start": 0.25, "end": 1, "text": f" {ONE}"}, {"start": 1.5, "end": 2.75, "text": TWO}]}
    ),
}


@pytest.mark.parametrize("name", CUES)
def test_cues_are_clips_or_one_text(tree, name):
    corpus = tree("talk.wav", {name: CUES[name]})
    assert [x[2:] for x in facts(corpus, cues=True)] == [(ONE, 0.25, 0.75), (TWO, 1.5, 1.25)]
    assert [x[2:] for x in facts(corpus)] == [(f"{ONE} {TWO}", 0, None)]


def test_scrolling_captions_say_each_line_once_and_voices_are_speakers(tree):
    lines = [ONE, f"{ONE}\n{TWO}", f"{TWO}\n{THREE}"]
    rolling = "WEBVTT\n\n" + "".join(f"00:0{n}.000 --> 00:0{n + 1}.000\n{x}\n\n" for n, x in enumerate(lines))
    voiced = f"WEBVTT\n\n00:00.000 --> 00:01.000\n<v Ann>{ONE}</v>\n"
    found = facts(tree("a.wav b.wav", {"a.vtt": rolling, "b.vtt": voiced}), cues=True)
    assert [x[1:3] for x in found] == [("default", ONE), ("default", TWO), ("default", THREE), ("Ann", ONE)]


def test_a_bad_cue_costs_that_cue_and_bad_subtitles_are_told(tree, caplog):
    backwards = f"1\n00:00:02,000 --> 00:00:01,000\n{ONE}\n\n2\n00:00:02,000 --> 00:00:03,000\n{TWO}\n"
    corpus = tree("a.wav b.wav", {"a.srt": backwards, "b.srt": "these\nare\nno\ncues\n"})
    ((reason, message),) = problems(corpus, cues=True)
    assert (reason, "a.srt, cue 1" in message) == ("bad_row", True)
    assert "b.srt is not a valid .srt file" in warnings(caplog)[0]
    assert texts(corpus, cues=True)[1:] == [TWO, None]


def test_a_json_side_file_gives_the_speaker_and_fields(tree):
    side = {"id": "x", "text": ONE, "speaker": "S7", "duration": 3.0, "dnsmos": 3.2}
    (item,) = items(tree("a.mp3", {"a.json": json.dumps(side)})).values()
    assert (item.id, item.text, item.speaker, item.fields) == ("a", ONE, "S7", {"dnsmos": 3.2})


def test_sources_that_disagree_give_no_text_until_one_is_chosen(tree, caplog):
    corpus = tree("wav/a.wav", {"txt/a.txt": ONE, "labels/a.txt": TWO})
    assert texts(corpus) == [None]
    assert all(f"corpus.transcripts={name}" in warnings(caplog)[0] for name in ("txt", "labels"))
    assert (texts(corpus, transcripts="txt"), texts(corpus, transcripts="labels")) == ([ONE], [TWO])


def test_a_folder_of_unknown_meaning_is_named_and_not_used(tree, caplog):
    corpus = tree("wav/a.wav", {"german/a.txt": "Die Fähre legt mittags ab."})
    assert texts(corpus) == [None]
    assert "corpus.transcripts=german" in warnings(caplog)[0]


@pytest.mark.parametrize("name", ["a.TextGrid", "metadata.parquet", "script.docx"])
def test_text_files_that_are_not_used_are_named(tree, caplog, name):
    assert texts(tree("a.wav", {name: b"PAR1\0", "README.txt": "About this."})) == [None]
    assert f"not used: {name}." in warnings(caplog)[0]


def test_dev_is_a_speaker_among_speakers_and_a_split_among_splits(tree):
    corpus = tree("people/Dev/1.wav people/Ann/1.wav splits/dev/ann/1.wav splits/train/bob/1.wav", {})
    assert [x.speaker for x in items(corpus / "people").values()] == ["Ann", "Dev"]
    assert [(x.speaker, x.split) for x in items(corpus / "splits").values()] == [("ann", "valid"), ("bob", "train")]


def test_stm_files_give_times_and_speakers_and_no_clip_for_a_gap(tree):
    stm = (
        f";; a comment\ntalk 1 ann 0.25 1.0 <o,f0,female> {ONE}\n"
        f"talk 1 inter_segment_gap 1.0 1.5 <o,,unknown> ignore_time_segment_in_scoring\n"
        f"talk 1 bob 1.5 2.75 <unk> {TWO}\n"
    )
    found = facts(tree("sph/talk.wav", {"stm/talk.stm": stm}), cues=True)
    assert [x[1:] for x in found] == [("ann", ONE, 0.25, 0.75), ("bob", f"<unk> {TWO}", 1.5, 1.25)]


@pytest.mark.parametrize(("folders", "is_doubtful"), [("0 1 2", True), ("01 02", True), ("19 26 103", False)])
def test_folders_that_count_up_may_be_no_speakers(tree, caplog, folders, is_doubtful):
    found = facts(tree(" ".join(f"{name}/a{name}.wav" for name in folders.split()), {}))
    assert {x[1] for x in found} == set(folders.split())
    assert any("may only number parts" in x for x in warnings(caplog)) == is_doubtful
