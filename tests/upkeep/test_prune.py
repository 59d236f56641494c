"""Prune deletes only what we wrote, and a passing accident costs no finished work."""

import os
import re
import shutil

import pytest

from preprocess import PreprocessError
from tests.support import SAMPLE, cli, content, rewritten, run, stamps, tones

pytestmark = pytest.mark.quick


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "in")


@pytest.fixture(params=["layout=native", "layout=packed"])
def make(request, corpus, out):
    small = ["layout.pack_megabytes=0.001"] if "packed" in request.param else []
    return lambda *overrides: run(corpus, out, request.param, *small, "max_failed=1", *overrides, recipe="vocoder")


def prune(out, *overrides):
    return "\n".join(run(None, out, "action=prune", *overrides, recipe=None).details)


def test_prune_counts_what_it_deletes_and_names_what_it_leaves(corpus, out):
    run(corpus, out, recipe="vocoder")
    mine = [
        shutil.copytree(corpus / "ann", out / "audio/raw"),
        shutil.copy(out / "mel/bob/1.npy", out / "mel/1_gta.npy"),
    ]
    (out / "audio/bob/1.wav").write_text("edited")
    size = sum(path.stat().st_size for path in out.glob("audio/[ab]*/*") if path.name != "1.wav")
    run(corpus, out, "~stages.audio", recipe="vocoder")
    said = prune(out)
    assert f"Deleted 5 files ({size:,} bytes" in said
    assert "Left 7 files" in said
    assert "did not write: audio/raw/0.txt, audio/raw/0.wav" in said
    assert "Left 1 file (6 bytes) that may have been edited since preprocess wrote there: audio/bob/1.wav" in said
    assert (len(os.listdir(mine[0])), mine[1].exists(), (out / "audio/ann").exists()) == (6, True, False)


def test_files_among_the_packs_are_neither_sealed_nor_pruned(corpus, out):
    run(corpus, out, "layout=packed", recipe="vocoder")
    pack = next(out.glob("packs/*.tar")).read_bytes()
    mine = {"backup.tar": pack, "0123456789abcdef.tar.open": pack + b"more", "notes.tar.open": b"words"}
    for name, data in mine.items():
        (out / "packs" / name).write_bytes(data)
    run(corpus, out, "layout=packed", "sample_rate=16000", recipe="vocoder")
    assert "Deleted 1 file " in prune(out)
    assert {name: (out / "packs" / name).read_bytes() for name in mine} == mine


def lose_a_linked_folder(corpus, monkeypatch):
    (corpus / "bob").symlink_to(shutil.move(corpus / "bob", corpus.parent / "disk"))
    yield
    (corpus.parent / "disk").rename(corpus.parent / "away")
    yield [], "the link"
    (corpus.parent / "away").rename(corpus.parent / "disk")


def leave_an_empty_mount_point(corpus, monkeypatch):
    yield
    (corpus / "bob").rename(corpus.parent / "away")
    (corpus / "bob").mkdir()
    yield [], "is empty"
    (corpus.parent / "away").rename(corpus / "bob")


def lose_a_mount_point_with_its_disk(corpus, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: path == str(corpus / "bob") and os.path.exists(path))
    yield
    (corpus / "bob").rename(corpus.parent / "away")
    yield [], "no disk is mounted"
    (corpus.parent / "away").rename(corpus / "bob")


def empty_some_recordings(corpus, monkeypatch):
    yield
    whole = {path: path.read_bytes() for path in corpus.glob("bob/*.wav")}
    for path, size in zip(whole, (0, 5000, 9000), strict=True):
        os.truncate(path, size)
    yield [], "failed as"
    for path, data in whole.items():
        path.write_bytes(data)


def try_a_few_clips(corpus, monkeypatch):
    yield
    yield ["corpus.limit=3"], "corpus.limit"


