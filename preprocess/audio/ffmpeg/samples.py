"""From FFmpeg's frames to float samples."""

from typing import Any

import av
import numpy as np

from preprocess.dsp.types import Array, Samples

_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def to_samples(frame: Any) -> Samples:
    """(channels, n), scaled by the sample type and never by the values."""
    raw = _raw(frame)
    samples = raw.astype(np.float32, copy=False)
    if raw.dtype.kind == "u":
        samples -= 128
    if raw.dtype.kind != "f":
        samples *= np.float32(0.5 ** (8 * raw.itemsize - 1))
    return samples


def _raw(frame: Any) -> Array:
    form = frame.format
    dtype = _SAMPLE_TYPES[form.name.removesuffix("p")]
    channels = frame.layout.nb_channels
    if form.is_planar:
        # Not frame.planes, which looks for a null pointer after the last plane and overruns with eight channels.
        planes: list[Any] = [av.audio.plane.AudioPlane(frame, i) for i in range(channels)]
        return np.array([np.frombuffer(plane, dtype, frame.samples) for plane in planes])
    return np.frombuffer(frame.planes[0], dtype, frame.samples * channels).reshape(-1, channels).T
