import json
import re
from collections import Counter

import numpy as np
import pytest
from scipy.signal import firwin, resample_poly

from benchmarks.planted import audited, plant
from preprocess import load_audio
from tests.support import NO_SSL, SAMPLE, load, redone, rows, run, stamps, tone, write


def findings(out):
    run(None, out, "action=report", recipe=None)
    return rows(out, "audit.jsonl")


@pytest.mark.xdist_group("voices")
def test_planted_faults_are_found_and_little_else(data, ge2e, voices, tmp_path):
    planted = plant(data / "librispeech", tmp_path / "in")
    assert set(Counter(check for check, _ in planted).values()) == {5}
    found = {(x["check"], x.get("id", x.get("speaker"))) for x in audited(tmp_path / "in", voices)[0]}
    assert len(planted & found) >= 0.9 * len(planted) == 31.5
    touched = {name for _, name in planted} | {name.replace("copy", "1") for _, name in planted}
    assert len({name for _, name in found if name not in touched and not name.startswith("moved")}) < 0.03 * 114


def test_a_stranger_is_found_where_there_is_no_other_speaker(data, tmp_path, out, ge2e):
    for path in sorted((data / "ljspeech/wavs").iterdir())[:8]:
        write(tmp_path / f"in/{path.stem}.wav", load_audio(path))
    write(tmp_path / "in/stranger.wav", load_audio(SAMPLE / "austen/0870.flac", sample_rate=22050))
    run(tmp_path / "in", out, "stages.ssl.output=null", "~stages.pitch")
    assert [x["id"] for x in findings(out) if x["check"] == "speaker_outlier"] == ["stranger"]


@pytest.mark.parametrize("hertz", [55, 1200, 1800])
def test_a_voice_outside_the_range_gets_a_range_that_fits(tmp_path, hertz):
    write(tmp_path / "in/odd/a.wav", tone(hertz, 2))
    write(tmp_path / "in/usual/a.wav", tone(200, 2))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL)
    (finding,) = [x for x in findings(out) if x["check"] == "pitch_range"]
    assert finding["speaker"] == "odd"
    run(tmp_path / "in", out, NO_SSL, *re.findall(r"stages\.\S+", finding["message"]))
    assert np.median(load(out, "pitch", "odd/a")) == pytest.approx(hertz, rel=0.01)
    assert not [x for x in findings(out) if x["check"] == "pitch_range"]


def test_findings_feed_back_with_no_feature_redone(tmp_path):
    for name in ("train/a.flac", "test/b.flac"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        (tmp_path / "in" / name).write_bytes((SAMPLE / "austen/0880.flac").read_bytes())
    write(tmp_path / "in/train/mute.wav", np.zeros(9000))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL)
    found = findings(out)
    assert [(x["id"], x["check"]) for x in found] == [
        ("test/b", "duplicate"),
        ("train/a", "duplicate"),
        ("train/mute", "silence"),
    ]
    assert "which is in test, not train" in found[1]["message"]
    before = stamps(out)
    run(tmp_path / "in", out, NO_SSL, f"corpus.exclude={out}/audit.jsonl")
    assert ([row["id"] for row in rows(out)], redone(out, before)) == (["test/b"], set())


def test_softly_recorded_speech_is_no_silence_and_is_told_the_setting_that_mends_it(tmp_path, out):
    speech = load_audio(SAMPLE / "austen/0870.flac", sample_rate=22050)
    write(tmp_path / "in/soft.wav", 0.005 * speech / np.abs(speech).max())
    write(tmp_path / "in/hiss.wav", np.random.default_rng(0).normal(0, 0.001, 44100))
    run(tmp_path / "in", out, NO_SSL, "~stages.pitch")
    found = {x["id"]: x for x in findings(out) if x["check"] in ("silence", "loudness")}
    kinds = {clip: (x["check"], x.get("keep", False)) for clip, x in found.items()}
    assert kinds == {"soft": ("loudness", True), "hiss": ("silence", False)}
    (setting,) = re.findall(r"stages\.\S+=\w+", found["soft"]["message"])
    run(tmp_path / "in", out, NO_SSL, "~stages.pitch", setting)
    assert np.abs(load_audio(out / "audio/soft.wav")).max() > 0.1
    assert [x["id"] for x in findings(out) if x["check"] in ("silence", "loudness")] == ["hiss"]


def test_captions_of_one_clip_are_neither_duplicates_nor_slow_speech(tmp_path):
    (tmp_path / "all.csv").write_text(f"path,caption_1,caption_2\n{SAMPLE}/austen/0870.flac,a man,someone reads\n")
    run(tmp_path / "all.csv", tmp_path / "out", recipe="tta")
    assert findings(tmp_path / "out") == []


