import contextlib
import os
import random
import struct
import tarfile
import unicodedata
import zipfile

import pytest

from preprocess import ClipError
from preprocess.io import member
from preprocess.io.containers import zip as zip_kind
from preprocess.io.containers.tar import TarMember
from preprocess.io.location import container_of, location_of
from preprocess.util.hashing import hash_bytes, hash_file, signature
from tests.audio.packing import overwrite, pack, pack_tar, pack_zip

pytestmark = pytest.mark.quick
MEMBERS = {f"ann/{n}.wav": random.Random(n).randbytes(3000 + n) for n in range(4)}
BOTH = pytest.mark.parametrize("name", ["a.tar", "a.zip"])


def read(source):
    """The bytes, or the reason why not."""
    try:
        with location_of(source).open() as file:
            return file.read()
    except FileNotFoundError:
        return "missing"
    except ClipError as error:
        assert source in error.message
        return error.reason


def survey(path):
    return ["ok" if (found := read(f"{path}::{name}")) == content else found for name, content in MEMBERS.items()]


@pytest.mark.parametrize(
    ("source", "container"),
    [
        ("/x/a.wav", "/x/a.wav"),
        ("/x/a::b.wav", "/x/a::b.wav"),
        ("/x/a.tar::", "/x/a.tar::"),
        ("/x/a.tar::b/c.wav", "/x/a.tar"),
        ("/x::y/A.ZIP::b.tar::c.wav", "/x::y/A.ZIP"),
    ],
)
def test_the_container_is_told_from_the_text(source, container):
    assert container_of(source) == location_of(source).container == container
    assert location_of(source).source == source


@pytest.mark.parametrize("name", ["a.wav", "a::b.wav", "a.tar::b.wav"])
def test_a_real_file_keeps_its_signature_and_hash(tmp_path, name):
    pack_tar(tmp_path / "a.tar", {"b.wav": b"packed"})
    (tmp_path / name).write_bytes(b"loose")
    path = str(tmp_path / name)
    assert (read(path), location_of(path).container) == (b"loose", path)
    assert (location_of(path).signature(), location_of(path).content_hash()) == (signature(path), hash_file(path))


@BOTH
def test_repacking_changes_every_signature_and_only_the_changed_hash(tmp_path, name):
    def state():
        places = [location_of(f"{tmp_path / name}::{x}") for x in MEMBERS]
        return [x.signature() for x in places], [x.content_hash() for x in places], [x.position() for x in places]

    pack(tmp_path / name, MEMBERS)
    signatures, hashes, positions = state()
    assert [(text.partition(":")[0], size) for text, size in signatures] == [(str(n), n) for n in range(3000, 3004)]
    assert len({text.partition(":")[2] for text, _ in signatures}) == 4
    assert hashes == [hash_bytes(x) for x in MEMBERS.values()]
    assert positions == sorted(set(positions))
    pack(tmp_path / name, {"new.wav": b"new"} | MEMBERS | {"ann/2.wav": b"other"})
    new_signatures, new_hashes, _ = state()
    assert not set(signatures) & set(new_signatures)
    assert [a == b for a, b in zip(hashes, new_hashes, strict=True)] == [True, True, False, True]


@BOTH
def test_what_is_missing_or_no_container(tmp_path, name):
    assert read(f"{tmp_path / name}::a.wav") == "missing"
    assert read(f"{pack(tmp_path / name, MEMBERS)}::a.wav") == "missing"
    (tmp_path / name).write_bytes(random.Random(0).randbytes(5000))
    assert read(f"{tmp_path / name}::a.wav") == "unreadable"
    (tmp_path / name).unlink()
    os.mkfifo(tmp_path / name)
    with pytest.raises(ClipError, match="pipe"):
        location_of(f"{tmp_path / name}::a.wav").signature()


