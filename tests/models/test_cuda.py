import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from benchmarks.cuda import failures_of
from benchmarks.cuda_checks import CASES, TOKEN_CASES, compute, relative_error, stage_for
from benchmarks.cuda_curate import curate_settings
from benchmarks.cuda_runs import watched
from benchmarks.random_models import SAID
from preprocess import PreprocessError
from preprocess.config.build import build_settings
from preprocess.config.compose import compose
from preprocess.config.overrides import parse
from preprocess.engine.run import Run
from preprocess.models.encoders.content import within_memory
from preprocess.models.loading import inference
from preprocess.models.recognition import network
from preprocess.models.recognition.gpu import usable_device
from tests.own_stages import add
from tests.support import REPO, SAMPLE, environment, need, run, tone


def check(*arguments):
    command = [sys.executable, "-m", "benchmarks.cuda", *arguments]
    result = subprocess.run(command, cwd=REPO, env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.long
def test_the_device_check_takes_all_its_branches_on_a_pretended_gpu_which_catches_a_planted_tensor_in_each_model():
    said = check("--device=pretended")
    assert all(f"{name}: float32" in said for name in CASES | TOKEN_CASES)
    assert said.count("3 of 3 caught") == len(CASES | TOKEN_CASES) - 1  # the model in ONNX has no tensors
    assert "Whisper in float16" in said
    assert "Transcription: 2 of 2 caught" in said
    assert f"{len(SAID)} words, the same" in said
    assert re.search(r"Out of memory [1-9]", said)
    assert said.count("x stock") == 3
    assert re.search(r" ([1-9]\d+) tokens beside \1\n", said)
    if torch.cuda.is_available():
        assert check("--device=cuda", "--hours=0.01").count("x stock") == 3


def test_a_part_of_the_check_that_raises_fails_it_and_the_rest_still_runs():
    def broken(small):
        raise SystemExit("ended with status 1")

    parts = partial(broken), partial(lambda small: ["WavLM in float16"])
    assert failures_of(parts, small=True) == ["broken, with the error above", "WavLM in float16"]


@pytest.mark.parametrize(
    ("readings", "expected"), [("0 0 90 0 60 0", "25% (50% from its first work to its last)"), ("N/A", "not measured")]
)
def test_the_busy_share_is_the_mean_of_the_cards_readings(tmp_path, monkeypatch, readings, expected):
    done = tmp_path / "done"
    tool = tmp_path / "nvidia-smi"
    tool.write_text(f"#!/bin/sh\n[ $1 = --id=GPU-7 ] && printf '%s\\n' {readings}\ntouch {done}\nexec sleep 60\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid=7))
    assert watched("cuda:0", "-c", f"import os\nwhile not os.path.exists('{done}'): pass")[1] == expected


def test_whisper_takes_the_cpu_and_says_so_where_its_library_has_no_gpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.version, "cuda", None)  # as with AMD's
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 0)
    assert usable_device("cuda:0") == "cpu"
    assert "Whisper runs on the CPU" in caplog.text


