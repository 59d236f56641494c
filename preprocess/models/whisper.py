"""Whisper's encoder as a frame encoder. It always hears 30 s, and only the steps over real audio are kept."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.models.checkpoint import Checkpoint
from preprocess.models.geometry import geometry_of
from preprocess.models.loading import autocast, load_pretrained
from preprocess.models.taps import tap


class WhisperEncoder:
    def __init__(self, checkpoint: Checkpoint, device: str, precision: str) -> None:
        from transformers import WhisperFeatureExtractor

        self._encoder = load_pretrained(checkpoint, "AutoModel", "cpu").encoder.to(device)
        self._geometry, self._device, self._precision = geometry_of(checkpoint), device, precision
        stock = WhisperFeatureExtractor(**{"feature_size": checkpoint.config["num_mel_bins"]} | checkpoint.preprocessor)
        self._filters = torch.tensor(stock.mel_filters.T, dtype=torch.float32, device=device)
        self._window, self._hop = torch.hann_window(stock.n_fft, device=device), stock.hop_length

    def prepare(self, wave: Tensor) -> Tensor:
        return wave

    def encode(self, waves: Sequence[Tensor], layers: Collection[int]) -> list[dict[int, Tensor]]:
        span = self._geometry.span or 0
        mels = self._log_mel(torch.stack([functional.pad(wave, (0, span - len(wave))) for wave in waves]))
        with autocast(self._device, self._precision):
            states = tap(self._encoder.layers, layers, lambda: self._encoder(mels)[0])
        steps = [self._geometry.steps(len(wave)) for wave in waves]
        return [{layer: states[layer][i, :n].float() for layer in layers} for i, n in enumerate(steps)]

    def _log_mel(self, waves: Tensor) -> Tensor:
        """Whisper's input, made on the device: log10 mel power, floored 80 dB below each clip's own peak."""
        spectrum = torch.stft(waves, len(self._window), self._hop, window=self._window, return_complex=True)
        bels = (self._filters @ spectrum[..., :-1].abs().square()).clamp(min=1e-10).log10()
        return torch.maximum(bels, bels.amax((1, 2), keepdim=True) - 8) / 4 + 1
