"""Corpora whose audio lies in containers, as the libraries that own those formats write them."""

import io
import json
import os
import shutil
from collections import Counter

import datasets
import lhotse
import numpy as np
import pyarrow as pa
import pytest
import soundfile
import webdataset
from pyarrow import parquet

from preprocess import PreprocessError, load_audio
from preprocess.io.containers import parquet as parquet_cells
from preprocess.io.location import location_of
from tests.audio.packing import overwrite, pack, pack_tar
from tests.corpus.support import items, problems, warnings
from tests.support import NO_SSL, SAMPLE, cli, content, load, rejects, rows, run

pytestmark = pytest.mark.quick
FAST = NO_SSL, "~stages.pitch"
CLIPS = [
    {"name": x.stem, "bytes": x.read_bytes(), "text": item.text, "speaker": item.speaker, "file": x}
    for item in items(SAMPLE).values()
    for x in [SAMPLE / f"{item.id}.flac"]
]


def as_dataset(clips):
    audio = [{"bytes": x["bytes"], "path": f"{x['name']}.flac"} for x in clips]
    columns = {"audio": audio, "sentence": [x["text"] for x in clips], "speaker": [x["speaker"] for x in clips]}
    table = pa.table(columns | {"start": [100.5] * len(clips), "input_ids": [[1, 2]] * len(clips)})
    declared = {"info": {"features": {"audio": {"_type": "Audio", "decode": False}}}}
    dataset = datasets.Dataset(table.replace_schema_metadata({"huggingface": json.dumps(declared)}))
    return dataset.class_encode_column("speaker")


def save_parquet(folder, clips=CLIPS):
    for number, part in enumerate((clips[:6], clips[6:])):
        as_dataset(part).to_parquet(folder / f"data/part-{number:05d}-of-00002.parquet", batch_size=4)


def save_arrow(folder, clips=CLIPS):
    as_dataset(clips).save_to_disk(folder, num_shards=2)


def save_webdataset(folder, clips=CLIPS):
    folder.mkdir(exist_ok=True)
    with webdataset.ShardWriter(f"{folder}/%03d.tar", maxcount=4, verbose=0) as shards:
        for x in clips:
            labels = {"speaker": x["speaker"], "wav": "elsewhere.mp3", "start": 100.5}
            shards.write({"__key__": x["name"], "flac": x["bytes"], "json": labels, "txt": x["text"], "npy": np.eye(2)})


def save_shar(folder, clips=CLIPS):
    cuts = []
    for x in clips:
        cut = lhotse.Recording.from_file(x["file"], x["name"]).to_cut()
        span = {"id": x["name"], "recording_id": x["name"], "start": 0, "duration": cut.duration}
        cut.supervisions = [lhotse.SupervisionSegment(**span, text=x["text"], speaker=x["speaker"])]
        cuts.append(cut)
    folder.mkdir(exist_ok=True)
    lhotse.CutSet.from_cuts(cuts).to_shar(folder, fields={"recording": "flac"}, shard_size=4)


def save_zips(folder, clips=CLIPS):
    for speaker in ("austen", "cards"):
        own = [x for x in clips if x["speaker"] == speaker]
        members = {f"{speaker}/{x['name']}.flac": x["bytes"] for x in own}
        pack(folder / f"{speaker}.zip", members | {f"{speaker}/{x['name']}.txt": x["text"].encode() for x in own})


def save_nemo(folder, clips=CLIPS):
    lines = []
    for shard, part in enumerate((clips[:6], clips[6:])):
        pack_tar(folder / f"audio_{shard}.tar", {f"{x['name']}.flac": x["bytes"] for x in part})
        for x in part:
            row = {"audio_filepath": f"{x['name']}.wav", "duration": soundfile.info(x["file"]).duration}
            lines.append(json.dumps(row | {"text": x["text"], "speaker": x["speaker"], "shard_id": shard}))
    (folder / "tarred_audio_manifest.json").write_text("\n".join(lines))
    (folder / "metadata.yaml").write_text("dataset_config: {num_shards: 2}")


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    run(SAMPLE, out := tmp_path_factory.mktemp("loose"), *FAST)
    return out


