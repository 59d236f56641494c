"""A clip as the page shows it: its mel as a picture, its pitch as a line over that, and its sound."""

import io
from typing import Any

import numpy as np
import soundfile

from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array
from preprocess.report.alignment import boundaries
from preprocess.report.drawing import MOST_COLUMNS, RATE, data_url, mel_of, picture
from preprocess.report.findings import Examined, audio_of, source_audio
from preprocess.store.directory import Directory

SECONDS = 12.0


def preview(data: Directory, clip: Examined) -> dict[str, Any]:
    """The stored mel and pitch where the recipe made them, since those are what a model will see."""
    grid, samples = Grid(**data.info["grid"]), audio_of(data, clip.index, RATE, SECONDS)
    shown: dict[str, Any] = {"clip": clip, "cut": clip.duration > SECONDS}
    frames = round(SECONDS * grid.frame_rate)
    if "mel" in data.features:
        shown["picture"] = picture(data.load(clip.index, "mel")[:, :frames])
    elif samples is not None:
        shown["picture"] = picture(mel_of(samples))
    if "pitch" in data.features:
        settings = data.info["features"]["pitch"]["made"]["settings"]
        shown["range"] = settings.get("fmin", 50), settings.get("fmax", 1100)
        shown["pitch"] = _line(data.load(clip.index, "pitch")[:frames], *shown["range"])
    shown |= boundaries(data, clip, SECONDS)
    if samples is not None:
        shown["sound"] = sound(samples)
    return shown


def sound_of(row: dict[str, Any]) -> str | None:
    """For a clip that need not be in the manifest."""
    samples = source_audio(row, RATE, SECONDS)
    return None if samples is None else sound(samples)


def sound(samples: Array) -> str:
    """Of samples at ``RATE``, as an address that holds an MP3."""
    file = io.BytesIO()
    soundfile.write(file, np.clip(samples, -1, 1), RATE, format="MP3", compression_level=0.7, bitrate_mode="CONSTANT")
    return data_url("audio/mpeg", file.getvalue())


def _line(pitch: Array, low: float, high: float) -> str:
    """An SVG path in a 1000 by 1000 box, broken where the pitch is unvoiced.

    It has a log axis of its own over the tracker's range, since on the mel's a voice would hug the bottom edge.
    """
    pitch = pitch[:: len(pitch) // MOST_COLUMNS + 1]
    xs = 1000 * (np.arange(len(pitch)) + 0.5) / len(pitch)
    ys = 990 - 980 * np.log(pitch.clip(low) / low) / np.log(high / low)
    return "".join(f"{'L' if t and pitch[t - 1] else 'M'}{xs[t]:.0f} {ys[t]:.0f}" for t in np.flatnonzero(pitch > 0))
