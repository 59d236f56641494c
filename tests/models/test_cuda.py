import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.cuda_checks import CASES, TOKEN_CASES
from benchmarks.cuda_runs import check_recovery, watched
from benchmarks.random_models import SAID
from preprocess import PreprocessError, load_audio
from preprocess.config.build import build_settings
from preprocess.config.compose import compose
from preprocess.config.overrides import parse
from preprocess.engine.run import Run
from preprocess.models.encoders.content import within_memory
from preprocess.models.encoders.wav2vec2 import Wav2Vec2Encoder
from preprocess.models.loading import inference
from preprocess.models.recognition.gpu import usable_device
from tests.own_stages import add
from tests.support import REPO, SAMPLE, environment, need, run
from tests.tiny_models import speech_encoder


def check(*arguments):
    command = [sys.executable, "-m", "benchmarks.cuda", *arguments]
    result = subprocess.run(command, cwd=REPO, env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_model_takes_its_branches_for_a_gpu_on_a_pretended_one_which_catches_a_planted_tensor():
    said = check("--device=pretended")
    assert all(f"{name}: float32" in said for name in CASES | TOKEN_CASES)
    assert said.count("3 of 3 caught") == len(CASES | TOKEN_CASES) - 1  # the model in ONNX has no tensors
    assert "Whisper in float16" in said
    assert re.search(r"Transcription: ([12]) of \1 caught", said)
    assert f"{len(SAID)} words, the same" in said


def test_the_device_check_runs_on_a_gpu_and_its_timing_on_any_machine():
    options = ["--device=cuda"] if torch.cuda.is_available() else ["--device=cpu", "--small", "--only=speed"]
    said = check("--hours=0.006", *options)
    assert said.count("x stock") == 3
    assert f"{len(SAID)} tokens beside {len(SAID)}" in said


def test_the_check_of_running_out_of_memory_counts_the_batches_that_did_not_fit(tmp_path, monkeypatch):
    fractions, stats, encode = [1.0], {"num_ooms": 0}, Wav2Vec2Encoder.encode

    def with_room_for_one(self, waves, **options):
        if fractions[-1] < 1 and len(waves) > 1:
            stats["num_ooms"] += 1
            raise torch.OutOfMemoryError
        return encode(self, waves, **options)

    monkeypatch.setattr(Wav2Vec2Encoder, "encode", with_room_for_one)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=8e10))
    monkeypatch.setattr(torch.cuda, "memory_stats", lambda _: stats)
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda share, _: fractions.append(share))
    speech = np.tile(load_audio(SAMPLE / "austen/0870.flac"), 3)
    assert check_recovery(speech, speech_encoder(tmp_path / "model"), "cpu", tmp_path, small=True) == []
    assert fractions[-1] == 1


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


@pytest.mark.parametrize("before", ["pass", "import ctranslate2"])
def test_whisper_shares_the_cublas_of_pytorch_or_says_why_it_cannot(tmp_path, before):
    """The loader's own log tells where each of the library's calls goes."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return  # CTranslate2's other wheels have no such calls
    need(shutil.which("gcc"), "gcc")
    libraries = Path(find_spec("ctranslate2").origin).parents[1] / "ctranslate2.libs"
    names = set(re.findall(rb"\0(cublas[A-Z]\w+)(?=\0)", next(libraries.glob("libctranslate2*")).read_bytes()))
    source = b"".join(b"int %s() { return 0; }" % name for name in names)
    subprocess.run(["gcc", "-shared", "-xc", "-o", tmp_path / "libcublas.so.13", "-"], input=source, check=True)
    program = f"""
import sys, types
sys.modules["torch"] = types.SimpleNamespace(version=types.SimpleNamespace(cuda="13.0"))
{before}
from preprocess.stages import Transcribe
from preprocess.models.recognition.gpu import usable_device
usable_device("cuda:0")
"""
    variables = environment(LD_LIBRARY_PATH=str(tmp_path), LD_DEBUG="bindings", LD_DEBUG_OUTPUT=f"{tmp_path}/log")
    result = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)
    log = "".join(path.read_text() for path in tmp_path.glob("log.*"))
    targets = re.findall(r"libctranslate2\S+ \S+ to \S+/(lib[a-z]+)\S+ \S+ normal symbol `cublas", log)
    if before == "pass":
        assert (result.returncode, set(targets)) == (0, {"libcublas"})
    else:
        assert set(targets) == {"libctranslate"}
        assert "pip install nvidia-cublas-cu12" in result.stderr or "libcublas.so.12" in log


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
