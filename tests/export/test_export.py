"""Exports cut sources, go on after a kill, and touch nothing that is not theirs."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from preprocess import PreprocessError, load_audio
from tests.support import SAMPLE, exported_files, rows, run, stamps

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    run(SAMPLE, out := tmp_path_factory.mktemp("made"), "layout=packed", recipe="vocoder")
    return out


def export(made, path, *more, form="webdataset"):
    settings = "action=export", f"export.format={form}", f"export.path={path}", "export.file_megabytes=0.4"
    return run(None, made, *settings, *more, recipe=None)


def test_a_directory_without_audio_has_it_cut_from_unchanged_sources(tmp_path, out):
    shutil.copy(SAMPLE / "austen/0870.flac", talk := tmp_path / "talk.flac")
    (tmp_path / "list.csv").write_text("path,start,end,text\ntalk.flac,0.5,2,one\ntalk.flac,3,5.25,two\n")
    run(tmp_path / "list.csv", out, "stages.audio.write=false", recipe="vocoder")
    export(out, tmp_path / "nemo", form="nemo")
    exported = [row for path in tmp_path.glob("nemo/*.json") for row in rows(path.parent, path.name)]
    for row, (start, length) in zip(exported, [(0.5, 1.5), (3, 2.25)], strict=True):
        assert np.array_equal(load_audio(row["audio_filepath"]), load_audio(talk, offset=start, duration=length))
    shutil.copy(SAMPLE / "austen/0890.flac", talk)
    with pytest.raises(PreprocessError, match=r"talk\.flac has changed since"):
        export(out, tmp_path / "later", form="nemo")


@pytest.mark.parametrize("form", ["webdataset", "ljspeech"])
@pytest.mark.slow
def test_a_stop_at_any_write_is_mended_by_the_same_command(made, tmp_path, monkeypatch, form):
    export(made, tmp_path / "clean", form=form)
    replace, stopped = os.replace, 0
    while True:
        allowed = iter(range(stopped))

        def stopping(file, target, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            replace(file, target)

        with monkeypatch.context() as patched:
            patched.setattr(os, "replace", stopping)
            try:
                export(made, folder := tmp_path / str(stopped), form=form)
                break
            except KeyboardInterrupt:
                stopped += 2
        summary = export(made, folder, form=form)
        assert exported_files(folder) == exported_files(tmp_path / "clean")
    assert summary.reused == 10


def test_a_repeat_writes_nothing_and_other_settings_leave_no_old_shard(made, tmp_path, out):
    export(made, out)
    before = stamps(out / "data")
    assert export(made, out).reused == 10
    assert stamps(out / "data") == before
    (out / "LICENSE").write_text("mine")
    export(made, out, "export.file_megabytes=100", "export.features=[]")
    export(made, tmp_path / "clean", "export.file_megabytes=100", "export.features=[]")
    assert exported_files(out) == exported_files(tmp_path / "clean") | {"LICENSE": b"mine"}


def test_what_is_not_ours_is_never_overwritten(made, tmp_path, out):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/README.md").write_text("mine")
    with pytest.raises(PreprocessError, match="holds files that no export wrote"):
        export(made, tmp_path / "mine")
    export(made, out)
    (out / "README.md").write_text("my own card")
    with pytest.raises(PreprocessError, match=r"README\.md is not as an export wrote it"):
        export(made, out)
    assert exported_files(tmp_path / "mine") == {"README.md": b"mine"}
    assert exported_files(out)["README.md"] == b"my own card"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["export.format=null"], "needs export.path, and export.format"),
        (["export.features=[mell]"], "has no feature mell"),
        (["export.format=kaldi", "export.audio=flac"], "must be wav"),
        (["export.format=nemo", "export.features=[mel]"], "holds no features"),
        (["export.audio=none", "export.sample_rate=8000"], "leaves out the audio"),
        (["export.format=kaldi", "export.path=memory://x"], "name files on a disk"),
        (["export.format=f5", "export.path=memory://x"], "name files on a disk"),
        (["export.format=ljspeech", "export.path=hf://datasets/a/b"], "only 10,000 files in a folder"),
        (["export.format=parquet", "export.path=set::v2"], "would misread the '::'"),
        (["export.path=take #2"], "would misread the '#'"),
    ],
)
def test_wrong_settings_are_refused(made, out, settings, message):
    with pytest.raises(PreprocessError, match=message):
        export(made, out, *settings)
    assert not out.exists()


def test_the_path_is_taken_as_typed_and_lies_outside_the_directory(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("2025_12_29", "1.10", "a, b", "set::v2", "take [1]"):
        export(made, name, form="f5")
        listed = (tmp_path / name / "metadata.csv").read_text().splitlines()[1:]
        assert {Path(line.partition("|")[0]) for line in listed} <= set((tmp_path / name / "wavs").iterdir())
    export(made, f"file://{tmp_path}/url", form="f5")
    assert exported_files(tmp_path / "url").keys() == exported_files(tmp_path / "1.10").keys()
    with pytest.raises(PreprocessError, match="lies in the output directory"):
        export(made, made / "hub")


def test_the_segments_of_a_sliced_directory_are_exported(tmp_path, out):
    run(SAMPLE / "austen", out, "stages.slice.min_seconds=1", "stages.slice.max_seconds=3", recipe="slice")
    segments = {row["id"]: row for row in rows(out)}
    assert len(segments) > 5
    export(out, tmp_path / "nemo", form="nemo")
    for row in (x for path in tmp_path.glob("nemo/*.json") for x in rows(path.parent, path.name)):
        cut = segments.pop(row["id"])
        expected = load_audio(cut["source"], offset=cut["offset"], duration=cut["duration"])
        assert np.array_equal(load_audio(row["audio_filepath"]), expected)
        assert row["text"] == ""
    assert not segments
    assert export(out, tmp_path / "hub", form="parquet").done == len(rows(out))
