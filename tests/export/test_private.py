"""Nothing in an export tells of the machine that made it."""

import gzip
import json

import pytest
from pyarrow import parquet

from preprocess import PreprocessError
from preprocess.export.choice import NAMES
from preprocess.export.private import without_folders
from tests.support import exported_files, rows, run, tone, tones, write

VARIANTS = "stages.speed._target_=preprocess.stages.Augment", "stages.speed.speeds=[0.9]"


def export(made, path, form, *more):
    return run(None, made, "action=export", f"export.format={form}", f"export.path={path}", *more, recipe=None)


def make(folder, names):
    """The ids are those that earlier releases gave to files outside the listing's folder."""
    listed = [
        {"path": str(write(folder / f"{name}.wav", tone(100 + 10 * n, 0.8))), "id": name, "speaker": f"{name}/speaker1"}
        | {"text": "Hello.", "split": "train", "label": "/m/09x0r", "contact": "alice@example.org" if n else None}
        | {"original": f"{folder}/raw/{n}.wav", "steps": [{"run": f"sox {folder}/raw/{n}.wav -n"}]}
        for n, name in enumerate(names)
    ]
    (folder / "lists").mkdir()
    (folder / "lists/all.jsonl").write_text("\n".join(map(json.dumps, listed)))
    run(folder / "lists/all.jsonl", folder / "out", *VARIANTS, recipe="vocoder")
    return folder / "out"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make(tmp_path_factory.mktemp("secret_scratch"), ["home/alice/secret_client/1", "mnt/secret_disk/2"])


@pytest.mark.parametrize("form", sorted(set(NAMES) - {"rttm", "srt", "moshi"}))
def test_no_file_holds_a_folder_or_an_address(made, out, form):
    export(made, out, form)
    for path in filter(lambda x: x.is_file(), out.rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".gz":
            content = gzip.decompress(content)
        elif path.suffix == ".parquet":
            content += str(parquet.read_table(path).to_pylist()).encode()
        content += str(path.relative_to(out)).encode()
        assert b"secret" not in content, path
        assert b"alice" not in content, path


def test_labels_stay_and_the_fields_are_named(made, out):
    said = " ".join(export(made, out, "nemo").details)
    first, variant = rows(out, "train_manifest.json")[:2]
    assert (first["id"], variant["id"], variant["variant_of"]) == ("1", "1@speed0.9", "1")
    assert (first["label"], first["original"], first["steps"]) == ("/m/09x0r", "0.wav", [{"run": "sox 0.wav -n"}])
    assert "label, original, steps" in said
    assert "names them: contact." in said
    export(made, out, "nemo", "export.fields=[contact]")
    last = rows(out, "train_manifest.json")[-1]
    assert (last["contact"], "label" in last) == ("alice@example.org", False)
    with pytest.raises(PreprocessError, match="names mail, which no clip has"):
        export(made, out, "nemo", "export.fields=[mail]")


def test_shortened_ids_stay_unique_in_a_later_directory_too(tmp_path, out):
    first = make(tmp_path, ["home/alice/1", "home/bob/1"])
    run(first, tmp_path / "second", *VARIANTS, recipe="vocoder")
    export(tmp_path / "second", tmp_path / "x", "nemo")
    listed = rows(tmp_path / "x", "train_manifest.json")
    assert [len({row[name] for row in listed}) for name in ("id", "audio_filepath", "speaker_name")] == [4, 4, 2]
    assert [row["variant_of"] for row in listed[1::2]] == [row["id"] for row in listed[::2]]
    assert not any("home/" in row["id"] + row["speaker_name"] for row in listed)


def test_folders_within_a_corpus_stay_in_its_ids(tmp_path):
    sources = f"corpus.sources=[{tones(tmp_path / 'a', 2)},{tones(tmp_path / 'b', 3)}]"
    for name, corpus, more in ("one", tmp_path / "a", ()), ("two", None, [sources]):
        run(corpus, tmp_path / name, *more, recipe="vocoder")
        export(tmp_path / name, folder := tmp_path / f"{name}.nemo", "nemo")
        ids = {row["id"] for file in exported_files(folder) if file.endswith(".json") for row in rows(folder, file)}
        assert ids == {row["id"] for row in rows(tmp_path / name)}


@pytest.mark.parametrize("path", ["/home/a/My Files/x.wav", "~/a/x.wav", r"C:\Users\a\x.wav", "file:///home/x.wav"])
def test_a_path_is_reduced_to_its_last_part(path):
    assert without_folders(path) == "x.wav"


@pytest.mark.parametrize("value", ["/həloʊ/", "and/or", "~5/6", "https://example.org/by/4.0", "wavs/1.wav"])
def test_what_only_looks_like_a_path_stays(value):
    assert without_folders(value) == value