def lose_the_transcripts(corpus, monkeypatch):
    yield
    for path in corpus.glob("bob/*.txt"):
        path.rename(path.with_suffix(".away"))
        path.symlink_to("nowhere")
    yield [], "bad_text"
    for path in corpus.glob("bob/*.away"):
        path.rename(path.with_suffix(".txt"))


def lose_one_of_two_listings(corpus, monkeypatch):
    for split, speaker in (("train", "ann"), ("test", "bob")):
        (folder := corpus.parent / split).mkdir()
        (folder / "wav.scp").write_text("".join(f"{x.stem} {x}\n" for x in corpus.glob(f"{speaker}/*.wav")))
        (corpus / split).symlink_to(folder)
    yield
    (corpus.parent / "test").rename(corpus.parent / "away")
    yield [], "in/test leads nowhere"
    (corpus.parent / "away").rename(corpus.parent / "test")


@pytest.mark.parametrize(
    "accident",
    [
        lose_a_linked_folder,
        leave_an_empty_mount_point,
        lose_a_mount_point_with_its_disk,
        empty_some_recordings,
        try_a_few_clips,
        lose_the_transcripts,
        lose_one_of_two_listings,
    ],
)
@pytest.mark.slow
def test_a_passing_accident_costs_no_finished_work(corpus, out, make, monkeypatch, accident):
    steps = accident(corpus, monkeypatch)
    next(steps)
    make()
    whole = content(out)
    overrides, cause = next(steps)
    assert sum(make(*overrides).left.values()) == 3
    for _ in range(2):  # the second time, no manifest remembers the clips
        said = prune(out)
        assert "Deleted 0 files" in said
        assert sum(map(int, re.findall(r"Kept the features of (\d+)", said))) == 3
        assert cause in said
        assert make(*overrides).left == {}
    next(steps, None)
    assert "Deleted 0 files" in prune(out)  # all is back, and no run has seen that yet
    before = stamps(out)
    make()
    assert content(out) == whole
    assert not [path for path in rewritten(out, before) if "/" in path and path != "packs/index.npy"]


def test_recordings_that_were_moved_away_and_back_keep_their_features(corpus, out, make):
    make()
    (corpus / "bob").rename(corpus.parent / "elsewhere")
    assert make().left == {"deleted or moved": 3}
    (corpus.parent / "elsewhere").rename(corpus / "bob")
    assert "is there again" in prune(out)
    assert make().reused == 6


def test_a_trial_of_another_recipe_keeps_every_feature(out, make):
    make()
    make("corpus.limit=1", "~stages.audio")
    prune(out)
    assert make().reused == 6


def test_clips_that_may_come_back_are_pruned_on_request(out, make):
    make()
    make("corpus.limit=2")
    assert "Deleted 8 files" in prune(out, "prune_absent=true")
    assert make().reused == 2


def test_a_run_says_how_many_clips_left_and_why(corpus, out):
    run(corpus, out, recipe="vocoder")
    (corpus / "ann/0.wav").unlink()
    (corpus / "ann/2.wav").write_text("no audio")
    arguments = "+recipe=vocoder", f"corpus.path={corpus}", f"output_dir={out}", "max_failed=1", "workers=0"
    said = cli(*arguments, "corpus.exclude_speakers=[bob]").stdout
    assert "5 clips left the manifest: 3 rejected as excluded; 1 rejected as unreadable; 1 deleted or moved." in said
    assert "Deleted 8 files" in prune(out)


def test_a_forgotten_corpus_path_is_refused_with_the_path(corpus, out):
    run(corpus, out, recipe="vocoder")
    before = stamps(out)
    with pytest.raises(PreprocessError, match=f"Add corpus.path={corpus},"):
        run(None, out, recipe="vocoder")
    assert stamps(out) == before
    run(None, out, f"corpus.sources=[{corpus}]", recipe="vocoder")
    with pytest.raises(PreprocessError, match=r"made from corpus\.sources"):
        run(None, out, recipe="vocoder")
    run(SAMPLE, out, "corpus.limit=1", recipe="vocoder")
    assert run(None, out, "corpus.limit=1", recipe="vocoder").reused == 1
