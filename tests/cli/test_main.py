import json
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from preprocess.cli import huge_pages
from tests.support import NO_SSL, REPO, SAMPLE, cli, command, environment, load, rows, tones

pytestmark = pytest.mark.quick


def test_the_first_command_makes_a_directory_from_the_sample(tmp_path, wav2vec2):
    first = cli("+recipe=tts", cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    assert "bundled sample" in first.stderr
    assert "10 done, 0 reused, 0 rejected" in first.stdout
    assert all(f"{stage} " in first.stdout for stage in ("mel", "pitch", "ssl"))
    assert os.listdir(tmp_path) == ["sup_data"]
    out = tmp_path / "sup_data/sample/tts"
    shapes = {
        name: load(out, name, "cards/001").shape
        for name in ("mel", "energy", "pitch", "voiced", "content", "content_durations", "speaker_embedding")
    }
    assert list(shapes.values()) == [(80, 95), (95,), (95,), (95,), (768, 54), (54,), (256,)]
    assert json.loads((out / "speakers.json").read_text()) == {"austen": 0, "cards": 1}
    assert (out / "rejected.jsonl").read_text() == ""
    assert "0 done, 10 reused" in cli("+recipe=tts", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("offered", "started_as", "tunables", "restarts"),
    [
        ("always [madvise] never", ["-m", "preprocess"], None, True),
        ("[always] madvise never", ["-m", "preprocess"], None, False),
        (None, ["-m", "preprocess"], None, False),
        ("always [madvise] never", ["-m", "ipykernel"], None, False),
        ("always [madvise] never", ["-m", "preprocess"], "glibc.malloc.hugetlb=1", False),
    ],
)
def test_the_command_restarts_once_to_ask_for_huge_pages(
    tmp_path, monkeypatch, offered, started_as, tunables, restarts
):
    if offered:
        (tmp_path / "enabled").write_text(offered)
    calls = []
    monkeypatch.setattr(huge_pages, "_KERNEL", tmp_path / "enabled")
    monkeypatch.setattr(sys, "orig_argv", ["python", *started_as, "a=b c"])
    monkeypatch.setattr(os, "environ", {"GLIBC_TUNABLES": tunables} if tunables else {})
    monkeypatch.setattr(os, "execve", lambda *arguments: calls.append(arguments[1:]))
    huge_pages.restart_with_huge_pages()
    again = [sys.executable, "-m", "preprocess", "a=b c"], {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    assert calls == [again] * restarts


def test_help_lists_every_recipe_without_heavy_imports():
    result = cli("--help", PYTHONPROFILEIMPORTTIME="1")
    assert all(f"  {path.stem} " in result.stdout for path in (REPO / "recipes").glob("*.yaml"))
    assert "Your own recipes" not in cli("--help", cwd="/").stdout
    assert not {"numpy", "torch", "hydra"} & {line.split()[-1] for line in result.stderr.splitlines()}


def test_a_run_imports_only_what_its_recipe_uses(tmp_path):
    result = cli("+recipe=tts", NO_SSL, "~stages.pitch", f"output_dir={tmp_path}", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "soxr" in imported
    assert not {"torch", "transformers", "numba", "librosa", "av", "huggingface_hub"} & imported


@pytest.mark.parametrize(
    "arguments", [["+recipe=tts", "stages.mel.nmels=3"], [], ["+recipe=tts", "stages.ssl.model=no/such-model"]]
)
def test_a_mistake_gets_a_few_lines_and_status_2(tmp_path, arguments):
    result = cli(*arguments, cwd=tmp_path, HF_HUB_OFFLINE="1")
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("error: ")
    what_was_read = re.compile(r"  (Text comes from|The speaker is|For example,) ")
    assert len([line for line in result.stderr.splitlines() if not what_was_read.match(line)]) <= 3
    assert not os.listdir(tmp_path)


@pytest.mark.slow
def test_too_many_failures_give_status_1_and_the_rest_is_usable(tmp_path):
    (tones(tmp_path / "in") / "ann/bad.wav").write_text("not audio")
    arguments = "+recipe=tts", NO_SSL, f"corpus.path={tmp_path}/in", f"output_dir={tmp_path}/out"
    result = cli(*arguments)
    assert (result.returncode, len(rows(tmp_path / "out"))) == (1, 6)
    assert "1 of 7 clips failed" in result.stderr
    assert "bad.wav" in result.stderr
    assert cli(*arguments, "max_failed=0.2").returncode == 0
    assert cli(*arguments, "max_failed=1", "corpus.min_duration=5").returncode == 1


def test_a_folder_that_is_not_ours_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("years")
    result = cli("+recipe=tts", NO_SSL, f"output_dir={tmp_path}")
    assert (result.returncode, os.listdir(tmp_path)) == (2, ["thesis.tex"])


@pytest.mark.slow
def test_awkward_paths_need_only_the_shells_quoting(tmp_path):
    shutil.copytree(SAMPLE / "cards", tmp_path / "歌手 (live), take=2")
    result = cli("+recipe=tts", NO_SSL, "corpus.path=~/歌手 (live), take=2", "output_dir=~/[é]${x}", HOME=str(tmp_path))
    assert result.returncode == 0, result.stderr
    assert len(rows(tmp_path / "[é]${x}")) == 5


@pytest.mark.slow
def test_a_sweep_gives_each_job_its_own_directory(tmp_path):
    sweep = "-m", "+recipe=tts", NO_SSL, "~stages.pitch", "stages.mel.n_mels=40,64", "workers=0"
    assert cli(*sweep, cwd=tmp_path).returncode == 0
    assert cli(*sweep, "output_dir=mel${stages.mel.n_mels}", cwd=tmp_path).returncode == 0
    folders = "sup_data/sample/tts/0", "sup_data/sample/tts/1", "mel40", "mel64"
    assert [len(load(tmp_path / x, "mel", "cards/001")) for x in folders] == [40, 64, 40, 64]


def test_a_terminal_gets_a_bar(tmp_path):
    ours, theirs = pty.openpty()
    arguments = command("+recipe=tts", NO_SSL, "~stages.pitch", f"output_dir={tmp_path}")
    process = subprocess.Popen(arguments, stdout=theirs, stderr=theirs, env=environment(TERM="xterm", COLUMNS="120"))
    os.close(theirs)
    shown = b""
    while b"Ready" not in shown:
        shown += os.read(ours, 4096)
    assert process.wait() == 0
    os.close(ours)
    assert all(part in shown.decode() for part in ("━", "10/10 clips", "h of audio", "x real time", "left"))


@pytest.mark.slow
def test_a_script_without_a_main_guard_can_define_a_stage_and_run_it(tmp_path):
    script = f"""
from dataclasses import dataclass
from preprocess import run
from preprocess.stages import ClipStage, Output
def gain(): return GAIN
GAIN = %d
@dataclass(frozen=True)
class Top(ClipStage):
    outputs = (Output("top", ()),)
    def compute(self, clip): return {{"top": gain()}}
overrides = ["{NO_SSL}", "stages.top._target_=__main__.Top"]
print(run("tts", output_dir={str(tmp_path)!r}, overrides=overrides, quiet=True).done)
"""
    done = [
        subprocess.run([sys.executable, "-c", script % n], capture_output=True, text=True).stdout for n in (1, 1, 2)
    ]
    assert done == ["10\n", "0\n", "10\n"]
    assert load(tmp_path, "top", "cards/001") == 2
