"""Corrections of segments, whose ids, bounds and speakers' names move with the settings."""

import shutil
import unicodedata

import numpy as np
import pytest
import soundfile

from preprocess.corrections import words
from preprocess.corrections.preview import Preview
from tests.corrections.stages import record, said
from tests.corrections.support import clips, previewed, review, type_in, unfit
from tests.support import content, rows, run, tone, write

pytestmark = pytest.mark.quick
FIRST, SECOND, THIRD, FOURTH = (f"talk_{second * 1000:08d}" for second in (0, 6, 12, 18))
either_way = pytest.mark.parametrize("correct", [type_in, review])


@pytest.fixture
def corpus(tmp_path):
    return record(tmp_path / "in/talk.wav").parent


def cut(corpus, out, *more, **settings):
    talk = [f"stages.cut.{key}={x}" for key, x in {"_target_": "tests.corrections.stages.Talk", **settings}.items()]
    return run(corpus, out, *talk, "sample_rate=8000", "~stages.slice", *more, recipe="slice")


def hours(summary):
    return {x["step"]: round(x["hours"] * 3600, 3) for x in summary.funnel}


@either_way
def test_a_corrected_segment_stays_as_it_was_heard_when_a_new_cut_would_divide_it(corpus, out, correct):
    cut(corpus, out)
    correct(out, {"id": SECOND, "text": "w6 w7 eight w9 w10 w11"}, {"id": THIRD, "drop": True})
    summary = cut(corpus, out, longest=3)  # in the very run that first sees the rows
    assert list(clips(out).values()) == [
        (0, 3, "speaker1", said(0, 3)),
        (3, 6, "speaker1", said(3, 6)),
        (6, 12, "speaker2", "w6 w7 eight w9 w10 w11"),
        (18, 21, "speaker2", said(18, 21)),
        (21, 24, "speaker2", said(21, 24)),
    ]
    assert any("2 corrected clips" in x for x in summary.details)
    times = rows(out)[2]["word_times"]
    assert (times[1], times[2]["word"]) == ({"word": "w7", "start": 1.1, "end": 1.9}, "eight")
    assert 1.9 <= times[2]["start"] < times[2]["end"] <= 3.1


@either_way
def test_a_longer_segment_gives_way_and_every_second_is_accounted_for(corpus, out, correct):
    cut(corpus, out, longest=2)
    correct(out, {"id": "talk_00002000", "text": "Mended."}, {"id": "talk_00006000", "speaker": "Eve"})
    cut(corpus, out, longest=2)
    cut(corpus, out, longest=6)
    assert list(clips(out).values())[:5] == [
        (0, 2, "speaker1", said(0, 2)),
        (2, 4, "speaker1", "Mended."),
        (4, 6, "speaker1", said(4, 6)),
        (6, 8, "Eve", said(6, 8)),
        (8, 12, "speaker2", said(8, 12)),
    ]
    summary = cut(corpus, out, longest=6, min_seconds=3, skips=6)
    assert list(clips(out).values())[:2] == [(2, 4, "speaker1", "Mended."), (6, 8, "Eve", said(6, 8))]
    found = hours(summary)
    assert (found["kept"], found["in no segment, as corrected"], found["in no segment, as overlap"]) == (16, 4, 4)


@either_way
def test_splitting_joining_and_edges(corpus, out, correct):
    cut(corpus, out, longest=3)
    first = clips(out)
    correct(
        out,
        {"id": FIRST, "join": "talk_00003000"},
        {"id": SECOND, "text": "Six, seven, eight."},
        {"id": THIRD, "text": "W12, w13. W14,"},
        {"id": THIRD, "split_at": 14},
        {"id": "talk_00014000", "speaker": "speaker2"},
        {"id": "talk_00014000", "join": "talk_00015000"},
        {"id": FOURTH, "start": 18.05, "end": 21.05},
    )
    expected = {
        FIRST: (0, 6, "speaker1", said(0, 6)),
        SECOND: (6, 9, "speaker2", "Six, seven, eight."),
        "talk_00009000": (9, 12, "speaker2", said(9, 12)),
        THIRD: (12, 14, "speaker1", "W12, w13."),
        "talk_00014000": (14, 18, "speaker2", "W14, w15 w16 w17"),
        FOURTH: (18.05, 21.05, "speaker2", said(18, 21)),
        "talk_00021000": (21, 24, "speaker2", said(21, 24)),
    }
    assert previewed(out) == expected
    for longest in 3, 6:
        assert not unfit(cut(corpus, out, longest=longest))
        if longest == 6:
            del expected["talk_00021000"]
            expected["talk_00021050"] = 21.05, 24, "speaker2", said(21, 24)
        assert clips(out) == previewed(out) == expected
        assert rows(out)[0]["word_times"][4] == {"word": "w4", "start": 4.1, "end": 4.9}
    cut(corpus, out, longest=3)
    review(out, *({"undo": row.key} for row in Preview(out).in_force))
    assert previewed(out) == first


