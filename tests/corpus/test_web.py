"""Corpora on a web server, and on a stand-in for the Hugging Face hub that its real library talks to."""

import base64
import json
from collections import Counter

import numpy as np
import pytest

from preprocess import PreprocessError, load_audio
from preprocess.io import addresses, remote
from preprocess.io.protocols import web
from tests.audio.packing import pack
from tests.hub_server import Hub
from tests.support import cli, load, rejects, rows, run, stamps, tone, tones, write
from tests.web_server import SILENCE, WebServer

NAMES = "a", "b c", "é#1", "50%"


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch, tmp_path):
    monkeypatch.setattr(addresses, "PAUSES", (0.01, 0.01))
    for name in ("_allowed", "_down"):
        monkeypatch.setattr(addresses, name, set())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def site(tmp_path):
    for n, name in enumerate(NAMES):
        write(tmp_path / f"site/c/wavs/{name}.wav", tone(110 + 20 * n))
    (tmp_path / "site/c/metadata.csv").write_text("".join(f"{x}|Clip number {n}.\n" for n, x in enumerate(NAMES)))
    return tmp_path / "site/c"


@pytest.fixture
def server(site):
    with WebServer(site.parent) as server:
        yield server


def make(corpus, out, *overrides):
    return run(corpus, out, *overrides, recipe="vocoder")


def clips(out):
    return {row["id"]: (row.get("text"), row["num_samples"]) for row in rows(out)}


LISTINGS = {
    "list.txt": "".join(f"wavs/{x}.wav|Clip number {n}.\n" for n, x in enumerate(NAMES)),
    "table.tsv": "path\tsentence\n" + "".join(f"{x}.wav\tClip number {n}.\n" for n, x in enumerate(NAMES)),
    "nemo.json": "".join(json.dumps({"audio_filepath": f"wavs/{x}.wav", "text": "Hi."}) + "\n" for x in NAMES),
    "second.txt": "".join(f"Clip number {n}.\twavs/{x}.wav\n" for n, x in enumerate(NAMES)),
    "wav.scp": "one wavs/a.wav\n",
    "text": "one Some words.\n",
    "paths.csv": "path\nwavs/a.wav\n",
    "wavs/a.txt": "Beside it.",
}


@pytest.mark.parametrize("has_index", [True, False])
@pytest.mark.parametrize("name", ["metadata.csv", "wavs/a.wav", *sorted(LISTINGS.keys() - {"text", "wavs/a.txt"})])
def test_a_file_gives_the_clips_that_it_gives_on_a_disk(server, site, tmp_path, out, name, has_index):
    for file, text in LISTINGS.items():
        (site / file).write_text(text)
    server.has_index = has_index
    make(f"{server.url}/c/{name}", out)
    make(site / name, tmp_path / "local")
    assert clips(out) == clips(tmp_path / "local")
    assert all(text for text, _ in clips(out).values())
    assert not rejects(out)


def test_a_folder_is_read_from_its_index_pages(server, site, tmp_path, out):
    write(site / "wavs/100%25?x=1.wav")
    make(f"{server.url}/c", out)
    make(site, tmp_path / "local")
    assert clips(out) == clips(tmp_path / "local")
    assert make(f"{server.url}/c/wavs/", tmp_path / "all", "corpus.format=folder").done == 5
    server.has_index = False
    with pytest.raises(PreprocessError, match=r"/c cannot be read.*Forbidden.*no index page"):
        make(f"{server.url}/c", out)


def test_a_listing_on_a_disk_finds_its_audio_below_a_root(server, tmp_path, out):
    server.has_index = False
    (tmp_path / "list.csv").write_text("path,text\n" + "".join(f"/home/ann/wavs/{x}.wav,Hi.\n" for x in NAMES))
    assert make(tmp_path / "list.csv", out, f"corpus.root={server.url}/c").done == 4
    make(f"{server.url}/c/metadata.csv", first := tmp_path / "first", "stages.audio.write=false")
    assert make(first, tmp_path / "second", f"corpus.root={server.url}/c").done == 4


def test_a_rerun_downloads_only_what_has_changed_and_workers_ask_for_no_stamps(server, site, out):
    assert make(f"{server.url}/c/metadata.csv", out, "workers=2").done == 4
    assert Counter(x for x in server.requests if x[1].endswith("wavs/a.wav")) == {
        ("HEAD", "/c/wavs/a.wav"): 1,
        ("GET", "/c/wavs/a.wav"): 1,
    }
    server.requests.clear()
    write(site / "wavs/a.wav", tone(300, 0.7))
    (site / "wavs/b c.wav").unlink()
    summary = make(f"{server.url}/c/metadata.csv", out, "max_failed=1")
    assert (summary.done, summary.reused, rejects(out)["b c"]["reason"]) == (1, 2, "missing_file")
    assert {path for method, path in server.requests if method == "GET"} == {"/c/metadata.csv", "/c/wavs/a.wav"}


