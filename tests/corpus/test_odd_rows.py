"""Names that a container uses twice, rows that cannot be read, and the forms of an audio column."""

import io
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import soundfile
from pyarrow import parquet

from preprocess import PreprocessError, load_audio
from preprocess.corpus.files.text import MAX_LINE
from tests.audio.packing import pack
from tests.corpus.support import items
from tests.support import rejects, rows, run, tone

pytestmark = pytest.mark.quick


def wav(number):
    """Its length tells which it is."""
    soundfile.write(file := io.BytesIO(), tone(seconds=1)[: 10_000 + number], 22050, format="WAV")
    return file.getvalue()


def packed(path, order):
    """In ``order``, "a.wav=1" is the audio of clip 1 under the name a.wav."""
    names = [word.split("=") for word in order.split()]
    members = [(x, f"clip {n}".encode() if x.endswith("txt") else wav(int(n))) for x, n in names]
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive, pytest.warns(UserWarning, match="Duplicate name"):
            for name, data in members:
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w") as archive:
        for name, data in members:
            (info := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def outcome(corpus, out):
    """Each kept clip's number and text, and the reasons of the others."""
    run(corpus, out, "max_failed=1", "sample_rate=22050", recipe="vocoder")
    kept = [(row["num_samples"] - 10_000, row["text"]) for row in rows(out)]
    return kept, [row["reason"] for row in rows(out, "rejected.jsonl")]


@pytest.mark.parametrize(
    ("order", "texts"),
    [
        ("a.wav=1 a.txt=1 b.wav=2 b.txt=2 a.wav=3 a.txt=3", ["clip 1", "clip 2", "clip 3"]),
        ("a.wav=1 a.txt=1 b.wav=2 b.txt=2 a.wav=3", ["clip 1", "clip 2", None]),
        ("a.wav=1 b.wav=2 a.txt=3 a.wav=3", [None, None, "clip 3"]),
        ("a.txt=1 a.wav=1 a.txt=2 a.wav=2", ["clip 1", "clip 2"]),
        ("a.wav=1 a.wav=2", [None, None]),
        ("a.wav=1 a.txt=1 a.flac=2 a.txt=2", ["clip 1", "clip 2"]),
        ("a.wav=1 a.txt=1 b.wav=2 a.flac=3", ["clip 1", None, None]),
        ("a.flac=1 a.txt=1 a.wav=2", ["clip 1", "clip 1"]),  # one sample in two encodings
    ],
)
def test_samples_with_one_key_each_keep_their_own_text(tmp_path, out, order, texts):
    assert outcome(packed(tmp_path / "a.tar", order), out) == (list(enumerate(texts, 1)), [])


@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
@pytest.mark.parametrize("folder", ["", "ann/"])
@pytest.mark.parametrize("order", ["a.wav=1 a.txt=1 a.wav=2", "a.wav=1 a.wav=2 a.txt=2", "a.wav=1 a.txt=1 a.txt=2"])
def test_clips_whose_text_is_in_doubt_are_rejected(tmp_path, out, name, folder, order):
    archive = packed(tmp_path / name, " ".join(folder + x for x in f"{order} b.wav=7 b.txt=7".split()))
    assert outcome(archive, out) == ([(7, "clip 7")], ["bad_name"] * order.count("wav"))


def test_one_key_in_two_shards(tmp_path, out):
    packed(tmp_path / "in/0.tar", "a.wav=1 a.txt=1")
    packed(tmp_path / "in/1.tar", "a.wav=2")
    assert outcome(tmp_path / "in", out) == ([(1, "clip 1"), (2, None)], [])
    assert [row["id"] for row in rows(out)] == ["a", "a~2"]


def test_a_first_sample_without_its_labels_decides_nothing(tmp_path):
    members = {f"{n}.wav": wav(n) for n in range(3)} | {
        f"{n}.json": b'{"id": "x%d", "said": "Hi."}' % n for n in (1, 2)
    }
    found = items(pack(tmp_path / "a.tar", members), columns={"text": "said"})
    assert [(name, x.text) for name, x in found.items()][1:] == [("x1", "Hi."), ("x2", "Hi.")]


def saved(path, columns):
    table = pa.table(columns)
    if path.suffix == ".parquet":
        parquet.write_table(table, path)
    else:
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table)
    return path


