"""The libraries that own each format open our exports, and find the directory's audio, text and features."""

import csv
import io
import json
import re

import datasets
import lhotse
import numpy as np
import pytest
import soundfile
import webdataset

from preprocess import load_audio
from tests.corpus.support import items
from tests.support import NO_SSL, SAMPLE, load, rows, run, tone, write

TEXTS = ["=SUM(A1)", '"Quoted," she said | twice', "two\nlines, +1", "Zoë 你好"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Ids, speakers and texts that a careless writer would break its files with."""
    folder = tmp_path_factory.mktemp("made")
    ids = ["a/1", "a.1", "A/1", "../x y", *(f"c{n}" for n in range(6))]
    listed = [
        {"path": x.source, "id": name, "text": text, "speaker": speaker, "split": split, "mood": mood}
        for x, name, text, speaker, split, mood in zip(
            items(SAMPLE).values(),
            ids,
            [*TEXTS, *(f"clip {n}" for n in range(6))],
            ["ann", "ann-b", "Zoë X"] * 3 + ["ann"],
            ["train"] * 7 + ["valid"] * 2 + ["test"],
            [None, 1, "calm", {"a": 1}, 2.5] * 2,
            strict=True,
        )
    ]
    (folder / "list.jsonl").write_text("\n".join(map(json.dumps, listed)))
    run(folder / "list.jsonl", folder / "out", NO_SSL)
    return folder / "out"


def export(made, path, form, *more):
    advice(made, path, form, *more)
    return {row["id"]: row for row in rows(made)}


def advice(made, path, form, *more):
    """Export, and give the line that says how to read it."""
    return run(None, made, "action=export", f"export.format={form}", f"export.path={path}", *more, recipe=None).details[
        -1
    ]


def stored(made, row):
    return load_audio(made / f"audio/{row.get('file_stem', row['id'])}.wav")


def assert_same(made, row, audio, mel):
    assert np.array_equal(soundfile.read(io.BytesIO(audio), dtype="float32")[0], stored(made, row))
    assert np.array_equal(np.array(mel, np.float32), load(made, "mel", row.get("file_stem", row["id"])))


def with_datasets(path, tmp_path):
    found = datasets.load_dataset(str(path), cache_dir=str(tmp_path / "cache"))
    assert {name: len(split) for name, split in found.items()} == {"train": 7, "validation": 2, "test": 1}
    return found


def test_datasets_loads_parquet(made, tmp_path):
    expected = export(made, tmp_path / "hub", "parquet", "export.file_megabytes=0.6")
    assert len(list(tmp_path.glob("hub/data/train-*.parquet"))) > 1
    found = with_datasets(tmp_path / "hub", tmp_path)
    assert isinstance(found["train"].features["audio"], datasets.Audio)
    for clip in (x for split in found.cast_column("audio", datasets.Audio(decode=False)).values() for x in split):
        row = expected.pop(clip["id"])
        assert (clip["text"], clip["speaker"], clip["speaker_id"]) == (row["text"], row["speaker"], row["speaker_id"])
        assert json.loads(clip["mood"] or "null") == row["mood"]
        assert_same(made, row, clip["audio"]["bytes"], clip["mel"])
    card = (tmp_path / "hub/README.md").read_text()
    assert "| validation | 2 |" in card
    assert "n_mels: 80" in card
    assert str(made.parent) not in card


def test_webdataset_and_datasets_read_the_shards(made, tmp_path):
    expected = export(made, tmp_path / "wds", "webdataset", "export.file_megabytes=0.6")
    shards = sorted(tmp_path.glob("wds/data/*.tar"))
    assert len(shards) > 3
    assert max(x.stat().st_size for x in shards) <= 0.6 * 2**20
    for clip in webdataset.WebDataset(list(map(str, shards)), shardshuffle=False).decode():
        row = expected.pop(clip["json"]["id"])
        assert clip["txt"] == row["text"]
        assert_same(made, row, clip["flac"], clip["mel.npy"])
    assert not expected
    export(
        made, tmp_path / "wds", "webdataset", "export.audio=none"
    )  # datasets needs torchcodec for audio in tar files
    assert np.array(with_datasets(tmp_path / "wds", tmp_path)["test"][0]["mel.npy"]).shape[0] == 80


def test_lhotse_loads_and_validates_the_cuts(made, tmp_path):
    expected = export(made, tmp_path / "cuts", "lhotse")
    for split in ("train", "valid", "test"):
        lhotse.validate(cuts := lhotse.CutSet.from_file(tmp_path / f"cuts/cuts_{split}.jsonl.gz"), read_data=True)
        for cut in cuts:
            (said,) = cut.supervisions
            row = expected.pop(said.custom["original_id"])
            assert (said.text, said.speaker, split) == (row["text"], row["speaker"], row["split"])
            assert np.array_equal(cut.load_audio()[0], stored(made, row))
    assert not expected


def test_kaldis_files_are_sorted_alike_and_lhotse_imports_them(made, tmp_path):
    expected = export(made, tmp_path / "kaldi", "kaldi")
    tables = {x.name: x.read_bytes().splitlines() for x in (tmp_path / "kaldi/train").iterdir()}
    assert all(lines == sorted(lines) for lines in tables.values())
    pairs = [line.split() for line in tables["utt2spk"]]
    assert pairs == sorted(pairs, key=lambda pair: pair[::-1])  # what validate_data_dir.sh requires
    assert pairs == [[x, line.split()[0]] for line in tables["spk2utt"] for x in line.split()[1:]]
    recordings, supervisions, _ = lhotse.load_kaldi_data_dir(tmp_path / "kaldi/train", 22050)
    training = [row for row in expected.values() if row["split"] == "train"]
    assert sorted(x.text for x in supervisions) == sorted(" ".join(row["text"].split()) for row in training)
    assert sorted(x.load_audio().shape[1] for x in recordings) == sorted(row["num_samples"] for row in training)


def test_nemos_rows_have_what_its_datasets_read(made, tmp_path):
    expected = export(made, tmp_path / "nemo", "nemo", "export.sample_rate=16000")
    for row in rows(tmp_path / "nemo", "train_manifest.json"):
        info = soundfile.info(row["audio_filepath"])
        assert (info.samplerate, info.duration) == (16000, row["duration"])
        assert (row["text"], row["speaker"]) == (expected[row["id"]]["text"], expected[row["id"]]["speaker_id"])
        assert "offset" not in row


@pytest.mark.parametrize(("form", "cells", "count"), [("ljspeech", 3, 7), ("f5", 2, 8)])
def test_lists_read_alike_by_splitting_and_as_csv_and_hold_no_formula(made, tmp_path, form, cells, count):
    export(made, tmp_path / form, form)
    text = (tmp_path / form / "metadata.csv").read_text()
    lines = [line.split("|") for line in text.splitlines()]
    assert lines == list(csv.reader(io.StringIO(text), delimiter="|"))
    assert [len(line) for line in lines] == [cells] * count
    texts = [line[-1] for line in lines[form == "f5" :]]
    assert (texts[1], texts[3]) == ("“Quoted,” she said twice", "Zoë 你好")
    assert not re.search(r'(^|[|,;])"?[=+@-]', text, re.MULTILINE)
    paths = [line[0] for line in lines[1:]] if form == "f5" else [f"{tmp_path}/{form}/wavs/{x[0]}.wav" for x in lines]
    assert len({path.lower() for path in paths if soundfile.info(path).subtype == "PCM_16"}) == len(paths)


@pytest.mark.parametrize("form", ["parquet", "webdataset", "lhotse", "kaldi", "nemo", "ljspeech", "f5"])
def test_every_export_is_a_corpus_again(made, tmp_path, out, form):
    expected = export(made, tmp_path / "again", form)
    run(tmp_path / "again", out, NO_SSL, "~stages.pitch")
    again, before = ([(x["num_samples"], x["split"]) for x in found] for found in (rows(out), expected.values()))
    assert sorted(again) == sorted(before)
    assert {"clip 5", "Zoë 你好"} <= {row["text"] for row in rows(out)}


@pytest.fixture(scope="module")
def patchy(tmp_path_factory):
    """Only the last clips have a text or a field, the audio is stored as floats, and two speakers are spelt alike."""
    folder = tmp_path_factory.mktemp("patchy")
    listed = [
        {"path": write(folder / f"{n}.wav", tone(100 + n, 0.2, 44100), 44100).name, "sampling_rate": 44100}
        | {"speaker": ["a|b", "a b"][n % 2], "split": "train" if n < 8 else "test"}
        | ({"text": "Hello.", "normalized_text": "hello", "snr": 1.5, "loud": True, "tags": [n]} if n in (6, 7) else {})
        for n in range(9)
    ]
    (folder / "list.jsonl").write_text("\n".join(map(json.dumps, listed)))
    variants = (
        "stages.speed._target_=preprocess.stages.Augment",
        "stages.speed.speeds=[0.9]",
        "stages.speed.splits=test",
    )
    run(
        folder / "list.jsonl",
        folder / "out",
        NO_SSL,
        "corpus.needs_text=false",
        "stages.audio.encoding=float32",
        *variants,
    )
    return folder / "out"


@pytest.mark.parametrize("form", ["parquet", "webdataset"])
@pytest.mark.parametrize("audio", ["none", "flac"])
def test_datasets_loads_fields_that_only_some_clips_have(patchy, tmp_path, monkeypatch, form, audio):
    # It needs torchcodec to take in audio from a tar file, even as bytes.
    monkeypatch.setattr(datasets.Audio, "encode_example", lambda self, value: value)
    export(patchy, tmp_path / "x", form, f"export.audio={audio}")
    found = datasets.load_dataset(str(tmp_path / "x"), cache_dir=str(tmp_path / "cache"))
    train, test = (found[split].data.to_pylist() for split in ("train", "test"))
    fields = [clip.get("json", clip) for clip in (*train, *test)]
    assert [x["text"] for x in fields] == [None] * 6 + ["Hello."] * 2 + [None] * 2
    assert [(x["snr"], x["loud"], x["tags"]) for x in fields[5:7]] == [(None, None, None), (1.5, True, "[6]")]
    assert [x["speed"] for x in fields[-2:]] == [None, 0.9]
    for name in ("mel", "voiced"):
        assert np.array_equal(train[7][name if form == "parquet" else f"{name}.npy"], load(patchy, name, "7"))
    if audio == "flac":
        sound = train[0]["audio" if form == "parquet" else "flac"]["bytes"]
        assert soundfile.info(io.BytesIO(sound)).samplerate == fields[0]["sampling_rate"] == 22050


def test_kaldi_gets_16_bits_and_a_directory_of_its_own_for_clips_without_text(patchy, tmp_path):
    named = advice(patchy, tmp_path / "x", "kaldi").partition(": ")[2].split(", ")
    found = {x.rpartition("/")[2]: lhotse.load_kaldi_data_dir(x, 22050) for x in named}
    assert {name: len(x[0]) for name, x in found.items()} == {"train": 2, "train_untranscribed": 6, "test": 2}
    assert [x.text for x in found["train"][1]] == ["Hello."] * 2
    assert {soundfile.info(path).subtype for path in tmp_path.glob("x/wavs/*")} == {"PCM_16"}
    assert run(tmp_path / "x", tmp_path / "again", recipe="vocoder").splits == {"train": 8, "test": 2}


def test_nemos_rows_state_the_true_rate_and_hold_no_null(patchy, tmp_path):
    export(patchy, tmp_path / "x", "nemo", "export.sample_rate=16000")
    listed = rows(tmp_path / "x", "train_manifest.json")
    assert {(x["sampling_rate"], soundfile.info(x["audio_filepath"]).samplerate) for x in listed} == {(16000, 16000)}
    assert [x.get("normalized_text", "absent") for x in listed] == ["absent"] * 6 + ["hello"] * 2


def test_ljspeech_keeps_speakers_apart(patchy, tmp_path):
    assert "export.format=piper" in advice(patchy, tmp_path / "x", "ljspeech")
    with open(tmp_path / "x/metadata.csv") as file:
        listed = list(csv.reader(file, delimiter="|"))
    assert len({row[1] for row in listed}) == 2
    assert all(soundfile.info(tmp_path / f"x/wavs/{row[0]}.wav").frames for row in listed)


@pytest.mark.parametrize(
    ("form", "megabytes"), [("parquet", 0.02), ("webdataset", 0.1), ("webdataset", 500), ("lhotse", 500)]
)
def test_the_line_that_is_printed_reads_the_export(patchy, tmp_path, monkeypatch, form, megabytes):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    line = advice(patchy, tmp_path / "Zoë's set, v2", form, f"export.file_megabytes={megabytes}")
    found = eval(line.removeprefix("Read it with ").removesuffix("."))
    assert (found["train"].num_rows if form == "parquet" else len(list(found))) == 8
