"""Exports cut sources, go on after a kill, and touch nothing that is not theirs."""

import shutil

import numpy as np
import pytest

from preprocess import PreprocessError, load_audio
from preprocess.export import destination
from tests.support import SAMPLE, rows, run, stamps


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    run(SAMPLE, out := tmp_path_factory.mktemp("made"), "layout=packed", recipe="vocoder")
    return out


def export(made, path, *more, form="webdataset"):
    settings = "action=export", f"export.format={form}", f"export.path={path}", "export.file_megabytes=0.4"
    return run(None, made, *settings, *more, recipe=None)


def files(folder):
    found = (x for x in folder.rglob("*") if x.is_file() and destination.RECORDS not in x.parts)
    return {str(x.relative_to(folder)): x.read_bytes() for x in found}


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
def test_a_stop_at_any_write_is_mended_by_the_same_command(made, tmp_path, monkeypatch, form):
    export(made, tmp_path / "clean", form=form)
    put, stopped = destination.Destination._put, 0
    while True:
        allowed = iter(range(stopped))

        def stopping(self, name, path, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            put(self, name, path)

        with monkeypatch.context() as patched:
            patched.setattr(destination.Destination, "_put", stopping)
            try:
                export(made, folder := tmp_path / str(stopped), form=form)
                break
            except KeyboardInterrupt:
                stopped += 2
        summary = export(made, folder, form=form)
        assert files(folder) == files(tmp_path / "clean")
    assert summary.reused == 10


def test_a_repeat_writes_nothing_and_other_settings_leave_no_old_shard(made, tmp_path, out):
    export(made, out)
    before = stamps(out / "data")
    assert export(made, out).reused == 10
    assert stamps(out / "data") == before
    (out / "LICENSE").write_text("mine")
    export(made, out, "export.file_megabytes=100", "export.features=[]")
    export(made, tmp_path / "clean", "export.file_megabytes=100", "export.features=[]")
    assert files(out) == files(tmp_path / "clean") | {"LICENSE": b"mine"}


def test_what_is_not_ours_is_never_overwritten(made, tmp_path, out):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/README.md").write_text("mine")
    with pytest.raises(PreprocessError, match="holds files that no export wrote"):
        export(made, tmp_path / "mine")
    export(made, out)
    (out / "README.md").write_text("my own card")
    with pytest.raises(PreprocessError, match=r"README\.md is not as an export wrote it"):
        export(made, out)
    assert files(tmp_path / "mine") == {"README.md": b"mine"}
    assert files(out)["README.md"] == b"my own card"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["export.format=null"], "needs export.path, and export.format"),
        (["export.features=[mell]"], "has no feature mell"),
        (["export.format=kaldi", "export.audio=flac"], "must be wav"),
        (["export.format=nemo", "export.features=[mel]"], "holds no features"),
    ],
)
def test_wrong_settings_are_refused(made, out, settings, message):
    with pytest.raises(PreprocessError, match=message):
        export(made, out, *settings)
    assert not out.exists()


def test_the_path_is_taken_as_typed_and_lies_outside_the_directory(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("2025_12_29", "1.10", "a, b"):
        export(made, name, form="f5")
        assert (tmp_path / name / "metadata.csv").exists()
    with pytest.raises(PreprocessError, match="lies in the output directory"):
        export(made, made / "hub")


@pytest.mark.parametrize(
    "choice", ["keep.min.duration=3", "corpus.exclude=bad.txt", "corpus.limit=2", "split.test=0.5"]
)
def test_a_choice_of_clips_that_the_run_did_not_have_is_refused(made, tmp_path, choice):
    with pytest.raises(PreprocessError, match=r"has no effect on an export.*Run the recipe with that setting first"):
        export(made, tmp_path / "export", choice)
    assert not (tmp_path / "export").exists()


def test_a_runs_own_command_may_be_repeated_for_its_export(out, tmp_path):
    choices = "keep.min.duration=3", "corpus.speakers=[austen]", "split.test=0.5"
    run(SAMPLE, out, *choices, recipe="vocoder")
    exporting = "action=export", "export.format=nemo", f"export.path={tmp_path / 'export'}"
    assert run(SAMPLE, out, *choices, *exporting, recipe="vocoder").done == len(rows(out)) > 0