@pytest.mark.parametrize("save", [save_parquet, save_arrow, save_webdataset, save_shar, save_zips, save_nemo])
@pytest.mark.slow
def test_containers_give_what_loose_files_give_and_reruns_are_exact(tmp_path, out, loose, save):
    save(corpus := tmp_path / "in")
    before = sorted(corpus.rglob("*"))
    assert run(corpus, out, *FAST).done == 10
    assert sorted(corpus.rglob("*")) == before
    for row, expected in zip(rows(out), rows(loose), strict=True):
        assert row["id"].rpartition("/")[2] == expected["id"].rpartition("/")[2]
        assert [row[x] for x in ("text", "speaker", "num_samples")] == [
            expected[x] for x in ("text", "speaker", "num_samples")
        ]
        assert np.array_equal(load(out, "mel", row["id"]), load(loose, "mel", expected["id"]))
    assert run(corpus, out, *FAST).reused == 10
    changed = [*CLIPS[:8], CLIPS[9], CLIPS[8] | {"bytes": CLIPS[7]["bytes"], "file": CLIPS[7]["file"]}]
    shutil.rmtree(corpus)
    save(corpus, changed)
    assert run(corpus, out, *FAST).done == 1
    for index in (0, 1):
        run(corpus, tmp_path / "clean", *FAST, "shard.count=2", f"shard.index={index}")
    assert content(out) == content(tmp_path / "clean")


def test_workers_read_cells_and_the_report_and_other_recipes_play_them(tmp_path, out, loose):
    save_parquet(tmp_path / "in")
    assert run(tmp_path / "in", out, *FAST, "workers=2", "stages.audio.write=false").done == 10
    assert rows(out)[7]["source"].endswith("part-00001-of-00002.parquet::audio/1")
    assert rows(out)[7]["start"] == 100.5
    assert "input_ids" not in rows(out)[7]
    for folder in (out, loose):
        run(None, folder, "action=report", recipe=None)
    assert (
        (out / "report.html").read_text().count("data:audio")
        == (loose / "report.html").read_text().count("data:audio")
        > 0
    )
    assert run(out, tmp_path / "second", recipe="vocoder").done == 10


def test_splits_come_from_the_names_of_files_and_folders(tmp_path):
    splits = datasets.DatasetDict(train=as_dataset(CLIPS[:8]), validation=as_dataset(CLIPS[8:]))
    splits.save_to_disk(tmp_path / "arrow")
    splits["train"].to_parquet(tmp_path / "hub/en/train.clean/0000.parquet")
    splits["validation"].to_parquet(tmp_path / "hub/en/validation-00000-of-00001.parquet")
    for name in ("arrow", "hub"):
        assert sorted(x.split for x in items(tmp_path / name).values()) == ["train"] * 8 + ["valid"] * 2


@pytest.mark.parametrize("kind", ["path", "struct", "mixed"])
def test_parquet_with_paths_is_a_listing(tmp_path, kind):
    shutil.copytree(SAMPLE / "cards", tmp_path / "in/wavs")
    cells = [{"bytes": None, "path": "wavs/001.flac"}, {"bytes": None, "path": "wavs/002.flac"}]
    if kind == "mixed":
        cells[0] = {"bytes": CLIPS[5]["bytes"], "path": None}
    audio = pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    column = {"file_name": [x["path"] for x in cells]} if kind == "path" else {"audio": audio}
    parquet.write_table(pa.table(column | {"text": ["one", "two"]}), tmp_path / "in/metadata.parquet")
    found = list(items(tmp_path / "in").values())
    assert [x.text for x in found] == ["one", "two"]
    for item, clip in zip(found, CLIPS[5:7], strict=True):
        assert np.array_equal(load_audio(item.source), load_audio(clip["file"]))


