import pytest
import torch

from preprocess.models.kernels import linear
from preprocess.models.kernels.convolution import convolution

pytestmark = pytest.mark.quick
SHAPES = [
    {"kernel_size": 3, "stride": 2, "bias": False},
    {"kernel_size": 2, "stride": 2},
    {"kernel_size": 128, "padding": 64, "groups": 4},
    {"kernel_size": 33, "padding": 16, "groups": 2, "bias": False},
    {"kernel_size": 16, "padding": 8, "groups": 4},
]


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("shape", SHAPES, ids=lambda x: str(x["kernel_size"]))
def test_every_form_equals_conv1d_at_any_length(monkeypatch, shape, onednn):
    if not onednn:
        monkeypatch.setattr(linear, "has_onednn", lambda weight: False)
    torch.manual_seed(0)
    conv = torch.nn.Conv1d(8, 12, **shape).requires_grad_(False)
    for gelu, after in ((False, torch.nn.Identity()), (True, torch.nn.GELU())):
        ours = convolution(conv, torch.float32, gelu=gelu)
        for steps in (3, 4, 33, 34, 35, 127, 128, 129, 130, 700):
            x = torch.randn(steps, 8)
            torch.testing.assert_close(ours(x), after(conv(x.T)).T, atol=1e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [{"kernel_size": 3, "stride": 2}, {"kernel_size": 128, "padding": 64, "groups": 4}])
def test_on_a_gpu_wav2vec2s_convolutions_are_right_without_cudnn(monkeypatch, dtype, shape):
    torch.manual_seed(0)
    conv, x = torch.nn.Conv1d(16, 16, **shape).requires_grad_(False), torch.randn(301, 16)
    expected = torch.nn.functional.gelu(conv(x.T).T)
    monkeypatch.setattr("preprocess.models.kernels.linear.has_onednn", lambda weight: False)
    monkeypatch.setattr(torch.nn.functional, "conv2d", None)
    found = convolution(conv, dtype, gelu=True)(x.to(dtype))
    assert found.dtype == dtype
    assert (found - expected).norm() / expected.norm() < 8 * torch.finfo(dtype).eps
