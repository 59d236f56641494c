"""A corpus gives the same clips on a disk, in a bucket and in an archive, under the names that it has there."""

from dataclasses import replace

import fsspec
import pytest

from preprocess import PreprocessError
from preprocess.io import addresses
from preprocess.io.location import location_of
from tests.audio.packing import pack
from tests.corpus.support import ONE, TWO, items

AUDIO = b"RIFF"
CORPORA = {
    "side files": {"a.wav": AUDIO, "a.txt": ONE, "license plate.wav": AUDIO, "license plate.txt": TWO},
    "a table among speakers": {"ann/1.wav": AUDIO, "bob/1.wav": AUDIO, "etc/all.txt": f"ann/1 {ONE}\nbob/1 {TWO}\n"},
    "a bad row": {"a.wav": AUDIO, "b.wav": AUDIO, "list.csv": f"path,text\na.wav,{TWO.replace(',', '')}\nb.wav,x,y\n"},
    "paths from above": {"wavs/a.wav": AUDIO, "list.txt": f"set/wavs/a.wav|{ONE}\n"},
    "decomposed accents": {"wavs/e\u0301.flac": AUDIO, "metadata.csv": f"é|{ONE}\n"},
    "kaldi": {"a.wav": AUDIO, "wav.scp": "one a.wav\n", "text": f"one {ONE}\n", "utt2spk": "one ann\n"},
}


def encoded(files):
    return {name: x if isinstance(x, bytes) else x.encode() for name, x in files.items()}


@pytest.fixture
def upload(monkeypatch, tmp_path):
    monkeypatch.setattr(addresses, "_allowed", set())
    memory = fsspec.filesystem("memory")
    folder = f"memory://{tmp_path}/set"

    def put(files):
        for name, content in encoded(files).items():
            memory.pipe_file(f"{folder}/{name}", content)
        return folder

    yield put
    memory.store.clear()


def below(prefix, clips):
    def without_prefix(clip):
        assert clip.source.startswith(prefix)
        problem = clip.problem and (clip.problem[0], clip.problem[1].replace(prefix, ""))
        return replace(clip, source=clip.source.removeprefix(prefix), problem=problem)

    return list(map(without_prefix, clips.values()))


@pytest.mark.parametrize("name", CORPORA)
def test_the_place_changes_only_the_sources(tmp_path, upload, name):
    files = encoded(CORPORA[name])
    for file, content in files.items():
        (tmp_path / "set" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / file).write_bytes(content)
    expected = below(f"{tmp_path}/set/", items(tmp_path / "set"))
    assert all(clip.text or clip.problem for clip in expected)
    address = upload(files)
    archive = pack(tmp_path / "packed/set.zip", files)
    assert below(f"{address}/", items(address)) == expected
    assert below(f"{archive}::", items(archive)) == expected


def test_a_row_does_not_lead_out_of_a_bucket_s_folder(upload):
    address = upload({"in/a.wav": AUDIO, "b.wav": AUDIO, "in/list.txt": f"a.wav|{ONE}\n../b.wav|{TWO}\n"})
    with pytest.raises(PreprocessError, match="settings do not name"):
        location_of(items(f"{address}/in")["b"].source).open()


def test_a_listing_s_addresses_are_named_from_a_root_that_is_its_own_folder(upload):
    address = upload({"ann/a.wav": AUDIO})
    upload({"list.txt": f"{address}/ann/a.wav|{ONE}\n"})
    assert list(items(f"{address}/list.txt", root=address)) == ["ann/a"]