@BOTH
def test_spellings_of_a_name(tmp_path, name):
    path = pack(tmp_path / name, {"./a/b.wav": b"1", unicodedata.normalize("NFD", "é.wav"): b"2", "/c.wav": b"3"})
    assert [read(f"{path}::{x}") for x in ("a/b.wav", "./a//b.wav", "é.wav", "c.wav")] == [b"1", b"1", b"2", b"3"]


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_tar_forms_links_and_appended_members(tmp_path, form):
    long = "folder/" * 20 + "é.wav"
    path = pack_tar(tmp_path / "a.tar", {long: b"long", "a.wav": b"old", "b.wav": b"b", "none.wav": b""}, form=form)
    pack_tar(path, {"a.wav": b"new"}, "a", form)
    with tarfile.open(path, "a", format=form) as archive:
        for name, kind in {"hard.wav": tarfile.LNKTYPE, "soft.wav": tarfile.SYMTYPE}.items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, "b.wav"
            archive.addfile(info)
    found = [read(f"{path}::{x}") for x in (long, "a.wav", "none.wav", "hard.wav", "soft.wav")]
    assert found == [b"long", b"new", b"", b"b", "unsupported_source"]


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_member_over_8_gib(tmp_path, form):
    large, last = tarfile.TarInfo("large.wav"), pack_tar(tmp_path / "last.tar", {"last.wav": b"last"})
    large.size = 9 << 30
    (tmp_path / "a.tar").write_bytes(header := large.tobuf(form))
    overwrite(tmp_path / "a.tar", len(header) + large.size, last.read_bytes())  # the hole takes no room
    assert location_of(f"{tmp_path}/a.tar::large.wav").signature()[1] == large.size
    assert read(f"{tmp_path}/a.tar::last.wav") == b"last"


@pytest.mark.parametrize("damage", [b"\xff" * 200, bytes(512)])
def test_a_damaged_tar_header_costs_its_member(tmp_path, damage):
    path = pack_tar(tmp_path / "a.tar", MEMBERS)
    overwrite(path, location_of(f"{path}::ann/1.wav").position() - 512, damage)
    assert survey(path) == ["ok", "unreadable", "ok", "ok"]


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
@pytest.mark.parametrize("size", [1 << 60, -512])
def test_a_size_that_a_tar_claims_is_not_believed(tmp_path, kind, size):
    path, liar = pack_tar(tmp_path / "a.tar", MEMBERS), tarfile.TarInfo("liar.wav")
    liar.type, liar.size = kind, size
    path.write_bytes(liar.tobuf(tarfile.GNU_FORMAT) + path.read_bytes())
    assert read(f"{path}::liar.wav") in ("truncated", "unreadable")
    assert survey(path) == ["ok"] * 4


@pytest.mark.parametrize("offset", [-1536, -100, 0, 1000])
def test_a_cut_tar_costs_what_is_lost(tmp_path, offset):
    path = pack_tar(tmp_path / "a.tar", MEMBERS)
    os.truncate(path, location_of(f"{path}::ann/2.wav").position() + offset)
    assert survey(path) == ["ok", "ok", "truncated", "truncated"]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("large", [False, True])
def test_all_members_of_a_cut_zip_are_rejected_as_truncated(tmp_path, method, streamed, large):
    path = pack_zip(tmp_path / "a.zip", MEMBERS, method, streamed=streamed, large=large)
    assert survey(path) == ["ok"] * 4
    os.truncate(path, location_of(f"{path}::ann/2.wav").position() + 1000)
    assert survey(path) == ["truncated"] * 4
    with pytest.raises(ClipError, match=r"a\.zip is cut short.*download it again.*zip -FF"):
        location_of(f"{path}::ann/0.wav").open()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("offset", [0, 1000])
def test_a_damaged_zip_member_costs_itself(tmp_path, method, offset):
    path = pack_zip(tmp_path / "a.zip", MEMBERS, method)
    overwrite(path, location_of(f"{path}::ann/1.wav").position() + offset, b"oops")
    assert survey(path) == ["ok", "unreadable", "ok", "ok"]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_large_zip_members_are_read_and_checked(tmp_path, monkeypatch, method):
    for name in ("_READ_WHOLE", "_IN_MEMORY", "_BLOCK"):
        monkeypatch.setattr(zip_kind, name, 100)
    path = pack_zip(tmp_path / "a.zip", MEMBERS | {"zeros.wav": bytes(100_000)}, method)
    assert (survey(path), read(f"{path}::zeros.wav")) == (["ok"] * 4, bytes(100_000))
    overwrite(path, 1000, b"oops")
    with pytest.raises(ClipError, match="damaged"):
        location_of(f"{path}::ann/0.wav").content_hash()


