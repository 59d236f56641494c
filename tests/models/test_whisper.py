import pytest
import torch

from benchmarks import random_models
from preprocess import load_audio
from preprocess.models.checkpoint import locate
from preprocess.models.encoders.whisper import WhisperEncoder
from preprocess.models.kernels import transformer
from preprocess.models.loading import inference
from tests.support import SAMPLE


def encoded(encoder, layers):
    waves = [torch.tensor(load_audio(SAMPLE / name)) for name in ("austen/0870.flac", "cards/001.flac")]
    with inference():
        return [states[layer] for states in encoder.encode(waves, layers) for layer in layers]


@pytest.mark.parametrize("layers", [[0], [2], [4], [0, 1, 4]])
def test_the_tuned_path_agrees_with_stock_at_any_layer(whisper, layers):
    tuned, plain = (WhisperEncoder(locate(whisper), "cpu", "float32", tuned=x) for x in (True, False))
    assert (tuned.is_thread_safe, plain.is_thread_safe) == (True, False)
    torch.testing.assert_close(encoded(tuned, layers), encoded(plain, layers), atol=2e-3, rtol=0)


@pytest.mark.parametrize("fault", [lambda self, x, lengths, kept: x[: sum(kept)], None], ids=["wrong", "unsupported"])
def test_a_tuned_path_that_fails_its_check_gives_way(tmp_path, monkeypatch, fault):
    checkpoint = locate(random_models.saved(random_models.whisper, tmp_path, small=True))
    monkeypatch.setattr(transformer.Block, "__call__", fault)
    tuned, plain = (WhisperEncoder(checkpoint, "cpu", "float32", tuned=x) for x in (True, False))
    torch.testing.assert_close(encoded(tuned, [4]), encoded(plain, [4]), atol=0, rtol=0)
