"""Listings that name members of containers, and the datasets that decode them on demand."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from preprocess import load_audio
from preprocess.datasets import AudioTextDataset, ChunkDataset
from tests.audio.packing import pack
from tests.corpus import own_kind
from tests.corpus.support import items
from tests.support import environment, tone, write

pytestmark = pytest.mark.quick
LISTINGS = {
    "list.csv": "path,text\n{0},one\n{1},two\n",
    "list.txt": "{0}|one\n{1}|two\n",
    "list.jsonl": '{{"audio_filepath": "{0}"}}\n{{"audio_filepath": "{1}"}}\n',
    "wav.scp": "a {0}\nb flac -c -d -s {1} |\n",
}


@pytest.fixture
def wav(tmp_path):
    return write(tmp_path / "loose/a.wav").read_bytes()


def listed(folder, *sources, **settings):
    (folder / "list.jsonl").write_text("".join(json.dumps({"audio": x}) + "\n" for x in sources))
    return items(folder / "list.jsonl", **settings)


@pytest.mark.parametrize("listing", LISTINGS)
@pytest.mark.parametrize("absolute", [False, True])
def test_any_listing_may_name_members(tmp_path, wav, listing, absolute):
    pack(tmp_path / "in/shards/a.tar", {"ann/1.wav": wav})
    pack(tmp_path / "in/b.ZIP", {"2.wav": wav})
    names = ["shards/a.tar::ann/1.wav", "b.ZIP::2.wav"]
    sources = [f"{tmp_path}/in/{name}" for name in names]
    (tmp_path / "in" / listing).write_text(LISTINGS[listing].format(*(sources if absolute else names)))
    found = items(tmp_path / "in")
    assert [(x.source, x.container, x.recording) for x in found.values()] == [
        (sources[0], "shards/a.tar", "shards/a/ann/1"),
        (sources[1], "b.ZIP", "b/2"),
    ]
    assert list(found) == (["a", "b"] if listing == "wav.scp" else ["shards/a/ann/1", "b/2"])


def test_the_rules_for_files_find_containers(tmp_path, wav):
    pack(tmp_path / "audio/é.tar", {"x/a.wav": wav})
    expected = [f"{tmp_path}/audio/é.tar::x/a.wav"]
    for name in ("é.tar::x/a.wav", "e\u0301.tar::./x/a.wav", "audio\\é.tar::x\\a.wav"):
        assert [x.source for x in listed(tmp_path, name).values()] == expected
    assert [x.source for x in listed(tmp_path, "/old/audio/é.tar::x/a.wav", root=str(tmp_path)).values()] == expected


def test_a_loose_file_never_stands_in_for_a_member(tmp_path, wav):
    with pytest.raises(ValueError, match=r"Looked for /old/gone\.tar::loose/a\.wav"):
        listed(tmp_path, "/old/gone.tar::x/../loose/a.wav", root=str(tmp_path))


def test_ids_of_odd_members(tmp_path, wav):
    names = ["../../up.wav", "/root.wav", "a::b.wav", "same.wav", "same.flac", "same"]
    pack(tmp_path / "a.tar", dict.fromkeys(names, wav))
    found = listed(tmp_path, *(f"a.tar::{name}" for name in names))
    assert not any("::" in name or ".." in name for name in found)
    assert list(found)[:5] == ["a/up", "a/root", "a/a/b", "a/same.wav", "a/same.flac"]
    assert all(len(load_audio(x.source)) == len(tone()) for x in found.values())


def test_real_files_with_two_colons_stay_files(tmp_path, wav):
    pack(tmp_path / "a.tar", {"b.wav": wav})
    for name in ("x::y.wav", "a.tar::b.wav", "c.tar::d.wav"):
        write(tmp_path / name)
    found = listed(tmp_path, "x::y.wav", "a.tar::b.wav", "c.tar::d")
    assert {name: x.container for name, x in found.items()} == {"x::y": "", "a.tar::b": "", "c.tar::d": ""}


@pytest.mark.parametrize("container", ["a.tar", "a.zip"])
def test_chunks_of_members_in_forked_workers(tmp_path, container):
    songs = [write(tmp_path / f"{n}.{x}", tone(200 + 50 * n, 3)) for n, x in enumerate(["wav", "flac", "mp3"])]
    pack(tmp_path / container, {x.name: x.read_bytes() for x in songs})
    (tmp_path / "bad.tar").write_bytes(b"no tar" * 200)
    chunks = []
    for prefix in ("", f"{container}::"):
        listed(tmp_path, *(prefix + x.name for x in songs), prefix + "gone.wav", "bad.tar::a.wav")
        dataset = ChunkDataset(tmp_path / "list.jsonl", 8000, split="all", cache_dir=tmp_path / "cache")
        assert [row["reason"] for row in dataset.rejected] == ["missing_file", "unreadable"]
        loader = DataLoader(dataset, None, num_workers=2, multiprocessing_context="fork")
        chunks.append(torch.stack([x["audio"] for x in loader]))
    assert torch.equal(*chunks)


def test_audio_text_items_of_members(tmp_path, wav, t5):
    pack(tmp_path / "a.zip", {"a.wav": wav})
    (tmp_path / "list.csv").write_text("path,text\nloose/a.wav,one\na.zip::a.wav,one\n")
    dataset = AudioTextDataset(tmp_path / "list.csv", t5)
    assert np.array_equal(dataset[0]["audio"], dataset[1]["audio"])


def python(code, site):
    path = f"{site}:{environment()['PYTHONPATH']}"
    return subprocess.run(
        [sys.executable, "-c", code], env=environment(PYTHONPATH=path), capture_output=True, text=True
    )


def test_a_kind_of_ones_own_is_found_by_its_entry_point(tmp_path, wav):
    site, path = own_kind.install(tmp_path / "site"), own_kind.pack(tmp_path / "a.pak", {"x": b"x", "a.wav": wav})
    result = python(f"import preprocess; print(len(preprocess.load_audio('{path}::a.wav')))", site)
    assert result.stdout == f"{len(tone())}\n", result.stderr


def test_a_kind_that_cannot_be_imported_is_named_and_spoils_no_other(tmp_path, wav):
    site, path = own_kind.install(tmp_path / "site", "nowhere:Kind"), pack(tmp_path / "a.tar", {"a.wav": wav})
    result = python(f"from preprocess import load_audio; load_audio('{path}::a.wav'); load_audio('a.pak::a')", site)
    assert "nowhere:Kind, which is installed to read .pak files, cannot be imported" in result.stderr
