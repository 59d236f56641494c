import errno
import json
import os
import signal
import subprocess
import threading
import time

import numpy as np
import psutil
import pytest
import torch

from preprocess import PreprocessError
from preprocess.datasets import OfflineDataset
from preprocess.engine.work import processes
from preprocess.store import files
from preprocess.store.journal import liveness
from preprocess.store.journal.writer import Writer
from tests.own_stages import add
from tests.support import NO_SSL, REPO, cli, command, content, environment, load, rejects, rows, run, tone, tones, write

LIGHT = NO_SSL, "~stages.pitch"


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "in", 8)


@pytest.fixture
def flag(tmp_path):
    (tmp_path / "flag").touch()
    return tmp_path / "flag"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(corpus, out, *overrides):
    arguments = command("+recipe=tts", f"corpus.path={corpus}", f"output_dir={out}", *LIGHT, *overrides)
    # Under `make test &` SIGINT is ignored, and the run would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(arguments, env=environment(), stderr=subprocess.PIPE, text=True, start_new_session=True)
    finally:
        signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("kill", "worker_crashed"),
        ("segfault", "worker_crashed"),
        ("hang", "timeout"),
        ("stop", "timeout"),
        ("raise", "stage_error"),
    ],
)
def test_a_clip_that_breaks_its_worker_is_rejected_by_name_and_retried_later(corpus, out, flag, fault, reason):
    settings = *LIGHT, *add("faulty", "Faulty", fault=fault, clip="bob/3", flag=flag), "workers=2", "max_failed=0.5"
    before = set(psutil.Process().children())
    assert run(corpus, out, *settings, f"timeout={3 if reason == 'timeout' else 600}").done == 7
    assert [(x["id"], x["stage"], x["reason"]) for x in rejects(out).values()] == [("bob/3", "faulty", reason)]
    assert not [x for x in set(psutil.Process().children()) - before if "popen_loky" in " ".join(x.cmdline())]
    flag.unlink()
    assert (run(corpus, out, *settings).done, len(rows(out))) == (1, 8)


def test_a_worker_killed_by_chance_costs_no_clip(corpus, out, flag):
    stage = add("faulty", "Faulty", fault="kill", clip="bob/3", flag=flag, once=True)
    assert run(corpus, out, *LIGHT, *stage, "workers=2").done == 8
    assert not flag.exists()


@pytest.mark.parametrize(
    ("fault", "reason", "message"),
    [
        ("nan", "non_finite", "NaN"),
        ("short", "stage_error", "has shape"),
        ("undeclared", "stage_error", "add it to the stage's inputs"),
    ],
)
def test_a_wrong_result_is_never_stored(corpus, out, fault, reason, message):
    run(corpus, out, *LIGHT, *add("faulty", "Faulty", fault=fault, clip="bob/3"), "max_failed=0.5")
    assert rejects(out)["bob/3"]["reason"] == reason
    assert message in rejects(out)["bob/3"]["message"]
    assert not list(out.glob("*/bob/3.*"))


def test_the_device_tries_smaller_batches_and_then_rejects_the_clip(corpus, out, tmp_path):
    write(corpus / "ann/huge.wav", tone(seconds=2))
    write(corpus / "ann/silent.wav", np.zeros(5000))
    run(corpus, out, *LIGHT, *add("spread", "Spread", memory=20_000, log=tmp_path / "log"), "max_failed=0.5")
    assert {name: x["reason"] for name, x in rejects(out).items()} == {
        "ann/huge": "out_of_memory",
        "ann/silent": "non_finite",
    }
    assert sorted(x.stem for x in out.glob("spread/*/*")) == list("01234567")
    assert load(out, "spread", "ann/0") == pytest.approx(tone(110, 0.3).std(), rel=1e-3)
    first = json.loads((tmp_path / "log").read_text().splitlines()[1])
    assert len(first) == 10
    assert first == sorted(first, reverse=True)


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "20 recordings in a row"), ("import", "cannot work on this machine")]
)
def test_a_fault_that_every_clip_meets_stops_the_run(tmp_path, out, flag, fault, message):
    settings = *LIGHT, *add("faulty", "Faulty", fault=fault, flag=flag)
    with pytest.raises(PreprocessError, match=message):
        run(tones(tmp_path / "many", 60), out, *settings)
    assert not (out / "rejected.jsonl").exists()
    flag.unlink()
    assert run(tmp_path / "many", out, *settings).done == 60


