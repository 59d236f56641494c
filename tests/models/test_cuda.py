import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from benchmarks.cuda_checks import CASES, TOKEN_CASES, check_transcription
from preprocess import PreprocessError, load_audio
from preprocess.config.build import build_settings
from preprocess.config.compose import compose
from preprocess.config.overrides import parse
from preprocess.engine.run import Run
from preprocess.models.encoders.content import within_memory
from preprocess.models.loading import inference
from tests.own_stages import add
from tests.support import REPO, SAMPLE, environment, run


def check(*arguments):
    command = [sys.executable, "-m", "benchmarks.cuda", *arguments]
    result = subprocess.run(command, cwd=REPO, env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_model_takes_its_branches_for_a_gpu_on_a_pretended_one_which_catches_a_planted_tensor():
    said = check("--device=pretended")
    assert all(f"{name}: float32" in said and f"{name}: 3 of 3 caught" in said for name in CASES | TOKEN_CASES)


def test_the_device_check_runs_on_a_gpu_and_its_timing_on_any_machine():
    if torch.cuda.is_available():
        assert check("--device=cuda", "--hours=0.01").count("x stock") == 3
    else:
        assert check("--device=cpu", "--hours=0.01", "--small", "--only=speed").count("x stock") == 1


def test_the_check_of_transcription_needs_no_network(tmp_path):
    assert check_transcription(load_audio(SAMPLE / "austen/0870.flac"), "cpu", tmp_path, small=True) == []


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
