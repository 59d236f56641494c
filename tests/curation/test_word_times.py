"""Cuts and word times on real recordings, with the smallest Whisper."""

import numpy as np
import pytest

from preprocess import load_audio
from preprocess.errors import RunError
from preprocess.models.recognition.recognizer import Recognizer
from tests import timed_words
from tests.support import SAMPLE, rejects, rows, run, write


def curate(corpus, out, whisper, *overrides):
    settings = f"stages.transcribe.model={whisper}", "language=en", *timed_words.ONLY_WORDS
    return run(corpus, out, *settings, *overrides, recipe="curate")


def test_every_cut_is_at_punctuation_and_a_new_limit_runs_no_model(data, tmp_path, out, whisper, monkeypatch):
    text = timed_words.ljspeech_chapter(data, tmp_path / "in", 8)
    curate(tmp_path / "in", out, whisper, "stages.cut.max_seconds=15")
    assert " ".join(row["text"] for row in rows(out)) == text
    assert all(row["duration"] <= 15 and timed_words.ends_at_punctuation(row) for row in rows(out))
    assert all(0 <= row["text_error"] < 0.2 for row in rows(out))
    monkeypatch.setattr(Recognizer, "__init__", None)
    curate(tmp_path / "in", out, whisper, "stages.cut.max_seconds=30")
    assert len(rows(out)) == 3 and all(row["text"].endswith(".") for row in rows(out))


def test_word_times_are_near_timits_and_the_models_own_text_is_not_checked(data, tmp_path, out, whisper):
    truth = timed_words.timit_talks(data, tmp_path / "in", 2)
    summary = curate(tmp_path / "in", out, whisper)
    errors, share = timed_words.time_errors(truth, rows(out))
    assert np.abs(errors).mean() < 60 and share > 0.75  # Whisper small has 37 ms
    assert {row["text_error"] for row in rows(out)} == {None}
    assert "since there is no text of yours to compare with Whisper's." in " ".join(summary.details)
    hours = {x["step"]: x["hours"] for x in summary.funnel}
    assert not any("text_error" in step for step in hours)
    lost = sum(x for step, x in hours.items() if step.startswith("in no segment"))
    assert 3600 * (hours["cut by stages.cut"] + lost) == pytest.approx(3600 * hours["found"], abs=0.02)


@pytest.mark.parametrize("recipe", ["curate", "vocoder"])
def test_a_soft_sentence_after_a_loud_one_is_in_the_text(tmp_path, out, whisper, recipe):
    loud, soft = (load_audio(SAMPLE / f"austen/{name}.flac") for name in ("0870", "0920"))
    write(tmp_path / "in/talk.wav", np.concatenate([loud, np.zeros(9600), soft / 25]), 16000)
    if recipe == "curate":
        curate(tmp_path / "in", out, whisper)
    else:
        stage = "stages.hear._target_=preprocess.stages.Transcribe", f"stages.hear.model={whisper}", "~stages.mel"
        run(tmp_path / "in", out, *stage, recipe=recipe)
    assert "respectable" in " ".join(row["text"] for row in rows(out))


def test_a_prompt_gives_a_spelling(tmp_path, out, whisper):
    write(tmp_path / "in/talk.wav", load_audio(SAMPLE / "austen/0870.flac"), 16000)
    curate(tmp_path / "in", out, whisper)
    assert "Jon Dashwoode" not in rows(out)[0]["text"]
    curate(tmp_path / "in", out, whisper, "stages.transcribe.prompt='This is about Mr. Jon Dashwoode.'")
    assert "Jon Dashwoode" in rows(out)[0]["text"]


