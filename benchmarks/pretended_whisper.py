"""A GPU for CTranslate2 on a machine without one, after that library's storage_view.cc and models/whisper.cc.

A model takes values from either device. What it gives stays on the GPU in the model's precision, and NumPy cannot read
it there. The sums are the CPU's in float32, and only their results are rounded.
"""

import contextlib
from unittest import mock

import ctranslate2
from ctranslate2 import DataType, Device

from benchmarks.pretended import MIXED
from preprocess.models.recognition import conversion, gpu

FETCHED = set()  # the kinds of value that have been brought to the CPU
LEFT = set()  # the kinds that stay where they are, as if fetching them had been forgotten
_Whisper = ctranslate2.models.Whisper
_types_on = ctranslate2.get_supported_compute_types
_usable_device = gpu.usable_device


class OnGpu:
    device = "cuda"

    def __init__(self, kind, held):
        self.kind, self.held = kind, held
        self.shape, self.dtype = held.shape, held.dtype

    def to(self, dtype):
        return OnGpu(self.kind, self.held.to(dtype))

    def to_device(self, device):
        if device != Device.cpu or self.kind in LEFT:
            return self
        FETCHED.add(self.kind)
        return self.held

    def __array__(self, *_, **__):
        MIXED.append(f"NumPy was given Whisper's {self.kind} on the GPU")
        raise RuntimeError(MIXED[-1])


class Generated:
    def __init__(self, result, dtype):
        self._result = result
        self.logits = [[OnGpu("logits", step.to(dtype)) for step in steps] for steps in result.logits]

    def __getattr__(self, name):
        return getattr(self._result, name)


class WhisperOnGpu:
    device = "cuda"

    def __init__(self, folder, *, device_index, compute_type, **threads):
        self._model = _Whisper(folder, "cpu", compute_type="float32", **threads)
        self._dtype = getattr(DataType, compute_type)

    def __getattr__(self, name):
        return getattr(self._model, name)

    def _taken(self, values):
        held = values.held if isinstance(values, OnGpu) else values
        return held.to(self._dtype).to(DataType.float32)

    def encode(self, features, to_cpu=False):
        states = OnGpu("states", self._model.encode(self._taken(features)).to(self._dtype))
        return states.to_device(Device.cpu) if to_cpu else states

    def detect_language(self, features):
        return self._model.detect_language(self._taken(features))

    def generate(self, features, *arguments, **options):
        return [Generated(x, self._dtype) for x in self._model.generate(self._taken(features), *arguments, **options)]

    def align(self, features, *arguments, **options):
        return self._model.align(self._taken(features), *arguments, **options)


def _model_on(folder, device, **options):
    return WhisperOnGpu(folder, **options) if device == "cuda" else _Whisper(folder, device, **options)


def _supported(device, index=0):
    return {"float32", "float16", "bfloat16"} if device == "cuda" else _types_on(device, index)


def _done_here(function, *_):
    """A new process would take longer over its imports than over converting a small model."""
    function()
    return mock.Mock(wait=lambda: 0)


@contextlib.contextmanager
def standing_in():
    """Meanwhile, CTranslate2 knows PyTorch's pretended device as its first GPU."""
    with (
        mock.patch.multiple(ctranslate2, get_cuda_device_count=lambda: 1, get_supported_compute_types=_supported),
        mock.patch.object(ctranslate2.models, "Whisper", _model_on),
        mock.patch.object(conversion, "start_process", _done_here),
        mock.patch.object(gpu, "usable_device", lambda device: _usable_device(device.replace("pretended", "cuda"))),
    ):
        yield
