"""Whole runs on members of containers."""

import os

import numpy as np
import pytest

from preprocess.io.location import location_of
from tests.audio.packing import overwrite, pack, pack_tar
from tests.corpus import own_kind
from tests.support import NO_SSL, REPO, cli, content, load, rejects, rewritten, rows, run, stamps, tone, write

FAST = NO_SSL, "~stages.pitch"


@pytest.fixture
def clips(tmp_path):
    names = ["0.wav", "1.flac", "2.mp3", "3.wav"]
    return {x: write(tmp_path / "loose" / x, tone(150 + 20 * n)).read_bytes() for n, x in enumerate(names)}


def listing(folder, sources):
    (folder / "list.csv").write_text("path\n" + "".join(f"{source}\n" for source in sources))
    return folder / "list.csv"


@pytest.mark.parametrize("container", ["a.tar", "a.zip"])
def test_members_give_the_features_of_loose_files(tmp_path, clips, out, container):
    pack(tmp_path / container, clips)
    run(tmp_path / "loose", tmp_path / "expected", *FAST)
    assert run(listing(tmp_path, (f"{container}::{x}" for x in clips)), out, *FAST).done == 4
    assert [row["source"] for row in rows(out)] == [f"{tmp_path / container}::{x}" for x in clips]
    for n in range(4):
        assert np.array_equal(load(out, "mel", f"a/{n}"), load(tmp_path / "expected", "mel", n))


@pytest.mark.parametrize("container", ["a.tar", "a.zip"])
def test_repacking_redoes_only_the_changed_member(tmp_path, clips, out, container):
    pack(tmp_path / container, clips)
    corpus = listing(tmp_path, (f"{container}::{x}" for x in clips))
    run(corpus, out, *FAST)
    before = stamps(out)
    assert run(corpus, out, *FAST).done == 0
    same_size = write(tmp_path / "other.wav", tone(400)).read_bytes()
    pack(tmp_path / container, dict(reversed(clips.items())) | {"3.wav": same_size})
    assert run(corpus, out, *FAST).done == 1
    assert {os.path.basename(x).partition(".")[0] for x in rewritten(out, before) if "/" in x} == {"3"}
    run(corpus, tmp_path / "clean", *FAST)
    assert content(out) == content(tmp_path / "clean")


def test_two_shards_equal_one_run(tmp_path, clips, out):
    containers = [pack(tmp_path / f"{n}.{'zip' if n % 2 else 'tar'}", clips).name for n in range(6)]
    corpus = listing(tmp_path, (f"{container}::{x}" for x in clips for container in containers))
    run(corpus, tmp_path / "whole", *FAST)
    done = [run(corpus, out, *FAST, "shard.count=2", f"shard.index={n}").done for n in range(2)]
    assert sum(done) == 24
    assert content(out) == content(tmp_path / "whole")


def test_faults_of_containers_cost_only_their_clips_until_they_are_mended(tmp_path, clips, out):
    cut = pack_tar(tmp_path / "cut.tar", clips)
    os.truncate(cut, location_of(f"{cut}::3.wav").position() + 100)
    pack_tar(tmp_path / "b.tar.gz", clips, "w:gz")
    pack_tar(tmp_path / "odd.tar", {"../../up.wav": clips["0.wav"]})
    others = ["b.tar.gz::0.wav", "gone.tar::0.wav", "odd.tar::gone.wav", "odd.tar::../../up.wav"]
    corpus = listing(tmp_path, [*(f"cut.tar::{x}" for x in clips), *others])
    run(corpus, out, *FAST, "max_failed=1")
    assert [row["id"] for row in rows(out)] == ["cut/0", "cut/1", "cut/2", "odd/up"]
    assert {name: row["reason"] for name, row in rejects(out).items()} == {
        "cut/3": "truncated",
        "b/0": "unsupported_source",
        "gone/0": "missing_file",
        "odd/gone": "missing_file",
    }
    pack_tar(cut, clips)
    assert run(corpus, out, *FAST, "max_failed=1").done == 1


def test_a_member_that_cannot_be_hashed_is_tried_again_once_it_is_mended(tmp_path, clips, out):
    overwrite(pack(tmp_path / "a.zip", clips), 200, b"oops")
    corpus = listing(tmp_path, (f"a.zip::{x}" for x in clips))
    run(corpus, out, *FAST, "max_failed=1")
    assert {name: row["reason"] for name, row in rejects(out).items()} == {"a/0": "unreadable"}
    pack(tmp_path / "a.zip", clips)
    assert run(corpus, out, *FAST).done == 1


def test_a_kind_of_ones_own_works_in_workers(tmp_path, clips, out):
    site = own_kind.install(tmp_path / "site")
    containers = [own_kind.pack(tmp_path / f"{name}.pak", clips).name for name in "ab"]
    corpus = listing(tmp_path, (f"{container}::{x}" for container in containers for x in clips))
    settings = "+recipe=tts", *FAST, f"corpus.path={corpus}", f"output_dir={out}", "workers=2", "device=cpu"
    result = cli(*settings, PYTHONPATH=f"{site}{os.pathsep}{REPO}")
    assert result.returncode == 0, result.stderr
    assert len(rows(out)) == 8
