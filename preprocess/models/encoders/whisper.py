"""Whisper's encoder as a frame encoder. It always hears 30 s, and only the steps over real audio are kept."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.models import tuning
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.geometry import geometry_of
from preprocess.models.encoders.taps import StockEncoder
from preprocess.models.kernels.convolution import convolution
from preprocess.models.kernels.transformer import Block, Norm
from preprocess.models.loading import load_pretrained


class WhisperEncoder:
    """It is tuned in float32 on the CPU. A GPU suits the stock model, whose input always has one length."""

    def __init__(self, checkpoint: Checkpoint, device: str, precision: str, *, tuned: bool = True) -> None:
        from transformers import WhisperFeatureExtractor

        encoder = load_pretrained(checkpoint, "AutoModel", "cpu").encoder.to(device)
        self._geometry = geometry_of(checkpoint)
        stock = WhisperFeatureExtractor(**{"feature_size": checkpoint.config["num_mel_bins"]} | checkpoint.preprocessor)
        self._filters = torch.tensor(stock.mel_filters.T, dtype=torch.float32, device=device)
        self._window, self._hop = torch.hann_window(stock.n_fft, device=device), stock.hop_length
        self._network: StockEncoder | TunedWhisper = StockEncoder(encoder, device, precision)
        if tuned and (device, precision) == ("cpu", "float32"):
            self._tune(encoder)

    @property
    def is_thread_safe(self) -> bool:
        return isinstance(self._network, TunedWhisper)

    def prepare(self, wave: Tensor) -> Tensor:
        return wave

    def encode(self, waves: Sequence[Tensor], layers: Collection[int]) -> list[dict[int, Tensor]]:
        states = self._network(self._log_mel(waves), [self._geometry.steps(len(wave)) for wave in waves], layers)
        return [{layer: states[layer][i].float() for layer in layers} for i in range(len(waves))]

    def _log_mel(self, waves: Sequence[Tensor]) -> Tensor:
        """Whisper's input, made on the device: log10 mel power, floored 80 dB below each clip's own peak."""
        padded = torch.stack([functional.pad(wave, (0, (self._geometry.span or 0) - len(wave))) for wave in waves])
        spectrum = torch.stft(padded, len(self._window), self._hop, window=self._window, return_complex=True)
        bels = (self._filters @ spectrum[..., :-1].abs().square()).clamp(min=1e-10).log10()
        return torch.maximum(bels, bels.amax((1, 2), keepdim=True) - 8) / 4 + 1

    def _tune(self, encoder: Any) -> None:
        """The probe stops after the first block, since all are alike and a whole pass takes seconds."""
        with tuning.trial():
            probe = tuning.probe("cpu")
            network = TunedWhisper(encoder)
            arguments = self._log_mel([probe]), [self._geometry.steps(len(probe))], [1]
            tuning.require_close(network(*arguments)[1][0], self._network(*arguments)[1][0], "float32")
            self._network = network


class TunedWhisper:
    """The same arithmetic, except that the last block leaves out the steps that are not kept."""

    def __init__(self, encoder: Any) -> None:
        if encoder.config.activation_function != "gelu":
            raise NotImplementedError(encoder.config.activation_function)
        self._convolutions = [convolution(conv, torch.float32, gelu=True) for conv in (encoder.conv1, encoder.conv2)]
        self._positions, self._norm = encoder.embed_positions.weight.clone(), Norm(encoder.layer_norm, torch.float32)
        self._blocks = []
        for block in encoder.layers:
            norms = block.self_attn_layer_norm, block.final_layer_norm
            self._blocks.append(Block(block.self_attn, (block.fc1, block.fc2), norms, torch.float32, norm_first=True))

    def __call__(self, mels: Tensor, kept: list[int], layers: Collection[int]) -> dict[int, Sequence[Tensor]]:
        first, second = self._convolutions
        x = torch.cat([second(first(mel.T.contiguous())) + self._positions for mel in mels])
        lengths = [len(self._positions)] * len(mels)
        last = max(layers)
        states: dict[int, Sequence[Tensor]] = {}
        for layer, block in enumerate(self._blocks[:last]):
            if layer in layers:
                states[layer] = x.split(lengths)
            x = block(x, lengths, kept if layer + 1 == last else None)
        x = self._norm(x) if last == len(self._blocks) else x
        states[last] = x.split(kept if last else lengths)
        return {layer: [clip[:n] for clip, n in zip(states[layer], kept, strict=True)] for layer in layers}
