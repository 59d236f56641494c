"""What only a large corpus sets off, with the limits lowered: parts for the shards, and jobs that wait on disk."""

import pytest

from preprocess.corpus.opening import opened
from preprocess.engine.plan import jobs, plan
from preprocess.engine.shards import divided
from preprocess.store.journal import journal
from tests.support import NO_SSL, content, run, tone, tones, write

FAST = NO_SSL, "~stages.pitch"


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    for module, name in (divided, "LEAST_CLIPS"), (divided, "_HELD"), (jobs, "BATCH"), (plan, "_MOST_LOOKED_UP"):
        monkeypatch.setattr(module, name, 5)


@pytest.fixture
def readings(monkeypatch):
    calls, detect = [], opened.detect
    monkeypatch.setattr(opened, "detect", lambda path, settings: calls.append(path) or detect(path, settings))
    return calls


def shard(corpus, out, index, *more):
    return run(corpus, out, *FAST, "shard.count=4", f"shard.index={index}", *more)


def clean(corpus, tmp_path, *more):
    run(corpus, tmp_path / "clean", *FAST, *more)
    return content(tmp_path / "clean")


@pytest.mark.parametrize("more", [(), ("layout=packed", "stages.slice._target_=preprocess.stages.Cut")])
def test_only_the_first_shard_and_the_finish_read_the_corpus(tmp_path, out, readings, more):
    corpus = tones(tmp_path / "in", 24)
    more = (*more, "stages.slice.min_seconds=0.1") if more else more
    for index, count in enumerate((1, 1, 1, 2)):
        summary = shard(corpus, out, index, *more)
        assert (len(readings), summary.finished) == (count, index == 3)
    assert not (out / divided.DIVIDED).exists()
    assert content(out) == clean(corpus, tmp_path, *more)


def test_a_shard_reads_no_other_shards_records(tmp_path, out, monkeypatch):
    corpus = tones(tmp_path / "in", 24)
    done = [shard(corpus, out, index).done for index in (0, 1)]
    about = {"run": journal.read_state(journal.writer_folders(out)[0] / journal.ABOUT)["run"], "shard": 1}
    with journal.Journal(out, about=about) as own, journal.Journal(out) as every:
        assert (len(own), len(every)) == (done[1], sum(done))
    assert shard(corpus, out, 1).reused == done[1]


def test_a_change_after_the_division_is_made_up_for_by_the_last_shard(tmp_path, out, readings):
    corpus = tones(tmp_path / "in", 24)
    shard(corpus, out, 0)
    for n in range(8):
        write(corpus / f"ann/new{n}.wav", tone(300 + n))
    (corpus / "bob/1.txt").write_text("other words")
    assert [shard(corpus, out, index).finished for index in (1, 2, 3)] == [False, False, True]
    assert content(out) == clean(corpus, tmp_path)


def test_another_listing_other_settings_or_damage_have_the_corpus_read_again(tmp_path, out, readings):
    tones(tmp_path / "in", 24)
    (listing := tmp_path / "list.csv").write_text("path\n" + "".join(f"in/ann/{n}.wav\n" for n in range(0, 24, 2)))
    shard(listing, out, 0)
    listing.write_text(listing.read_text() + "in/bob/1.wav\n")
    shard(listing, out, 0)
    shard(listing, out, 0, "split.seed=1")
    (out / divided.DIVIDED).write_bytes((out / divided.DIVIDED).read_bytes()[:-30])
    shard(listing, out, 0, "split.seed=1")
    shard(listing, out, 0, "split.seed=1")
    assert len(readings) == 4


def test_jobs_in_several_batches_are_all_planned_and_done(tmp_path, out, monkeypatch):
    corpus = tones(tmp_path / "in", 23)
    assert "23 clips to do" in " ".join(run(corpus, out, *FAST, "action=plan").details)
    assert run(corpus, out, *FAST, "workers=2").done == 23
    assert run(corpus, out, *FAST, "stages.mel.n_mels=40").done == 23
    monkeypatch.undo()
    assert content(out) == clean(corpus, tmp_path, "stages.mel.n_mels=40")
