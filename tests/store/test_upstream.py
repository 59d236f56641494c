"""A directory that a run, an export or a dataset reads is finished, holds still, and is as it was made."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from preprocess.datasets import ChunkDataset
from preprocess.engine.shards.claim import claim
from preprocess.engine.work.work import Work
from preprocess.errors import DirectoryError
from preprocess.export.clips import ExportedClips
from preprocess.store.directory import Directory
from preprocess.store.journal.writer import Writer
from tests.support import content, edit_in_place, environment, exported_files, rows, run, tone, tones, write

CUT = "stages.slice._target_=preprocess.stages.Cut"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones(Path("c"), 4)


def make(corpus, out, *more):
    return run(corpus, out, *more, recipe="vocoder")


def export(made, path="x", *more, form="webdataset"):
    return run(None, made, "action=export", f"export.format={form}", f"export.path={path}", *more, recipe=None)


READERS = {
    "run": lambda: make("up", "down"),
    "run on its manifest": lambda: make("up/manifest.jsonl", "down"),
    "run on several": lambda: make(None, "down", "corpus.sources=[c,up]"),
    "plan": lambda: make("up", "down", "action=plan"),
    "shard": lambda: make("up", "down", "shard.index=0", "shard.count=2"),
    "export": lambda: export("up"),
    "dataset": lambda: ChunkDataset("up", 1000, split="all", cache_dir="cache"),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


def follow(error):
    """Run the commands in a message as they are printed, from another folder."""
    lines = [line.strip().rpartition(": ")[2] for line in str(error.value).splitlines() if "python -m" in line]
    assert lines
    for line in lines:
        subprocess.run(["bash", "-c", line], env=environment(), capture_output=True)


def talk(lead=0.0):
    pause = np.zeros(22050, np.float32)
    write("pod/episode.wav", np.concatenate([pause[: int(lead * 22050)], tone(200, 2.5), pause, tone(300, 2.5)]))


def stop_a_run(monkeypatch, *arguments):
    def record(self, entries):
        if list(entries):
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Writer, "record", record)
        make(*arguments)


@every_reader
@pytest.mark.parametrize("was_finished", [True, False])
def test_an_unfinished_directory_is_refused(monkeypatch, read, was_finished):
    if was_finished:
        make("c", "up")
    stop_a_run(monkeypatch, "c", "up", "sample_rate=16000")
    with pytest.raises(DirectoryError, match=r"up is unfinished.*\+recipe=vocoder corpus.path=c .*sample_rate=16000"):
        read()
    assert not {"down", "x"} & set(os.listdir())


def test_the_command_that_is_named_finishes_it_from_anywhere(tmp_path, monkeypatch):
    settings = "sample_rate=16000", "keep.one_of.speaker=[ann]", "~stages.mel"
    stop_a_run(monkeypatch, "c", "Zoë's up", *settings, "shard.index=0", "shard.count=2")
    make("c", "clean", *settings)
    monkeypatch.chdir("c")
    with pytest.raises(DirectoryError) as error:
        make("../Zoë's up/audio", "../down")
    follow(error)
    assert content(tmp_path / "Zoë's up") == content(tmp_path / "clean")


@every_reader
def test_a_directory_that_is_being_written_is_refused(read):
    make("c", "up")
    with claim(Path("up").absolute(), {"run": None, "shard": 0}), pytest.raises(DirectoryError, match="being written"):
        read()
    read()


@every_reader
def test_a_directory_that_kept_no_clip_says_so(read):
    with pytest.raises(Exception, match="No clip is usable"):
        make("c", "up", "keep.min.duration=100")
    with pytest.raises(DirectoryError, match=r"up has no clip, since its run kept none.*rejected.jsonl"):
        read()


@every_reader
def test_an_edited_manifest_is_refused(read):
    make("c", "up")
    manifest = Path("up/manifest.jsonl")
    manifest.write_text(manifest.read_text().replace("clip 1", "clip 7"))
    with pytest.raises(DirectoryError, match=r"manifest\.jsonl is missing or has changed"):
        read()
    assert make(shutil.copy(manifest, "up/mine.jsonl"), "down").done == 4


@every_reader
@pytest.mark.parametrize("cutting", [["+recipe=slice"], ["+recipe=vocoder", CUT]], ids=["slice", "cut"])
def test_old_times_are_never_applied_to_a_new_recording(read, cutting):
    talk()
    run("pod", "up", *cutting, recipe=None)
    os.utime("pod/episode.wav", (0, 0))  # which changes nothing
    read()
    talk(lead=0.9)
    with pytest.raises(DirectoryError, match=r"episode\.wav has changed since .*up was made"):
        read()


def test_the_commands_that_are_named_bring_a_chain_up_to_date():
    talk()
    run("pod", "up", "stages.slice.margin=0.2", recipe="slice")
    make("up", "middle", "~stages.mel")
    talk(lead=0.9)
    with pytest.raises(DirectoryError) as error:
        make("middle", "down")
    follow(error)
    make("middle", "down")
    assert [row["offset"] for row in rows("down")] == pytest.approx([0.7, 4.2], abs=0.02)


def test_recordings_that_have_moved_are_compared_where_they_are_now():
    make("c", "up")
    os.rename("c", "moved")
    assert make("up", "down", "corpus.root=moved").done == 4
    assert export("up").done == 4  # from the stored audio
    write("moved/ann/0.wav", tone(500, 0.3))
    with pytest.raises(DirectoryError, match=r"moved/ann/0\.wav has changed"):
        make("up", "down", "corpus.root=moved")
    assert make("up", "down", "corpus.root=moved", "corpus.exclude_speakers=[ann]").reused == 2


@pytest.mark.parametrize(
    "change", [lambda: write("c/ann/0.wav", tone(500, 0.3)), lambda: make("c", "up", "corpus.limit=2")]
)
def test_a_change_during_a_run_leaves_it_unfinished(monkeypatch, change):
    make("c", "up")
    execute = Work.execute

    def change_first(self, *arguments):
        monkeypatch.setattr(Work, "execute", execute)
        change()
        return execute(self, *arguments)

    monkeypatch.setattr(Work, "execute", change_first)
    with pytest.raises(DirectoryError, match="has changed"):
        make("up", "down")
    with pytest.raises(DirectoryError, match="unfinished"):
        Directory("down")


@pytest.mark.parametrize("change", ["sample_rate=16000", "corpus.limit=2"])
def test_a_run_during_an_export_leaves_that_unfinished(monkeypatch, change):
    make("c", "up")
    load = ExportedClips.load

    def change_first(self, index):
        monkeypatch.setattr(ExportedClips, "load", load)
        make("c", "up", change)
        return load(self, index)

    monkeypatch.setattr(ExportedClips, "load", change_first)
    with pytest.raises(DirectoryError, match=r"Another run has changed .*up while it was read"):
        export("up")
    export("up")
    export("up", "clean")
    assert exported_files("x") == exported_files("clean")


@pytest.mark.parametrize(
    ("layout", "damage"),
    [
        ("native", lambda: os.truncate("up/audio/ann/0.wav", 5000)),
        ("native", lambda: edit_in_place("up/mel/bob/1.npy", 500)),
        ("native", lambda: os.unlink("up/mel/bob/1.npy")),
        ("packed", lambda: edit_in_place(next(Path("up/packs").glob("*.tar")), 3000)),
    ],
)
def test_an_export_refuses_stored_files_that_have_changed(layout, damage):
    make("c", "up", f"layout={layout}")
    export("up", "clean")
    damage()
    with pytest.raises(DirectoryError, match="is missing or has changed since it was made") as error:
        export("up")
    follow(error)
    export("up")
    assert exported_files("x") == exported_files("clean")


@pytest.mark.parametrize("corpus", ["x", "x/data", "x/data/train-00000.tar"])
def test_an_unfinished_export_is_no_corpus(monkeypatch, corpus):
    make("c", "up")
    replace = os.replace

    def put_or_stop(file, target):
        if Path(target).name == "train-00001.tar":
            raise KeyboardInterrupt
        replace(file, target)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(os, "replace", put_or_stop)
        export("up", "x", "export.file_megabytes=0.01")
    with pytest.raises(DirectoryError, match="x is an unfinished export"):
        make(corpus, "down")
    export("up", "x", "export.file_megabytes=0.01")
    assert make(corpus, "down").finished


def test_no_fitted_file_is_taken_from_an_unfinished_directory(monkeypatch, tiny):
    units = tiny.replace(".ssl.", ".units."), "stages.units.layer=2", "stages.units.clusters=3"
    run("c", "up", *units, recipe="units")
    info = Path("up/dataset.json")
    info.write_text(info.read_text().replace('"finished": true', '"finished": false'))
    with pytest.raises(DirectoryError, match="up is unfinished"):
        run("c", "down", *units, "stages.units.fitted_from=up", recipe="units")
