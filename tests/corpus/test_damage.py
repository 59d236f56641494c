"""What cannot be read for now is not gone: a damaged container counts as all its clips, which keep their features."""

import gzip
import io
import json
import os
import shutil
from pathlib import Path

import fsspec
import lhotse
import pyarrow as pa
import pytest
import soundfile
from pyarrow import parquet

from preprocess import PreprocessError
from preprocess.io import addresses
from preprocess.io.location import location_of
from tests.audio.packing import overwrite, pack, pack_tar
from tests.support import content, rejects, rewritten, rows, run, stamps, tone, write

EACH = 6  # clips in each of the two containers
CUT = "stages.slice._target_=preprocess.stages.Cut", "stages.slice.min_seconds=0.1", "stages.slice.max_seconds=0.4"
VARIANTS = "stages.augment._target_=preprocess.stages.Augment", "stages.augment.speeds=[0.9]"


def wav(shard, number):
    soundfile.write(file := io.BytesIO(), tone(120 + 90 * shard + 11 * number, 0.6), 22050, format="WAV")
    return file.getvalue()


def table_of(shard):
    """Both containers use the same names, so the second's ids end in ~2."""
    audio = [{"bytes": wav(shard, n), "path": f"{n}.wav"} for n in range(EACH)]
    return pa.table({"audio": audio, "text": [f"clip {n} of {shard}" for n in range(EACH)]})


def members_of(shard, folder=""):
    members = {}
    for n in range(EACH):
        members |= {f"{folder}{n}.wav": wav(shard, n), f"{folder}{n}.txt": f"clip {n} of {shard}".encode()}
    return members


def as_parquet(folder):
    for shard in (1, 0):
        parquet.write_table(table_of(shard), path := folder / f"{shard}.parquet", row_group_size=2)
    return path


def as_arrow(folder):
    for shard in (1, 0):
        with pa.ipc.new_stream(path := folder / f"{shard}.arrow", table_of(shard).schema) as writer:
            writer.write_table(table_of(shard), max_chunksize=2)
    return path


def as_tars(folder):
    pack(folder / "1.tar", members_of(1))
    return pack(folder / "0.tar", members_of(0))


def as_zips(folder):
    pack(folder / "1.zip", members_of(1))
    return pack(folder / "0.zip", members_of(0))


def as_tars_with_ids_last(folder):
    for shard in (1, 0):
        labels = {f"{n}.json": json.dumps({"id": f"s{shard}_{n}", "text": "words"}).encode() for n in range(EACH)}
        path = pack(folder / f"{shard}.tar", {f"{n}.wav": wav(shard, n) for n in range(EACH)} | labels)
    return path


def as_zipped_folder(folder):
    listing = "".join(f"{n}|clip {n}|clip {n}\n" for n in range(EACH)).encode()
    members = {f"lj/wavs/{n}.wav": wav(0, n) for n in range(EACH)} | {"lj/metadata.csv": listing}
    return pack(folder / "lj.zip", members)


def as_tarred_folder(folder):
    return pack(folder / "all.tar", dict(sorted(members_of(0, "ann/").items(), key=lambda x: x[0].endswith("txt"))))


def as_listed_members(folder):
    (folder / "list.csv").write_text("path\n" + "".join(f"{s}.tar::{n}.wav\n" for s in (0, 1) for n in range(EACH)))
    return as_tars(folder)


def as_nemo(folder):
    lines = []
    for shard in (1, 0):
        path = pack_tar(folder / f"audio_{shard}.tar", {f"{shard}_{n}.flac": wav(shard, n) for n in range(EACH)})
        lines += [{"audio_filepath": f"{shard}_{n}.wav", "text": "words", "shard_id": shard} for n in range(EACH)]
    (folder / "tarred_audio_manifest.json").write_text("\n".join(map(json.dumps, lines)))
    return path


def as_shar(folder):
    files = [write(folder.parent / f"loose/{n}.wav", tone(120 + 11 * n, 0.6)) for n in range(2 * EACH)]
    cuts = lhotse.CutSet.from_cuts(lhotse.Recording.from_file(x).to_cut() for x in files)
    cuts.to_shar(folder, fields={"recording": "flac"}, shard_size=EACH)
    return folder / "recording.000000.tar"


