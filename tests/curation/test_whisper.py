"""Whisper's words beside those of transformers, and the stages that use them in any recipe."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from preprocess import Extractor, PreprocessError, load_audio
from preprocess.models.checkpoint import locate
from preprocess.models.recognition import recognizer
from preprocess.models.recognition.conversion import converted
from preprocess.models.recognition.heard import Heard, HeardWord
from preprocess.models.recognition.loops import ends_in_loop
from preprocess.models.recognition.recognizer import Recognizer
from preprocess.models.recognition.spectrogram import log_mel
from preprocess.models.recognition.whisper_vocabulary import FILES
from tests.support import SAMPLE, rejects, rows, run, write
from tests.talks import word_errors


def stage(kind, whisper):
    return f"stages.check._target_=preprocess.stages.{kind}", f"stages.check.model={whisper}", "~stages.mel"


def hola(language):
    return Heard(language, 0.0, words=[HeardWord(" hola", 0.0, 0.5, 0.0, 1)])


@pytest.mark.long
def test_a_batch_gives_the_words_that_transformers_gives_for_each_clip(whisper):
    clips = [load_audio(path) for path in sorted(SAMPLE.glob("*/*.flac"))[1::2]]
    processor = transformers.WhisperProcessor.from_pretrained(whisper)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(whisper)
    mels = (processor(x, sampling_rate=16000, return_tensors="pt").input_features for x in clips)
    expected = [processor.decode(model.generate(x, language="en")[0], skip_special_tokens=True).strip() for x in mels]
    checkpoint = locate(whisper, also=FILES)
    heard = Recognizer(checkpoint, "cpu", "float32").listen(clips, [None, "en", None, "en", "en"])
    assert [(x.text, x.language) for x in heard] == [(text, "en") for text in expected]
    assert ["".join(word.text for word in x.words).strip() for x in heard] == expected
    rounded = Recognizer(checkpoint, "cpu", "auto").listen(clips[:1], ["en"])
    assert word_errors(expected[0], rounded[0].text)[0] <= 1
    mel = processor(clips[0], sampling_rate=16000).input_features[0]
    np.testing.assert_allclose(log_mel(clips[0], 80), mel, atol=1e-4)
    opening = torch.tensor([[50258, 50259, 50359, 50363, *heard[0].tokens]])
    with torch.no_grad():
        logits = model(torch.tensor(mel[None]), decoder_input_ids=opening).logits[0, 3:]
    barred = model.generation_config
    logits[:, barred.suppress_tokens] = logits[0, barred.begin_suppress_tokens] = logits[:, 50258:50364] = -np.inf
    np.testing.assert_allclose(np.exp(heard[0].scores), logits.softmax(1).amax(1), atol=0.005)


def test_in_int8_a_result_depends_on_neither_batch_mates_nor_cores_nor_the_first_limit(whisper, monkeypatch):
    clips = [load_audio(SAMPLE / name) for name in ("austen/0870.flac", "cards/001.flac", "austen/0880.flac")]
    checkpoint = locate(whisper, also=FILES)
    together = Recognizer(checkpoint, "cpu", "int8").listen(clips, [None] * 3)
    monkeypatch.setattr(recognizer, "_SPARE_TOKENS", 2)
    monkeypatch.setattr(recognizer, "_USUAL_TOKENS_A_SECOND", 0)
    model = Recognizer(checkpoint, "cpu", "int8", cores=4)
    assert together == [model.listen([clip], [None])[0] for clip in clips]
    assert all(x.words for x in together)


def test_a_text_may_fill_all_the_room_that_a_prompt_leaves(whisper):
    clip = np.concatenate([load_audio(path) for path in sorted(SAMPLE.glob("austen/*.flac"))])
    model = Recognizer(locate(whisper, also=FILES), "cpu", "int8")
    (heard,) = model.listen([clip], ["en"], " ".join(["a"] * 440))
    assert heard.is_unfinished and len(heard.tokens) == 448 - 440 - 5


@pytest.mark.long
def test_a_bare_folder_is_converted_once_by_two_at_a_time_over_what_a_kill_left(whisper, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "model").mkdir()
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (tmp_path / "model" / name).symlink_to(Path(locate(whisper, also=FILES).folder, name))
    checkpoint = locate(str(tmp_path / "model"))
    (tmp_path / "cache").touch()
    with pytest.raises(PreprocessError, match=r"cannot be written.*XDG_CACHE_HOME"):
        converted(checkpoint, "int8")
    (tmp_path / "cache").unlink()
    with ThreadPoolExecutor(2) as pool:
        (folder,) = set(pool.map(converted, [checkpoint] * 2, ["int8"] * 2))
    (folder / "model.bin").write_bytes(b"torn")
    with pytest.raises(PreprocessError, match=f"{folder} is damaged, delete"):
        Recognizer(checkpoint, "cpu", "int8")
    folder.rename(folder.with_suffix(".unfinished"))
    (heard,) = Recognizer(checkpoint, "cpu", "int8").listen([load_audio(SAMPLE / "austen/0870.flac")], [None])
    assert heard.language == "en" and "consider" in heard.text
    assert [x for x in folder.parent.iterdir() if x.is_dir()] == [folder]


def test_a_precision_that_the_device_lacks_is_refused(whisper):
    with pytest.raises(PreprocessError, match=r"cannot run in float16 on cpu.*precision=auto"):
        Recognizer(locate(whisper, also=FILES), "cpu", "float16")


def test_loops_are_told_from_repeated_words():
    assert ends_in_loop([9, 8, *[1, 2, 3] * 11]) and ends_in_loop([*range(12)] * 4)
    assert not ends_in_loop([1, 2] * 6) and not ends_in_loop([*range(12)] * 3)


def test_wrong_transcripts_are_left_out_and_a_correction_does_not_listen_again(tmp_path, out, whisper, monkeypatch):
    corpus = shutil.copytree(SAMPLE / "austen", tmp_path / "in")
    right = (corpus / "0880.txt").read_text()
    shutil.copy(corpus / "0930.txt", corpus / "0880.txt")
    settings = *stage("Transcript", whisper), "keep.max.text_error=0.4"
    run(corpus, out, *settings, recipe="vocoder")
    assert {clip: x["row"]["text_error"] > 0.6 for clip, x in rejects(out).items()} == {"0880": True}
    found = Extractor.from_directory(out, features=["text_error"])(corpus / "0880.flac", fields={"text": right})
    (corpus / "0880.txt").write_text(right)
    monkeypatch.setattr(Recognizer, "listen", None)
    assert run(corpus, out, *settings, recipe="vocoder").done == 1
    assert rows(out)[1]["text_error"] == found["text_error"] < 0.2
    assert not rejects(out)


def test_given_text_stays_and_nothing_is_made_up_over_silence_or_noise(tmp_path, out, whisper):
    paths, noise = sorted(SAMPLE.glob("austen/*.flac")), np.random.default_rng(0).normal(0, 0.1, 80_000)
    parts = [x for path in [*paths, *paths[::-2]] for x in (load_audio(path), np.zeros(4000, np.float32))]
    listed = [
        {"path": write(tmp_path / "long.wav", np.concatenate(parts), 16000)},
        {"path": paths[1], "text": "Our own words.", "language": "en-GB"},
        {"path": write(tmp_path / "silence.wav", 0 * noise, 16000)},
        {"path": write(tmp_path / "noise.wav", noise, 16000)},
    ]
    (tmp_path / "all.jsonl").write_text("\n".join(json.dumps(row, default=str) for row in listed))
    run(tmp_path / "all.jsonl", out, *stage("Transcribe", whisper), recipe="vocoder")
    long, given = rows(out)
    assert (given["text"], given["text_origin"], given["language"]) == ("Our own words.", "corpus", "en-GB")
    wrong, words = word_errors(
        " ".join(x.with_suffix(".txt").read_text() for x in [*paths, *paths[::-2]]), long["text"]
    )
    assert (long["duration"] > 30, long["text_origin"], wrong < 0.25 * words) == (True, "model", True)
    assert len(rejects(out)) == 2
    assert {x["reason"] for x in rejects(out).values()} <= {"no_speech", "unsure", "looping"}


def test_a_language_is_heard_as_the_corpus_writes_it_and_stays_so(tmp_path, out, whisper, monkeypatch):
    tokens = {"German": "de", "deu": "de", "nb": "no", "pt_BR": "pt", "Javanese": "jv", "zh-HK": "zh", None: None}
    asked = []

    def listen(self, clips, languages, prompt):
        asked.extend(languages)
        return [hola(x or "es") for x in languages]

    monkeypatch.setattr(Recognizer, "listen", listen)
    clip = str(SAMPLE / "cards/001.flac")
    listed = [
        {"id": str(n), "path": clip, "duration": 0.5 + n / 20, "language": x} for n, x in enumerate([*tokens, "kab"])
    ]
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, listed)))
    run(tmp_path / "all.jsonl", out, *stage("Transcribe", whisper), recipe="vocoder")
    assert sorted(asked, key=str) == sorted(tokens.values(), key=str)
    assert [x["language"] for x in rows(out)] == [x or "es" for x in tokens]
    assert [x["reason"] for x in rejects(out).values()] == ["other_language"]


def test_what_is_heard_as_another_language_gets_no_english_phones(tmp_path, out, whisper, monkeypatch):
    monkeypatch.setattr(Recognizer, "listen", lambda self, clips, _, prompt: [hola("es")] * len(clips))
    shutil.copytree(SAMPLE / "cards", tmp_path / "in", ignore=shutil.ignore_patterns("*.txt"))
    with pytest.raises(PreprocessError, match="language=es"):
        run(tmp_path / "in", out, *stage("Transcribe", whisper)[:2], recipe="align")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("language=klingon", "does not know language=klingon.* de, "),
        ("stages.transcribe.model=./nowhere", "model folder ./nowhere does not exist"),
        ("stages.transcribe.model=facebook/wav2vec2-base-960h", "no Whisper model"),
        ("stages.check.model=other", "listens for this stage too"),
        ("stages.cut.max_seconds=1.5", "must be at least min_seconds"),
        ("stages.speakers.count=0", "must be above 0"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(out, whisper, wav2vec2, setting, message):
    model = [] if "transcribe.model" in setting else [f"stages.transcribe.model={whisper}"]
    with pytest.raises(PreprocessError, match=message):
        run(SAMPLE, out, *model, setting, recipe="curate")
    assert not out.exists()


def test_a_missing_extra_is_named_before_any_work(out, monkeypatch):
    monkeypatch.setitem(sys.modules, "silero_vad", None)
    with pytest.raises(PreprocessError, match=r"curate extra, and silero_vad .*pip install"):
        run(SAMPLE, out, recipe="curate")
    assert not out.exists()


def test_short_recordings_in_any_split_are_kept_and_a_models_text_stays_a_models(tmp_path, out, whisper, wav2vec2):
    paths = [SAMPLE / "austen/0890.flac", SAMPLE / "austen/0930.flac"]
    listed = [{"path": str(x), "text": x.with_suffix(".txt").read_text(), "split": "test"} for x in paths]
    listed[0]["text_origin"] = "model"
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, listed)))
    settings = f"stages.transcribe.model={whisper}", "stages.speakers.link=true", "stages.cut.min_seconds=2"
    run(tmp_path / "all.jsonl", out, *settings, "keep.min.dnsmos=null", recipe="curate")
    assert [(row["text_origin"], row["speaker"]) for row in rows(out)] == [
        ("model", "0890/speaker1"),
        ("corpus", "0930/speaker1"),
    ]
