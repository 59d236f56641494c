"""Text for a folder of audio: side files, subtitles, parallel folders and listings among the audio."""

import json

import pytest

from preprocess import PreprocessError
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from tests.corpus.support import ONE, THREE, TWO, facts, items, problems, texts, warnings
from tests.support import NO_SSL, rejects, rows, run

pytestmark = pytest.mark.quick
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


def test_sources_that_disagree_stop_the_run_until_one_is_chosen(tree):
    corpus = tree("wav/a.wav", {"txt/a.txt": ONE, "labels/a.txt": TWO})
    with pytest.raises(PreprocessError, match=r"(?s)corpus\.transcripts=labels.*corpus\.transcripts=txt"):
        items(corpus)
    assert (texts(corpus, transcripts="txt"), texts(corpus, transcripts="labels")) == ([ONE], [TWO])


@pytest.mark.parametrize(
    ("audio", "files"),
    [
        ("ann/1.wav bob/1.wav", {"txt/1.txt": ONE}),
        ("ann/1.wav bob/1.wav", {"txt/all.txt": f"1|{ONE}"}),
        ("wav/ann/x/1.wav wav/ann/y/1.wav wav/bob/2.wav", {"txt/ann/1.txt": ONE}),
    ],
)
def test_one_text_for_recordings_in_two_folders_is_asked_about(tree, audio, files):
    corpus = tree(audio, files)
    with pytest.raises(PreprocessError, match=r"does not say whether it means .* corpus\.transcripts=txt\."):
        items(corpus)
    assert texts(corpus, transcripts="txt")[:2] == [ONE, ONE]


def test_one_recording_in_two_formats_shares_its_text(tree):
    assert texts(tree("wav/a.wav wav/a.flac", {"txt/a.txt": ONE})) == [ONE, ONE]


def test_an_unclear_listing_among_the_audio_stops_the_run(tree):
    with pytest.raises(PreprocessError, match="unclear what the columns"):
        items(tree("wav/a.wav wav/b.wav", {"txt/all.txt": "a|ann\nb|ann\n"}))


def test_an_unclear_listing_without_text_does_not_stop_the_run(tree):
    files = {"txt/all.txt": f"a|{ONE}\nb|{TWO}\n", "txt/segments.txt": "a|1.0|2.9\nb|20.0|21.8\n"}
    assert texts(tree("wav/a.wav wav/b.wav", files)) == [ONE, TWO]


def srt(*lines):
    return "".join(f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n},900\n{x}\n\n" for n, x in enumerate(lines))


@pytest.mark.parametrize("folder", ["", "subs/"])
def test_the_language_chooses_among_subtitles(tree, folder):
    corpus = tree("talk.wav", {f"{folder}talk.de.srt": srt("Guten Tag."), f"{folder}talk.en-GB.srt": srt(ONE)})

    def said(language):
        return [x.text for x in Corpus(CorpusSettings(path=str(corpus)), SplitSettings(), language=language)]

    assert (said("en"), said("de")) == ([ONE], ["Guten Tag."])
    with pytest.raises(PreprocessError, match=r"(?s)transcripts='\*\.de\.srt'.*transcripts='\*\.en-GB\.srt'"):
        said("auto")
    with pytest.raises(PreprocessError, match="may be a translation"):
        said("fr")
    assert texts(corpus, transcripts="*.de.srt") == ["Guten Tag."]


def test_a_run_gives_its_language_to_the_corpus(tree, out):
    run(tree("talk.wav", {"talk.de.srt": srt(TWO), "talk.en.srt": srt(ONE)}), out, "language=en", recipe="vocoder")
    assert [row["text"] for row in rows(out)] == [ONE]


def test_subtitles_give_their_times_to_a_text_that_agrees(tree):
    corpus = tree("talk.wav", {"talk.txt": f"{ONE}\n{TWO}\n", "talk.srt": srt(ONE, TWO)})
    assert texts(corpus, cues=True) == [ONE, TWO]
    (corpus / "talk.txt").write_text(THREE)
    with pytest.raises(PreprocessError, match=r"(?s)transcripts='\*\.txt'.*transcripts='\*\.srt'"):
        items(corpus, cues=True)


MARKED = ["[MUSIC PLAYING]", "\u266a la la la \u266a", "ANN: Hello (laughs) there."]


