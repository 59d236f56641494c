"""Published corpora whose subsets overlap: each clip is read once, and a held-out clip stays held out."""

import gzip
import io
import json
import os
import tarfile

import numpy as np
import pyarrow as pa
import pytest
import soundfile
from pyarrow import parquet

from preprocess.corpus.overlap import sameness
from preprocess.errors import CorpusError
from tests.corpus.support import items, warnings

# The clips of each subset, by number. Clip 4 is validated and in no official split.
COMMON_VOICE = {
    "train": [0, 1],
    "dev": [2],
    "test": [3],
    "validated": [0, 1, 2, 3, 4],
    "other": [5],
    "invalidated": [6],
}


def sound(number, form="WAV"):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(number).integers(-9000, 9000, 800, np.int16), 16000, format=form)
    return file.getvalue()


def clips(numbers, name="clip_{n}", text="Sentence {n}.", form="WAV"):
    """A clip's number decides its audio. Its name may also use its row, and its text a number that comes ``again``."""
    return [
        {"name": name.format(n=n, row=row), "text": text.format(n=n, again=n % 40), "audio": sound(n, form)}
        for row, n in enumerate(numbers)
    ]


def as_table(rows):
    audio = [{"bytes": x["audio"], "path": f"{x['name']}.wav"} for x in rows]
    return pa.table({"audio": audio, "sentence": [x["text"] or None for x in rows]})


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        parquet.write_table(as_table(rows), path)
    elif path.suffix == ".arrow":
        (path.parent / "dataset_info.json").write_text("{}")
        with pa.ipc.new_stream(path, as_table(rows).schema) as file:
            file.write_table(as_table(rows))
    elif path.suffix == ".tar":
        with tarfile.open(path, "w") as file:
            for x in rows:
                for ending, content in (".wav", x["audio"]), (".txt", x["text"].encode()):
                    member = tarfile.TarInfo(f"{path.stem}/{x['name']}{ending}")
                    member.size = len(content)
                    file.addfile(member, io.BytesIO(content))
    else:
        (path.parent / "clips").mkdir(exist_ok=True)
        for x in rows:
            (path.parent / f"clips/{x['name']}.wav").write_bytes(x["audio"])
        path.write_text("client_id\tpath\tsentence\n" + "".join(f"ann\t{x['name']}.wav\t{x['text']}\n" for x in rows))


def read(path, **settings):
    """Each clip's own split, or "drawn", and the number in its text."""
    found = items(path, **settings).values()
    assert not any(x.problem for x in found)
    return sorted((int(x.text.split()[1].rstrip(".")), "drawn" if x.drawn else x.split) for x in found)


LAYOUTS = [
    "{language}/{subset}-00000-of-00001.parquet",
    "{language}/{subset}/0000.parquet",
    "{subset}/{language}.parquet",
    "{language}/{subset}/data-00000-of-00001.arrow",
    "{language}/common_voice-{subset}.arrow",
    "audio/{language}/{subset}/{language}_{subset}_0.tar",
    "{language}/{subset}.tsv",
]


