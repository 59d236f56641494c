import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from preprocess import load_audio
from preprocess.models.checkpoint import locate
from preprocess.models.encoders.wav2vec2 import StockFrontEnd, TunedFrontEnd, Wav2Vec2Encoder
from preprocess.models.kernels import linear, transformer
from preprocess.models.loading import inference
from tests import tiny_models
from tests.support import SAMPLE

pytestmark = pytest.mark.quick


def encoded(encoder, layers):
    waves = [encoder.prepare(torch.tensor(load_audio(SAMPLE / f"cards/00{n}.flac"))) for n in (1, 5)]
    with inference():
        return torch.cat([states[layer] for states in encoder.encode(waves, layers) for layer in layers])


@pytest.mark.long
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
    monkeypatch.setattr(transformer.Block, "__call__", fault)
    tuned, plain = (Wav2Vec2Encoder(checkpoint, "cpu", "float32", tuned=x) for x in (True, False))
    assert tuned.tuned == (True, False)
    torch.testing.assert_close(encoded(tuned, [4]), encoded(plain, [4]), atol=2e-4, rtol=0)


@pytest.mark.parametrize("tuned", [False, True])
def test_layers_above_the_last_one_needed_are_not_run(tmp_path, tuned):
    encoder = Wav2Vec2Encoder(locate(str(tiny_models.speech_encoder(tmp_path))), "cpu", "float32", tuned=tuned)
    counts = []
    for layer in (1, 2, 3):
        with Operations() as operations:
            encoded(encoder, [layer])
        counts.append(operations.count)
    assert counts[2] - counts[1] == counts[1] - counts[0] > 0


def front_end_model(folder, norm):
    return transformers.AutoModel.from_pretrained(tiny_models.speech_encoder(folder, feat_extract_norm=norm))


@pytest.mark.parametrize("norm", ["group", "layer"])
def test_the_front_end_gives_each_clip_of_a_batch_what_stock_gives_it_alone(tmp_path, norm):
    """Lengths on both sides of a step's edge, at very different levels, and one that spans several tiles."""
    model, speech = front_end_model(tmp_path, norm), torch.tensor(load_audio(SAMPLE / "austen/0870.flac"))
    lengths = [400, 719, 720, 721, 960, 50_001, 3200, 401]
    waves = [speech[9000:][:length] * 10.0 ** (number % 4) + number % 2 for number, length in enumerate(lengths)]
    with inference():
        tuned = TunedFrontEnd(model, torch.float32)
        for ours, stock in zip(tuned(waves), StockFrontEnd(model, "cpu", "float32")(waves), strict=True):
            torch.testing.assert_close(ours, stock, atol=2e-4, rtol=0)
        spoilt = tuned([waves[5], torch.full((1000,), torch.nan), waves[6]])
        torch.testing.assert_close(spoilt[::2], tuned(waves[5:7]), atol=1e-6, rtol=0)


class Operations(TorchDispatchMode):
    """Counts those that would start a kernel on a GPU."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view
        return function(*args, **(kwargs or {}))


def test_the_front_end_never_waits_for_a_device_and_more_clips_start_no_more_kernels(tmp_path):
    """The meta device holds no values, so reading one on the host is an error."""
    counts = []
    with torch.no_grad():
        tuned = TunedFrontEnd(front_end_model(tmp_path, "group").to("meta"), torch.float32)
        for clips in (2, 40):
            waves = [torch.empty(4000 + 7 * number, device="meta") for number in range(clips)]
            with Operations() as operations:
                assert len(tuned(waves)) == clips
            counts.append(operations.count)
    assert counts[0] == counts[1]
