"""Exports to fsspec's file system in memory, and to a stand-in for the hub."""

import time
from types import SimpleNamespace

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from huggingface_hub import HfApi

from preprocess.errors import DirectoryError, NotOursError
from preprocess.store.ownership import places
from tests.hub_server import Hub
from tests.support import cli, exported_files, run, tones
from tests.web_server import WebServer

IN_PARTS = "export.format=parquet", "export.file_megabytes=0.04"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    run(tones(folder / "c"), folder / "out", recipe="vocoder")
    return folder / "out"


def export(made, path, *more):
    return run(None, made, "action=export", *IN_PARTS, f"export.path={path}", *more, recipe=None)


def objects(address):
    system, top = fsspec.url_to_fs(address)
    return {x.removeprefix(f"{top}/"): system.cat_file(x) for x in system.find(top) if ".preprocess-export" not in x}


def test_a_stop_at_any_upload_is_seen_by_readers_and_mended(made, tmp_path, monkeypatch):
    export(made, tmp_path / "clean")
    put_file = MemoryFileSystem.put_file
    for stopped in range(2, 12, 3):
        allowed, address = iter(range(stopped)), f"memory://{tmp_path.name}/{stopped}"

        def stopping(self, *arguments, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            put_file(self, *arguments)

        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(MemoryFileSystem, "put_file", stopping)
            export(made, address)
        with pytest.raises(DirectoryError, match="is an unfinished export"):
            run(address, tmp_path / "again", recipe="vocoder")
        export(made, address)
        assert objects(address) == exported_files(tmp_path / "clean")
    assert run(address, tmp_path / "again", recipe="vocoder").done == 6


def test_a_repeat_downloads_no_part_and_an_edited_object_stays(made, tmp_path, monkeypatch):
    export(made, address := f"memory://{tmp_path.name}/x")
    read = []
    for method in ("open", "cat_file"):

        def reading(system, path, *more, original=getattr(MemoryFileSystem, method), **options):  # noqa: B008
            read.append(path.rpartition("/x/")[2])
            return original(system, path, *more, **options)

        monkeypatch.setattr(MemoryFileSystem, method, reading)
    assert export(made, address).reused == 6
    assert [name for name in read if not name.startswith(".preprocess-export")] == ["README.md"]
    fsspec.filesystem("memory").pipe_file(f"{address}/README.md", b"mine")
    with pytest.raises(NotOursError, match=r"README\.md is not as an export wrote it"):
        export(made, address)
    assert objects(address)["README.md"] == b"mine"


def test_the_hub_gets_one_commit_for_each_part(made, tmp_path):
    def commits(*more):
        hub.requests.clear()
        settings = "action=export", f"output_dir={made}", *IN_PARTS, "export.path=hf://datasets/ann/set", *more
        done = cli(*settings, HF_ENDPOINT=hub.url, HF_HOME=str(tmp_path / "home"), HF_HUB_OFFLINE="0")
        assert done.returncode == 0, done.stderr
        export(made, tmp_path / "clean", *more)
        assert exported_files(tmp_path / "set") == exported_files(tmp_path / "clean")
        return sum("/commit/" in path for _, path in hub.requests)

    (tmp_path / "set").mkdir()
    with WebServer(tmp_path / "set", Hub) as hub:
        assert commits() == len(list(tmp_path.glob("set/data/*"))) + 2 >= 6  # and the card, and the end
        assert commits() == 0
        assert commits("export.file_megabytes=100") == len(list(tmp_path.glob("set/data/*"))) + 2


def test_the_hub_never_gets_more_commits_in_an_hour_than_it_allows(monkeypatch):
    clock, times = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    monkeypatch.setattr(HfApi, "create_commit", lambda *_, **__: times.append(clock[0]))
    where = SimpleNamespace(repo_id="ann/set", repo_type="dataset", revision="main", path_in_repo="")
    for name, value in {"resolve_path": lambda *_: where, "endpoint": "http://127.0.0.1", "token": False}.items():
        monkeypatch.setattr(MemoryFileSystem, name, value, raising=False)
    repository = places.HubRepository("memory://empty", None)
    for _ in range(300):
        repository.change(["old.txt"], {})
        clock[0] += 5
    assert min(later - earlier for earlier, later in zip(times, times[128:], strict=False)) >= 3600
    assert times[100] == 500
