"""device=cuda:all, with the CPU in place of each GPU."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
import torch

from preprocess import PreprocessError
from preprocess.launch import local
from tests.engine import stages
from tests.engine.work.test_faults import until
from tests.own_stages import add
from tests.support import NO_SSL, content, environment, run, tones

SETTINGS = NO_SSL, "~stages.pitch", *add("spread", "Spread")
ON_TWO = """import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it in jobs in the background
from preprocess.cli.ending import run_and_exit
from preprocess.cli.main import main
from preprocess.launch import local
local.visible_gpus = lambda: ["cpu", "cpu"]
run_and_exit(main)"""


def start(tmp_path, out, *settings):
    arguments = "+recipe=tts", f"corpus.path={tones(tmp_path / 'in', 10)}", f"output_dir={out}", "device=cuda:all"
    command = sys.executable, "-c", ON_TWO, *arguments, "workers=1", *SETTINGS, *settings
    return subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def held(tmp_path):
    (flag := tmp_path / "flag").touch()
    return add("faulty", "Faulty", fault="wait", clip="bob/3", flag=flag)


def waiting_worker(tmp_path):
    until(lambda: list(tmp_path.glob("flag.*")))
    return psutil.Process(int(next(tmp_path.glob("flag.*")).suffix[1:]))


@pytest.mark.parametrize("count", [1, 3])
def test_every_device_takes_a_shard_and_the_result_is_one_runs(tmp_path, out, monkeypatch, count):
    monkeypatch.setattr(local, "visible_gpus", lambda: ["cpu"] * count)
    settings = *SETTINGS, *stages.add("centred", "Centred"), "keep.min.duration=0.325"
    summary = run(corpus := tones(tmp_path / "in", 10), out, *settings, "device=cuda:all")
    clean = run(corpus, tmp_path / "clean", *settings)
    assert (summary.finished, summary.done, summary.funnel) == (True, 10, clean.funnel)
    assert content(out) == content(tmp_path / "clean")
    assert len(list(out.glob(".preprocess/gpus/*/*.log"))) == (count if count > 1 else 0)


def test_a_shard_that_dies_is_named_and_the_same_command_finishes(tmp_path, out):
    process = start(tmp_path, out, *(stage := held(tmp_path)))
    waiting_worker(tmp_path).parent().kill()
    said = process.communicate(timeout=120)[0]
    assert process.returncode == 1, said
    assert "1 of 2 shards failed" in said
    (tmp_path / "flag").unlink()
    again = start(tmp_path, out, *stage)
    assert "2/2 shards" in again.communicate(timeout=120)[0]
    run(tmp_path / "in", tmp_path / "clean", *SETTINGS, *stage)
    assert (again.returncode, content(out)) == (0, content(tmp_path / "clean"))


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_shards_and_their_workers_end_with_the_command(tmp_path, out, sent, status):
    process = start(tmp_path, out, *held(tmp_path))
    worker = waiting_worker(tmp_path)
    started = [worker, worker.parent()]
    os.kill(process.pid, sent)
    process.communicate(timeout=120)
    assert process.returncode == status
    until(lambda: not any(map(is_at_work, started)))


def is_at_work(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("settings", "said"),
    [([], "sees 0 GPUs"), (["shard.index=0", "shard.count=2"], "own shards"), (["launcher=slurm"], "own shards")],
)
def test_it_is_refused_without_a_gpu_or_within_other_shards(tmp_path, out, monkeypatch, settings, said):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(PreprocessError, match=said):
        run(tones(tmp_path / "in"), out, *SETTINGS, "device=cuda:all", *settings)
    assert not out.exists()


def test_a_single_shard_is_named_as_one(tmp_path, out, monkeypatch, caplog):
    monkeypatch.setattr(local, "visible_gpus", lambda: ["cpu"] * 2)
    caplog.set_level("INFO")
    run(tones(tmp_path / "in", 1), out, "device=cuda:all", recipe="vocoder")
    assert "Running 1 shard, on cpu." in caplog.text