def as_text(values):
    return pa.array(values, pa.binary()).view(pa.string())


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
@pytest.mark.parametrize("bad", [0, 2])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        *(("only a path", "missing_file"), ("null", "unreadable"), ("text", "bad_row"), ("path", "bad_row")),
        *(("date", "bad_row"), ("long text", "bad_text"), ("long caption", "bad_text")),
    ],
)
def test_one_bad_row_costs_its_clip(tmp_path, out, name, bad, fault, reason):
    def column(which, usual, odd):
        return [odd if n == bad and fault == which else usual(n) for n in range(4)]

    parts = {
        "bytes": pa.array(column("only a path", wav, None)),
        "path": as_text(column("path", lambda n: b"%d.wav" % n, b"\xff.wav")),
    }
    is_null = pa.array(column("null", lambda _: False, True))
    texts = column("text", lambda n: b"clip %d" % n, b"caf\xe9")
    columns = {
        "audio": pa.StructArray.from_arrays(list(parts.values()), list(parts), mask=is_null),
        "text": as_text(column("long text", texts.__getitem__, b"a" * (MAX_LINE + 1))),
        "date": pa.array(column("date", lambda _: 0, 1 << 62), pa.timestamp("us")),
        "tags": column("long caption", lambda _: ["a"], ["a" * (MAX_LINE + 1)]),
    }
    assert outcome(saved(tmp_path / name, columns), out) == ([(n, f"clip {n}") for n in range(4) if n != bad], [reason])
    assert name in next(iter(rejects(out).values()))["message"]


@pytest.mark.parametrize("odd", [b"\xff", b"a" * (MAX_LINE + 1)], ids=["invalid", "long"])
def test_one_bad_row_in_a_table_of_paths(tmp_path, out, odd):
    for n in range(2):
        (tmp_path / f"{n}.wav").write_bytes(wav(n))
    table = saved(tmp_path / "a.parquet", {"path": ["0.wav", "1.wav"], "text": as_text([odd, b"clip 1"])})
    assert outcome(table, out) == ([(1, "clip 1")], ["bad_row"])


def test_a_text_at_the_limit_is_taken(tmp_path):
    (item,) = items(saved(tmp_path / "a.parquet", {"audio": [wav(0)], "text": ["é" * MAX_LINE]})).values()
    assert (len(item.text), item.problem) == (MAX_LINE, None)


MONO = tone()
STEREO = np.stack([MONO, MONO / 2])


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"audio": [MONO.tolist()], "sampling_rate": [22050]}, [MONO, MONO]),
        ({"sr": [22050], "waveform": [STEREO.tolist()], "path": ["elsewhere.wav"]}, STEREO),
        ({"audio": [{"array": [MONO.tolist()], "sampling_rate": 22050}]}, [MONO, MONO]),
        ({"audio": [{"array": STEREO.T.tolist(), "sampling_rate": 22050}]}, STEREO),
        ({"audio": [[{"array": MONO.tolist(), "sampling_rate": 22050}]]}, [MONO, MONO]),
    ],
)
def test_forms_of_samples(tmp_path, name, columns, expected):
    (item,) = items(saved(tmp_path / name, columns)).values()
    assert np.array_equal(load_audio(item.source, channels=2, sample_rate=22050), expected)


@pytest.mark.parametrize("column", ["audio", "audios"])
def test_a_list_of_recordings_is_a_clip_if_it_has_one(tmp_path, out, column):
    cells = [[{"bytes": wav(n), "path": "a.wav"}] * n for n in range(3)]
    table = saved(tmp_path / "a.parquet", {column: cells, "text": ["none", "one", "two"]})
    assert outcome(table, out) == ([(1, "one")], ["unreadable", "unsupported_source"])
    assert "holds 2 recordings" in rejects(out)["a/2"]["message"]


def test_samples_without_a_rate_are_refused(tmp_path):
    with pytest.raises(PreprocessError, match="holds samples, and no column gives their rate"):
        items(saved(tmp_path / "a.parquet", {"audio": [MONO.tolist()], "text": ["one"]}))
