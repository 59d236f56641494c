"""An export spares all that its directory and those before it read, and is never written where they would find it."""

import os
import shutil

import pytest

from preprocess.errors import NotOursError
from tests.support import exported_files, run, tones


@pytest.fixture(autouse=True)
def made(tmp_path, monkeypatch):
    """The corpus c, its directory first, and that directory's export speech."""
    monkeypatch.chdir(tmp_path)
    make(tones(tmp_path / "c", 4).name, "first")
    export("first", "speech", form="nemo")


def make(corpus, out, *more):
    return run(corpus, out, "~stages.mel", *more, recipe="vocoder")


def export(made, path, *more, form="webdataset"):
    return run(None, made, "action=export", f"export.format={form}", f"export.path={path}", *more, recipe=None)


def assert_refused(made, path, message, tmp_path, **options):
    before = exported_files(tmp_path), (tmp_path / "speech/.preprocess-export/export.json").read_bytes()
    with pytest.raises(NotOursError, match=message):
        export(made, path, **options)
    assert (exported_files(tmp_path), (tmp_path / "speech/.preprocess-export/export.json").read_bytes()) == before


@pytest.mark.parametrize("corpus", ["speech", "speech/train_manifest.json", "speech/wavs"])
@pytest.mark.parametrize("form", ["webdataset", "nemo"])
def test_an_earlier_export_that_is_the_corpus_is_spared(tmp_path, corpus, form):
    make(corpus, "second")
    os.symlink("speech", "link")
    for path in ("speech", "link", f"file://{tmp_path}/speech"):
        assert_refused("second", path, "could be lost|would replace its files", tmp_path, form=form)


def test_the_inputs_of_the_directories_before_it_are_spared(tmp_path):
    make("speech", "second")
    make("second/audio", "third")  # whose own recordings are the second's copies
    make("third", "fourth")
    assert_refused("fourth", "speech", "could be lost", tmp_path)
    assert_refused("fourth", "third/export", "lies in the output directory", tmp_path)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("listed", [True, False])
def test_a_file_that_the_corpus_links_to_is_spared(tmp_path, link, listed):
    link(tmp_path / "speech/wavs/ann__0.wav", "c/ann/linked.wav")
    if listed:
        make("c", "first")
    if listed or link is os.symlink:
        assert_refused("first", "speech", "could be lost|a link to", tmp_path)
    else:  # the corpus has a name of its own for it
        export("first", "speech")
    assert (tmp_path / "c/ann/linked.wav").read_bytes() == (tmp_path / "first/audio/ann/0.wav").read_bytes()


def test_recordings_that_are_excluded_and_a_stages_own_files_are_spared(tmp_path):
    (tmp_path / "list.txt").write_text("c/ann/0.wav|ann|One.\nspeech/wavs/bob__1.wav|bob|Two.\n")
    make("list.txt", "first", "corpus.exclude_speakers=[bob]")
    assert_refused("first", "speech", "could be lost", tmp_path)
    make("c", "noisy", "stages.noise._target_=preprocess.stages.Augment", "stages.noise.noise=speech")
    assert_refused("noisy", "speech", "would replace its files", tmp_path)


@pytest.mark.parametrize("recorded", [True, False])
def test_nothing_is_written_where_the_corpus_would_find_it(tmp_path, monkeypatch, recorded):
    (tmp_path / "disk").mkdir()
    os.symlink("../disk", "c/more")
    os.symlink("../later/set", "c/soon")
    os.symlink("c/ann", "shortcut")
    if not recorded:  # as in a directory of an earlier release
        os.unlink("first/.preprocess/command.json")
    monkeypatch.chdir("disk")
    for path in ("c/new", "c/ann/new", "shortcut/new", "disk/new", "later/set", "later"):
        assert_refused(tmp_path / "first", tmp_path / path, "taken for more of them", tmp_path)


@pytest.mark.parametrize("names", [("ann/0.wav", "bob/1.wav"), ("0", "1")])
def test_a_folder_beside_a_listing_is_free(tmp_path, names):
    (tmp_path / "c/metadata.csv").write_text("path,text\n{},One.\n{},Two.\n".format(*names))
    make("c", "listed")
    export("listed", "c/nemo", form="nemo")
    assert make("c", "listed").reused == 2


def test_a_linked_folder_is_judged_by_where_it_leads(tmp_path):
    shutil.move("speech/wavs", "moved")
    os.symlink("../moved", "speech/wavs")
    assert export("first", "speech", "export.sample_rate=8000", form="nemo").done == 4

    shutil.copytree("moved", "mine", copy_function=shutil.copy)  # byte for byte what the export wrote
    os.unlink("speech/wavs")
    os.symlink("../mine", "speech/wavs")
    assert_refused("first", "speech", "is not as an export wrote it", tmp_path, form="nemo")
    export("first", "speech")
    assert exported_files("mine") == exported_files("moved")

    os.rename("speech/data", "old data")
    os.symlink("../c/ann", "speech/data")
    assert_refused("first", "speech", "taken for more of them", tmp_path)


def test_a_link_in_an_exported_files_place_stays(tmp_path):
    os.rename("speech/wavs/ann__0.wav", "elsewhere.wav")
    os.symlink("../../elsewhere.wav", "speech/wavs/ann__0.wav")
    assert "wavs/ann__0.wav" in export("first", "speech").cautions[0]
    assert os.listdir("speech/wavs") == ["ann__0.wav"]


def test_the_export_of_other_recordings_is_not_replaced(tmp_path):
    make(tones(tmp_path / "other", 2), "unrelated")
    assert_refused("unrelated", "speech", "export of another directory and other recordings", tmp_path)
    make("c", "version 2", "sample_rate=8000")
    assert export("version 2", "speech", form="nemo").done == 4


def test_a_bucket_that_is_the_corpus_is_spared(tmp_path):
    address = f"memory://{tmp_path.name}/speech"
    export("first", address)
    make(address, "second")
    make("second", "third", f"corpus.root={address}")
    for made, path in ("second", address), ("second", f"{address}/inner"), ("third", address):
        with pytest.raises(NotOursError, match="would replace its files"):
            export(made, path, form="parquet")
    make(f"{address}/data/train-00000.tar", "one")
    with pytest.raises(NotOursError, match="could be lost"):
        export("one", address, form="parquet")
    assert make(address, "second").reused == 4
