"""A file is replaced or deleted only if our records say that we wrote it."""

import ast
import contextlib
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from preprocess import PreprocessError
from preprocess.errors import NotOursError
from preprocess.store.journal import liveness
from preprocess.store.journal.writer import Writer
from preprocess.store.ownership.records import generation_of
from tests.own_stages import add
from tests.support import REPO, content, need, rows, run, stamps, tones, write

pytestmark = pytest.mark.quick
OTHER_RATE = "sample_rate=16000"


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "in", 4)


def vocoder(corpus, out, *overrides):
    return run(corpus, out, *overrides, recipe="vocoder")


def act(out, action, *overrides):
    return "\n".join(run(None, out, f"action={action}", *overrides, recipe=None).details)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".preprocess" not in path.parts}


def put_in_place_of(path, data):
    """As mv does, and most editors."""
    path.with_name("new").write_bytes(data)
    path.with_name("new").replace(path)


@pytest.mark.parametrize("way", ["linked output_dir", "linked source", "hard link", "linked folder", "linked speaker"])
@pytest.mark.parametrize("extra", [[], ["shard.index=0", "shard.count=2"], ["corpus.exclude_speakers=[bob]"]], ids=str)
def test_no_link_leads_a_run_to_overwrite_a_source(tmp_path, corpus, out, way, extra):
    vocoder(corpus, out, "sample_rate=22050")  # so that each stored file equals its source byte for byte
    if way == "linked output_dir":
        (out := tmp_path / "link").symlink_to(tmp_path / "out")
        corpus = tmp_path / "out/audio"
    elif way in ("linked source", "hard link"):
        (os.symlink if way == "linked source" else os.link)(out / "audio/ann/0.wav", corpus / "bob/linked.wav")
    else:
        below = "" if way == "linked folder" else "ann"
        shutil.rmtree(out / "audio" / below)
        (out / "audio" / below).symlink_to(corpus / below)
    before = files(tmp_path)
    with pytest.raises(PreprocessError, match="could be overwritten"):
        for shard in ([], ["shard.index=1"])[: 1 + ("shard.count=2" in extra)]:
            vocoder(corpus, out, OTHER_RATE, *extra, *shard)
    assert all(path.read_bytes() == before[path] for path in corpus.rglob("*.wav"))
    if not extra:
        assert files(tmp_path) == before


def test_audio_is_not_written_among_recordings_of_another_format(tmp_path, out):
    write(tmp_path / "in/ann/a.flac")
    vocoder(tmp_path / "in", out, "~stages.audio")
    (out / "audio").symlink_to(tmp_path / "in")
    with pytest.raises(PreprocessError, match="a folder of the corpus"):
        vocoder(tmp_path / "in", out)
    assert os.listdir(tmp_path / "in/ann") == ["a.flac"]


def test_recordings_that_equal_our_copies_are_safe_behind_a_link_when_they_are_no_longer_listed(tmp_path, corpus, out):
    vocoder(corpus, out, "sample_rate=22050")
    assert (out / "audio/ann/0.wav").read_bytes() == (corpus / "ann/0.wav").read_bytes()
    shutil.rmtree(out / "audio")
    (out / "audio").symlink_to(corpus)
    before, other = files(corpus), tones(tmp_path / "other", 1)
    with pytest.raises(PreprocessError, match="did not write"):
        vocoder(other, out, OTHER_RATE)
    vocoder(other, out, "~stages.audio")
    assert "did not write: audio/ann/0.wav" in act(out, "prune")
    assert files(corpus) == before


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("mel/bob/new.npy", []),
        ("mel/ann/0.npy", [OTHER_RATE]),
        ("linear", ["stages.linear._target_=preprocess.stages.Linear"]),
        ("manifest.jsonl", []),
        ("total.json", add("total", "Total")),
        ("train.json", ["layout=amphion_vocoder"]),
        ("report.html", ["action=report"]),
        ("audit.jsonl", ["action=report"]),
    ],
)
@pytest.mark.parametrize("link", [False, True], ids=["file", "link"])
def test_a_users_file_in_the_way_is_named_and_stays(tmp_path, corpus, out, name, overrides, link):
    vocoder(corpus, out)
    write(corpus / "bob/new.wav")
    if link:
        (tmp_path / "mine").write_bytes(b"mine")
        (out / name).unlink(missing_ok=True)
        (out / name).symlink_to(tmp_path / "mine")
    else:
        put_in_place_of(out / name, b"mine")
    with pytest.raises(PreprocessError, match=f"{name}.*(Move|choose another)"):
        vocoder(corpus, out, *overrides)
    assert ((out / name).read_bytes(), (out / name).is_symlink()) == (b"mine", link)
    (out / name).unlink()
    assert vocoder(corpus, out, *overrides).finished