def test_a_recipe_for_speech_takes_only_the_spoken_words_of_cues(tree, out):
    corpus = tree("talk.wav", {"talk.srt": srt(*MARKED)})
    run(corpus, out, NO_SSL, "~stages.pitch", "max_failed=1", recipe="tts")
    assert [(row["speaker"], row["text"]) for row in rows(out)] == [("ANN", "Hello there.")]
    assert [x["reason"] for x in rejects(out).values()] == ["no_speech", "no_speech"]
    assert texts(corpus, cues=False) == ["Hello there."]


def test_captions_of_sounds_keep_their_brackets(tree, out):
    run(tree("talk.wav", {"talk.srt": srt(*MARKED)}), out, recipe="tta")
    assert [row["text"] for row in rows(out)] == MARKED


def test_a_word_that_a_line_break_parts_is_joined(tree):
    lines = "We con-", "sider the well-", "known pre-", "and post-war Anglo-", "Saxon, a well-known man -", "and go."
    corpus = tree("a.wav", {"a.txt": "\r\n".join(lines)})
    assert texts(corpus) == ["We consider the well-known pre- and post-war Anglo-Saxon, a well-known man - and go."]
    assert texts(corpus, cues="recording") == [" ".join(lines)]


def test_a_numbered_speaker_is_another_person_in_each_recording(tree):
    said = [{"start": 0, "end": 2, "text": ONE, "speaker": "SPEAKER_00"}, {"start": 1, "end": 3, "text": TWO}]
    found = facts(tree("a.wav b.wav", dict.fromkeys(["a.json", "b.json"], json.dumps(said))), cues=True)
    assert [(x[1], x[4]) for x in found[::2]] == [("a/SPEAKER_00", 2), ("b/SPEAKER_00", 2)]


def test_a_folder_of_unknown_meaning_is_named_and_not_used(tree, caplog):
    corpus = tree("wav/a.wav", {"german/a.txt": "Die Fähre legt mittags ab."})
    assert texts(corpus) == [None]
    assert "corpus.transcripts=german" in warnings(caplog)[0]


@pytest.mark.parametrize("name", ["a.TextGrid", "metadata.parquet", "script.docx"])
def test_text_files_that_are_not_used_are_named(tree, caplog, name):
    assert texts(tree("a.wav", {name: b"PAR1\0", "README.txt": "About this."})) == [None]
    assert f"not used: {name}." in warnings(caplog)[0]
    assert ("stages.align.textgrids" in warnings(caplog)[0]) == (name == "a.TextGrid")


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


@pytest.mark.parametrize(
    ("folders", "readings"),
    [
        ("0 1 2", {1: "0 1 2", 0: "default default default"}),
        ("train/01 train/02", {1: "01 02"}),
        ("chapter_1 chapter_2", {0: "default default"}),
        ("1/ann 2/bob", {1: "1 2", 2: "ann bob"}),
        ("MyCorpus/ann MyCorpus/bob", {1: "MyCorpus MyCorpus", 2: "ann bob"}),
        ("data/MyCorpus/wavs/ann data/MyCorpus/wavs/bob", {2: "ann bob"}),
        ("MyCorpus/test/ann MyCorpus/train/bob", {2: "ann bob"}),
    ],
)
def test_folders_that_may_be_no_speakers_are_asked_about(tree, folders, readings):
    corpus = tree(" ".join(f"{name}/a.wav" for name in folders.split()), {"notes/about.md": ""})
    for level, speakers in readings.items():
        with pytest.raises(PreprocessError, match=rf"With corpus\.speaker_folder={level}"):
            items(corpus)
        assert [x[1] for x in facts(corpus, speaker_folder=level)] == speakers.split()


@pytest.mark.parametrize(
    ("folders", "speakers"),
    [("19 26 103", "103 19 26"), ("ann", "ann"), ("ann/ch1 ann/ch2", "ann ann"), ("spk1 spk2", "spk1 spk2")],
)
def test_folders_that_are_plainly_speakers_need_no_setting(tree, folders, speakers):
    assert [x[1] for x in facts(tree(" ".join(f"{name}/a.wav" for name in folders.split()), {}))] == speakers.split()


def test_numbered_folders_are_no_question_where_the_transcripts_name_the_speakers(tree):
    side = json.dumps({"text": ONE, "speaker": "ann"})
    assert [x[1] for x in facts(tree("0/a.wav 1/b.wav", {"0/a.json": side, "1/b.json": side}))] == ["ann", "ann"]