def test_an_edited_row_is_still_about_the_segment_that_it_was_typed_for(corpus, out):
    cut(corpus, out)
    for start in 8, 7:
        (out / "corrections.jsonl").unlink(missing_ok=True)
        type_in(out, {"id": SECOND, "start": start}, {"id": FOURTH, "start": 0.5})
        summary = cut(corpus, out)
        assert [span[:2] for span in clips(out).values()] == [(0, 6), (start, 12), (12, 18), (18, 24)]
        assert f"{FOURTH} lies from 18.00 to 24.00 s" in unfit(summary)


@either_way
def test_a_name_stays_with_the_voice_when_the_models_names_move(corpus, out, correct):
    cut(corpus, out)
    correct(out, {"id": FIRST, "speaker": "speaker2"}, {"rename": "speaker2", "speaker": "Bob"})
    correct(out, {"rename": "speaker1", "speaker": "Ann"})
    record(corpus / "with more.wav", 12, 300)
    for names in "[speaker1,speaker2]", "[speaker2,speaker1]":
        assert not unfit(cut(corpus, out, names=names))
        assert [x[2] for x in clips(out).values()] == ["Bob", "Bob", "Ann", "Bob", "Ann", "Bob"]
        assert previewed(out) == clips(out)
    assert "speaker2 and speaker1 are now taken for one" in unfit(cut(corpus, out, names="[one,one]"))
    assert {x[2] for x in clips(out).values()} == {"one"}


@either_way
def test_a_typed_name_follows_a_voice_whose_own_name_spells_its_accent_apart(corpus, out, correct):
    first, second = "cafe\u0301/speaker1", "cafe\u0301/speaker2"  # as from a file on a Mac
    cut(corpus, out, names=f"['{first}','{second}']")
    correct(out, {"id": THIRD, "speaker": "caf\u00e9/speaker2"})
    assert [clip[2] for clip in previewed(out).values()] == [first, second, second, second]
    cut(corpus, out, names=f"['{second}','{first}']")
    assert [clip[2] for clip in clips(out).values()] == [second, first, first, first]


def test_voices_that_are_merged_before_any_run_share_a_split(corpus, out, tmp_path):
    for folder, hertz in ("ann", 300), ("bob", 400):
        record(corpus / folder / "talk.wav", 12, hertz)
    type_in(out, {"rename": "b", "speaker": "a"})
    for made, splits in (tmp_path / "apart", 2), (out, 1):
        cut(corpus, made, "split.by=speaker", "split.valid=0.5", "split.test=0", names="[a,b]")
        assert len({row["split"] for row in rows(made)}) == splits


def test_a_corrected_segment_has_the_models_present_name(corpus, out):
    cut(corpus, out)
    review(out, {"id": FIRST, "text": "Mended."})
    cut(corpus, out, names="[speaker2,speaker1]", longest=2)
    review(out, {"id": FIRST, "end": 5.9})
    assert clips(out)[FIRST][2] == previewed(out)[FIRST][2] == "speaker2"


def test_merged_speakers_stay_merged(corpus, out):
    cut(corpus, out)
    review(out, {"rename": "speaker2", "speaker": "speaker1"}, {"rename": "speaker1", "speaker": "Ann"})
    for names in "[speaker1,speaker2]", "[speaker2,speaker1]", "[one,one]":
        assert not unfit(cut(corpus, out, names=names))
        assert {x[2] for x in clips(out).values()} == {"Ann"}


@either_way
def test_they_follow_a_renamed_recording_and_not_another_of_its_name(corpus, out, correct):
    cut(corpus, out)
    correct(out, {"id": SECOND, "text": "Mended."}, {"rename": "speaker1", "speaker": "Ann"})
    cut(corpus, out)
    shutil.move(corpus / "talk.wav", corpus / "old.wav")
    record(corpus / "talk.wav", hertz=300)
    assert not unfit(cut(corpus, out))
    assert (clips(out)["old_00006000"][3], clips(out)[SECOND][3]) == ("Mended.", said(6, 12))
    (corpus / "old.wav").unlink()
    assert "the audio of talk has changed" in unfit(cut(corpus, out))
    assert (clips(out)[FIRST][2], clips(out)[SECOND][3]) == ("speaker1", said(6, 12))


def test_one_row_vouches_for_a_recording_that_was_converted(corpus, out):
    cut(corpus, out)
    review(out, {"id": SECOND, "text": "Mended."}, {"rename": "speaker1", "speaker": "Ann"})
    write(corpus / "talk.flac", *soundfile.read(corpus / "talk.wav"))
    (corpus / "talk.wav").unlink()
    assert "2 corrections cannot" in unfit(cut(corpus, out))
    file = out / "corrections.jsonl"
    file.write_text(file.read_text().replace('"Mended."', '"Mended.", "same_speech": true'))
    assert not unfit(cut(corpus, out))
    assert (clips(out)[FIRST][2], clips(out)[SECOND][3]) == ("Ann", "Mended.")