def common_voice(folder, layout, subsets, language="en", first=0):
    for subset in subsets:
        rows = clips([first + n for n in COMMON_VOICE[subset]], name=f"common_voice_{language}_{{n}}")
        save(folder / layout.format(language=language, subset=subset), rows)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_common_voice_gives_its_official_splits_and_says_what_is_left_out(tmp_path, caplog, layout):
    common_voice(tmp_path, layout, COMMON_VOICE)
    official = [(0, "train"), (1, "train"), (2, "valid"), (3, "test")]
    assert read(tmp_path) == official
    assert "Left out of Common Voice" in warnings(caplog)[0]
    assert [x for x in warnings(caplog) if layout.format(language="en", subset="other").partition("/")[2] in x]
    common_voice(tmp_path, layout, ["validated", "other"], "de", first=10)
    assert read(tmp_path) == official + [(n, "drawn") for n in range(10, 15)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_lesser_subset_is_known_by_its_clips_and_is_read_when_asked_for(tmp_path, layout):
    common_voice(tmp_path, layout, ["train", "other"])
    assert read(tmp_path) == [(0, "train"), (1, "train")]
    other = tmp_path / layout.format(language="en", subset="other")
    assert read(other) == [(5, "drawn")]
    if other.parent.name == "other":
        assert read(other.parent) == [(5, "drawn")]


def test_the_clips_of_a_lesser_listing_need_not_be_there(tmp_path):
    save(tmp_path / "train.tsv", clips([0]))
    (tmp_path / "validated.tsv").write_text("client_id\tpath\tsentence\nann\tgone.wav\tSentence 1.\n")
    assert read(tmp_path) == [(0, "train")]


def test_another_corpus_keeps_its_subset_called_other(tmp_path, caplog):
    save(tmp_path / "train.parquet", clips([0]))
    save(tmp_path / "other.parquet", clips([1]))
    assert read(tmp_path) == [(0, "train"), (1, "drawn")]
    assert not warnings(caplog)


def test_a_configuration_of_all_adds_nothing_to_clean_and_other(tmp_path, caplog):
    for kind, train, test in ("clean", [0, 1], [2]), ("other", [3], [4]):
        for split, numbers in ("train", train), ("test", test):
            save(tmp_path / f"{kind}/{split}/0000.parquet", clips(numbers))
            save(tmp_path / f"all/{split}.{kind}/0000.parquet", clips(numbers))
    assert read(tmp_path) == [(0, "train"), (1, "train"), (2, "test"), (3, "train"), (4, "test")]
    assert list(items(tmp_path)) == ["clip_2", "clip_4", "clip_0", "clip_1", "clip_3"]
    assert "Left out 5 rows" in warnings(caplog)[0]


@pytest.mark.parametrize("name", ["clip_{n}", "{row}", "audio", "sample_{row}"])
@pytest.mark.parametrize("kind", ["parquet", "arrow", "tar"])
def test_nested_subsets_count_once_and_a_held_out_split_wins(tmp_path, kind, name):
    if (kind, name) == ("tar", "audio"):  # the members of one tar file cannot share a name
        name = "{n}"
    subsets = {"full": range(40), "small-train": [5, 6], "large-train": range(3, 30), "dev": [28, 31], "test": [29, 31]}
    for subset, numbers in subsets.items():
        save(tmp_path / f"{subset}.{kind}", clips(numbers, name))
    splits = dict.fromkeys(range(40), "drawn") | dict.fromkeys(range(3, 28), "train")
    assert read(tmp_path) == sorted((splits | {28: "valid", 29: "test", 31: "test"}).items())


@pytest.mark.parametrize("text", ["Sentence {again}.", "Sentence 0.", ""])
@pytest.mark.parametrize("name", ["{row}", "audio"])
def test_clips_that_only_share_a_name_or_a_text_stay_apart(tmp_path, caplog, name, text):
    for number, file in enumerate(["train-0", "train-1", "test-0"]):
        save(tmp_path / f"{file}.parquet", clips(range(40 * number, 40 * number + 40), name, text))
    assert len(items(tmp_path)) == 120
    assert not warnings(caplog)
    save(tmp_path / "all.parquet", clips(range(120), name, text))
    assert sorted(x.split for x in items(tmp_path).values()) == ["test"] * 40 + ["train"] * 80


def test_a_converted_copy_counts_once_whatever_became_of_its_text(tmp_path):
    save(tmp_path / "data/train-00000-of-00001.parquet", clips([0, 1]))
    save(tmp_path / "default/train/0000.parquet", clips([0, 1], text="SENTENCE {n}", form="FLAC"))
    assert read(tmp_path) == [(0, "train"), (1, "train")]


def test_captions_of_one_sound_may_lie_in_two_shards(tmp_path):
    save(tmp_path / "train-0.parquet", clips([0], text="Caption 1."))
    save(tmp_path / "train-1.parquet", clips([0], text="Caption 2."))
    assert read(tmp_path) == [(1, "train"), (2, "train")]


def test_a_large_overlap_is_found_from_a_sample_of_its_audio(tmp_path, monkeypatch):
    opened, location_of, audio_file = [], sameness.location_of, sameness.AudioFile
    monkeypatch.setattr(sameness, "location_of", lambda source: opened.append(source) or location_of(source))
    monkeypatch.setattr(sameness, "AudioFile", lambda source: opened.append(source) or audio_file(source))
    rows = clips(range(2000))
    for file, part in ("all", rows), ("train", rows[:1800]), ("test", rows[1800:]):
        save(tmp_path / f"{file}.parquet", part)
    assert read(tmp_path) == [(n, "train" if n < 1800 else "test") for n in range(2000)]
    assert len(opened) < 120


def test_a_hub_cache_gives_the_snapshot_that_main_names(tmp_path, caplog):
    save(tmp_path / "snapshots/aaa/data/train.parquet", clips([0, 1, 2]))
    save(tmp_path / "snapshots/bbb/data/train.parquet", clips([1, 3]))
    (tmp_path / "refs").mkdir()
    (tmp_path / "refs/main").write_text("bbb")
    assert read(tmp_path) == read(tmp_path / "snapshots") == [(1, "train"), (3, "train")]
    assert "only bbb is read" in warnings(caplog)[0]
    assert len(read(tmp_path / "snapshots/aaa")) == 3


def test_a_second_version_of_lhotses_cuts_adds_no_clip(tree):
    def cuts(text, *starts):
        recording = {"id": "r", "sources": [{"type": "file", "channels": [0], "source": "a.wav"}]}
        rows = [
            {"id": f"{text}{n}", "start": n, "duration": 1, "supervisions": [{"text": f"{text} {n}"}]} for n in starts
        ]
        return gzip.compress("".join(json.dumps(x | {"recording": recording}) + "\n" for x in rows).encode())

    files = {"train": cuts("Final", 0, 1), "train_raw": cuts("Raw", 0, 1), "test": cuts("Final", 2)}
    corpus = tree("a.wav", {f"x_cuts_{name}.jsonl.gz": content for name, content in files.items()})
    assert {x.id: x.split for x in items(corpus).values()} == {"Final0": "train", "Final1": "train", "Final2": "test"}


def test_a_file_that_two_listings_or_two_sources_name_is_held_out(tree):
    files = {"train.txt": "a.wav|Sentence 0.\nb.wav|Sentence 1.\n", "test.txt": "b.wav|Sentence 1.\n"}
    corpus = tree("a.wav b.wav", files)
    assert read(corpus) == read(None, sources=[str(corpus / x) for x in files]) == [(0, "train"), (1, "test")]


def test_a_folder_of_copies_beside_the_splits_adds_only_its_own(tmp_path):
    for folder, numbers in ("all", [0, 1, 2]), ("train", [0]), ("test", [1]):
        (tmp_path / folder).mkdir()
        for n in numbers:
            (tmp_path / f"{folder}/{n}.wav").write_bytes(sound(n))
    assert list(items(tmp_path)) == ["all/2", "test/1", "train/0"]


def test_a_damaged_test_file_stops_a_corpus_that_may_list_its_clips_again(tmp_path):
    for name, numbers in {"train": range(4), "test": range(4, 6), "all": range(6)}.items():
        save(tmp_path / f"{name}.parquet", clips(numbers))
    os.truncate(tmp_path / "test.parquet", 500)
    with pytest.raises(CorpusError, match=r"test\.parquet is cut short.*all\.parquet may list them too"):
        items(tmp_path)
