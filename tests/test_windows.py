"""What goes wrong where paths have drives and backslashes. These run on every system, and need no PyTorch."""

import ntpath
import os
import re
import shutil
import zipfile

import pytest

from preprocess.corpus.locating.roots import Roots, Survey
from preprocess.util.paths import stays_below
from tests.support import NO_SSL, REPO, cli, rows, run, tones

pytestmark = pytest.mark.quick
LIGHT = NO_SSL, "~stages.pitch"
IDS = ["ann/0", "ann/2", "bob/1", "bob/3"]


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "my corpus", 4)


def ids(out):
    return sorted(row["id"] for row in rows(out))


@pytest.mark.parametrize("spelt", [str, lambda path: path.as_posix(), None], ids=["native", "slashes", "backslashes"])
def test_a_listing_gives_the_same_ids_however_its_paths_are_spelt(corpus, tmp_path, spelt):
    files = sorted(corpus.glob("*/*.wav"))
    names = [spelt(path) if spelt else f"{path.parent.name}\\{path.name}" for path in files]
    (corpus / "list.csv").write_text("path,text\n" + "".join(f"{name},some words\n" for name in names))
    run(corpus / "list.csv", tmp_path / "out", *LIGHT)
    assert ids(tmp_path / "out") == IDS
    assert sorted(row["source"] for row in rows(tmp_path / "out")) == [path.as_posix() for path in files]


def test_a_folder_its_zip_file_and_its_output_directory_give_the_same_clips(corpus, tmp_path):
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as packed:
        for path in corpus.glob("*/*"):
            packed.write(path, path.relative_to(corpus))
    found = []
    for number, path in enumerate([corpus, tmp_path / "packed.zip", tmp_path / "0"]):
        run(path, tmp_path / str(number), *LIGHT)
        found.append([(row["id"], row["speaker"], row["text"], row["split"]) for row in rows(tmp_path / str(number))])
    assert found[0] == found[1] == found[2]
    assert [row[:3] for row in found[0]] == [(name, name[:3], f"clip {name[-1]}") for name in IDS]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["native", "packed"])
@pytest.mark.long
def test_workers_a_rerun_a_prune_and_an_export(corpus, tmp_path, layout):
    out = f"output_dir={tmp_path / 'out'}"
    job = "+recipe=tts", f"corpus.path={corpus}", out, f"layout={layout}", "workers=2", *LIGHT
    assert "4 done" in cli(*job).stdout
    shutil.rmtree(corpus / "bob")
    assert "0 done, 2 reused" in cli(*job).stdout
    export = "action=export", "export.format=ljspeech", f"export.path={tmp_path / 'lj'}"
    for action in ["action=prune"], ["action=verify"], ["action=report"], export, export:
        result = cli(*action, out)
        assert result.returncode == 0, result.stderr
    assert ids(tmp_path / "out") == IDS[:2]
    assert len(list((tmp_path / "lj/wavs").glob("**/*.wav"))) == 2
    assert not list(tmp_path.glob("out/mel/bob/*"))


@pytest.mark.parametrize("path", ["..\\x", "a\\..\\..\\x", "C:x", "C:/x", "\\x", "/x", "//host/share/x", "../x"])
def test_no_record_leads_out_of_a_directory_by_windows_rules(monkeypatch, path):
    with monkeypatch.context() as patch:
        patch.setattr(os, "path", ntpath)
        answers = stays_below(path), stays_below("mel/a..b.npy")
    assert answers == (False, True)


def test_files_on_other_drives_are_named_without_their_machines_folders():
    files = ["D:/sets/cats/a/1.wav", "D:/sets/cats/b/1.wav", "C:/Users/ann/dogs/1.wav", "//host/share/birds/1.wav"]
    survey = Survey()
    for file in files:
        survey.name(file, "C:/lists/")
    roots = Roots({}, lambda: survey)
    names = [roots.name(file, "C:/lists/") for file in files]
    assert names == ["cats/a/1.wav", "cats/b/1.wav", "1.wav", "birds/1.wav"]


def test_no_module_needs_a_library_that_windows_lacks():
    only_on_unix = re.compile(r"^(import|from) (fcntl|resource|pwd|grp|termios)\b", re.MULTILINE)
    assert not [path.name for path in REPO.glob("preprocess/**/*.py") if only_on_unix.search(path.read_text("utf-8"))]
