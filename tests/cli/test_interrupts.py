"""Ctrl-C stops every action with status 130, and nothing that is made after it is kept."""

import io
import signal
import subprocess
import sys

import pytest

from preprocess.export import clips
from preprocess.io import wav
from tests.support import cli, command, environment, exported_files, load, rejects, rows, run, tone, tones

STAGE = "stages.mark._target_=tests.cli.interrupting.Pressed"


@pytest.fixture(autouse=True)
def with_pythons_own_handler():
    """A test run that was started in the background has inherited an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize("step", ["FIT", "COMPUTE"])
@pytest.mark.parametrize("where", ["callback", "kernel", "caught"])
def test_a_press_that_a_library_loses_still_stops_the_run(tmp_path, out, monkeypatch, step, where):
    corpus = tones(tmp_path / "c", 3)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setenv(f"PRESS_IN_{step}", where)
        run(corpus, out, STAGE, recipe="vocoder")
    run(corpus, out, STAGE, recipe="vocoder")
    assert [load(out, "mark", row["id"]) for row in rows(out)] == [1, 1, 1]
    assert not rejects(out)


@pytest.mark.parametrize("where", ["callback", "kernel", "exec", "endless"])
def test_the_command_ends_with_130_and_one_line(tmp_path, out, where):
    settings = "+recipe=vocoder", f"corpus.path={tones(tmp_path / 'c', 3)}", f"output_dir={out}", STAGE, "workers=0"
    done = cli(*settings, PRESS_IN_FIT=where)
    assert done.returncode == 130
    assert done.stderr.count("Interrupted.") == 1
    assert "Traceback" not in done.stderr
    assert "error" not in done.stderr


def test_a_command_that_ignores_the_signal_goes_on(tmp_path, out):
    settings = "+recipe=vocoder", f"corpus.path={tones(tmp_path / 'c', 3)}", f"output_dir={out}", STAGE, "workers=0"
    ignoring = ["bash", "-c", 'trap "" INT; exec "$@"', "-", *command(*settings)]
    assert subprocess.run(ignoring, env=environment(PRESS_IN_FIT="callback"), capture_output=True).returncode == 0


class Pressing(io.BytesIO):
    """Ctrl-C arrives while libsndfile has called back for the samples."""

    def readinto(self, buffer):
        if len(buffer) > 100:
            signal.raise_signal(signal.SIGINT)
        return super().readinto(buffer)

    def write(self, data):
        if len(data) > 100:
            signal.raise_signal(signal.SIGINT)
        return super().write(data)


class PressingIo:
    BytesIO = Pressing


def test_reading_stored_audio_in_a_users_program_is_interrupted_and_not_shortened(monkeypatch):
    monkeypatch.setattr(wav, "io", PressingIo)
    with pytest.raises(KeyboardInterrupt):
        wav.decode_wav(wav.encode_wav(tone(), 22050, "pcm16"))


@pytest.mark.parametrize("module", [wav, clips])
def test_an_export_that_is_interrupted_in_a_callback_is_mended_by_a_rerun(tmp_path, out, monkeypatch, module):
    def export(name):
        run(None, out, "action=export", "export.format=webdataset", f"export.path={tmp_path / name}", recipe=None)
        return exported_files(tmp_path / name)

    run(tones(tmp_path / "c", 3), out, recipe="vocoder")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(module, "io", PressingIo)
        export("x")
    assert export("x") == export("clean")


def test_the_first_worker_too_starts_with_ctrl_c_blocked():
    program = """import signal
from joblib.externals.loky import ProcessPoolExecutor
from preprocess.util.interrupts import starting_processes
with ProcessPoolExecutor(1) as executor, starting_processes():
    print(signal.SIGINT in executor.submit(signal.pthread_sigmask, signal.SIG_BLOCK, []).result())"""
    assert subprocess.check_output([sys.executable, "-c", program], env=environment(), text=True) == "True\n"
