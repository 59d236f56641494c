"""The same arithmetic as transformers' wav2vec2 and HuBERT, arranged for speed.

Everything is time-major. A batch is its clips' steps end to end, with no padding and so no mask; only attention
and the position convolution look at clips one by one.
"""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from preprocess.models.convolution import convolution
from preprocess.models.geometry import stride_and_field
from preprocess.models.linear import Linear

_CPU_TILE = 64  # output steps convolved at once on the CPU, so that the wide early layers stay in cache
# Without cuDNN's, which PyTorch prefers on new GPUs and which takes some 40 ms to prepare for each new length.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class _Norm:
    def __init__(self, norm: torch.nn.LayerNorm, dtype: torch.dtype) -> None:
        self._weight, self._bias, self._eps = norm.weight.to(dtype).clone(), norm.bias.to(dtype).clone(), norm.eps

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self._weight.shape, self._weight, self._bias, self._eps)


class TunedFrontEnd:
    """From a waveform to the transformer's (steps, width) input."""

    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        config, (first, *rest) = model.config, model.feature_extractor.conv_layers
        if config.feat_extract_activation != "gelu":
            raise NotImplementedError(config.feat_extract_activation)
        self._dtype, self._first, self._over_time = dtype, first, config.feat_extract_norm == "group"
        self._convolutions = [convolution(layer.conv, dtype, gelu=self._over_time) for layer in rest]
        self._norms = [] if self._over_time else [_Norm(layer.layer_norm, dtype) for layer in (first, *rest)]
        projection = model.feature_projection
        self._norm = _Norm(projection.layer_norm, dtype) if hasattr(projection, "layer_norm") else None
        self._project = Linear(projection.projection.weight, projection.projection.bias, dtype)
        self._stride, self._field = stride_and_field(config.conv_stride[1:], config.conv_kernel[1:])

    def __call__(self, wave: Tensor) -> Tensor:
        windows = wave.unfold(0, self._first.conv.kernel_size[0], self._first.conv.stride[0])
        first = self._first_layer(windows)
        steps = (len(windows) - self._field) // self._stride + 1
        tile = _CPU_TILE if wave.is_cpu else steps
        span = (tile - 1) * self._stride + self._field
        tiles = [self._convolve(first(windows[at * self._stride :][:span])) for at in range(0, steps, tile)]
        frames = torch.cat(tiles)
        return self._project(self._norm(frames) if self._norm else frames)

    def _first_layer(self, windows: Tensor) -> Linear:
        """The first convolution, in float32 so that the waveform is not rounded.

        Each channel's mean and variance over time follow from those of the windows, so a norm over time folds
        into the weights, and its large input is never stored.
        """
        conv = self._first.conv
        if not self._over_time:
            return Linear(conv.weight[:, 0], conv.bias, torch.float32)
        norm, weight, exact = self._first.layer_norm, conv.weight[:, 0].double(), windows.double()
        mean = exact.mean(0)
        exact -= mean
        variance = (weight @ (exact.T @ exact / len(exact)) * weight).sum(1)
        weight = weight * (norm.weight / torch.sqrt(variance + norm.eps))[:, None]
        return Linear(weight, norm.bias - weight @ mean, torch.float32, gelu=True)

    def _convolve(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        for i, convolve in enumerate(self._convolutions):
            x = convolve(functional.gelu(self._norms[i](x)) if self._norms else x)
        return functional.gelu(self._norms[-1](x)) if self._norms else x


class _Block:
    def __init__(self, block: Any, dtype: torch.dtype, norm_first: bool) -> None:
        attention, feed = block.attention, block.feed_forward
        parts = attention.q_proj, attention.k_proj, attention.v_proj
        self._qkv = Linear(torch.cat([p.weight for p in parts]), torch.cat([p.bias for p in parts]), dtype)
        self._mix = Linear(attention.out_proj.weight, attention.out_proj.bias, dtype)
        self._widen = Linear(feed.intermediate_dense.weight, feed.intermediate_dense.bias, dtype, gelu=True)
        self._narrow = Linear(feed.output_dense.weight, feed.output_dense.bias, dtype)
        self._norm1, self._norm2 = _Norm(block.layer_norm, dtype), _Norm(block.final_layer_norm, dtype)
        self._heads, self._norm_first = attention.num_heads, norm_first

    def __call__(self, x: Tensor, lengths: list[int]) -> Tensor:
        if self._norm_first:
            x = self._mix(self._attend(self._norm1(x), lengths), plus=x)
            return self._narrow(self._widen(self._norm2(x)), plus=x)
        x = self._norm1(self._mix(self._attend(x, lengths), plus=x))
        return self._norm2(self._narrow(self._widen(x), plus=x))

    def _attend(self, x: Tensor, lengths: list[int]) -> Tensor:
        attended = []
        for clip in self._qkv(x).split(lengths):
            query, key, value = clip.view(1, len(clip), 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            attended.append(functional.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1))
        return torch.cat(attended).flatten(1)


class TunedTransformer:
    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        config, encoder = model.config, model.encoder
        if config.model_type == "wavlm" or config.hidden_act != "gelu":
            raise NotImplementedError("relative position bias, or an activation other than GELU")
        self._dtype, self._norm_first = dtype, config.do_stable_layer_norm
        self._position = convolution(encoder.pos_conv_embed.conv, dtype, gelu=True)
        self._norm = _Norm(encoder.layer_norm, dtype)
        self._blocks = [_Block(block, dtype, self._norm_first) for block in encoder.layers]

    def __call__(self, clips: Sequence[Tensor], layers: Collection[int]) -> dict[int, Sequence[Tensor]]:
        lengths = [len(frames) for frames in clips]
        clips = [frames.to(self._dtype) for frames in clips]
        x = torch.cat([frames + self._position(frames)[: len(frames)] for frames in clips])
        x = x if self._norm_first else self._norm(x)
        states: dict[int, Sequence[Tensor]] = {0: x.split(lengths)} if 0 in layers else {}
        for layer, block in enumerate(self._blocks[: max(layers)], 1):
            with sdpa_kernel(_ATTENTION):
                x = block(x, lengths)
            if layer in layers:
                last = self._norm_first and layer == len(self._blocks)
                states[layer] = (self._norm(x) if last else x).split(lengths)
        return states
