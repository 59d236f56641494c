"""Matrix products and convolutions with fused GELU: oneDNN with packed weights on the CPU, plain torch elsewhere."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def _has_onednn(weight: Tensor) -> bool:
    return weight.device.type == "cpu" and bool(torch.backends.mkldnn.is_available())


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, *, gelu: bool = False) -> None:
        self._onednn, self._gelu = _has_onednn(weight), gelu
        self._weight = weight.to(dtype).contiguous()
        self._bias = None if bias is None else bias.to(dtype).clone()
        if self._onednn:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 512)

    def __call__(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """``x`` is (rows, inputs). ``plus`` is added to the result."""
        y: Tensor
        if not self._onednn:
            y = functional.linear(x, self._weight, self._bias)
            y = functional.gelu(y) if self._gelu else y
            y = y if plus is None else y.add_(plus)
        elif plus is not None:
            y = torch.ops.mkldnn._linear_pointwise.binary(x, plus, self._weight, self._bias, "add")
        else:
            y = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *_activation(self._gelu))
        return y


class _Convolution:
    """A ``Conv1d`` over time-major (steps, channels) input, which is the layout that the matrix products want."""

    def __init__(self, conv: torch.nn.Conv1d, dtype: torch.dtype, *, gelu: bool) -> None:
        self._onednn, self._gelu = _has_onednn(conv.weight), gelu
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
                image, self._weight, self._bias, *shape, *_activation(self._gelu)
            )
        else:
            y = functional.conv2d(image, self._weight, self._bias, self._stride, self._padding, 1, self._groups)
            y = functional.gelu(y) if self._gelu else y
        return y[0, :, 0].T


def convolution(conv: torch.nn.Conv1d, dtype: torch.dtype, *, gelu: bool) -> Callable[[Tensor], Tensor]:
    """The fastest form of ``conv`` over time-major input.

    There a window's steps are one run of memory, so a plain convolution is a matrix product. In float32 that beats
    oneDNN's own convolution by a quarter, even with the copy that overlapping windows need.
    """
    if not (_has_onednn(conv.weight) and dtype == torch.float32 and conv.groups == 1 and not conv.padding[0]):
        return _Convolution(conv, dtype, gelu=gelu)
    product = Linear(conv.weight.transpose(1, 2).flatten(1), conv.bias, dtype, gelu=gelu)
    window, step = conv.kernel_size[0] * conv.in_channels, conv.stride[0] * conv.in_channels
    return lambda x: product(x.flatten().unfold(0, window, step).contiguous())


def _activation(gelu: bool) -> tuple[str, list[float], str]:
    return ("gelu", [], "none") if gelu else ("none", [], "")