def as_tables_of_paths(folder):
    for shard, split in (1, "test"), (0, "train"):
        for n in range(EACH):
            write(folder / f"{split}/{n}.wav", tone(120 + 90 * shard + 11 * n, 0.6))
        table = pa.table({"file_name": [f"{n}.wav" for n in range(EACH)], "text": ["words"] * EACH})
        parquet.write_table(table, path := folder / f"{split}/metadata.parquet")
    return path


def pointer_to(data):
    return b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n" % (b"0" * 64, len(data))


DAMAGES = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "zeros": lambda data: bytes(len(data)),
    "zeros from the middle": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "pointer": pointer_to,
}
KINDS = [
    *(as_parquet, as_arrow, as_tars, as_zips, as_tars_with_ids_last, as_zipped_folder, as_tarred_folder),
    *(as_listed_members, as_nemo, as_shar, as_tables_of_paths),
]


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def make(corpus, out, *overrides):
    return run(corpus, out, "split.valid=0", "split.test=0", *overrides, recipe="vocoder")


def failing(corpus, out, *overrides):
    with pytest.raises(PreprocessError, match=r"more than max_failed|No clip is usable") as caught:
        make(corpus, out, *overrides)
    return str(caught.value)


def prune(out):
    return "\n".join(run(None, out, "action=prune", recipe=None).details)


def features(out):
    return {path: stamp for path, stamp in stamps(out).items() if "/" in path and path != "packs/index.npy"}


def require_no_loss(corpus, out, container, damage, *overrides):
    """Gives the rejects of the time when the container was damaged."""
    make(corpus, out, *overrides)
    whole, files, data = content(out), features(out), container.read_bytes()
    clips = {row["id"]: row | {"speaker_id": None} for row in rows(out)}
    container.write_bytes(damage(data))
    seen = []
    for _ in range(2):  # the second time, no manifest remembers the clips
        failing(corpus, out, *overrides)
        seen.append(rejects(out))
        assert all(row | {"speaker_id": None} == clips[row["id"]] for row in rows(out))
        if rows(out):
            assert "Deleted 0 files" in prune(out)
    assert seen[0] == seen[1]
    assert {row["reason"] for row in seen[0].values()} <= {"truncated", "unreadable"}
    assert all(container.name in row["message"] and "clips" not in row for row in seen[0].values())
    kept = [row["id"] for row in rows(out)]
    container.write_bytes(data)
    assert make(corpus, out, *overrides).done == 0
    assert (content(out), features(out)) == (whole, files)
    return seen[0], clips.keys() - kept


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("save", KINDS)
@pytest.mark.long
def test_every_clip_of_a_damaged_container_fails_and_keeps_its_features(corpus, out, save, damage):
    rejected, left = require_no_loss(corpus, out, save(corpus), DAMAGES[damage])
    assert rejected.keys() == left
    assert damage != "pointer" or all("git lfs pull" in row["message"] for row in rejected.values())


@pytest.mark.parametrize("overrides", [CUT, VARIANTS, CUT + VARIANTS, ("layout=packed",)])
@pytest.mark.parametrize("save", [as_parquet, as_tars, as_shar, as_tables_of_paths])
def test_segments_and_variants_are_kept_too(corpus, out, save, overrides):
    rejected, _ = require_no_loss(corpus, out, save(corpus), DAMAGES["empty"], *overrides)
    assert len([name for name in rejected if "@" not in name]) == EACH


def test_a_damaged_row_group_or_header_costs_its_own_clips(corpus, tmp_path):
    chunk = parquet.read_metadata(table := as_parquet(corpus)).row_group(1).column(2)
    at = chunk.dictionary_page_offset or chunk.data_page_offset
    rejected, _ = require_no_loss(corpus, tmp_path / "a", table, lambda x: x[:at] + b"\xff" * 20 + x[at + 20 :])
    assert list(rejected) == ["2", "3"]
    for name in ("2.wav", "2.txt"):
        at = location_of(f"{(tar := as_tars(tmp_path / name))}::{name}").position() - 512
        rejected, _ = require_no_loss(
            tar.parent, tmp_path / f"out{name}", tar, lambda x, at=at: x[:at] + b"\xff" * 200 + x[at + 200 :]
        )
        assert list(rejected) == ["2"]


