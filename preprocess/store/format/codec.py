"""Arrays to the bytes of a file and back. Nothing that is read can run code."""

import io
import re
from functools import lru_cache
from typing import Any

import numpy as np

from preprocess.dsp.types import Array
from preprocess.io.wav import decode_wav, encode_wav
from preprocess.store.format.output import Placement

_PLAIN_NPY = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '([<|][biufc]\d+)', 'fortran_order': False, 'shape': \(([\d, ]*)\), \} *\n",
    re.DOTALL,
)
_HEADER_BYTES = {"npy": 128, "pt": 1500, "wav": 44, "txt": 100}
_VALUE_BYTES = {"pcm16": 2, "pcm24": 3, "str": 0}


def sizes(placement: Placement) -> tuple[int, int]:
    """About how many bytes a file takes without any values, and how many each value adds."""
    dtype = placement.dtype
    value = _VALUE_BYTES[dtype] if dtype in _VALUE_BYTES else np.dtype(dtype).itemsize
    return _HEADER_BYTES[placement.container], value


def encode(array: Array, placement: Placement, rate: float | None) -> bytes:
    if placement.container == "wav":
        return encode_wav(array, int(rate or 0), placement.dtype)
    if placement.container == "txt":
        return f"{array.item()}\n".encode()
    array = array.T if placement.time_first else array
    array = np.asarray(array[None] if placement.leading_axis else array, placement.dtype, order="C")
    if placement.container == "npy":
        return b"".join([_npy_header(array.dtype, array.shape), array.reshape(-1).view(np.uint8).data])
    import torch

    file = io.BytesIO()
    torch.save(torch.tensor(array), file)
    return file.getvalue()


@lru_cache(maxsize=8192)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """NumPy takes longer over it than over writing most features, and shapes recur."""
    file = io.BytesIO()
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def decode(data: bytes, placement: Placement, dtype: str) -> Array:
    """The array as its stage made it: time last, in ``dtype``."""
    if placement.container == "wav":
        return decode_wav(data)
    if placement.container == "txt":
        return np.array(data.decode().removesuffix("\n"))
    if placement.container == "pt":
        import torch

        array = torch.load(io.BytesIO(data), weights_only=True).numpy()
    else:
        array = _read_npy(data)
    array = array[0] if placement.leading_axis else array
    return np.asarray(array.T if placement.time_first else array, dtype, order="C")


def _read_npy(data: bytes) -> Array:
    """NumPy parses the header as Python source, which takes longer than reading most features does."""
    if header := _PLAIN_NPY.match(data):
        shape = [int(size) for size in header[2].split(b",") if size.strip()]
        return np.frombuffer(data, header[1].decode(), offset=header.end()).reshape(shape).copy()
    array: Array = np.load(io.BytesIO(data), allow_pickle=False)
    return array