@pytest.mark.parametrize("fault", [503, 429, SILENCE])
def test_a_fault_that_passes_is_tried_again(server, out, monkeypatch, fault):
    monkeypatch.setattr(web, "SILENT_SECONDS", 1.0)
    monkeypatch.setattr(web.WebFiles, "cachable", False)
    server.fault = lambda request, path: (
        fault if path.endswith("wavs/a.wav") and server.requests.count((request.command, path)) == 1 else None
    )
    assert make(f"{server.url}/c/metadata.csv", out).done == 4


@pytest.mark.parametrize(
    ("given", "failing", "status"),
    [
        ("metadata.csv", "HEAD /c/metadata.csv", 503),
        ("metadata.csv", "GET /c/metadata.csv", 503),
        ("metadata.csv", "GET /c/metadata.csv", 404),
        ("metadata.csv", "HEAD /c/wavs/a.wav", 503),
        ("", "HEAD /c/wavs/a.wav", 500),
        *(("", "GET /c/wavs/", status) for status in (403, 404, 503)),
    ],
)
def test_a_fault_that_lasts_stops_the_run_and_changes_nothing(server, out, given, failing, status):
    make(f"{server.url}/c/{given}", out)
    before = stamps(out)
    server.fault = lambda request, path: status if f"{request.command} {path}" == failing else None
    with pytest.raises(PreprocessError, match=f"{failing.split()[1].rstrip('/')} cannot be read"):
        make(f"{server.url}/c/{given}", out)
    run(None, out, "action=prune", recipe=None)
    assert stamps(out) == before


@pytest.mark.parametrize("sends_parts", [True, False])
def test_a_large_file_is_downloaded_once_from_any_server(server, site, monkeypatch, sends_parts):
    monkeypatch.setattr(remote, "BLOCK", 4096)
    server.sends_parts = sends_parts
    addresses.allow(server.url)
    np.testing.assert_array_equal(load_audio(f"{server.url}/c/wavs/a.wav"), load_audio(site / "wavs/a.wav"))
    if sends_parts:
        assert sum(size for _, size in server.sent) == (site / "wavs/a.wav").stat().st_size
    else:
        assert server.requests.count(("GET", "/c/wavs/a.wav")) == 2  # the first is dropped after its headers


def test_a_listing_names_members_of_a_container_beside_it(server, site, out):
    server.has_index = False
    pack(site / "all.tar", {"a.wav": (site / "wavs/a.wav").read_bytes()})
    (site / "members.csv").write_text("path,text\nall.tar::a.wav,Hi.\n")
    assert make(f"{server.url}/c/members.csv", out).done == 1


def test_a_signed_row_is_rejected_and_its_query_goes_nowhere(server, site, out):
    (site / "list.csv").write_text(f"path\n{server.url}/c/wavs/b%20c.wav\n{server.url}/c/wavs/a.wav?sig=hush\n")
    assert make(f"{server.url}/c/list.csv", out, "max_failed=1").done == 1
    assert [row["reason"] for row in rejects(out).values()] == ["unsupported_source"]
    assert not any(b"hush" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert not any("hush" in path for _, path in server.requests)


def test_a_password_comes_from_netrc(server, tmp_path, out, monkeypatch):
    wanted = "Basic " + base64.b64encode(b"ann:hush").decode()
    server.fault = lambda request, path: None if request.headers["Authorization"] == wanted else 401
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with pytest.raises(PreprocessError, match=r"Unauthorized.*credentials"):
        make(f"{server.url}/c/metadata.csv", out)
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password hush\n")
    assert make(f"{server.url}/c/metadata.csv", out).done == 4


def from_the_hub(hub, out, *arguments):
    arguments = "+recipe=vocoder", "corpus.path=hf://datasets/ann/set", f"output_dir={out}", *arguments
    hub.requests.clear()
    done = cli(*arguments, HF_ENDPOINT=hub.url, HF_HOME=str(out.parent / "hub"), HF_HUB_OFFLINE="0")
    assert done.returncode == 0, done.stderr
    calls = (path for _, path in hub.requests if path.startswith("/api/datasets/"))
    return Counter("tree" if "/tree/" in path else "info" for path in calls)


def test_the_hub_sends_each_byte_once_and_is_listed_once(tmp_path, out):
    folder = tones(tmp_path / "set", 60, speakers=[f"s{n}x" for n in range(20)])
    write(folder / "s0x/long.wav", tone(seconds=300))
    with WebServer(folder, Hub) as hub:
        calls = from_the_hub(hub, out, "workers=2")
    assert len(rows(out)) == 61
    assert sum(size for _, size in hub.sent) == sum(path.stat().st_size for path in folder.glob("*/*"))
    assert calls["tree"] == 1
    assert calls["info"] <= 2 + 16 + 2  # this process, its threads that fetch text, and the workers
    make(folder, tmp_path / "local")
    np.testing.assert_array_equal(load(out, "mel", "s0x/long"), load(tmp_path / "local", "mel", "s0x/long"))


def test_a_later_shard_asks_the_hub_for_a_folder_and_not_for_each_file(tmp_path, out):
    with WebServer(tones(tmp_path / "set", 90, speakers=["ann"]), Hub) as hub:
        from_the_hub(hub, out, "workers=0", "shard.count=3", "shard.index=0")
        calls = from_the_hub(hub, out, "workers=0", "shard.count=3", "shard.index=1")
    assert 1 <= calls.total() <= 6