def test_a_new_file_is_not_ours_for_having_been_given_the_inode_of_a_deleted_one(corpus, out):
    vocoder(corpus, out)
    (path := out / "mel/ann/0.npy").unlink()
    path.write_bytes(b"mine")
    told_apart = generation_of(path)
    with contextlib.suppress(NotOursError):
        vocoder(corpus, out)
    places = [path] if told_apart else [path, out / ".preprocess/set-aside/mel/ann/0.npy"]
    assert b"mine" in [x.read_bytes() for x in places if x.exists()]


def test_a_file_that_appears_while_the_run_works_stays(corpus, out, monkeypatch):
    record = Writer.record

    def plant(self, entries):
        if (out / "mel/ann").exists() and not (out / "mel/bob").exists():
            (out / "mel/bob").mkdir()
            (out / "mel/bob/3.npy").write_bytes(b"mine")
        record(self, entries)

    monkeypatch.setattr(Writer, "record", plant)
    with pytest.raises(PreprocessError, match=r"mel/bob/3\.npy"):
        vocoder(corpus, out)
    assert (out / "mel/bob/3.npy").read_bytes() == b"mine"


@pytest.mark.parametrize("name", ["audio/ann/0.wav", "manifest.jsonl"])
def test_what_was_written_over_our_file_is_set_aside_and_ours_is_made_again(corpus, out, name):
    vocoder(corpus, out)
    whole = content(out)
    for number in range(2):
        (out / name).write_text(f"mine {number}")
        assert "Set aside 1 file" in vocoder(corpus, out).cautions[0]
    assert content(out) == whole
    assert "Left 2 files (12 bytes) that runs have set aside" in act(out, "prune")
    assert {x.read_text() for x in out.glob(f".preprocess/set-aside/**/{name}")} == {"mine 0", "mine 1"}


@pytest.mark.parametrize("layout", ["layout=native", "layout=packed", "layout=amphion_vocoder"])
@pytest.mark.parametrize("copy", [shutil.copy2, shutil.copyfile], ids=["with times", "without"])
def test_a_copied_directory_is_still_ours(tmp_path, corpus, out, layout, copy):
    usual = vocoder(corpus, out, layout).cautions  # of empty splits
    act(out, "report")
    copied = shutil.copytree(out, tmp_path / "copy/out", copy_function=copy)
    assert vocoder(corpus, copied, layout, OTHER_RATE, "~stages.audio").cautions == usual
    act(copied, "report")
    assert "Left" not in act(copied, "prune")
    vocoder(corpus, tmp_path / "clean", layout, OTHER_RATE, "~stages.audio")
    assert len(stamps(copied)) == len(stamps(tmp_path / "clean")) + 2


def test_a_folder_that_was_moved_to_another_disk_is_written_and_pruned_there(corpus, out):
    need(os.path.isdir("/dev/shm") and os.stat("/dev/shm").st_dev != corpus.stat().st_dev, "a second file system")
    vocoder(corpus, out)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk:
        (out / "mel").symlink_to(shutil.move(out / "mel", disk))
        (out / "mel/ann/mine.npy").write_bytes(b"mine")
        assert vocoder(corpus, out, OTHER_RATE).done == 4
        os.rename(f"{disk}/mel", f"{disk}/away")
        with pytest.raises(PreprocessError, match="Connect its disk"):
            vocoder(corpus, out, OTHER_RATE)
        act(out, "prune")
        os.rename(f"{disk}/away", f"{disk}/mel")
        assert vocoder(corpus, out, OTHER_RATE, "~stages.mel").reused == 4
        act(out, "prune")
        assert [path.name for path in files(Path(disk))] == ["mine.npy"]


def test_a_folder_of_a_plain_copy_can_then_be_moved_and_linked(tmp_path, corpus, out):
    vocoder(corpus, out)
    copied = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copyfile)
    assert vocoder(corpus, copied).reused == 4
    (copied / "mel").symlink_to((copied / "mel").rename(tmp_path / "mel"))
    assert vocoder(corpus, copied, OTHER_RATE).done == 4


def test_what_a_release_without_a_ledger_writes_later_is_ours_too(corpus, out):
    vocoder(corpus, out)
    ledger = shutil.move(out / ".preprocess/written", out.parent / "ledger")
    vocoder(corpus, out, OTHER_RATE)
    shutil.rmtree(out / ".preprocess/written")
    shutil.move(ledger, out / ".preprocess/written")
    about = max(out.glob(".preprocess/journal/*/writer.json"))
    about.write_text(json.dumps({name: x for name, x in json.loads(about.read_text()).items() if name != "ledger"}))
    summary = vocoder(corpus, out)
    assert (summary.done, summary.cautions) == (4, [])


def test_a_directory_that_lost_its_records_is_made_again_and_loses_nothing(corpus, out):
    vocoder(corpus, out)
    whole, old_mel = content(out), (out / "mel/ann/0.npy").read_bytes()
    shutil.rmtree(out / ".preprocess")
    assert (vocoder(corpus, out).cautions, content(out)) == ([], whole)
    shutil.rmtree(out / ".preprocess")
    assert vocoder(corpus, out, OTHER_RATE).done == 4
    assert (out / ".preprocess/set-aside/mel/ann/0.npy").read_bytes() == old_mel


