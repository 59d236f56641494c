"""Putting a clip's features on the frame grid, and cutting them to one span."""

from collections.abc import Mapping

import numpy as np

from preprocess.dsp.types import Array
from preprocess.store.directory import Directory
from preprocess.store.output import FRAMES


def durations_of(data: Directory, name: str) -> str | None:
    """The feature that says how many frames lie under each column of ``name``."""
    return f"{name}_durations" if f"{name}_durations" in data.features else None


def samples_per_frame(data: Directory, name: str) -> int | None:
    """1 for a frame feature, the hop for audio, and None for anything that is not aligned with the grid."""
    axes = data.features[name].axes[-1:]
    return (
        1
        if axes == (FRAMES,) or durations_of(data, name)
        else data.info["grid"]["hop_length"]
        if axes == ("samples",)
        else None
    )


def silence_of(data: Directory, name: str) -> float:
    """The value that a feature has in digital silence. In a log mel that is the log of its floor, not 0."""
    floor = data.info["features"][name]["made"]["settings"].get("floor")
    return float(np.log(np.float32(floor))) if floor and "bands" in data.features[name].axes else 0.0


def crop(data: Directory, arrays: Mapping[str, Array], start: int, frames: int) -> dict[str, Array]:
    """Frames ``start`` onwards of each aligned feature, and the audio under them, padded with silence."""
    cropped = dict(arrays)
    for name, array in arrays.items():
        if step := samples_per_frame(data, name):
            part = array[..., start * step : (start + frames) * step]
            padding = [(0, 0)] * (part.ndim - 1) + [(0, frames * step - part.shape[-1])]
            cropped[name] = np.pad(part, padding, constant_values=silence_of(data, name))
    return cropped