def test_silence_gets_no_text_from_a_model_that_never_says_so(tmp_path, out, whisper, monkeypatch):
    listen = Recognizer.listen

    def never_silent(*arguments, **options):
        heard = listen(*arguments, **options)
        for one in heard:
            one.no_speech = 1e-10
        return heard

    monkeypatch.setattr(Recognizer, "listen", never_silent)
    write(tmp_path / "in/silence.wav", np.zeros(32000), 16000)
    write(tmp_path / "in/speech.wav", load_audio(SAMPLE / "austen/0880.flac"), 16000)
    stage = "stages.hear._target_=preprocess.stages.Transcribe", f"stages.hear.model={whisper}", "~stages.mel"
    run(tmp_path / "in", out, *stage, recipe="vocoder")
    assert {clip: x["reason"] for clip, x in rejects(out).items()} == {"silence": "no_speech"}


def test_quality_does_not_depend_on_level(tmp_path, out):
    samples = load_audio(SAMPLE / "austen/0870.flac")
    write(tmp_path / "in/plain.wav", samples, 16000)
    write(tmp_path / "in/quiet.wav", samples / 30, 16000, subtype="FLOAT")
    run(tmp_path / "in", out, "stages.quality._target_=preprocess.stages.Quality", "~stages.mel", recipe="vocoder")
    plain, quiet = (row["dnsmos"] for row in rows(out))
    assert quiet == pytest.approx(plain, abs=0.02) and plain > 2.8


def test_the_default_rules_keep_a_real_room_and_leave_out_speech_under_music_or_noise(data, tmp_path, out):
    room = load_audio(data / "conversation/ES2002a.flac", offset=240.5, duration=9)
    samples = load_audio(SAMPLE / "austen/0870.flac")
    music = load_audio(data / "music/Kevin_MacLeod_-_Vibe_Ace.ogg", sample_rate=16000, offset=10)[: len(samples)]
    write(tmp_path / "in/room.wav", room, 16000)
    for name, other in (("music", music), ("noise", np.random.default_rng(0).normal(size=len(samples)))):
        write(tmp_path / f"in/{name}.wav", (samples + other * samples.std() / other.std() / 2) / 2, 16000)
    without = [f"~stages.{name}" for name in ("speakers", "transcribe", "check", "rate")]
    run(tmp_path / "in", out, *without, recipe="curate")
    assert {row["id"].partition("_")[0] for row in rows(out)} == {"room"}
    assert {x["reason"] for x in rejects(out).values()} == {"filtered"}


def test_subtitles_that_hold_a_whole_talk_in_one_short_cue_give_only_their_words(tmp_path, out, whisper):
    paths = [SAMPLE / f"austen/{name}.flac" for name in ("0870", "0890")]
    write(tmp_path / "in/talk.wav", np.concatenate([load_audio(path) for path in paths]), 16000)
    text = " ".join(path.with_suffix(".txt").read_text().strip() for path in paths)
    (tmp_path / "in/talk.srt").write_text(f"1\n00:00:00,000 --> 00:00:02,000\n{text}\n")
    curate(tmp_path / "in", out, whisper)
    assert " ".join(row["text"] for row in rows(out)) == text
    assert sum(row["duration"] for row in rows(out)) > 11


def test_a_run_that_was_stopped_hears_only_the_windows_that_it_had_not_finished(data, tmp_path, whisper, monkeypatch):
    timed_words.ljspeech_chapter(data, tmp_path / "in", 8)
    listen, heard = Recognizer.listen, []

    def stopped_once(self, clips, *arguments, **options):
        heard.extend(map(len, clips))
        if len(heard) == 2:
            raise RunError("The machine is gone.")
        return listen(self, clips, *arguments, **options)

    monkeypatch.setattr(Recognizer, "listen", stopped_once)
    with pytest.raises(RunError, match="is gone"):
        curate(tmp_path / "in", tmp_path / "out", whisper, "stages.transcribe.batch_seconds=30")
    curate(tmp_path / "in", tmp_path / "out", whisper, "stages.transcribe.batch_seconds=30")
    assert heard.count(heard[0]) == 1 and heard[1] in heard[2:]
    assert " ".join(row["text"] for row in rows(tmp_path / "out")) == (tmp_path / "in/chapter.txt").read_text()
