"""The forms in which a table's cell holds audio: a file's bytes, or decoded samples, alone or as a list of one."""

from typing import Any

import numpy as np

from preprocess.errors import ClipError
from preprocess.io.limits import MAX_CHANNELS, MAX_SAMPLE_RATE
from preprocess.io.wav import encode_wav

RATE_NAMES = ("sampling_rate", "sample_rate", "samplerate", "sr")  # of a column that goes with one of bare samples


def element_of(kind: Any) -> Any:
    """The type of a list's values, or None if this is no list."""
    from pyarrow import types

    kind = getattr(kind, "storage_type", kind)
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return kind.value_type if is_list else None


def is_samples(kind: Any) -> bool:
    """Whether it is a list of numbers, or a list of such lists."""
    from pyarrow import types

    if (element := element_of(kind)) is None:
        return False
    return bool(types.is_floating(element) or types.is_integer(element)) or is_samples(element)


def audio_bytes(source: str, cell: Any, rate: Any = None) -> bytes:
    """The cell as an audio file. ``rate`` is the cell beside one of bare samples."""
    from pyarrow import types

    no_audio = f"{source} holds no audio. Fill the cell, or leave the row out."
    if not cell.is_valid:
        raise ClipError("unreadable", no_audio)
    if is_samples(cell.type):
        return _as_wav(source, cell, rate)
    if element_of(cell.type) is not None:
        if len(cell) > 1:
            message = f"{source} holds {len(cell)} recordings, and a clip has one. Give each a row of its own."
            raise ClipError("unsupported_source", message)
        if len(cell):
            return audio_bytes(source, cell[0])
    if types.is_struct(cell.type):
        if "array" in cell and cell["array"].is_valid:
            return _as_wav(source, cell["array"], cell.get("sampling_rate"))
        if "bytes" in cell:
            return audio_bytes(source, cell["bytes"])
    if hasattr(cell, "as_buffer"):
        return bytes(cell.as_buffer())
    raise ClipError("unreadable", no_audio)


def _as_wav(source: str, cell: Any, rate: Any) -> bytes:
    """Libraries differ in which axis is time, so the channels are taken to be the shorter one."""
    hertz = None if rate is None else rate.as_py()
    if not isinstance(hertz, int | float) or not 1 <= hertz <= MAX_SAMPLE_RATE:
        raise ClipError("unreadable", f"{source} holds samples whose sampling_rate is {hertz}. Correct the row.")
    try:
        samples = np.array(cell.as_py(), np.float32)
    except (ValueError, TypeError):
        message = f"{source} holds samples that are no array of numbers with channels of one length. Correct the row."
        raise ClipError("unreadable", message) from None
    shape = samples.shape
    if samples.ndim == 2 and shape[0] > shape[1] > 0:
        samples = samples.T
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and len(samples) > MAX_CHANNELS):
        message = f"{source} holds an array of shape {shape}. Store (samples,) or (channels, samples)."
        raise ClipError("unsupported_source", message)
    return encode_wav(samples, int(hertz), "float32")
