"""WeSpeaker's and 3D-Speaker's models in ONNX, which take Kaldi's log filter banks less their mean over time."""

import numpy as np
import torch
from torch import Tensor

from preprocess.dsp.types import Array
from preprocess.errors import SettingsError
from preprocess.models.speakers.files import RATE

_SHORTEST = RATE // 4  # samples that leave the pooling of these networks a few steps


class FilterBankModel:
    """It runs on a GPU if ONNX Runtime was built for CUDA."""

    def __init__(self, path: str, device: str) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        providers: list[object] = ["CPUExecutionProvider"]
        if device == "cpu":
            options.intra_op_num_threads = 1  # batches run side by side, one on each core
        elif "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(
                0, ("CUDAExecutionProvider", {"device_id": torch.device(device).index or 0, "use_tf32": 0})
            )
        self._session = onnxruntime.InferenceSession(path, options, providers=providers)
        self._input, *others = self._session.get_inputs()
        if others or len(self._input.shape) != 3 or not isinstance(self._input.shape[2], int):
            raise SettingsError(
                f"{path} does not take filter banks of the shape (batch, frames, bands). Give a speaker model that "
                "WeSpeaker or 3D-Speaker has exported, or wrap this one as the stage's network."
            )
        # The two projects' exporters name the input differently, and sherpa-onnx's copies say whose they are.
        framework = self._session.get_modelmeta().custom_metadata_map.get("framework")
        self._is_wespeaker = framework == "wespeaker" or self._input.name == "feats"

    def __call__(self, waves: Tensor) -> Tensor:
        """From (batch, samples) to (batch, width)."""
        bands = self._input.shape[2]
        features = np.stack([filter_banks(x, bands, wespeaker=self._is_wespeaker) for x in waves.cpu().numpy()])
        batches = features[:, None] if self._input.shape[0] == 1 else [features]
        vectors = [self._session.run(None, {self._input.name: batch})[-1] for batch in batches]
        return torch.from_numpy(np.concatenate(vectors))


def filter_banks(samples: Array, bands: int, *, wespeaker: bool) -> Array:
    """(frames, bands). WeSpeaker has samples on the scale of 16 bits and Hamming's window, and 3D-Speaker Povey's."""
    from transformers import audio_utils

    samples = np.resize(samples, max(len(samples), _SHORTEST)) * (32768 if wespeaker else 1)
    window = np.hamming(400) if wespeaker else np.hanning(400) ** 0.85
    filters = audio_utils.mel_filter_bank(
        257, bands, 20, RATE / 2, RATE, None, "kaldi", triangularize_in_mel_space=True
    )
    frames = np.lib.stride_tricks.sliding_window_view(samples, 400)[::160]
    frames = frames - frames.mean(1, keepdims=True)
    frames = frames - 0.97 * np.hstack([frames[:, :1], frames[:, :-1]])
    powers = np.abs(np.fft.rfft(frames * window, 512)) ** 2
    logs = np.log(np.maximum(powers @ filters, np.finfo(np.float32).eps))
    return np.asarray(logs - logs.mean(0), np.float32)
