"""Mimi's encoder as a stream, arranged for speed. It gives transformers' codes, in memory that does not grow.

Every layer is causal, so each keeps the end of one piece for the next. Early layers take pieces that stay in the
processor's cache, and later ones gather several, so that their large weights are read less often.

A. Défossez and others, "Moshi: a speech-text foundation model for real-time dialogue", 2024.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.models.kernels.convolution import AsProduct
from preprocess.models.kernels.linear import Linear
from preprocess.models.kernels.transformer import Norm, attention_kernels

Pieces = Iterable[Tensor]  # of one clip, each (steps, channels)
Layer = Callable[[Pieces], Pieces]

_CPU_VALUES, _GPU_VALUES = 1 << 18, 1 << 26  # in a piece
_TRANSFORMER_STEPS = 500  # in a piece, whose attention takes memory by the square


def can_stream(config: Any) -> bool:
    """Whether it is built as the published model is. Any other goes through transformers."""
    return bool(
        config.use_causal_conv
        and config.pad_mode == "constant"
        and config.num_residual_layers == 1
        and not config.use_conv_shortcut
        and config.hidden_act == "gelu"
        and not config.attention_bias
        and config.num_key_value_heads == config.num_attention_heads
        and config.rope_parameters["rope_type"] == "default"
    )


class MimiEncoder:
    """Made from transformers' ``MimiModel``. Only the convolutions and the transformer run in ``dtype``."""

    def __init__(self, model: Any, codebooks: int, dtype: torch.dtype) -> None:
        parts = model.encoder if hasattr(model.encoder, "encoder_seanet") else model  # as the versions differ
        convolutions = parts.encoder if parts is model else parts.encoder_seanet
        self._dtype = dtype
        values = _CPU_VALUES if model.device.type == "cpu" else _GPU_VALUES
        self._samples = values // model.config.num_filters
        self._layers: list[Layer] = []
        for module in convolutions.layers:
            if isinstance(module, torch.nn.ELU):
                self._layers.append(lambda pieces: map(functional.elu_, pieces))
            elif hasattr(module, "block"):
                self._layers.append(partial(_gathered, values // module.block[1].conv.in_channels))
                self._layers.append(_Residual(module.block[1].conv, module.block[3].conv, dtype))
            else:
                self._layers.append(_Convolution(module.conv, dtype))
        self._layers.append(partial(_gathered, _TRANSFORMER_STEPS))
        self._layers += [_Block(layer, model.config, dtype) for layer in parts.encoder_transformer.layers]
        if parts.downsample is not None:
            self._layers.append(_Convolution(parts.downsample.conv, dtype, repeats_edges=True))
        quantizer = model.quantizer
        semantic = min(codebooks, quantizer.num_semantic_quantizers)
        self._quantizers = [
            _Quantizer(quantizer.semantic_residual_vector_quantizer, semantic),
            _Quantizer(quantizer.acoustic_residual_vector_quantizer, codebooks - semantic),
        ]

    def __call__(self, wave: Tensor) -> Tensor:
        """(codebooks, steps)"""
        pieces: Pieces = (piece[:, None].to(self._dtype) for piece in wave.split(self._samples))
        for layer in self._layers:
            pieces = layer(pieces)
        codes = [torch.stack([row for x in self._quantizers for row in x(piece.float())]) for piece in pieces]
        return torch.cat(codes, 1)


def _gathered(steps: int, pieces: Pieces) -> Iterator[Tensor]:
    """The same steps, in pieces of one size and a shorter rest."""
    held: list[Tensor] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= steps:
            joined = torch.cat(held) if len(held) > 1 else piece
            count %= steps
            yield from joined[: len(joined) - count].split(steps)
            held = [joined[len(joined) - count :]] if count else []
    if count:
        yield torch.cat(held)


class _Convolution:
    """Steps that do not yet fill a window wait for the next piece, and the last window is padded."""

    def __init__(self, conv: torch.nn.Conv1d, dtype: torch.dtype, *, repeats_edges: bool = False) -> None:
        self.of_windows = AsProduct(conv, dtype, gelu=False)
        self._taps, self._stride, self._repeats_edges = conv.kernel_size[0], conv.stride[0], repeats_edges

    def __call__(self, pieces: Pieces) -> Iterator[Tensor]:
        held = None
        for piece in pieces:
            held = torch.cat([self.before_start(piece) if held is None else held, piece])
            if len(held) >= self._taps:
                result = self.of_windows(held)
                held = held[len(result) * self._stride :]
                yield result
        if held is not None and len(held) > self._taps - self._stride:
            yield self.of_windows(torch.cat([held, self._padding(held[-1:], self._taps - len(held))]))

    def before_start(self, first_piece: Tensor) -> Tensor:
        return self._padding(first_piece[:1], self._taps - self._stride)

    def _padding(self, edge: Tensor, steps: int) -> Tensor:
        return (edge if self._repeats_edges else torch.zeros_like(edge)).expand(steps, -1)


class _Residual:
    def __init__(self, narrow: torch.nn.Conv1d, widen: torch.nn.Conv1d, dtype: torch.dtype) -> None:
        self._narrow, self._widen = _Convolution(narrow, dtype), Linear(widen.weight[:, :, 0], widen.bias, dtype)

    def __call__(self, pieces: Pieces) -> Iterator[Tensor]:
        held = None
        for piece in pieces:
            joined = torch.cat([self._narrow.before_start(piece) if held is None else held, piece])
            held = joined[len(piece) :].clone()
            yield self._widen(functional.elu_(self._narrow.of_windows(functional.elu_(joined))), plus=piece)


class _Block:
    """One layer of the transformer. Each step attends to the window that ends with it."""

    def __init__(self, layer: Any, config: Any, dtype: torch.dtype) -> None:
        attention, mlp, size = layer.self_attn, layer.mlp, config.head_dim
        projections = attention.q_proj, attention.k_proj, attention.v_proj
        self._qkv = Linear(torch.cat([x.weight for x in projections]), None, dtype)
        self._mix = Linear(attention.o_proj.weight * layer.self_attn_layer_scale.scale[:, None], None, dtype)
        self._widen = Linear(mlp.fc1.weight, None, dtype, gelu=True)
        self._narrow = Linear(mlp.fc2.weight * layer.mlp_layer_scale.scale[:, None], None, dtype)
        self._norm1, self._norm2 = Norm(layer.input_layernorm, dtype), Norm(layer.post_attention_layernorm, dtype)
        self._heads, self._window = config.num_attention_heads, config.sliding_window
        exponents = torch.arange(0, size, 2, dtype=torch.float32, device=mlp.fc1.weight.device) / size
        self._radians_per_step = 1.0 / config.rope_parameters["rope_theta"] ** exponents

    def __call__(self, pieces: Pieces) -> Iterator[Tensor]:
        earlier, start = None, 0  # the keys and values that later steps still attend to, and the piece's first step
        for x in pieces:
            heads = self._qkv(self._norm1(x)).view(len(x), 3, self._heads, -1).permute(1, 2, 0, 3)
            steps = torch.arange(start, start + len(x), device=x.device)
            query, key = self._rotated(heads[:2], steps)
            known = torch.stack([key, heads[2]])
            known = known if earlier is None else torch.cat([earlier, known], 2)
            start += len(x)
            behind = steps[:, None] - torch.arange(start - known.shape[2], start, device=x.device)
            with attention_kernels(x):
                attended = functional.scaled_dot_product_attention(
                    query[None], known[:1], known[1:], attn_mask=(behind >= 0) & (behind < self._window)
                )
            earlier = known[:, :, -self._window :]
            x = self._mix(attended[0].transpose(0, 1).flatten(1), plus=x)
            yield self._narrow(self._widen(self._norm2(x)), plus=x)

    def _rotated(self, x: Tensor, steps: Tensor) -> Tensor:
        """Rotary position embedding, which turns pairs of one channel from each half."""
        angles = steps[:, None].float() * self._radians_per_step
        cos = angles.cos().to(x.dtype)
        sin = angles.sin().to(x.dtype)
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class _Quantizer:
    """Each codebook in turn gives its entry that is nearest to what the ones before it have left."""

    def __init__(self, quantizer: Any, codebooks: int) -> None:
        self._projection = None if quantizer.input_proj is None else quantizer.input_proj.weight[:, :, 0].clone()
        self._entries = [layer.codebook.embed for layer in quantizer.layers[:codebooks]]
        self._half_squares = [entries.square().sum(1) / 2 for entries in self._entries]

    def __call__(self, x: Tensor) -> Iterator[Tensor]:
        left = x if self._projection is None else functional.linear(x, self._projection)
        for entries, half_squares in zip(self._entries, self._half_squares, strict=True):
            codes = torch.addmm(half_squares, left, entries.T, alpha=-1).argmin(1)
            left = left - entries[codes]
            yield codes