def test_plain_bytes_decoded_samples_and_a_choice_of_columns(tmp_path):
    samples, file = load_audio(CLIPS[5]["file"]), tmp_path / "a.parquet"
    columns = {"noisy": [{"array": samples, "sampling_rate": 16000}], "clean": [{"bytes": CLIPS[6]["bytes"]}]}
    parquet.write_table(pa.table(columns | {"blob": [CLIPS[7]["bytes"]]}), file)
    with pytest.raises(PreprocessError, match=r"corpus\.columns\.audio=noisy or corpus\.columns\.audio=clean"):
        items(file)
    for column, clip in zip(("noisy", "clean", "blob"), CLIPS[5:], strict=False):
        found = items(file, columns={"audio": column})
        assert np.array_equal(load_audio(found["a/0"].source), load_audio(clip["file"]))


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_a_packed_folder_is_read_as_the_folder(tmp_path, caplog, suffix):
    members = {f"LJ-1.1/wavs/{x['name']}.flac": x["bytes"] for x in CLIPS} | {"__MACOSX/._a.wav": b""}
    members["LJ-1.1/metadata.csv"] = "".join(f"{x['name']}|{x['text']}|{x['text']}\n" for x in CLIPS).encode("utf-16")
    caplog.set_level("INFO")
    found = items(archive := pack(tmp_path / f"LJ-1.1{suffix}", members))
    assert {name: x.text for name, x in found.items()} == {x["name"]: x["text"] for x in CLIPS}
    assert found["001"].source == f"{archive}::LJ-1.1/wavs/001.flac"
    assert f"ljspeech at {archive}::LJ-1.1" in caplog.text
    assert f"For example, {archive}::LJ-1.1/wavs/" in caplog.text


def test_a_damaged_member_costs_one_clip_and_a_cut_container_what_is_lost(tmp_path, out):
    save_webdataset(corpus := tmp_path / "in")
    overwrite(corpus / "000.tar", location_of(f"{corpus}/000.tar::0880.flac").position(), bytes(5000))
    overwrite(corpus / "000.tar", location_of(f"{corpus}/000.tar::0890.json").position(), b"oops")
    os.truncate(corpus / "001.tar", location_of(f"{corpus}/001.tar::002.json").position() + 5)
    run(corpus, out, *FAST, "max_failed=1")
    reasons = {name: row["reason"] for name, row in rejects(out).items()}
    assert reasons == {"0880": "unreadable", "0890": "bad_row", "002": "truncated"}
    assert [row["id"] for row in rows(out)] == ["0870", "0920", "0930", "001", "004", "005"]


def test_damaged_and_cut_tables_cost_only_their_own_rows(tmp_path, out):
    save_parquet(corpus := tmp_path / "parquet")
    first, second = sorted(corpus.glob("data/*"))
    os.truncate(second, second.stat().st_size // 2)
    chunk = parquet.read_metadata(first).row_group(1).column(0)
    overwrite(first, chunk.dictionary_page_offset or chunk.data_page_offset, b"\xff" * 64)
    run(corpus, out, *FAST, "max_failed=1")
    assert len(rows(out)) == 4
    assert [row["reason"] for row in rejects(out).values()][-1] == "truncated"
    table = pa.table({"audio": [x["bytes"] for x in CLIPS]})
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=3)
    os.truncate(tmp_path / "a.arrow", (tmp_path / "a.arrow").stat().st_size - 1000)
    run(tmp_path / "a.arrow", tmp_path / "arrow", *FAST, "max_failed=1")
    assert len(rows(tmp_path / "arrow")) == 9
    assert [row["reason"] for row in rejects(tmp_path / "arrow").values()] == ["truncated"]


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_no_members_name_becomes_a_path_outside_the_output(tmp_path, suffix):
    members = dict.fromkeys(("../../up.flac", f"{tmp_path}/root.flac", "a/../../../b.flac"), CLIPS[5]["bytes"])
    archive = pack(tmp_path / f"a/b/odd{suffix}", members | {"../../up.txt": b"words"})
    assert run(archive, out := tmp_path / "a/b/out", *FAST, "corpus.needs_text=false").done == 3
    assert [x for x in tmp_path.rglob("*") if x.is_file() and out not in x.parents] == [archive]


def test_claimed_sizes_are_bounded(tmp_path, monkeypatch):
    pack(tmp_path / "in/a.zip", {"1.flac": CLIPS[5]["bytes"], "1.txt": bytes(20_000_000)})
    assert "the limit" in problems(tmp_path / "in/a.zip")[0][1]
    shutil.copy(tmp_path / "in/a.zip", tmp_path / "in/b.zip")
    assert "claims over" in problems(tmp_path / "in")[0][1]
    monkeypatch.setattr(parquet_cells, "MAX_UNPACKED", 1 << 20)
    parquet.write_table(pa.table({"audio": [bytes(20_000_000)]}), tmp_path / "a.parquet", compression="zstd")
    with pytest.raises(PreprocessError, match=r"unpack to 20,000,\d+, which is over the limit"):
        load_audio(f"{tmp_path}/a.parquet::audio/0")