def test_a_full_disk_stops_the_run_and_loses_nothing(corpus, out, tmp_path, monkeypatch):
    put, calls = files.FileStore.put, iter(range(1000))

    def fill_up(self, *arguments):
        if next(calls) >= 16:
            raise OSError(errno.ENOSPC, "No space left on device")
        return put(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(PreprocessError, match="No space left"):
        patch.setattr(files.FileStore, "put", fill_up)
        run(corpus, out, *LIGHT)
    with pytest.raises(PreprocessError, match=r"unfinished.*same command"):
        OfflineDataset(out, "all")
    assert run(corpus, out, *LIGHT).reused == 5
    run(corpus, tmp_path / "clean", *LIGHT)
    assert content(out) == content(tmp_path / "clean")


@pytest.mark.parametrize("layout", ["native", "packed"])
def test_a_real_write_failure_in_a_worker_is_one_line(corpus, out, layout):
    arguments = "+recipe=tts", f"corpus.path={corpus}", f"output_dir={out}", *LIGHT, f"layout={layout}"
    limited = ["bash", "-c", 'ulimit -f 14; exec "$@"', "-", *command(*arguments)]
    result = subprocess.run(limited, capture_output=True, text=True, env=environment())
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "File too large" in result.stderr
    assert cli(*arguments).returncode == 0
    assert len(list(OfflineDataset(out, "all"))) == 8


@pytest.mark.parametrize(
    "tear", [lambda x: x[:-40], lambda x: x[:-40] + b"\0" * 99, lambda x: x.replace(b"outputs", b"\xff", 1)]
)
def test_a_torn_journal_line_costs_one_clip(corpus, out, tear):
    run(corpus, out, *LIGHT)
    whole, journal = content(out), next(out.glob(".preprocess/journal/*/records.jsonl"))
    journal.write_bytes(tear(journal.read_bytes()))
    assert run(corpus, out, *LIGHT).done == 1
    assert content(out) == whole


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_no_worker_outlives_a_stopped_run_and_either_settings_can_follow(corpus, out, flag, tmp_path, how, status):
    run(corpus, out, *LIGHT)
    old = content(out)
    new = "hop_length=100", *add("faulty", "Faulty", fault="hang", clip="bob/3", flag=flag)
    process = start(corpus, out, *new, "workers=1")
    until((tmp_path / "flag.pid").exists)
    workers = [x for x in psutil.Process(process.pid).children() if "popen_loky" in " ".join(x.cmdline())]
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, len(workers)) == (status, 1)
    until(lambda: has_ended(workers[0]))
    with pytest.raises(PreprocessError, match="unfinished"):
        OfflineDataset(out, "all")
    flag.unlink()
    if how == signal.SIGKILL:
        run(corpus, out, *LIGHT)
        assert content(out) == old
    else:
        assert run(corpus, out, *LIGHT, *new).reused > 0
        run(corpus, tmp_path / "clean", *LIGHT, *new)
        assert content(out) == content(tmp_path / "clean")


def test_a_second_run_on_a_busy_directory_is_refused(corpus, out, flag, tmp_path):
    stage = add("faulty", "Faulty", fault="wait", flag=flag)
    first = start(corpus, out, *stage)
    until(lambda: list(tmp_path.glob("flag.*")))
    for other in ([], ["shard.index=0", "shard.count=2"], ["hop_length=100"]):
        with pytest.raises(PreprocessError, match=f"in use by another run .process {first.pid} "):
            run(corpus, out, *LIGHT, *stage, *other)
    flag.unlink()
    first.communicate()
    assert (first.returncode, len(rows(out))) == (0, 8)


