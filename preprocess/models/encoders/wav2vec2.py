"""wav2vec2, HuBERT and WavLM as frame encoders whose results do not depend on batch mates.

The first convolution is normalised over time, padding included, so no mask can make the stock front end right on a
padded batch, and it gets one clip at a time. The tuned parts do the same arithmetic, arranged for speed: all is
time-major, and a batch is its clips end to end. Only attention looks at clips singly, and nothing waits for the device.
"""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from preprocess.models import tuning
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.geometry import stride_and_field
from preprocess.models.encoders.taps import StockEncoder
from preprocess.models.kernels.convolution import convolution, fourier_hop
from preprocess.models.kernels.linear import Linear
from preprocess.models.kernels.transformer import Block, Norm
from preprocess.models.loading import autocast, load_pretrained, standardize

# Output steps that are convolved at once. The first layer gives 128 kB for each, which should stay in the CPU's cache.
_CPU_TILE, _GPU_TILE = 64, 2048
_FEWEST_STEPS = 8  # in the last tile, since a product of very few rows is rounded differently


class Wav2Vec2Encoder:
    """Layer 0 is the transformer's input and layer n the output of its n-th block, as in transformers."""

    def __init__(self, checkpoint: Checkpoint, device: str, precision: str, *, tuned: bool = True) -> None:
        ctc = checkpoint.has_head("ForCTC")
        model = load_pretrained(checkpoint, "AutoModelForCTC" if ctc else "AutoModel", device)
        self._head = model.lm_head if ctc else None
        self._normalize = bool(checkpoint.preprocessor.get("do_normalize", True))
        self._front_end: Any = StockFrontEnd(model.base_model, device, precision)
        self._transformer: Any = StockTransformer(model.base_model, device, precision)
        if tuned:
            self._tune(model.base_model, device, precision)

    @property
    def tuned(self) -> tuple[bool, bool]:
        """Whether the tuned front end and the tuned transformer are in use."""
        return isinstance(self._front_end, TunedFrontEnd), isinstance(self._transformer, TunedTransformer)

    @property
    def is_thread_safe(self) -> bool:
        """The stock transformer's layers are read through hooks, which all threads would share."""
        return isinstance(self._transformer, TunedTransformer)

    def prepare(self, wave: Tensor) -> Tensor:
        """Scale a whole clip as the model's feature extractor does."""
        return standardize(wave) if self._normalize else wave

    def encode(self, waves: Sequence[Tensor], layers: Collection[int]) -> list[dict[int, Tensor]]:
        """The given layers of each prepared waveform, as (steps, width) float32. Higher layers are not run."""
        states = self._transformer(self._front_end(waves), layers)
        return [{layer: states[layer][i].float() for layer in layers} for i in range(len(waves))]

    def logits(self, last_layer: Tensor) -> Tensor:
        assert self._head is not None
        logits: Tensor = self._head(last_layer)
        return logits

    def _tune(self, model: Any, device: str, precision: str) -> None:
        probe = self.prepare(tuning.probe(device))
        last = len(model.encoder.layers)
        waves = [probe[:2001], probe]
        with tuning.trial():
            frames = StockFrontEnd(model, device, "float32")(waves)
            front_end = TunedFrontEnd(model, getattr(torch, precision))
            tuning.require_close(torch.cat(front_end(waves)), torch.cat(frames), precision)
            self._front_end = front_end
            transformer = TunedTransformer(model, getattr(torch, precision))
            expected = StockTransformer(model, device, "float32")(frames[1:], [last])[last][0]
            tuning.require_close(transformer(frames, [last])[last][1], expected, precision)
            self._transformer = transformer


class StockFrontEnd:
    def __init__(self, model: Any, device: str, precision: str) -> None:
        self._convolve, self._project = model.feature_extractor, model.feature_projection
        self._device, self._precision = device, precision

    def __call__(self, waves: Sequence[Tensor]) -> list[Tensor]:
        with autocast(self._device, self._precision):
            projected = [self._project(self._convolve(wave[None]).transpose(1, 2)) for wave in waves]
        return [(one[0] if isinstance(one, tuple) else one)[0] for one in projected]