@pytest.mark.parametrize(
    ("size", "reason"), [(10, "unreadable"), (1 << 21, "unreadable"), (1 << 31, "unsupported_source")]
)
def test_a_size_that_a_zip_claims_is_not_believed(tmp_path, monkeypatch, size, reason):
    monkeypatch.setattr(zip_kind, "MAX_UNPACKED", 1 << 30)
    path = pack_zip(tmp_path / "a.zip", {"a.wav": bytes(1 << 20)})
    overwrite(path, path.read_bytes().rindex(b"PK\x01\x02") + 24, struct.pack("<I", size))
    assert read(f"{path}::a.wav") == reason


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_that_does_not_state_the_encoding_of_its_names(tmp_path, encoding):
    name = "é.wav".encode(encoding)
    stand_in = "x" * len(name)
    path = pack_zip(tmp_path / "a.zip", {stand_in: b"1"})
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), name))
    assert read(f"{path}::é.wav") == b"1"


def test_other_zip_methods_and_encryption_are_refused(tmp_path):
    assert set(survey(pack_zip(tmp_path / "a.zip", MEMBERS, zipfile.ZIP_BZIP2))) == {"unsupported_source"}
    path = pack_zip(tmp_path / "b.zip", MEMBERS)
    overwrite(path, path.read_bytes().rindex(b"PK\x01\x02") + 8, b"\x01")
    assert survey(path) == ["ok", "ok", "ok", "unsupported_source"]


@pytest.mark.parametrize(("name", "mode"), [("a.tar.gz", "w:gz"), ("a.txz", "w:xz"), ("a.tar", "w:bz2")])
def test_a_compressed_tar_is_refused_with_its_remedy(tmp_path, name, mode):
    with pytest.raises(ClipError, match=r"compressed as a whole.*Decompress it with '\w+ -d'") as caught:
        location_of(f"{pack_tar(tmp_path / name, MEMBERS, mode)}::ann/0.wav").signature()
    assert caught.value.reason == "unsupported_source"


@BOTH
def test_any_damage_gives_only_the_promised_errors(tmp_path, name):
    whole, draw = pack(tmp_path / name, dict.fromkeys(MEMBERS, b"short")).read_bytes(), random.Random(0)
    for attempt in range(400):
        damaged = bytearray(whole[: draw.choice([len(whole), draw.randrange(1, len(whole))])])
        for _ in range(draw.randrange(6)):
            damaged[draw.randrange(len(damaged))] = draw.choice([0, 255, draw.randrange(256)])
        (path := tmp_path / f"{attempt}{name}").write_bytes(damaged)
        survey(path)


def test_an_index_is_read_once_and_few_are_kept(tmp_path, monkeypatch):
    reads, entries = [], TarMember.entries
    monkeypatch.setattr(TarMember, "entries", lambda self, file: reads.append(self.container) or entries(self, file))
    monkeypatch.setattr(member, "_KEPT_MEMBERS", 8)
    a, b, c = (str(pack_tar(tmp_path / f"{x}.tar", MEMBERS)) for x in "abc")
    for path in (a, b, a, c, a, b):
        assert survey(path) == ["ok"] * 4
    assert reads == [a, b, c, b]


def test_members_beyond_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(member, "MAX_MEMBERS", 3)
    assert survey(pack_tar(tmp_path / "a.tar", MEMBERS)) == ["ok", "ok", "ok", "unsupported_source"]


@BOTH
def test_open_members_share_no_position(tmp_path, name):
    path = pack(tmp_path / name, MEMBERS)
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(location_of(f"{path}::{x}").open()) for x in MEMBERS]
        starts = [file.read(10) for file in files]
        assert [start + file.read() for start, file in zip(starts, files, strict=True)] == list(MEMBERS.values())


def test_a_sparse_member_costs_itself_whether_the_tar_is_whole_or_cut(tmp_path):
    good, sparse = tarfile.TarInfo("good"), tarfile.TarInfo("sparse")
    good.size, sparse.size, sparse.type = 4, 512, tarfile.GNUTYPE_SPARSE
    header = bytearray(sparse.tobuf(tarfile.GNU_FORMAT))
    header[482:495] = b"\1%011o\0" % (1 << 30)  # a further block lists its pieces, and it expands to 1 GiB
    header[148:156] = b"%06o\0 " % (sum(header) - sum(header[148:156]) + 8 * ord(" "))
    (tmp_path / "a.tar").write_bytes(good.tobuf(tarfile.GNU_FORMAT) + b"good".ljust(512, b"\0") + header + bytes(2048))
    for reason in ("unsupported_source", "truncated"):
        with location_of(f"{tmp_path}/a.tar::good").open() as file:
            assert file.read() == b"good"
        with pytest.raises(ClipError) as caught:
            location_of(f"{tmp_path}/a.tar::sparse").open()
        assert caught.value.reason == reason
        os.truncate(tmp_path / "a.tar", 3 * 512 + 100)
