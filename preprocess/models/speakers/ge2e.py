"""The voice encoder of Resemblyzer: three LSTM layers over mel powers.

L. Wan, Q. Wang, A. Papir and I. Lopez Moreno, "Generalized end-to-end loss for speaker verification", ICASSP 2018.
"""

import torch
from torch import Tensor, nn

from preprocess.dsp.mel import mel_filters
from preprocess.errors import SettingsError
from preprocess.models.speakers.files import RATE

_WINDOW, _HOP, _BANDS, _LAYERS = 400, 160, 40, 3
_LEVEL = 10 ** (-30 / 20)  # the RMS that it was trained at; it takes no logarithm, so the level matters


class Ge2e:
    """It is small, and runs in float32 whatever the precision, since many processors have no LSTM in a lower one."""

    def __init__(self, path: str, device: str) -> None:
        self._network = _load(path).to(device)
        self._window = torch.hann_window(_WINDOW, device=device)
        filters = mel_filters(RATE, _WINDOW, _BANDS, 0.0, RATE / 2, False, True).weights
        self._filters = torch.tensor(filters, dtype=torch.float32, device=device)

    def __call__(self, windows: list[Tensor]) -> list[Tensor]:
        """A unit vector for each. They may differ in length, since the LSTM is read before it reaches the padding."""
        levelled = [x * (_LEVEL / x.square().mean().sqrt().clamp(min=1e-8)) for x in windows]
        waves = nn.utils.rnn.pad_sequence(levelled, batch_first=True)
        spectra = torch.stft(waves, _WINDOW, _HOP, window=self._window, pad_mode="constant", return_complex=True)
        mels = (self._filters @ (spectra.real.square() + spectra.imag.square())).transpose(1, 2)
        states = self._network["lstm"](mels)[0]
        last = torch.stack([own[len(window) // _HOP] for own, window in zip(states, windows, strict=True)])
        return list(nn.functional.normalize(self._network["linear"](last).relu(), dim=1))


def _load(path: str) -> nn.ModuleDict:
    try:
        weights = torch.load(path, "cpu", weights_only=True)["model_state"]
        width, hidden = weights["linear.weight"].shape
        layers = {"lstm": nn.LSTM(_BANDS, hidden, _LAYERS, batch_first=True), "linear": nn.Linear(hidden, width)}
        network = nn.ModuleDict(layers)
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
    except Exception as error:  # anything from a torn file to another network's weights
        raise SettingsError(
            f"{path} is no GE2E voice encoder ({type(error).__name__}: {str(error)[:200]}). Copy it again, or if it "
            "is another speaker model, export that to ONNX."
        ) from None
    return network.eval().requires_grad_(False)