def test_a_text_without_spaces_is_divided_and_joined_without_any():
    times = [{"word": word, "start": n, "end": n + 1} for n, word in enumerate(["今天", "天汽", "很好。"])]
    parts = [words.said_between("今天天气很好。", times, *span) for span in [(0, 2), (2, 3)]]
    assert (parts, words.joined(*parts)) == (["今天天气", "很好。"], "今天天气很好。")
    assert words.timed("Something else.", times) is None


@pytest.mark.parametrize(("first", "second"), [("你好\uff0c", "朋友。"), ("วันนี้", "ดี"), ("ខ្ញុំ", "ទៅ"), ("ကား", "လာ")])
def test_a_text_without_spaces_is_divided_only_after_a_whole_letter_and_its_marks(first, second):
    times = [{"word": word, "start": n, "end": n + 1} for n, word in enumerate([first, second])]
    assert [words.said_between(first + second, times, n, n + 1) for n in (0, 1)] == [first, second]
    assert words.joined(first, second) == first + second
    for second_of_split in 0.5, 0.7, 0.8, 1.6:
        rest = words.said_between(first + second, times, second_of_split, 2)
        assert not rest or unicodedata.category(rest[0]).startswith("L")


def test_shards_give_what_one_run_gives_and_a_whole_recording_can_be_dropped(corpus, tmp_path):
    for number in range(3):
        record(corpus / f"more{number}.wav", 12, 300 + number)
    cut(corpus, one := tmp_path / "one")
    review(one, {"id": SECOND, "split_at": 8}, {"rename": "speaker1", "speaker": "Ann"})
    type_in(one, {"id": "more0", "drop": True}, {"id": "more1_00006000", "language": "de"})
    cut(corpus, one, longest=6)
    for index in 1, 0:
        named = f"corpus.corrections={one / 'corrections.jsonl'}"
        cut(corpus, tmp_path / "two", named, "shard.count=2", f"shard.index={index}")
    assert content(tmp_path / "two") == content(one)
    assert (len(clips(one)), "more0_00000000" in clips(one)) == (9, False)


def test_slices_whose_audio_is_trimmed_are_known_by_their_cut(tmp_path, out):
    write(tmp_path / "in/talk.wav", np.concatenate([tone(200, 2.5), np.zeros(22050), tone(300, 2.5)]))
    settings = "stages.audio._target_=preprocess.stages.Audio", "stages.audio.trim=true", "stages.slice.margin=0.4"
    run(tmp_path / "in", out, *settings, recipe="slice")
    before = clips(out)
    first, second = before
    assert previewed(out)[second][0] < before[second][0] - 0.1
    type_in(out, {"id": second, "text": "Hello."})
    summary = run(tmp_path / "in", out, *settings, recipe="slice")
    assert (summary.done, clips(out)) == (0, {first: before[first], second: (*before[second][:3], "Hello.")})


@either_way
def test_a_join_across_two_speakers_does_not_confuse_their_voices(corpus, out, correct):
    cut(corpus, out)
    correct(out, {"rename": "speaker2", "speaker": "Bob"}, {"id": FIRST, "join": SECOND}, {"id": FIRST, "join": THIRD})
    cut(corpus, out)
    assert previewed(out) == clips(out)
    correct(out, {"rename": "speaker1", "speaker": "Ann"})  # the middle of her only clip is Bob's speech
    shown = previewed(out)
    assert not unfit(cut(corpus, out))
    assert shown == clips(out) == previewed(out)
    assert [x[2] for x in shown.values()] == ["Ann", "Bob"]


def test_a_join_that_is_undone_gives_back_the_models_present_names(corpus, out):
    cut(corpus, out)
    join = review(out, {"id": FIRST, "join": SECOND})
    cut(corpus, out, names="[speaker2,speaker1]")
    review(out, {"undo": join.key})
    shown = previewed(out)
    cut(corpus, out, names="[speaker2,speaker1]")
    assert shown == clips(out)


def test_a_kept_segment_is_still_kept_once_it_is_joined_to_another(corpus, out):
    cut(corpus, out)
    review(out, {"id": SECOND, "keep": True}, {"id": FIRST, "join": SECOND})
    cut(corpus, out, "keep.max.duration=7")
    assert clips(out)[FIRST] == (0, 12, "speaker1", said(0, 12))


def test_typed_rows_can_split_a_part_that_no_run_has_made_yet(corpus, out):
    cut(corpus, out)
    type_in(out, {"id": SECOND, "split_at": 8}, {"id": "talk_00008000", "split_at": 10})
    assert not unfit(cut(corpus, out))
    assert [x[3] for x in clips(out).values()][1:4] == [said(6, 8), said(8, 10), said(10, 12)]


def test_a_speaker_who_keeps_their_name_in_a_sheet_is_not_called_unknown(corpus, out):
    cut(corpus, out)
    type_in(out, {"rename": "speaker1", "speaker": "speaker1"})
    assert not unfit(cut(corpus, out))
