import pytest
import torch

from preprocess import load_audio
from preprocess.models import linear, wav2vec2_tuned
from preprocess.models.checkpoint import locate
from preprocess.models.loading import inference
from preprocess.models.wav2vec2 import Wav2Vec2Encoder
from tests import tiny_models
from tests.support import SAMPLE


def encoded(encoder, layers):
    waves = [encoder.prepare(torch.tensor(load_audio(SAMPLE / f"cards/00{n}.flac"))) for n in (1, 5)]
    with inference():
        return torch.cat([states[layer] for states in encoder.encode(waves, layers) for layer in layers])


def test_the_default_model_takes_the_tuned_path_and_agrees_with_stock(wav2vec2):
    tuned, plain = (Wav2Vec2Encoder(locate(wav2vec2), "cpu", "float32", tuned=x) for x in (True, False))
    assert (tuned.tuned, plain.tuned) == ((True, True), (False, False))
    torch.testing.assert_close(encoded(tuned, [3, 12]), encoded(plain, [3, 12]), atol=2e-3, rtol=0)
    half = encoded(Wav2Vec2Encoder(locate(wav2vec2), "cpu", "bfloat16"), [12])
    assert half.dtype == torch.float32
    assert torch.cosine_similarity(half, encoded(plain, [12])).mean() > 0.98


@pytest.mark.parametrize("large", [False, True])
def test_the_operators_used_on_cuda_agree_with_stock(tmp_path, monkeypatch, large):
    settings = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"} if large else {}
    checkpoint = locate(str(tiny_models.speech_encoder(tmp_path, **settings)))
    monkeypatch.setattr(linear, "has_onednn", lambda weight: False)
    tuned, plain = (Wav2Vec2Encoder(checkpoint, "cpu", "float32", tuned=x) for x in (True, False))
    assert tuned.tuned == (True, True)
    torch.testing.assert_close(encoded(tuned, [0, 2, 4]), encoded(plain, [0, 2, 4]), atol=2e-4, rtol=0)


@pytest.mark.parametrize("fault", [lambda self, x, lengths: x, None], ids=["wrong", "unsupported"])
def test_a_tuned_part_that_fails_its_check_gives_way(tmp_path, monkeypatch, fault):
    checkpoint = locate(str(tiny_models.speech_encoder(tmp_path)))
    monkeypatch.setattr(wav2vec2_tuned._Block, "_attend", fault)
    tuned, plain = (Wav2Vec2Encoder(checkpoint, "cpu", "float32", tuned=x) for x in (True, False))
    assert tuned.tuned == (True, False)
    torch.testing.assert_close(encoded(tuned, [4]), encoded(plain, [4]), atol=2e-4, rtol=0)


@pytest.mark.parametrize("tuned", [False, True])
def test_layers_above_the_last_one_needed_are_not_run(tmp_path, tuned):
    encoder = Wav2Vec2Encoder(locate(str(tiny_models.speech_encoder(tmp_path))), "cpu", "float32", tuned=tuned)
    before = encoded(encoder, [2])
    if tuned:
        encoder._transformer._blocks[2:] = [None, None]
    else:
        encoder._transformer._encoder.layers[2].forward = None
    assert torch.equal(encoded(encoder, [2]), before)