def test_an_arrow_stream_that_ends_between_two_batches_is_cut(corpus, out):
    path = as_arrow(corpus)
    with pa.OSFile(str(path)) as file:
        pa.ipc.open_stream(file).read_next_batch()
        end = file.tell()
    assert list(require_no_loss(corpus, out, path, lambda data: data[:end])[0]) == ["2", "3", "4", "5"]


def test_ids_that_hold_their_extension_stay(corpus, out):
    for shard, name in enumerate(("a.wav", "a.flac")):
        pack(corpus / f"{shard}.tar", {name: wav(shard, 0)})
    assert list(require_no_loss(corpus, out, corpus / "0.tar", DAMAGES["empty"])[0]) == ["a.wav"]


def test_several_corpora_and_shards(tmp_path, out):
    for name in "ab":
        (tmp_path / name).mkdir()
    table, _ = as_tables_of_paths(tmp_path / "a"), as_tars(tmp_path / "b")
    given = f"corpus.sources=[{tmp_path}/a,{tmp_path}/b]", "max_failed=1"
    make(None, out, *given)
    whole, data = content(out), {x: x.read_bytes() for x in (table, tmp_path / "b/0.tar")}
    for path in data:
        os.truncate(path, 100)
    for index in (0, 1):
        summary = make(None, out, *given, "shard.count=2", f"shard.index={index}")
    assert summary.reasons == {"truncated": 2 * EACH}
    assert "Deleted 0 files" in prune(out)
    for path in data:
        path.write_bytes(data[path])
    assert (make(None, out, *given).done, content(out)) == (0, whole)


@pytest.mark.parametrize("save", [as_parquet, as_tars, as_tables_of_paths])
def test_containers_in_a_bucket(corpus, out, tmp_path, monkeypatch, save):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(addresses, "_allowed", set())
    container, bucket, top = save(corpus), fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    for file in filter(Path.is_file, corpus.rglob("*")):
        bucket.pipe(f"{top}/{file.relative_to(corpus)}", file.read_bytes())
    make(top, out)
    whole, address = content(out), f"{top}/{container.relative_to(corpus)}"
    bucket.pipe(address, container.read_bytes()[:100])
    assert f"{EACH} of {2 * EACH} clips failed" in failing(top, out)
    assert "Deleted 0 files" in prune(out)
    bucket.pipe(address, container.read_bytes())
    assert (make(top, out).done, content(out)) == (0, whole)
    bucket.rm(top, recursive=True)


def test_a_copy_of_the_corpus_that_is_cut_short(corpus, out, tmp_path):
    as_parquet(corpus)
    make(corpus, out)
    os.truncate(shutil.copytree(corpus, copy := tmp_path / "copy") / "0.parquet", 100)
    assert make(copy, out, "max_failed=1").left == {"rejected as truncated": EACH}
    assert "Deleted 0 files" in prune(out)
    as_parquet(copy)
    assert make(copy, out).done == 0


def test_rows_that_were_removed_or_excluded_do_not_fail(corpus, out):
    table = as_parquet(corpus)
    make(corpus, out)
    parquet.write_table(table_of(0).set_column(0, "audio", [[wav(0, n) for n in range(EACH)]]).slice(0, 3), table)
    (exclude := out.parent / "exclude.txt").write_text("0/0\n")
    make(corpus, out, f"corpus.exclude={exclude}")
    os.truncate(table, 100)
    assert make(corpus, out, f"corpus.exclude={exclude}", "max_failed=1").reasons == {"excluded": 1, "truncated": 2}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("save", [as_parquet, as_arrow, as_tars, as_zips, as_tables_of_paths])
def test_a_first_run_estimates_what_is_hidden(corpus, out, save, damage):
    container = save(corpus)
    container.write_bytes(DAMAGES[damage](container.read_bytes()))
    for _ in range(2):
        said = failing(corpus, out)
        (rest,) = (row for row in rejects(out).values() if "clips" in row)
        assert "an estimate from the intact files" in rest["message"]
        failed = sum(row.get("clips", 1) for row in rejects(out).values())
        assert f"{failed} of {failed + len(rows(out))} clips failed" in said
        # A pointer states a size, and two zip files hold their clips in different numbers of bytes.
        assert failed + len(rows(out)) == 2 * EACH - (damage == "pointer" and save is as_zips)