def test_files_whose_records_a_power_cut_took_do_not_block_the_next_run(corpus, out, monkeypatch):
    vocoder(corpus, out, "corpus.limit=1")
    with monkeypatch.context() as patch:
        patch.setattr(liveness, "this_process", lambda: {"host": "here", "machine": "before the reboot", "pid": 1})
        with Writer(out, {"run": None, "shard": 0}) as lost:
            (out / "mel/ann/2.npy").touch()
    (lost.folder / liveness.ALIVE).write_bytes(b"{}")
    for path in (lost.folder / liveness.ALIVE, out / "mel/ann/2.npy"):
        os.utime(path, (time.time() - 7200,) * 2)
    assert vocoder(corpus, out).done == 3


def test_an_edited_speakers_file_is_extended_and_otherwise_left_as_it_is(corpus, out):
    vocoder(corpus, out)
    put_in_place_of(out / "speakers.json", b'{"bob": 7, "ann": 3}')
    vocoder(corpus, out)
    assert (out / "speakers.json").read_bytes() == b'{"bob": 7, "ann": 3}'
    write(corpus / "cy/a.wav")
    assert vocoder(corpus, out).cautions == []
    assert json.loads((out / "speakers.json").read_text()) == {"bob": 7, "ann": 3, "cy": 8}


def test_a_listing_of_ours_that_is_the_corpus_is_neither_pruned_nor_overwritten(tmp_path, released):
    out = released / "out/slices"
    listing = (out / "segments.jsonl").read_bytes()
    vocoder(out, out, f"corpus.root={released}/corpus")
    moved = shutil.move(out, tmp_path / "moved")
    assert "that the corpus or the directory reads: segments.jsonl" in act(moved, "prune")
    assert (moved / "segments.jsonl").read_bytes() == listing
    with pytest.raises(PreprocessError, match="would overwrite it"):
        vocoder(moved / "manifest.jsonl", moved, "corpus.limit=1")


def test_records_cannot_lead_prune_outside_the_directory(tmp_path, corpus, out):
    vocoder(corpus, out)
    (outside := tmp_path / "outside").write_text("mine")
    status = outside.stat()
    with open(next(out.glob(".preprocess/written/feature-*")), "a") as ledger:
        for path in ("../outside", str(outside)):
            ledger.write("\n" + json.dumps([path, "", status.st_size, status.st_mtime_ns, status.st_ino]))
    assert "Deleted 0 files" in act(out, "prune")


@pytest.mark.parametrize(
    ("first", "second", "index"),
    [
        ("amphion_vocoder", "amphion_vocoder", "train.json"),
        ("nemo_fastpitch", "nemo_fastpitch", "train_manifest.json"),
        ("nemo_fastpitch", "vocoder", "train_manifest.json"),  # which writes the audio that NeMo's list names
    ],
)
def test_a_trainers_index_is_gone_before_the_first_feature_changes(corpus, out, monkeypatch, first, second, index):
    run(corpus, out, recipe=first)
    replace, seen = os.replace, []

    def watch(source, target):
        if str(target).endswith((".npy", ".pt", ".wav")):
            seen.append((out / index).exists())
        replace(source, target)

    monkeypatch.setattr(os, "replace", watch)
    run(corpus, out, "sample_rate=32000", recipe=second)
    assert set(seen) == {False}
    assert (out / index).exists() == (first == second)


def test_new_splits_never_stand_beside_old_ones(corpus, out, monkeypatch):
    run(corpus, out, "split.valid=1", "split.test=0", recipe="amphion_vocoder")
    replace, seen = os.replace, []

    def watch(source, target):
        replace(source, target)
        seen.append(sum(len(json.loads(x.read_text())) for x in (out / "train.json", out / "valid.json") if x.exists()))

    monkeypatch.setattr(os, "replace", watch)
    run(corpus, out, "split.valid=0", "split.test=0", recipe="amphion_vocoder")
    assert (max(seen), seen[-1], len(rows(out))) == (4, 4, 4)


def test_only_the_ownership_package_replaces_or_deletes_files():
    elsewhere = {
        "engine/work/processes.py",  # a worker's status, in the system's temporary folder
        "util/paths.py",  # the user's cache folder
        "models/recognition/conversion.py",  # a converted model, in that folder
        "datasets/audio_language/blend.py",  # the file that its caller names
    }
    found = set()
    for path in REPO.glob("preprocess/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                name, of = node.func.attr, ast.unparse(node.func.value)
                of_a_path = name in ("unlink", "rmtree", "removedirs") or (name == "rename" and of != "owner")
                if of_a_path or f"{of}.{name}" in ("os.replace", "os.remove", "shutil.move"):
                    found.add(str(path.relative_to(REPO / "preprocess")))
            elif isinstance(node, ast.Call) and ast.unparse(node.func) == "written_whole":
                found.add(str(path.relative_to(REPO / "preprocess")))
    assert {path for path in found if not path.startswith("store/ownership/")} == elsewhere
