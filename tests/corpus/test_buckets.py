"""Corpora in, and exports to, a real S3 server."""

import os
import shutil
import subprocess
import time

import fsspec
import pytest

from preprocess import PreprocessError, load_audio
from preprocess.datasets import ChunkDataset, OfflineDataset
from preprocess.io import addresses, remote
from tests.audio.packing import pack
from tests.corpus.support import items
from tests.s3_server import SECRET, S3Server
from tests.support import (
    NO_SSL,
    SAMPLE,
    cli,
    command,
    content,
    environment,
    need,
    only_in_ci,
    rejects,
    rows,
    run,
    tone,
    write,
)

pytestmark = pytest.mark.xdist_group("s3")
FAST = NO_SSL, "~stages.pitch"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need(program := shutil.which("weed"), "SeaweedFS's weed on PATH")
    (server := S3Server(program, tmp_path_factory.mktemp("s3"))).start()
    yield server
    server.stop()
    fsspec.get_filesystem_class("s3").clear_instance_cache()  # its clients would go on asking this server


@pytest.fixture
def s3(server, monkeypatch, tmp_path):
    for name, value in (server.environment | {"XDG_CACHE_HOME": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(addresses, "_allowed", set())
    return server


@pytest.fixture
def downloads(monkeypatch):
    """The objects that this process has asked the server's client for."""
    import s3fs

    asked, call = [], s3fs.S3FileSystem._call_s3

    async def noting(self, method, *arguments, **options):
        if method == "get_object":
            asked.append(options["Key"])
        return await call(self, method, *arguments, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", noting)
    return asked


def without_sources(out):
    ids, clips, files, features = content(out)
    return ids, {name: ({**row, "source": None}, data) for name, (row, data) in clips.items()}, files, features


def forget_what_this_process_has_read():
    from preprocess.io import member

    member._indexes.clear()
    remote._block.cache_clear()
    remote._asked_stamp.cache_clear()


def test_1100_objects_through_an_outage_equal_a_local_run(s3, tmp_path, out, downloads):
    only_in_ci("it waits for the server to start again")
    for n in range(1100):
        write(tmp_path / f"in/s{n % 7}x/{n}.wav", tone(100 + n / 4, 0.2))
    (tmp_path / "in/metadata.csv").write_text(
        "path,text\n" + "".join(f"s{n % 7}x/{n}.wav,clip {n}\n" for n in range(1100))
    )
    address = s3.upload(tmp_path / "in", "many")
    line = command("+recipe=tts", *FAST, f"corpus.path={address}", f"output_dir={out}", "workers=2")
    process = subprocess.Popen(line, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    while process.poll() is None and len(list(out.glob("mel/*/*.npy"))) < 100:
        time.sleep(0.02)
    s3.stop()
    done_before = len(list(out.glob("mel/*/*.npy")))
    time.sleep(2)
    s3.start()
    said = process.communicate()[0]
    assert process.returncode == 0, said
    assert done_before < 1100 == len(rows(out))
    run(tmp_path / "in", tmp_path / "local", *FAST)
    assert without_sources(out) == without_sources(tmp_path / "local")
    assert rows(out)[0]["source"] == f"{address}/s0x/0.wav"
    assert f"at {address} " in said
    assert SECRET not in said
    assert not any(SECRET.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert run(address, out, *FAST).reused == 1100
    assert set(downloads) == {"many/metadata.csv"}


@pytest.mark.parametrize("form", ["parquet", "webdataset"])
def test_an_export_to_a_bucket_is_a_corpus_whose_rerun_downloads_nothing(s3, tmp_path, out, downloads, form):
    run(SAMPLE, first := tmp_path / "first", *FAST)
    export = "action=export", f"export.format={form}", f"export.path=s3://data/{form}", "export.file_megabytes=0.5"
    assert run(None, first, *export, recipe=None).done == 10
    assert run(None, first, *export, recipe=None).reused == 10
    assert run(f"s3://data/{form}", out, *FAST, "workers=2").done == 10
    assert {x["id"]: x["text"] for x in rows(out)} == {x["id"]: x["text"] for x in rows(first)}
    forget_what_this_process_has_read()
    downloads.clear()
    assert run(f"s3://data/{form}", out, *FAST).reused == 10
    assert not downloads
    assert len(OfflineDataset(out, "all")) == 10


def test_a_changed_object_is_redone_and_a_deleted_one_leaves(s3, tmp_path, out):
    address = s3.upload(SAMPLE, "changing")
    run(address, out, *FAST, "stages.audio.write=false")
    assert rows(out)[0]["text"] == items(SAMPLE)["austen/0870"].text
    s3.put("changing/cards/001.flac", (SAMPLE / "cards/002.flac").read_bytes())
    s3.files.rm_file("data/changing/cards/003.flac")
    summary = run(address, out, *FAST, "stages.audio.write=false")
    assert (summary.done, summary.reused, summary.left) == (1, 8, {"no longer listed": 1})
    assert cli("action=report", f"output_dir={out}").returncode == 0
    assert (out / "report.html").read_text().count("data:audio") > 3


def test_shards_and_a_zipped_folder_in_a_bucket(s3, tmp_path, out):
    files = {f"sample/{x.relative_to(SAMPLE)}": x.read_bytes() for x in SAMPLE.glob("*/*")}
    address = s3.upload(pack(tmp_path / "in/sample.zip", files).parent, "zipped")
    for index in (0, 1):
        forget_what_this_process_has_read()
        run(f"{address}/sample.zip", out, *FAST, "shard.count=2", f"shard.index={index}")
    run(SAMPLE, tmp_path / "local", *FAST)
    assert without_sources(out) == without_sources(tmp_path / "local")


def test_a_listing_opens_only_what_the_settings_name(s3, tmp_path, out, downloads):
    given, other = s3.upload(SAMPLE / "cards", "given"), s3.upload(SAMPLE / "cards", "given-not")
    lines = "path", f"{given}/001.flac", f"{other}/002.flac", f"{given}/../given-not/003.flac"
    (tmp_path / "list.csv").write_text("\n".join(lines))
    with pytest.raises(PreprocessError, match=r"settings do not name.*corpus\.root"):
        run(tmp_path / "list.csv", out, *FAST)
    with pytest.raises(PreprocessError, match="settings do not name"):
        load_audio(f"{given}/001.flac")
    assert not downloads
    run(tmp_path / "list.csv", out, *FAST, f"corpus.root={given}", "max_failed=1")
    assert [row["source"] for row in rows(out)] == [f"{given}/001.flac"]
    assert [row["reason"] for row in rejects(out).values()] == ["unsupported_source"] * 2
    assert all(key.startswith("given/") for key in downloads)


def test_an_outage_that_lasts_is_a_fault_that_passes(s3, tmp_path, out, monkeypatch):
    import s3fs

    address, call = s3.upload(SAMPLE / "cards", "outage"), s3fs.S3FileSystem._call_s3

    async def without_audio(self, method, *arguments, **options):
        if method == "get_object" and options["Key"].endswith(".flac"):
            raise ConnectionError("refused")
        return await call(self, method, *arguments, **options)

    with monkeypatch.context() as during:
        during.setattr(s3fs.S3FileSystem, "_call_s3", without_audio)
        during.setattr(addresses, "PAUSES", (0.01, 0.02))
        with pytest.raises(PreprocessError, match=r"outage/001\.flac.*does not answer"):
            run(address, out, *FAST)
    assert {row["reason"] for row in rejects(out).values()} == {"io_error"}
    assert run(address, out, *FAST).done == 5


def test_wrong_addresses_and_credentials_are_named(s3, out):
    for address, message in ("s3://data/nothing", "does not exist"), (f"s3://a:{SECRET}@data/x", "holds a password"):
        with pytest.raises(PreprocessError, match=message) as raised:
            run(address, out, *FAST)
        assert SECRET not in str(raised.value)
    arguments = "+recipe=vocoder", "corpus.path=s3://data/x", f"output_dir={out}"
    wrong = cli(*arguments, AWS_SECRET_ACCESS_KEY="wrong-secret")
    assert wrong.returncode == 2
    assert "credentials" in wrong.stderr
    assert "wrong-secret" not in wrong.stderr
    assert not os.path.exists(out)


def test_a_public_bucket_needs_no_credentials_and_a_private_one_asks_for_them(s3, tmp_path, out):
    s3.files.mkdir("public")
    s3.files.put(str(SAMPLE / "cards"), "public/cards", recursive=True)
    nobody = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "") | {"HOME": str(tmp_path)}
    arguments = "+recipe=vocoder", f"output_dir={out}", "workers=1"
    public = cli(*arguments, "corpus.path=s3://public/cards", **nobody)
    assert public.returncode == 0, public.stderr
    assert len(rows(out)) == 5
    private = cli(*arguments, f"corpus.path={s3.upload(SAMPLE / 'cards', 'private')}", **nobody)
    assert private.returncode == 2
    assert "AWS_ACCESS_KEY_ID" in private.stderr


def test_a_refused_read_is_not_remembered_as_damage(s3, tmp_path, out, monkeypatch):
    run(SAMPLE / "cards", first := tmp_path / "first", recipe="vocoder")
    run(None, first, "action=export", "export.format=parquet", "export.path=s3://data/refused", recipe=None)

    def refusing(*arguments, **options):
        raise PermissionError("The token has expired")

    with monkeypatch.context() as during:
        during.setattr(addresses.file_system("s3://data")[0], "cat_file", refusing)
        with pytest.raises(PreprocessError, match="token has expired"):
            run("s3://data/refused", out, *FAST)
    assert run("s3://data/refused", out, *FAST).done == 5
    with pytest.raises(PreprocessError, match="reads only from a disk"):
        ChunkDataset("s3://data/refused", 1000, split="all")