def test_a_first_run_takes_the_rows_that_a_table_states(corpus, out):
    chunk = parquet.read_metadata(table := as_parquet(corpus)).row_group(1).column(2)
    overwrite(table, chunk.dictionary_page_offset or chunk.data_page_offset, b"\xff" * 20)
    assert f"2 of {EACH} clips failed" in failing(table, out)


def test_a_download_that_goes_on_after_a_trial(corpus, out):
    data = (tar := as_tars(corpus)).read_bytes()
    os.truncate(tar, len(data) // 2)
    make(corpus, out, "corpus.limit=1")
    assert f" of {2 * EACH} clips failed" in failing(corpus, out)
    before = stamps(out)
    tar.write_bytes(data)
    make(corpus, out)
    make(corpus, clean := out.parent / "clean")
    assert content(out) == content(clean)
    assert "mel/0.npy" not in rewritten(out, before)


def test_one_cut_file_alone_is_more_than_one_clip(corpus, out):
    os.truncate(tar := as_tars(corpus), location_of(f"{tar}::4.wav").position() - 1536)
    assert "4 of 8 clips failed" in failing(tar, out)
    assert "a guess" in rejects(out)["0.tar"]["message"]


def listing_of(corpus, name):
    files = [write(corpus / f"wavs/{n}.wav", tone(120 + 11 * n)) for n in range(EACH)]
    lines = [json.dumps({"audio": x.name, "text": "words"}) if "json" in name else f"{x.name}|Words." for x in files]
    data = "".join(line + "\n" for line in lines).encode()
    (corpus / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return corpus / name


@pytest.mark.parametrize(("name", "damage"), [("a.jsonl.gz", "cut"), ("a.jsonl", "pointer"), ("a.txt", "pointer")])
def test_a_listing_that_cannot_be_read_stops_the_run(corpus, out, name, damage):
    listing = listing_of(corpus, name)
    make(corpus, out)
    before = stamps(out)
    listing.write_bytes(DAMAGES[damage](listing.read_bytes()))
    for given in (corpus, listing):
        with pytest.raises(PreprocessError, match=f"{name} is (cut short|a Git LFS pointer)"):
            make(given, out)
    assert stamps(out) == before


@pytest.mark.parametrize("damage", [lambda x: x[: len(x) // 2 - 4], DAMAGES["empty"], DAMAGES["zeros"]])
@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_prune_keeps_the_rows_that_a_damaged_listing_hides(corpus, out, name, damage):
    data = (listing := listing_of(corpus, name)).read_bytes()
    make(corpus, out)
    listing.write_bytes(damage(data))
    for _ in range(2):
        make(corpus, out, "max_failed=1")
        assert "Deleted 0 files" in (said := prune(out))
        assert f"{name} seems to be cut short" in said
    listing.write_bytes(data)
    assert make(corpus, out).done == 0


def test_prune_keeps_the_rows_of_a_table_that_an_error_page_has_replaced(corpus, out):
    data = (table := as_tables_of_paths(corpus)).read_bytes()
    make(corpus, out)
    table.write_text("<html>Forbidden</html>")
    assert sum(make(corpus, out).left.values()) == EACH
    assert "metadata.parquet seems to be cut short or damaged" in prune(out)
    table.write_bytes(data)
    assert make(corpus, out).done == 0


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_rows_that_are_taken_out_of_a_listing_are_pruned(corpus, out, end):
    lines = (listing := listing_of(corpus, "a.txt")).read_bytes().splitlines()
    for count in (EACH, EACH - 1):
        listing.write_bytes(b"\n".join(lines[:count]) + end)
        make(corpus, out)
    assert "Deleted 2 files" in prune(out)


def test_a_pointer_in_place_of_audio_or_a_transcript(corpus, out):
    for n in range(3):
        write(corpus / f"{n}.wav").with_suffix(".txt").write_text("words")
    for name in ("0.wav", "1.txt"):
        (corpus / name).write_bytes(pointer_to(b"x" * 100))
    make(corpus, out, "max_failed=1")
    assert {name: row["reason"] for name, row in rejects(out).items()} == {"0": "unreadable", "1": "bad_text"}
    assert all("git lfs pull" in row["message"] for row in rejects(out).values())
