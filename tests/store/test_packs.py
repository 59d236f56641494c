import os
import tarfile

import pytest

from preprocess.store import packs
from preprocess.store.packs import PackStore, seal_open_packs
from tests.support import NO_SSL, content, edit_in_place, run, stamps, tone, tones, write

pytestmark = pytest.mark.quick
PACKED = NO_SSL, "layout=packed", "layout.pack_megabytes=0.05"


def test_packs_are_plain_tar_files_of_the_native_files(tmp_path):
    write(tones(tmp_path / "in") / f"ann/{'é' * 90}.wav")
    run(tmp_path / "in", tmp_path / "native", NO_SSL)
    run(tmp_path / "in", out := tmp_path / "packed", *PACKED, "workers=2")
    members = {}
    for path in out.glob("packs/*.tar"):
        with tarfile.open(path, "r:") as pack:
            members |= {member.name: pack.extractfile(member).read() for member in pack}
    assert members == {x: (tmp_path / "native" / x).read_bytes() for x in stamps(tmp_path / "native") if "/" in x}
    assert {x.name for x in out.iterdir() if x.is_dir()} == {"packs", ".preprocess"}
    assert not list(out.glob("packs/*.open"))


def test_packs_never_change_and_only_wholly_superseded_ones_are_pruned(tmp_path):
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", *PACKED)
    first = {x: x.read_bytes() for x in out.glob("packs/*.tar")}
    write(corpus / "ann/0.wav", tone(300))
    run(corpus, out, *PACKED, "stages.mel.n_mels=40")
    run(None, out, "action=prune", recipe=None)
    assert all(x.read_bytes() == data for x, data in first.items())
    run(corpus, out, *PACKED, "stages.audio.normalize=peak")
    whole = content(out)
    run(None, out, "action=prune", recipe=None)
    assert not any(x.exists() for x in first)
    assert content(out) == whole


def test_a_pack_that_is_cut_short_is_made_up_for(tmp_path):
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", NO_SSL, "layout=packed")
    whole, pack = content(out), next(out.glob("packs/*.tar"))
    pack.write_bytes(pack.read_bytes()[: pack.stat().st_size // 2])
    assert run(corpus, out, NO_SSL, "layout=packed").done == 6
    run(None, out, "action=prune", recipe=None)
    assert not pack.exists()
    assert content(out) == whole


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("megabytes", [0.001, 1024], ids=["sealed by the worker", "sealed at the end"])
def test_a_member_that_is_edited_in_place_is_redone_and_no_other(tmp_path, megabytes, shards):
    settings = NO_SSL, "layout=packed", f"layout.pack_megabytes={megabytes}"
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", *settings)
    whole, before = content(out), _members(out)
    path, member = next(x for x in before if x[1].name == "mel/bob/3.npy")
    edit_in_place(path, member.offset_data + member.size - 1)
    assert content(out) != whole
    assert "mel: missing or damaged, 1 clip" in run(corpus, out, *settings, "action=plan").details
    for index in range(shards):
        run(corpus, out, *settings, f"shard.index={index}", f"shard.count={shards}")
    assert [x.name for pack, x in _members(out) if pack not in dict(before)] == ["mel/bob/3.npy"]
    assert content(out) == whole


@pytest.mark.parametrize("megabytes", [0.05, 1024])
def test_members_are_read_back_once_after_their_pack_is_touched_and_never_otherwise(tmp_path, monkeypatch, megabytes):
    settings = NO_SSL, "layout=packed", f"layout.pack_megabytes={megabytes}"
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", *settings)
    read, hash_bytes = [], packs.hash_bytes
    monkeypatch.setattr(packs, "hash_bytes", lambda data: read.append(data) or hash_bytes(data))

    def reads():
        read.clear()
        assert run(corpus, out, *settings).reused == 6
        return len(read)

    assert reads() == 0
    os.utime(touched := next(out.glob("packs/*.tar")))
    assert reads() == sum(pack == touched for pack, _ in _members(out)) > 0
    assert reads() == 0


def _members(out):
    found = []
    for path in out.glob("packs/*.tar"):
        with tarfile.open(path, "r:") as pack:
            found += [(path, member) for member in pack]
    return found


def test_a_pack_whose_time_cannot_be_set_is_sealed_and_its_checksums_decide(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "utime", refuse)
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", *PACKED)
    assert not list(out.glob("packs/*.open"))
    assert run(corpus, out, *PACKED).reused == 6


def test_sealing_drops_a_torn_member_and_keeps_the_rest(tmp_path):
    store = PackStore(str(tmp_path), 1 << 20)
    whole, torn = store.put("a.npy", b"a" * 700, ""), store.put("b.npy", b"b" * 700, "")
    path = next(tmp_path.glob("packs/*"))
    path.write_bytes(path.read_bytes()[:-400])
    seal_open_packs(tmp_path)
    with tarfile.open(path.with_suffix("")) as pack:
        assert pack.getnames() == ["a.npy"]
    assert (store.check("a.npy", 700, "", whole), store.check("b.npy", 700, "", torn)) == (whole, None)
