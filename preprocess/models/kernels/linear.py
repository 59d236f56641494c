"""Matrix products with fused GELU: oneDNN with packed weights where that is faster, plain torch elsewhere."""

import torch
from torch import Tensor
from torch.nn import functional


def has_onednn(weight: Tensor) -> bool:
    return weight.device.type == "cpu" and bool(torch.backends.mkldnn.is_available())


def _suits_onednn(weight: Tensor, dtype: torch.dtype) -> bool:
    """With AVX2 alone, oneDNN's float32 products are a fifth slower than torch's own, and with GELU two fifths."""
    if not has_onednn(weight):
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    if dtype == torch.float16:
        return bool(torch.ops.mkldnn._is_mkldnn_fp16_supported())
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, *, gelu: bool = False) -> None:
        self._onednn, self._gelu = _suits_onednn(weight, dtype), gelu
        self._weight = weight.to(dtype).contiguous()
        self._bias = None if bias is None else bias.to(dtype).clone()
        if self._onednn:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 512)

    def __call__(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """``x`` is (rows, inputs). ``plus`` is added to the result."""
        y: Tensor
        if not self._onednn:
            y = functional.linear(x, self._weight, self._bias)
            y = torch.ops.aten.gelu_(y) if self._gelu else y
            y = y if plus is None else y.add_(plus)
        elif plus is not None:
            y = torch.ops.mkldnn._linear_pointwise.binary(x, plus, self._weight, self._bias, "add")
        else:
            y = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *fused_activation(self._gelu))
        return y


def fused_activation(gelu: bool) -> tuple[str, list[float], str]:
    return ("gelu", [], "none") if gelu else ("none", [], "")
