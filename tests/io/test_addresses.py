"""Which addresses hold secrets, and listing the file systems that leave ``find`` to fsspec."""

import ftplib

import fsspec
import pytest
from fsspec.asyn import AsyncFileSystem
from fsspec.implementations.ftp import FTPFileSystem
from fsspec.implementations.local import LocalFileSystem

from preprocess import PreprocessError
from preprocess.corpus.settings import CorpusSettings
from preprocess.io import addresses
from tests.support import rows, run, stamps, tones

DISK = LocalFileSystem()
faults = {}  # a name -> the errors that the next requests for it meet


def unless_failing(path):
    if errors := faults.get(path.rpartition("/")[2]):
        raise errors.pop()
    return path


class Remote(fsspec.AbstractFileSystem):
    """Like fsspec's classes for SFTP and SMB, it lists one folder at a time."""

    protocol, root_marker = "plain", "/"

    def ls(self, path, detail=True):
        return DISK.ls(unless_failing(path), detail)

    def info(self, path):
        return DISK.info(path)

    def _open(self, path, mode, **options):
        return DISK.open(unless_failing(path), mode)


class AsyncRemote(AsyncFileSystem):
    protocol, root_marker = "awaited", "/"

    async def _ls(self, path, detail=True):
        return DISK.ls(unless_failing(path), detail)

    async def _info(self, path):
        return DISK.info(path)

    async def _cat_file(self, path, start, end):
        return DISK.cat_file(unless_failing(path), start, end)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(addresses, "PAUSES", (0.01, 0.01))
    for name in ("_allowed", "_down"):
        monkeypatch.setattr(addresses, name, set())
    faults.clear()


@pytest.fixture(params=[Remote, AsyncRemote])
def address(request, tmp_path):
    fsspec.register_implementation(request.param.protocol, request.param, clobber=True)
    return f"{request.param.protocol}://{tones(tmp_path / 'in', speakers=('ann', 'deep/bob'))}"


def make(address, out):
    return run(address, out, recipe="vocoder")


@pytest.mark.parametrize("error", [TimeoutError, FileNotFoundError, PermissionError, EOFError])
@pytest.mark.parametrize("name", ["ann", "bob", "3.txt"])
def test_what_cannot_be_listed_or_fetched_is_not_taken_as_deleted(address, out, name, error):
    make(address, out)
    before = stamps(out)
    faults[name] = [error("no")] * 10
    with pytest.raises(PreprocessError, match=f"/{name} cannot be read"):
        make(address, out)
    run(None, out, "action=prune", recipe=None)
    assert stamps(out) == before


def test_a_folder_is_tried_again_and_a_hidden_one_is_not_listed(address, tmp_path, out):
    (tmp_path / "in/.snapshot").mkdir()
    faults.update({"bob": [TimeoutError(), FileNotFoundError()], ".snapshot": [PermissionError()]})
    make(address, out)
    assert [row["text"] for row in rows(out)] == [f"clip {n}" for n in (0, 2, 4, 1, 3, 5)]


def test_a_folder_that_does_not_exist_has_no_stamps(address, out):
    assert addresses.stamps_below(f"{address}/none") == {}
    with pytest.raises(PreprocessError, match="does not exist"):
        make(f"{address}/none", out)


def test_a_connection_that_fails_or_breaks_is_made_again(tmp_path):
    made = []

    class Connected(Remote):
        protocol = "connected"

        def __init__(self):
            super().__init__()
            made.append(self)
            if len(made) == 1:
                raise ConnectionRefusedError

        def ls(self, path, detail=True):
            if self is made[1]:
                raise EOFError
            return super().ls(path, detail)

    fsspec.register_implementation("connected", Connected, clobber=True)
    assert addresses.stamps_below(f"connected://{tones(tmp_path, 1)}").keys() == {"ann/0.wav", "ann/0.txt"}


def test_an_escaped_name_does_not_lead_out_of_a_folder_on_the_web():
    assert addresses.is_within("https://host/c/a%20b.wav", "https://host/c")
    assert not addresses.is_within("https://host/c/%2e%2e/b.wav", "https://host/c")


def test_a_refusal_by_ftp_is_no_empty_folder(monkeypatch):
    folders = {"/": [("c", {"type": "dir"})], "/c": [("1.wav", {"type": "file", "size": "7", "modify": "20200101"})]}
    folders |= {"": folders["/"], "/d": []}
    folders["/"].append(("d", {"type": "dir"}))

    class Connection:
        def mlsd(self, path):
            if path not in folders:
                raise ftplib.error_temp("450 Try again")
            return [(name, dict(facts)) for name, facts in folders[path]]

        def close(self):
            pass

    monkeypatch.setattr(FTPFileSystem, "_connect", lambda self: setattr(self, "ftp", Connection()))
    monkeypatch.setattr(FTPFileSystem, "cachable", False)
    assert addresses.stamps_below("ftp://ann@127.0.0.1/") == {"c/1.wav": "7:20200101"}
    del folders["/c"]
    with pytest.raises(OSError, match="refused to list"):
        addresses.stamps_below("ftp://ann@127.0.0.1/")


@pytest.mark.parametrize(
    "address",
    [
        "abfs://speech@account.dfs.core.windows.net/corpus",
        "sftp://ann@host/corpus",
        "sftp://ann@host:2222/take@1.wav",
        "https://host:8443/take@1.wav",
        "hf://datasets/ann/set@v1/train",
    ],
)
def test_a_name_is_no_secret(address):
    assert CorpusSettings(path=address).path == addresses.without_secrets(address) == address


@pytest.mark.parametrize(
    "address",
    [
        "sftp://ann:hush@host/corpus",
        "sftp://ann:hush hush@host/corpus",
        "ftp://ann@work.org:hush@host/corpus",
        "smb://ann:1@hush@host/corpus",
        "s3://KEY:hush/hush@bucket/corpus",
        "https://hush@host/corpus",
        "https://:hush@host/corpus",
        "abfs://speech@account.dfs.core.windows.net/corpus?sig=hush",
    ],
)
def test_a_secret_is_refused_and_not_printed(address):
    with pytest.raises(PreprocessError, match="holds a password or a query") as raised:
        CorpusSettings(path=address)
    assert "hush" not in str(raised.value) + addresses.without_secrets(f"{address} has failed")