class StockTransformer:
    def __init__(self, model: Any, device: str, precision: str) -> None:
        self._encoder = StockEncoder(model.encoder, device, precision)

    def __call__(self, clips: Sequence[Tensor], layers: Collection[int]) -> dict[int, Sequence[Tensor]]:
        lengths = [len(frames) for frames in clips]
        padded = pad_sequence([frames.float() for frames in clips], batch_first=True)
        mask = torch.arange(padded.shape[1]) < torch.tensor(lengths)[:, None]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")  # WavLM's own doing
            return self._encoder(padded, lengths, layers, None if mask.all() else mask.to(padded.device))


def _end_to_end(clips: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """Each clip followed by zeros up to its size."""
    gaps = [size - len(clip) for clip, size in zip(clips, sizes, strict=True)]
    zeros = clips[0].new_zeros(max(gaps), *clips[0].shape[1:])
    return torch.cat([part for clip, gap in zip(clips, gaps, strict=True) for part in (clip, zeros[:gap])])


class TunedFrontEnd:
    """From waveforms to the transformer's inputs, each (steps, width).

    Every clip starts on a whole step, and the convolutions have no padding. So each of a clip's steps sees that clip
    alone, and the one or two steps that reach into the next clip are dropped.
    """

    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        config = model.config
        first, *rest = model.feature_extractor.conv_layers
        if config.feat_extract_activation != "gelu":
            raise NotImplementedError(config.feat_extract_activation)
        self._dtype, self._first = dtype, first
        self._over_time = config.feat_extract_norm == "group"
        self._convolutions = [convolution(layer.conv, dtype, gelu=self._over_time) for layer in rest]
        self._norms = [] if self._over_time else [Norm(layer.layer_norm, dtype) for layer in (first, *rest)]
        projection = model.feature_projection
        self._norm = Norm(projection.layer_norm, dtype) if hasattr(projection, "layer_norm") else None
        self._project = Linear(projection.projection.weight, projection.projection.bias, dtype)
        self._stride, self._field = stride_and_field(config.conv_stride, config.conv_kernel)

    def __call__(self, waves: Sequence[Tensor]) -> list[Tensor]:
        (taps,), (hop,) = self._first.conv.kernel_size, self._first.conv.stride
        overlap = (self._field - 1) // self._stride  # later steps whose samples a step sees too
        steps = [-(-len(wave) // self._stride) for wave in waves]
        steps[-1] += -sum(steps) % _FEWEST_STEPS
        total = sum(steps)
        steps[-1] += overlap
        sizes = [count * self._stride for count in steps]
        sizes[-1] += taps - hop
        windows = _end_to_end(waves, sizes).unfold(0, taps, hop).unflatten(0, (sum(steps), -1))
        windows = functional.pad(windows, (0, 1), value=1.0)  # (steps, windows, taps + 1); the 1 takes the bias
        weights = self._first_weights(windows, steps, [(len(wave) - taps) // hop + 1 for wave in waves])
        clip_of_step = _sent(np.repeat(np.arange(len(waves)), steps), windows.device)
        tile = _CPU_TILE if windows.is_cpu else _GPU_TILE
        tiles = []
        for first in range(0, total, tile):
            part = slice(first, first + tile + overlap)
            x = torch.bmm(windows[part], weights[clip_of_step[part]])
            seen = ((len(x) - overlap - 1) * self._stride + self._field - taps) // hop + 1  # by the tile's steps
            tiles.append(self._convolve(x.flatten(0, 1)[:seen]))
        frames = torch.cat(tiles)
        frames = self._project(self._norm(frames) if self._norm else frames)
        starts = np.cumsum([0, *steps[:-1]]).tolist()
        return [
            frames[start : start + (len(wave) - self._field) // self._stride + 1]
            for start, wave in zip(starts, waves, strict=True)
        ]

    def _first_weights(self, windows: Tensor, steps: list[int], counts: list[int]) -> Tensor:
        """The first convolution for each clip, (clips, taps + 1, channels), in float32 so that no sample is rounded.

        Each channel's mean and variance over time follow from those of the clip's own ``counts`` windows. So a norm
        over time folds into the weights, and its large input is never stored.
        """
        conv, norm = self._first.conv, self._first.layer_norm
        weight = conv.weight[:, 0].T
        if not self._over_time:
            bias = torch.zeros_like(weight[:1]) if conv.bias is None else conv.bias[None]
            return torch.cat([weight, bias]).expand(len(steps), -1, -1)
        per_step, device = windows.shape[1], windows.device
        left = np.concatenate([count - per_step * np.arange(n) for count, n in zip(counts, steps, strict=True)])
        is_own = torch.arange(per_step, device=device) < _sent(left, device)[:, None]
        own = torch.where(is_own[..., None], windows, 0.0).double()
        sums = torch.segment_reduce(own.mT @ own, "sum", lengths=_sent(np.array(steps), device), unsafe=True)
        moments, weight = sums / sums[:, -1:, -1:], weight.double()
        mean = moments[:, -1:, :-1]
        variance = ((moments[:, :-1, :-1] - mean.mT * mean) @ weight * weight).sum(1, keepdim=True)
        weights = weight * (norm.weight / torch.sqrt(variance + norm.eps))
        return torch.cat([weights, norm.bias - mean @ weights], 1).float()

    def _convolve(self, x: Tensor) -> Tensor:
        """From the first convolution's result to the last one's."""
        x = (functional.gelu(x) if self._over_time else x).to(self._dtype)
        for i, convolve in enumerate(self._convolutions):
            x = convolve(functional.gelu(self._norms[i](x)) if self._norms else x)
        return functional.gelu(self._norms[-1](x)) if self._norms else x


def _sent(values: Any, device: torch.device) -> Tensor:
    return torch.from_numpy(values).to(device, non_blocking=True)


class TunedTransformer:
    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        config, encoder = model.config, model.encoder
        if config.model_type == "wavlm" or config.hidden_act != "gelu":
            raise NotImplementedError("relative position bias, or an activation other than GELU")
        self._dtype, self._norm_first = dtype, config.do_stable_layer_norm
        self._position = convolution(encoder.pos_conv_embed.conv, dtype, gelu=True)
        self._position_hop = fourier_hop(encoder.pos_conv_embed.conv)
        self._norm = Norm(encoder.layer_norm, dtype)
        self._blocks = []
        for block in encoder.layers:
            feed_forward = block.feed_forward.intermediate_dense, block.feed_forward.output_dense
            norms = block.layer_norm, block.final_layer_norm
            self._blocks.append(Block(block.attention, feed_forward, norms, dtype, norm_first=self._norm_first))

    def __call__(self, clips: Sequence[Tensor], layers: Collection[int]) -> dict[int, Sequence[Tensor]]:
        lengths = [len(frames) for frames in clips]
        x = self._with_positions(clips)
        x = x if self._norm_first else self._norm(x)
        states: dict[int, Sequence[Tensor]] = {0: x.split(lengths)} if 0 in layers else {}
        for layer, block in enumerate(self._blocks[: max(layers)], 1):
            x = block(x, lengths)
            if layer in layers:
                last = self._norm_first and layer == len(self._blocks)
                states[layer] = (self._norm(x) if last else x).split(lengths)
        return states

    def _with_positions(self, clips: Sequence[Tensor]) -> Tensor:
        """Each clip starts a block of the convolution, with a block of zeros between, so no block holds two."""
        sizes = [(-(-len(frames) // self._position_hop) + 1) * self._position_hop for frames in clips]
        sizes[-1] = len(clips[-1])
        x = _end_to_end(clips, sizes).to(self._dtype)
        spaced = (x + self._position(x)[: len(x)]).split(sizes)
        return torch.cat([part[: len(frames)] for part, frames in zip(spaced, clips, strict=True)])
