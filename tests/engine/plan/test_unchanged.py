import json
import os
import shutil
import sys

import psutil
import pytest

from preprocess import PreprocessError
from preprocess.engine.plan import unchanged
from preprocess.engine.plan.assess import Assessor
from preprocess.store.files import FileStore
from preprocess.store.journal import inventory
from tests.own_stages import add
from tests.support import NO_SSL, content, edit_in_place, run, tone, tones, write

QUICK = NO_SSL, "~stages.pitch"


@pytest.fixture
def looked_up(monkeypatch):
    """The ids of the clips that a run had to compare with the journal."""
    ids, assess = [], Assessor.assess
    monkeypatch.setattr(Assessor, "assess", lambda self, item, entry: ids.append(item.id) or assess(self, item, entry))
    return ids


@pytest.mark.parametrize("layout", ["layout=native", "layout=packed"])
@pytest.mark.parametrize("helpers", [False, True])
def test_only_clips_whose_files_changed_are_looked_up(tmp_path, monkeypatch, looked_up, layout, helpers):
    corpus, out = tones(tmp_path / "in", 12), tmp_path / "out"
    settings = *QUICK, layout, *(["layout.pack_megabytes=0.0001"] if "packed" in layout else [])
    run(corpus, out, *settings)
    if helpers:
        monkeypatch.setattr(unchanged, "_BYTES_PER_HELPER", (out / inventory.INVENTORY).stat().st_size // 3)
        monkeypatch.setattr(inventory, "untouched", None)  # this process must not do their work
        settings += ("workers=1",)
    looked_up.clear()
    assert (run(corpus, out, *settings).reused, looked_up) == (12, [])
    (corpus / "ann/0.wav").touch()
    write(corpus / "ann/2.wav", tone(400))
    write(corpus / "bob/new.wav")
    last = out / "mel/bob/9.npy" if "native" in layout else out / "packs" / json.loads(_lines(out)[-1])[4][0][1][0]
    os.truncate(last, 100)
    summary = run(corpus, out, *settings)
    assert (summary.done, summary.reused, looked_up) == (3, 10, ["ann/0", "ann/2", "bob/9", "bob/new"])
    run(corpus, tmp_path / "clean", *settings)
    assert content(out) == content(tmp_path / "clean")


def _lines(out):
    return (out / inventory.INVENTORY).read_bytes().splitlines()


@pytest.mark.parametrize(
    "change",
    [{"offset": 0.1}, {"duration": 0.3}, {"channel": 0}, {"audio": "bob/1.wav"}, {"text": "other words"}],
    ids=str,
)
def test_a_changed_row_is_redone_though_no_file_was_touched(tmp_path, change):
    corpus, out = tones(tmp_path / "in", 2), tmp_path / "out"
    row = {"id": "x", "audio": "ann/0.wav", "offset": 0, "duration": 0.2, "channel": None, "text": "words"}
    for listed in (row, row | change):
        (corpus / "all.jsonl").write_text(json.dumps(listed))
        assert (
            run(corpus / "all.jsonl", out, *QUICK, "corpus.columns.channel=channel", *add("letters", "Letters")).done
            == 1
        )


@pytest.mark.parametrize("batch_bytes", [1, 300, 1 << 16])
def test_parts_of_the_inventory_cover_each_clip_once_wherever_they_meet(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(inventory, "_BATCH_BYTES", batch_bytes)
    run(tones(tmp_path / "in", 3), out := tmp_path / "out", *QUICK)
    size, store = (out / inventory.INVENTORY).stat().st_size, FileStore(str(out), "")
    hashes = [json.loads(line)[0] for line in _lines(out)[1:]]
    assert len(hashes) == 3
    for cut in range(size + 1):
        assert [*inventory.untouched(out, store, 0, cut), *inventory.untouched(out, store, cut, size)] == hashes


@pytest.mark.parametrize("harm", [os.unlink, lambda x: edit_in_place(x, 0)], ids=["deleted", "edited"])
def test_harm_to_any_one_file_costs_that_clip_its_place_and_no_other(tmp_path, harm):
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", *QUICK)
    header, *clips = map(json.loads, _lines(out))
    assert len(clips) > len(header["paths"]) > 1
    harm(corpus / clips[0][1])
    for path, clip in zip(header["paths"], clips[1:], strict=False):
        harm(out / path.format(clip[3]))
    spared = [clip[0] for clip in clips[1 + len(header["paths"]) :]]
    assert list(inventory.untouched(out, FileStore(str(out), ""), 0, sys.maxsize)) == spared


@pytest.mark.parametrize(
    "harm",
    [os.unlink, lambda x: os.truncate(x, x.stat().st_size // 2), lambda x: x.write_text("[]\n7\n")],
    ids=["deleted", "cut", "garbled"],
)
def test_a_damaged_inventory_costs_only_time_and_is_written_again(tmp_path, harm):
    corpus, out = tones(tmp_path / "in"), tmp_path / "out"
    run(corpus, out, *QUICK)
    whole = _lines(out)
    harm(out / inventory.INVENTORY)
    assert (run(corpus, out, *QUICK).reused, _lines(out)) == (6, whole)


@pytest.mark.parametrize("python", ["/bin/false", "/no/such/python"])
def test_helpers_that_fail_cost_only_time(tmp_path, monkeypatch, python):
    corpus, out = tones(tmp_path / "in"), tmp_path / "out"
    run(corpus, out, *QUICK)
    monkeypatch.setattr(unchanged, "_BYTES_PER_HELPER", 300)
    monkeypatch.setattr(sys, "executable", python)
    assert run(corpus, out, *QUICK, "workers=1").reused == 6


@pytest.mark.parametrize("layout", ["layout=native", "layout=packed"])
def test_a_journal_that_is_damaged_in_place_is_not_trusted(tmp_path, layout):
    corpus, out = tones(tmp_path / "in", 3), tmp_path / "out"
    run(corpus, out, *QUICK, layout)
    write(corpus / "ann/0.wav", tone(400, 1))
    run(corpus, out, *QUICK, layout)
    records = max(out.glob(".preprocess/journal/*/records.jsonl"))
    status = records.stat()
    records.write_bytes(bytes(status.st_size))
    os.utime(records, ns=(status.st_atime_ns, status.st_mtime_ns))
    (corpus / "bob/1.txt").write_text("new words")
    assert run(corpus, out, *QUICK, layout).done == 1
    run(corpus, tmp_path / "clean", *QUICK, layout)
    assert content(out) == content(tmp_path / "clean")


def test_helpers_end_with_a_run_that_is_refused(tmp_path, monkeypatch):
    run(tones(tmp_path / "in"), out := tmp_path / "out", *QUICK)
    (stuck := tmp_path / "python").write_text("#!/bin/sh\nexec sleep 600\n")
    stuck.chmod(0o755)
    monkeypatch.setattr(unchanged, "_BYTES_PER_HELPER", 300)
    monkeypatch.setattr(sys, "executable", str(stuck))
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])  # notebooks put Path objects there
    before = set(psutil.Process().children())
    with pytest.raises(PreprocessError, match="does not exist") as kept:
        run(tmp_path / "nowhere", out, *QUICK, "workers=1")
    assert kept.traceback
    assert set(psutil.Process().children()) <= before
    assert run(shutil.move(tmp_path / "in", tmp_path / "moved"), out, *QUICK, "workers=1").reused == 6  # no waiting
