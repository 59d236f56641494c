"""The voice recipe, on sittings, dialogues and short clips that are put together from real readers."""

import re
import shutil

import numpy as np
import pytest
import soundfile
from scipy import signal

from preprocess import PreprocessError, load_audio
from tests import high_pass
from tests.curation.test_curate import ONLY_CUTS
from tests.support import SAMPLE, rejects, rows, run, write

RATE = 16000


@pytest.fixture(scope="module")
def model(whisper, speaker_models):
    return f"stages.transcribe.model={whisper}"


def loudness(path):
    """By ITU-R BS.1770, with the filters that it gives for 48 kHz."""
    shelf = [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585]
    weighted = signal.sosfilt(
        [shelf, [1, -2, 1, 1, -1.99004745483398, 0.99007225036621]], load_audio(path, sample_rate=48000)
    )
    blocks = np.lib.stride_tricks.sliding_window_view(weighted**2, 19200)[::4800].mean(1)
    blocks = blocks[blocks > 10 ** (-69.309 / 10)]
    return 10 * np.log10(blocks[blocks > blocks.mean() / 10].mean()) - 0.691


def test_two_sittings_become_a_piper_folder_of_one_speaker(data, model, tmp_path, out):
    def sitting(numbers, rate):
        clips = (load_audio(data / f"ljspeech/wavs/LJ001-{n:04}.wav", sample_rate=rate) for n in numbers)
        return np.concatenate([np.pad(clip, (0, rate // 4)) for clip in clips]) * 0.9

    first, second = sitting((6, 7, 8), 44100), sitting((23, 24), RATE)  # each says a year
    thin = signal.sosfilt(signal.butter(2, 300, "high", fs=RATE, output="sos"), second)
    write(tmp_path / "me/1/take.wav", first, 44100)
    write(tmp_path / "me/2/take.flac", thin * second.std() / thin.std() / 4, RATE)
    piper = tmp_path / "piper"
    run(tmp_path / "me", out, model, "export.format=piper", f"export.path={piper}", recipe="voice")
    assert len({row["speaker"] for row in rows(out)}) == 1
    assert len({row["source"] for row in rows(out)}) == 2
    assert any(re.search(r"\d", row["text"]) for row in rows(out))
    lines = [line.split("|") for file in piper.glob("*.csv") for line in file.read_text().splitlines()]
    assert not any(re.search(r"\d", text) for _, text in lines)
    files = [piper / "wavs" / name for name, _ in lines]
    assert {soundfile.info(file).samplerate for file in files} == {22050}
    assert [loudness(file) for file in files] == pytest.approx([-23] * len(files), abs=0.3)
    assert max(np.abs(load_audio(file)).max() for file in files) <= 0.96
    seconds = [soundfile.info(file).duration for file in files]
    assert max(seconds) <= 15
    assert sum(seconds) > 0.8 * (len(first) / 44100 + len(second) / RATE)


def test_no_sitting_is_held_out_whole(speaker_models, tmp_path, out):
    clips = [load_audio(path, sample_rate=RATE) for path in sorted(SAMPLE.glob("austen/*.flac"))]
    for number in range(3):
        said = [np.pad(clip, (0, 2 * RATE)) for clip in clips[number : number + 2]]
        write(tmp_path / f"in/{number}.wav", np.concatenate(said), RATE)
    run(tmp_path / "in", out, *ONLY_CUTS, "~stages.solo", recipe="voice")
    assert len({row["source"] for row in rows(out) if row["split"] == "train"}) == 3


def test_a_dialogue_gives_the_main_voice_or_that_of_a_sample(data, speaker_models, tmp_path, out):
    clips = {name: sorted(data.glob(f"librispeech/*/{name}/*/*.flac")) for name in ("19", "32", "460")}
    turns = [("19", 2), ("32", 0), ("19", 1), ("32", 1), ("19", 3)]  # of two women
    said = [load_audio(clips[name][number], duration=8) for name, number in turns]
    write(tmp_path / "in/talk.wav", np.concatenate(said), RATE)
    who = np.repeat([name for name, _ in turns], list(map(len, said)))

    def kept(*settings):
        summary = run(tmp_path / "in", out, *ONLY_CUTS, "~stages.solo", *settings, recipe="voice")
        assert 3600 * next(x["hours"] for x in summary.funnel if x["step"] == "in no segment, as guest") > 12
        return np.concatenate([who[round(x["offset"] * RATE) :][: round(x["duration"] * RATE)] for x in rows(out)])

    sample = write(tmp_path / "her, alone.wav", load_audio(clips["32"][5], duration=5), RATE)
    for name, settings in ("19", ()), ("32", (f"stages.voice.sample={sample}",)):
        found = kept(*settings)
        assert np.mean(found == name) > 0.95
        assert len(found) > 0.7 * np.sum(who == name)
    for samples, message in (load_audio(clips["460"][0]), "No recording has the voice"), (np.zeros(RATE), "a second"):
        with pytest.raises(PreprocessError, match=message):
            kept(f"stages.voice.sample={write(sample, samples, RATE)}")
    with pytest.raises(PreprocessError, match="is no file"):
        kept("stages.voice.sample=absent.wav")


def test_short_clips_keep_their_texts_as_they_are_and_a_guests_is_left_out(model, tmp_path, out):
    texts = {"0880": "He was not an ill-disposed young man, Siobhán.", "0930": "He might even have been made amiable!"}
    for name, text in texts.items():
        write(tmp_path / f"in/{name}.wav", load_audio(SAMPLE / f"austen/{name}.flac"), RATE)
        (tmp_path / f"in/{name}.txt").write_text(text)
    shutil.copy(SAMPLE / "cards/005.flac", tmp_path / "in")
    run(tmp_path / "in", out, model, recipe="voice")
    assert [(row["text"], row["text_origin"]) for row in rows(out)] == [(text, "corpus") for text in texts.values()]
    assert [(name, row["reason"]) for name, row in rejects(out).items()] == [("005", "guest")]


def test_speech_under_a_bass_is_left_out_unless_a_separator_is_in_front(data, model, tmp_path, out):
    speech = np.concatenate([load_audio(data / f"ljspeech/wavs/LJ001-000{n}.wav", sample_rate=RATE) for n in (1, 2, 3)])
    corpus = write(tmp_path / "in/talk.wav", high_pass.with_bass(speech, RATE), RATE).parent
    with pytest.raises(PreprocessError, match="has accompaniment"):
        run(corpus, out, model, recipe="voice")
    run(corpus, out, model, high_pass.SETTING, recipe="voice")
    assert sum(row["duration"] for row in rows(out)) > 0.9 * len(speech) / RATE
    for row in rows(out):
        hertz, power = signal.welch(load_audio(out / f"audio/{row['id']}.wav"), 24000, nperseg=4096)
        assert power[hertz < 90].sum() < power.sum() / 1000


def test_a_lossy_files_clipping_is_found_although_its_loudness_is_set(tmp_path, out):
    clipped = write(tmp_path / "loud.mp3", (12 * load_audio(SAMPLE / "austen/0880.flac")).clip(-1, 1), RATE)
    run(
        clipped,
        out,
        "stages.quality._target_=preprocess.stages.Quality",
        "stages.audio.normalize=loudness",
        recipe="vocoder",
    )
    assert rows(out)[0]["clipping"] > 0.01
