"""The ids of clips that are listed by absolute paths."""

import json

import pytest

from preprocess.corpus.locating.roots import Roots, Survey
from tests.corpus.support import items
from tests.support import rows, run, tones, write

pytestmark = pytest.mark.quick


@pytest.fixture
def audio(tmp_path):
    return tones(tmp_path / "home/alice/secret_client")


def listing_of(tmp_path, *folders):
    paths = [path for folder in folders for path in sorted(folder.rglob("*.wav"))]
    (listing := tmp_path / "project/all.jsonl").parent.mkdir(exist_ok=True)
    listing.write_text("\n".join(json.dumps({"audio": str(path)}) for path in paths))
    return listing


def splits(out):
    return {row["id"]: row["split"] for row in rows(out)}


def test_ids_start_at_the_folder_that_the_files_share(tmp_path, audio):
    listing = listing_of(tmp_path, audio)
    assert [x.id for x in items(listing).values()] == ["ann/0", "ann/2", "ann/4", "bob/1", "bob/3", "bob/5"]
    assert [x.id for x in items(listing, limit=2).values()] == ["ann/0", "ann/2"]


@pytest.mark.parametrize("place", ["disk/other_name", "project/inside"])
def test_added_and_moved_audio_renames_nothing(tmp_path, audio, out, place):
    run(listing_of(tmp_path, audio / "ann"), out, recipe="vocoder")
    assert list(splits(out)) == ["0", "2", "4"]
    assert run(listing_of(tmp_path, audio), out, recipe="vocoder").done == 3
    assert list(before := splits(out)) == ["0", "2", "4", "bob/1", "bob/3", "bob/5"]
    (tmp_path / place).parent.mkdir(exist_ok=True)
    assert run(listing_of(tmp_path, audio.rename(tmp_path / place)), out, recipe="vocoder").done == 0
    assert splits(out) == before


def test_a_directory_with_long_ids_keeps_them_also_after_a_move(tmp_path, audio, out):
    run(listing := listing_of(tmp_path, audio), out, f"corpus.root={tmp_path}", recipe="vocoder")
    info = json.loads((out / "dataset.json").read_text())
    del info["roots"]
    (out / "dataset.json").write_text(json.dumps(info))
    assert "home/alice/secret_client/ann/0" in (before := splits(out))
    assert run(listing, out, recipe="vocoder").done == 0
    assert run(listing_of(tmp_path, audio.rename(tmp_path / "moved")), out, recipe="vocoder").done == 0
    assert splits(out) == before


def test_files_beside_their_listing_are_named_from_its_folder(tmp_path):
    write(tmp_path / "project/clips/a.wav")
    assert [x.id for x in items(listing_of(tmp_path, tmp_path / "project")).values()] == ["clips/a"]


def test_files_of_several_users_and_disks_name_neither():
    paths, survey = ["/home/alice/work/wavs/1.wav", "/home/bob/wavs/1.wav", "/mnt/disk/takes/1.wav"], Survey()
    for path in paths:
        survey.name(path, "/lists/")
    roots = Roots({}, lambda: survey)
    assert [roots.name(path, "/lists/") for path in paths] == ["wavs/1.wav", "wavs~2/1.wav", "takes/1.wav"]