def test_a_writer_on_another_machine_is_judged_by_its_heartbeat(corpus, out, monkeypatch):
    monkeypatch.setattr(liveness, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(liveness, "SILENCE_SECONDS", 2.0)
    stalled, beat = threading.Event(), liveness.beat
    monkeypatch.setattr(liveness, "beat", lambda *x: stalled.is_set() or beat(*x))
    with monkeypatch.context() as patch:
        patch.setattr(liveness, "this_process", lambda: {"host": "far", "machine": "another", "pid": 1})
        remote = Writer(out, {"run": None, "shard": 0})
    with remote:
        with pytest.raises(PreprocessError, match="in use"):
            run(corpus, out, *LIGHT)
        stalled.set()
        assert run(corpus, out, *LIGHT).done == 8
        stalled.clear()
        with pytest.raises(FileNotFoundError):
            files.FileStore(str(out), str(remote.scratch)).put("mel/ann/0.npy", b"late", "")
        with pytest.raises(PreprocessError, match="another took over"):
            until(lambda: remote.record([]))  # which gives nothing, until the next beat has shown the loss


def test_scattered_failures_do_not_stop_a_run_whose_good_clips_wait_for_the_device(tmp_path, out):
    stages = *add("faulty", "Faulty", fault="raise", clip="1"), *add("spread", "Spread")
    for n in range(80):
        write(tmp_path / f"in/{'x' * (n // 2)}_{n % 2}.wav", tone(seconds=0.05))
    assert run(tmp_path / "in", out, *LIGHT, *stages, "max_failed=0.6").done == 40


def test_a_hung_device_stops_the_run_and_names_its_clips(corpus, out):
    process = start(corpus, out, *add("spread", "Spread", scale=-1), "timeout=1", "workers=0", "device=cpu")
    assert "without a result (bob/7" in process.communicate()[1]
    assert process.returncode == 1


def test_the_device_thread_is_set_up_before_workers_are_started(corpus, out, monkeypatch):
    """Both import joblib, and two threads that do so at once fail."""
    events, submit = [], processes.WorkerProcess.submit
    monkeypatch.setattr(torch, "set_num_threads", lambda count: time.sleep(0.5) or events.append("set up"))
    monkeypatch.setattr(processes.WorkerProcess, "submit", lambda *x: events.append("task") or submit(*x))
    assert run(corpus, out, *LIGHT, *add("spread", "Spread")).done == 8
    assert events[:2] == ["set up", "task"]


def test_a_device_that_cannot_be_set_up_stops_only_a_run_that_needs_it(corpus, out, monkeypatch):
    def refuse(count):
        raise RuntimeError("no threads left")

    monkeypatch.setattr(torch, "set_num_threads", refuse)
    assert run(corpus, out, *LIGHT).done == 8
    with pytest.raises(PreprocessError, match="cpu: RuntimeError: no threads left"):
        run(corpus, out, *LIGHT, *add("spread", "Spread"))


@pytest.mark.parametrize("segments", [True, False], ids=["one recording", "many recordings"])
def test_recordings_that_cannot_be_read_are_no_fault_of_the_machine(tmp_path, out, monkeypatch, segments):
    names = ["locked.wav" if segments else f"locked{n}.wav" for n in range(30)]
    for name in (*names, "open.wav"):
        write(tmp_path / name, tone(seconds=3.5 if segments else 0.2))
    spans = [f"{name},{n / 10 * segments},{n / 10 * segments + 0.1}" for n, name in enumerate(names)]
    (tmp_path / "list.csv").write_text("\n".join(["path,start,end", *spans, "open.wav,0,0.2"]))
    real = open

    def locked(path, *arguments, **keywords):
        if "locked" in os.path.basename(str(path)):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *arguments, **keywords)

    monkeypatch.setattr("builtins.open", locked)
    summary = run(tmp_path / "list.csv", out, *LIGHT, "max_failed=1")
    assert (summary.done, summary.reasons) == (1, {"io_error": 30})


def test_a_stage_that_fails_on_every_segment_of_one_recording_does_not_stop_the_run(tmp_path, out):
    write(tmp_path / "odd.wav", tone(seconds=3.5))
    spans = [f"odd.wav,{n / 10},{n / 10 + 0.1}" for n in range(30)]
    (tmp_path / "list.csv").write_text("\n".join(["path,start,end", *spans, f"{write(tmp_path / 'a.wav')},0,0.2"]))
    stage = add("faulty", "Faulty", fault="raise", clip="odd")
    assert run(tmp_path / "list.csv", out, *LIGHT, *stage, "max_failed=1").done == 1


@pytest.mark.parametrize("layout", ["layout=native", "layout=packed"])
def test_no_call_is_needed_that_windows_lacks(corpus, out, tmp_path, layout):
    (tmp_path / "sitecustomize.py").write_text("import os\ndel os.pread, os.pwrite\n")  # workers import it too
    arguments = "+recipe=tts", f"corpus.path={corpus}", f"output_dir={out}", *LIGHT, layout, "workers=1"
    for action in ("run", "verify"):
        result = cli(*arguments, f"action={action}", PYTHONPATH=f"{tmp_path}{os.pathsep}{REPO}")
        assert result.returncode == 0, result.stderr
    assert len(rows(out)) == 8
