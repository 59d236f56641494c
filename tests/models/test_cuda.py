import subprocess
import sys

import pytest
import torch

from preprocess.models.chunks import within_memory
from preprocess.models.loading import inference
from tests.support import REPO, SAMPLE, environment


def test_the_device_check_runs_on_whatever_device_there_is(tiny):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    arguments = SAMPLE, f"--device={device}", "--hours=0.01", f"--model={tiny.partition('=')[2]}"
    command = [sys.executable, "-m", "benchmarks.cuda", *arguments]
    result = subprocess.run(command, cwd=REPO, env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("x stock") == 3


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
