"""A transformer encoder's block, arranged for speed. A batch is its clips' steps end to end, with no padding."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from preprocess.models.kernels.linear import Linear

# Without cuDNN's, which PyTorch prefers on new GPUs and which takes some 40 ms to prepare for each new length.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attention_kernels(x: Tensor) -> AbstractContextManager[Any]:
    """Nothing is chosen on the CPU, since that sets switches which all threads share."""
    return nullcontext() if x.is_cpu else sdpa_kernel(_ATTENTION)


class Norm:
    def __init__(self, norm: torch.nn.LayerNorm, dtype: torch.dtype) -> None:
        self._weight = norm.weight.to(dtype).clone()
        self._bias = norm.bias.to(dtype).clone()
        self._eps = norm.eps

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self._weight.shape, self._weight, self._bias, self._eps)


class Block:
    """Made from transformers' modules: the attention, the two linear layers after it, and the norm of each half."""

    def __init__(
        self, attention: Any, feed_forward: Sequence[Any], norms: Sequence[Any], dtype: torch.dtype, *, norm_first: bool
    ) -> None:
        parts = attention.q_proj, attention.k_proj, attention.v_proj
        widen, narrow = feed_forward
        biases = [part.weight.new_zeros(len(part.weight)) if part.bias is None else part.bias for part in parts]
        self._qkv = Linear(torch.cat([part.weight for part in parts]), torch.cat(biases), dtype)
        self._mix = Linear(attention.out_proj.weight, attention.out_proj.bias, dtype)
        self._widen = Linear(widen.weight, widen.bias, dtype, gelu=True)
        self._narrow = Linear(narrow.weight, narrow.bias, dtype)
        self._norm1, self._norm2 = (Norm(norm, dtype) for norm in norms)
        self._heads, self._norm_first = attention.num_heads, norm_first

    def __call__(self, x: Tensor, lengths: list[int], kept: list[int] | None = None) -> Tensor:
        """With ``kept``, only so many of each clip's first steps are worked out. They still attend to all."""
        attended = self._attend(self._norm1(x) if self._norm_first else x, lengths, kept or lengths)
        if kept:
            x = torch.cat([clip[:steps] for clip, steps in zip(x.split(lengths), kept, strict=True)])
        x = self._mix(attended, plus=x)
        if self._norm_first:
            return self._narrow(self._widen(self._norm2(x)), plus=x)
        x = self._norm1(x)
        return self._norm2(self._narrow(self._widen(x), plus=x))

    def _attend(self, x: Tensor, lengths: list[int], kept: list[int]) -> Tensor:
        """Neighbouring clips of one length go together."""
        runs = [(len(list(clips)), *shape) for shape, clips in groupby(zip(lengths, kept, strict=True))]
        parts = self._qkv(x).split([count * length for count, length, _ in runs])
        attended = []
        with attention_kernels(x):
            for part, (count, length, steps) in zip(parts, runs, strict=True):
                heads = part.view(count, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
                query, key, value = heads.contiguous() if x.is_cpu else heads  # the copy saves more in cache misses
                result = functional.scaled_dot_product_attention(query[:, :, :steps], key, value)
                attended.append(result.transpose(1, 2).flatten(0, 1))
        return torch.cat(attended).flatten(1)