def test_whisper_shares_the_cublas_of_pytorch(tmp_path):
    """The loader's own log tells where each of the library's calls goes."""
    need(sys.platform == "linux" and platform.machine() == "x86_64", "the wheel of CTranslate2 that has CUDA")
    need(shutil.which("gcc"), "gcc")
    libraries = Path(find_spec("ctranslate2").origin).parents[1] / "ctranslate2.libs"
    names = set(re.findall(rb"\0(cublas[A-Z]\w+)(?=\0)", next(libraries.glob("libctranslate2*")).read_bytes()))
    source = b"".join(b"int %s() { return 0; }" % name for name in names)
    subprocess.run(["gcc", "-shared", "-xc", "-o", tmp_path / "libcublas.so.13", "-"], input=source, check=True)
    program = """
import sys, types
sys.modules["torch"] = types.SimpleNamespace(version=types.SimpleNamespace(cuda="13.0"))
from preprocess.stages import Transcribe
from preprocess.models.recognition.gpu import usable_device
usable_device("cuda:0")
"""
    variables = environment(LD_LIBRARY_PATH=str(tmp_path), LD_DEBUG="bindings", LD_DEBUG_OUTPUT=f"{tmp_path}/log")
    subprocess.run([sys.executable, "-c", program], env=variables, check=True)
    log = "".join(path.read_text() for path in tmp_path.glob("log.*"))
    targets = re.findall(r"libctranslate2\S+ \S+ to \S+/(lib[a-z]+)\S+ \S+ normal symbol `cublas", log)
    assert set(targets) == {"libcublas"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return curate_settings(tmp_path_factory.mktemp("models"), small=True)


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        ("Library libcublas.so.12 is not found or cannot be loaded", "pip install nvidia-cublas-cu12$"),
        ("Library cublas64_12.dll is not found or cannot be loaded", "pip install nvidia-cublas-cu12$"),
        ("cuBLAS failed with status CUBLAS_STATUS_NOT_SUPPORTED", "PyTorch for CUDA 12"),
    ],
)
def test_a_lack_of_cublas_is_named_before_any_recording_is_heard(tmp_path, monkeypatch, models, error, remedy):
    whisper = mock.Mock(n_mels=80, encode=mock.Mock(side_effect=RuntimeError(error)))
    monkeypatch.setattr("ctranslate2.models.Whisper", lambda *_, **__: whisper)
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    monkeypatch.setattr("ctranslate2.get_supported_compute_types", lambda *_: {"float16"})
    monkeypatch.setattr(network, "converted", lambda *_: "folder")
    monkeypatch.setattr("preprocess.engine.work.work.choose_device", lambda *_: "cuda:0")
    with pytest.raises(PreprocessError, match=remedy):
        run(SAMPLE, tmp_path / "out", *models, recipe="curate")
    assert not list(tmp_path.rglob("*.npy"))


def test_a_long_clips_chunks_are_halved_until_they_fit():
    def encode(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return [len(batch) * x for x in batch]

    assert within_memory(encode, [1, 2, 3, 4, 5]) == [2, 4, 3, 8, 10]
    with pytest.raises(torch.OutOfMemoryError):
        within_memory(lambda batch: encode(batch * 3), [1])


def test_float32_is_not_rounded_whatever_the_caller_has_set():
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    with inference():
        inside = matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision
    after, matmul.fp32_precision = matmul.fp32_precision, before
    assert (inside, after) == (("ieee", "ieee"), "tf32")


def test_float32_stays_true_until_the_last_thread_has_finished():
    matmul, first, second = torch.backends.cuda.matmul, inference(), inference()
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        meanwhile = matmul.fp32_precision
        other.submit(second.__exit__, None, None, None).result()
    after, matmul.fp32_precision = matmul.fp32_precision, before
    assert (meanwhile, after) == ("ieee", "tf32")


@pytest.mark.parametrize(
    "setting",
    [
        "pass",
        "torch.set_float32_matmul_precision('medium')",
        "backends.cudnn.allow_tf32 = False",
        "backends.fp32_precision = 'tf32'",
    ],
)
def test_a_users_network_may_read_and_set_the_older_switches(setting):
    """In a process of its own, since PyTorch has no way to put every switch back to its default."""
    program = f"""
import torch
from torch import backends
from preprocess.models.loading import inference
{setting}
switches = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.rnn
before = [x.fp32_precision for x in switches]
with inference():
    assert (backends.cudnn.allow_tf32, backends.cuda.matmul.allow_tf32) == (False, False)
    with backends.cudnn.flags(enabled=False):
        pass
    assert {{x.fp32_precision for x in switches}} == {{"ieee"}}
assert [x.fp32_precision for x in switches] == before
"""
    result = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_cpu_is_never_taken_in_silence_nor_by_a_job_that_holds_a_gpu(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    caplog.set_level("INFO")
    run(SAMPLE, tmp_path / "local", *add("spread", "Spread"), "device=auto", "corpus.limit=1", recipe="vocoder")
    assert "Models run on the CPU, since PyTorch" in caplog.text
    job = "+recipe=vocoder", f"output_dir={tmp_path}/job", *add("spread", "Spread"), "launcher=slurm", "launcher.gpus=1"
    with pytest.raises(PreprocessError, match="sees 0 GPUs"):
        Run(build_settings(compose(parse(job)[0]))).execute(lambda _: None)


def test_an_x_vector_of_a_short_clip_in_bfloat16_is_near_that_in_float32(tmp_path):
    stage, clips = stage_for("WavLM x-vector", tmp_path, small=True), [tone(seconds=0.3, rate=16000).astype("float32")]
    rounded = replace(stage, precision="bfloat16")
    found, expected = (compute(x, x.load("cpu"), clips) for x in (rounded, stage))
    assert relative_error(found, expected) < 0.02
