"""A ``Conv1d`` over time-major (steps, channels) input, with fused GELU, in whichever form is fastest."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.models.kernels import linear

_LONG_KERNEL = 32  # taps from which the FFT is the faster way
_BLOCKS = 8  # mixed at once on the CPU, where the rounding of a product depends on its shape


def convolution(conv: torch.nn.Conv1d, dtype: torch.dtype, *, gelu: bool) -> Callable[[Tensor], Tensor]:
    """On a GPU, cuDNN takes longer to prepare for a new length than to convolve it, and every clip has its own."""
    if dtype == torch.float32 or not linear.has_onednn(conv.weight):
        if conv.groups == 1 and not conv.padding[0]:
            return AsProduct(conv, dtype, gelu=gelu)
        if conv.stride[0] == 1 and conv.kernel_size[0] >= _LONG_KERNEL:
            return _ByFourier(conv, gelu=gelu)
    return _Direct(conv, dtype, gelu=gelu)


def fourier_hop(conv: torch.nn.Conv1d) -> int:
    """The steps that each block gives, where the FFT is used."""
    return conv.kernel_size[0] + 1


class AsProduct:
    """A window's steps are one run of memory, so this is a matrix product. That beats oneDNN's own convolution by
    a quarter, even with the copy that overlapping windows need."""

    def __init__(self, conv: torch.nn.Conv1d, dtype: torch.dtype, *, gelu: bool) -> None:
        self._product = linear.Linear(conv.weight.transpose(1, 2).flatten(1), conv.bias, dtype, gelu=gelu)
        self._window, self._step = conv.kernel_size[0] * conv.in_channels, conv.stride[0] * conv.in_channels

    def __call__(self, x: Tensor) -> Tensor:
        return self._product(x.flatten().unfold(0, self._window, self._step).contiguous())


class _ByFourier:
    """Overlap-save in float32, in blocks of twice the kernel: a small complex product for each frequency and group."""

    def __init__(self, conv: torch.nn.Conv1d, *, gelu: bool) -> None:
        self._taps, self._padding = conv.kernel_size[0], int(conv.padding[0])
        self._hop, self._groups, self._gelu = fourier_hop(conv), conv.groups, gelu
        spectra = torch.fft.rfft(conv.weight, 2 * self._taps).conj_physical().unflatten(0, (conv.groups, -1))
        self._spectra = spectra.permute(3, 0, 2, 1).contiguous()  # (frequencies, groups, inputs, outputs)
        self._bias = 0.0 if conv.bias is None else conv.bias.clone()

    def __call__(self, x: Tensor) -> Tensor:
        steps, hop = len(x) + 2 * self._padding - self._taps + 1, self._hop
        padded = functional.pad(x.T.float(), (self._padding, self._padding + -steps % (_BLOCKS * hop)))
        blocks = torch.fft.rfft(padded.unfold(1, 2 * self._taps, hop)).unflatten(0, (self._groups, -1))
        blocks = blocks.permute(3, 0, 2, 1)  # (frequencies, groups, blocks, inputs)
        parts = blocks.split(_BLOCKS, 2) if x.is_cpu else [blocks]
        mixed = torch.cat([part.contiguous() @ self._spectra for part in parts], 2)
        y: Tensor = torch.fft.irfft(mixed.permute(2, 1, 3, 0))[..., :hop].permute(0, 3, 1, 2)
        y = y.flatten(2).flatten(0, 1)[:steps] + self._bias
        return (functional.gelu(y) if self._gelu else y).to(x.dtype)


class _Direct:
    def __init__(self, conv: torch.nn.Conv1d, dtype: torch.dtype, *, gelu: bool) -> None:
        self._onednn, self._gelu = linear.has_onednn(conv.weight), gelu
        self._weight = conv.weight[:, :, None].to(dtype).contiguous(memory_format=torch.channels_last)
        self._bias = None if conv.bias is None else conv.bias.to(dtype).clone()
        self._padding, self._stride, self._groups = [0, int(conv.padding[0])], [1, conv.stride[0]], conv.groups
        if self._onednn:
            self._weight = torch.ops.mkldnn._reorder_convolution_weight(
                self._weight, self._padding, self._stride, [1, 1], self._groups, [1, conv.in_channels, 1, 512]
            )

    def __call__(self, x: Tensor) -> Tensor:
        image = x[None, None].permute(0, 3, 1, 2)
        y: Tensor
        if self._onednn:
            shape = self._padding, self._stride, [1, 1], self._groups
            y = torch.ops.mkldnn._convolution_pointwise(
                image, self._weight, self._bias, *shape, *linear.fused_activation(self._gelu)
            )
        else:
            y = functional.conv2d(image, self._weight, self._bias, self._stride, self._padding, 1, self._groups)
            y = functional.gelu(y) if self._gelu else y
        return y[0, :, 0].T