def test_nemos_further_rows_of_a_member_and_manifests_without_shards(tmp_path):
    for shard in (0, 1):
        pack_tar(tmp_path / f"bucket1/audio_{shard}.tar", {f"_data_{shard}.flac": CLIPS[0]["bytes"]})
    lines = [("_data_0.flac", 0), ("_data_1.flac", 0), ("_data_1-sub1.flac", 2)]
    listed = [json.dumps({"audio_filepath": name, "offset": start, "duration": 1}) for name, start in lines]
    (tmp_path / "bucket1/tarred_audio_manifest.json").write_text(listed[0])
    (tmp_path / "bucket1/tarred_audio_manifest_version_1.json").write_text("\n".join(listed))
    assert [(x.source.rpartition("/")[2], x.offset, x.duration) for x in items(tmp_path).values()] == [
        ("audio_0.tar::_data_0.flac", 0, 1),
        ("audio_1.tar::_data_1.flac", 0, 1),
        ("audio_1.tar::_data_1.flac", 2, 1),
    ]


def test_emilias_fields_and_what_is_left_out_is_said(tmp_path, caplog):
    labels = {"id": "EN_B1_S1_W1", "wav": "EN_B1/x.mp3", "text": " Hi.", "duration": 1.1, "speaker": "EN_B1_S1"}
    soundfile.write(mp3 := io.BytesIO(), load_audio(CLIPS[5]["file"]), 16000, format="MP3")
    members = {"./EN_B1_S1_W1.json": json.dumps(labels | {"dnsmos": 3.3}).encode(), "./EN_B1_S1_W1.mp3": mp3.getvalue()}
    pack_tar(tmp_path / "EN/EN-B1.tar", members | {"texts.csv": b"a,b"})
    pack(tmp_path / "extra.zip", {"1.flac": CLIPS[5]["bytes"]})
    (item,) = items(tmp_path).values()
    assert (item.id, item.speaker, item.text, item.duration) == ("EN_B1_S1_W1", "EN_B1_S1", " Hi.", None)
    assert item.fields["dnsmos"] == 3.3
    assert "extra.zip are left out" in warnings(caplog)[0]
    assert "texts.csv belongs to no clip" in warnings(caplog)[1]


def test_a_tables_own_times_and_paths_stay_fields_in_later_runs_and_exports(tmp_path, out):
    cells = [{"bytes": x["bytes"], "path": "audio.wav"} for x in CLIPS[5:7]]
    more = {"start": [100.0] * 2, "end_time": [103.5] * 2, "onset": [7] * 2, "file": [str(CLIPS[0]["file"])] * 2}
    parquet.write_table(pa.table({"audio": cells, "text": ["one", "two"]} | more), tmp_path / "ami.parquet")
    run(tmp_path / "ami.parquet", out, recipe="vocoder")
    assert [row["id"] for row in rows(out)] == ["ami/0", "ami/1"]
    run(None, out, "action=export", "export.format=nemo", f"export.path={tmp_path}/nemo", recipe=None)
    assert rows(tmp_path / "nemo", "train_manifest.json")[0]["source_name"].startswith("ami.parquet::audio/")
    for corpus in out, tmp_path / "nemo":
        run(corpus, again := tmp_path / f"from-{corpus.name}", recipe="vocoder")
        assert sorted(x["num_samples"] for x in rows(again)) == sorted(x["num_samples"] for x in rows(out))


def test_one_large_parquet_file_is_divided_among_the_shards(tmp_path):
    parquet.write_table(pa.table({"audio": [b"RIFF"] * 2500}), tmp_path / "a.parquet")
    assert Counter(x.container for x in items(tmp_path).values()).most_common() == [
        *(("a.parquet:0", 1000), ("a.parquet:1", 1000), ("a.parquet:2", 500))
    ]


def test_containers_are_dealt_out_evenly(tmp_path, out):
    save_webdataset(tmp_path / "in")
    assert [run(tmp_path / "in", out, *FAST, "shard.count=3", f"shard.index={n}").done for n in range(3)] == [4, 4, 2]


@pytest.mark.parametrize("save", [save_parquet, save_arrow])
def test_a_process_that_stops_within_a_table_ends_quietly(tmp_path, out, save):
    save(tmp_path / "in")
    result = cli("+recipe=vocoder", f"corpus.path={tmp_path}/in", f"output_dir={out}", "workers=0", "corpus.limit=1")
    assert result.returncode == 0
    assert "Traceback" not in result.stderr