def duplicates_in(corpus, out):
    run(corpus, out, "sample_rate=16000", recipe="vocoder")
    return {x["id"]: x.get("keep", False) for x in findings(out) if x["check"] == "duplicate"}


def test_different_notes_of_one_length_are_no_duplicates_and_their_copies_are(tmp_path):
    generator, time = np.random.default_rng(0), np.arange(8000) / 16000
    for n in range(200):
        hertz = 220 * 2 ** (n % 25 / 12)  # each pitch comes eight times, in another timbre
        partials = (generator.uniform(0.1, 1) / k * np.sin(k * 2 * np.pi * hertz * time) for k in range(1, 5))
        note = 0.3 * sum(partials) * np.exp(-generator.uniform(6, 7) * time)
        write(tmp_path / f"in/{n}.wav", note, 16000)
    assert duplicates_in(tmp_path / "in", tmp_path / "out") == {}
    write(tmp_path / "in/softer.flac", note / 2, 16000)
    assert duplicates_in(tmp_path / "in", tmp_path / "out").keys() == {"199", "softer"}


def test_short_cuts_of_speech_are_no_duplicates_nor_are_sentences_that_differ_in_a_word(tmp_path):
    speech = np.concatenate([load_audio(path) for path in sorted(SAMPLE.glob("*/*.flac"))])
    for n, cut in enumerate(speech[: len(speech) // 2400 * 2400].reshape(-1, 2400)):
        write(tmp_path / f"in/{n}.wav", cut, 16000)
    sentence = load_audio(SAMPLE / "austen/0870.flac")
    write(tmp_path / "in/sentence.wav", sentence, 16000)
    word = int(np.abs(sentence).argmax()) + np.arange(-4000, 4000)
    sentence[word] *= np.repeat(np.random.default_rng(0).choice([-1, 1], 100), 80)  # other sound at the same level
    write(tmp_path / "in/other word.wav", sentence, 16000)
    assert duplicates_in(tmp_path / "in", tmp_path / "out") == {}


@pytest.mark.parametrize(("seconds", "suffix", "texts"), [(1, "wav", False), (6, "wav", False), (6, "mp3", True)])
def test_other_words_under_the_same_music_are_no_duplicates(data, tmp_path, seconds, suffix, texts):
    music = load_audio(data / "music/Kevin_MacLeod_-_Vibe_Ace.ogg", sample_rate=16000, offset=5, duration=6)
    speech = np.concatenate([load_audio(path) for path in sorted(SAMPLE.glob("austen/*.flac"))])
    for n in range(3):
        voice = np.zeros_like(music)
        voice[-seconds * 16000 :] = speech[n * 110_000 + 8000 :][: seconds * 16000]
        path = write(tmp_path / f"in/{n}.{suffix}", music / 2 + voice * music.std() / speech.std() / 8, 16000)
        if texts:
            path.with_suffix(".txt").write_text(f"sentence {n}")
    assert duplicates_in(tmp_path / "in", tmp_path / "out") == {}


@pytest.mark.parametrize("worse", ["clipped", "lossy", "narrow", "noisy", "quiet"])
def test_the_best_copy_stays_when_the_report_is_followed(tmp_path, worse):
    speech = load_audio(SAMPLE / "austen/0880.flac")
    write(tmp_path / "in/train/good.flac", speech, 16000)
    if worse == "clipped":
        write(tmp_path / "in/test/bad.wav", np.clip(speech / np.quantile(np.abs(speech), 0.99), -1, 1), 16000)
    elif worse == "noisy":
        write(tmp_path / "in/test/bad.wav", speech + np.random.default_rng(0).normal(0, 0.004, len(speech)), 16000)
    elif worse == "quiet":
        write(tmp_path / "in/test/bad.wav", speech / 10, 16000)
    elif worse == "lossy":
        write(tmp_path / "in/test/bad.mp3", speech, 16000)
    else:
        write(tmp_path / "in/test/bad.wav", load_audio(SAMPLE / "austen/0880.flac", sample_rate=10000), 10000)
    out = tmp_path / "out"
    assert duplicates_in(tmp_path / "in", out) == {"train/good": True, "test/bad": False}
    run(tmp_path / "in", out, "sample_rate=16000", f"corpus.exclude={out}/audit.jsonl", recipe="vocoder")
    assert [row["id"] for row in rows(out)] == ["train/good"]


def test_an_original_stays_though_it_is_flagged_and_its_copy_is_not(tmp_path):
    original = write(tmp_path / "in/original.flac", load_audio(SAMPLE / "austen/0880.flac"), 16000)
    wider = resample_poly(load_audio(original), 3, 1, window=firwin(31, 1 / 3))  # its short filter lets images through
    write(tmp_path / "in/copy.mp3", wider, 48000)
    run(tmp_path / "in", out := tmp_path / "out", recipe="vocoder")
    assert [x["id"] for x in findings(out) if x["check"] == "bandwidth"] == ["original"]
    run(tmp_path / "in", out, f"corpus.exclude={out}/audit.jsonl", recipe="vocoder")
    assert [row["id"] for row in rows(out)] == ["original"]


def test_one_piece_of_music_in_three_codecs_is_one(data, tmp_path):
    found = duplicates_in(data / "music/transcoded", tmp_path / "out")
    assert sorted(found.values()) == [False, False, True]


def test_the_report_says_where_the_gate_would_move_a_speakers_statistics(tmp_path, out):
    hum = np.concatenate([tone(250, 3), tone(70, 2, level=0.004)])
    write(tmp_path / "in/hum/a.wav", hum)
    write(tmp_path / "in/clean/a.wav", tone(250, 3))
    run(tmp_path / "in", out, NO_SSL, "stages.pitch.gate=false")
    (finding,) = [x for x in findings(out) if x["check"] == "false_voicing"]
    assert finding["speaker"] == "hum"
    told = list(map(float, re.search(r"about (\d+) ± \d+ Hz to (\d+) ±", finding["message"]).groups()))
    means = [json.loads((out / "stats.json").read_text())["speakers"]["hum"]["pitch"]["mean"]]
    run(tmp_path / "in", out, NO_SSL, *re.findall(r"stages\.\S+", finding["message"]))
    means.append(json.loads((out / "stats.json").read_text())["speakers"]["hum"]["pitch"]["mean"])
    assert told == pytest.approx(means, abs=2)
    assert means == pytest.approx([(3 * 250 + 2 * 70) / 5, 250], rel=0.02)
    assert not [x for x in findings(out) if x["check"] == "false_voicing"]


def test_svc_warns_of_a_mix_and_not_of_a_voice_alone(data, tmp_path, out):
    voice = load_audio(data / "pitch/vocadito/Audio/vocadito_1.flac", sample_rate=24000)
    band = load_audio(data / "music/Kevin_MacLeod_-_Vibe_Ace.ogg", sample_rate=24000, offset=20, duration=8)
    for n in range(4):
        write(tmp_path / f"in/alone{n}.wav", voice[n * 192000 :][:192000], 24000)
    write(tmp_path / "in/joined.wav", voice[96000:288000] + band * voice.std() / band.std() / 2, 24000)
    song = load_audio(data / "music/Fantasma_-_Los_Rombos.mp3", sample_rate=24000, offset=60, duration=8)
    write(tmp_path / "in/song.wav", song / 2, 24000)
    run(tmp_path / "in", out, "~stages.whisper", "~stages.content", "~stages.solo", recipe="svc")
    assert {x["id"] for x in findings(out) if x["check"] == "accompaniment"} == {"joined", "song"}
    run(tmp_path / "in", speech := tmp_path / "speech", NO_SSL)
    assert not [x for x in findings(speech) if x["check"] == "accompaniment"]


def test_a_wrong_transcript_and_a_noisy_clip_are_findings_once_their_stages_run(tmp_path, out, whisper):
    for name in ("0880", "0930"):
        write(tmp_path / f"in/{name}.wav", load_audio(SAMPLE / f"austen/{name}.flac"), 16000)
        (tmp_path / f"in/{name}.txt").write_text((SAMPLE / "austen/0930.txt").read_text())
    speech = load_audio(SAMPLE / "austen/0920.flac")
    write(tmp_path / "in/hiss.wav", speech + np.random.default_rng(0).normal(0, speech.std() / 2, len(speech)), 16000)
    run(tmp_path / "in", out, recipe="vocoder")
    findings(out)
    settings = re.findall(r"add (stages\.\w+\._target_=[\w.]+)", (out / "report.html").read_text())
    run(tmp_path / "in", out, *settings, f"stages.check.model={whisper}", recipe="vocoder")
    found = {x["check"]: x for x in findings(out) if x["check"] in ("wrong_text", "noise")}
    assert {check: x["id"] for check, x in found.items()} == {"wrong_text": "0880", "noise": "hiss"}
    assert "young man" in found["wrong_text"]["message"]
