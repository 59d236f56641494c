"""A clip as the page shows it: its mel as a picture, its pitch as a line over that, and its sound."""

import base64
import io
import struct
import zlib
from typing import Any

import numpy as np
import soundfile

from preprocess.dsp.grid import Grid
from preprocess.dsp.mel import mel_filters
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Array
from preprocess.report.alignment import boundaries
from preprocess.report.findings import Examined, audio_of, source_audio
from preprocess.store.directory import Directory

SECONDS = 12.0
RATE, _MOST_COLUMNS, _MOST_BANDS = 24000, 640, 128
_RANGE = 9.0  # natural-log units shown below the peak, about 78 dB
_COLOURS = [(13, 12, 32), (70, 28, 105), (160, 48, 105), (235, 110, 70), (252, 240, 180)]


def preview(data: Directory, clip: Examined) -> dict[str, Any]:
    """The stored mel and pitch where the recipe made them, since those are what a model will see."""
    grid, samples = Grid(**data.info["grid"]), audio_of(data, clip.index, RATE, SECONDS)
    shown: dict[str, Any] = {"clip": clip, "cut": clip.duration > SECONDS}
    frames = round(SECONDS * grid.frame_rate)
    if "mel" in data.features:
        shown["picture"] = _picture(data.load(clip.index, "mel")[:, :frames])
    elif samples is not None:
        spectrum = magnitudes(samples, Grid(RATE, 256), Stft(pad_mode="zeros"))
        shown["picture"] = _picture(mel_filters(RATE, 1024, 80, 0.0, RATE / 2, False, True).log_mel(spectrum, 1e-5))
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
    return _url("audio/mpeg", file.getvalue())


def _url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _picture(mel: Array) -> str:
    """A PNG with a palette, which is small enough to write without an imaging library."""
    band_step = len(mel) // (_MOST_BANDS + 1) + 1
    frame_step = mel.shape[1] // _MOST_COLUMNS + 1
    mel = mel[::-band_step, ::frame_step]  # the highest band is the top row
    levels = np.rint(np.clip((mel - max(mel.max(), -2.0)) / _RANGE + 1, 0, 1) * 63).astype(np.uint8)
    stops = np.linspace(0, 63, len(_COLOURS))
    palette = np.array([np.interp(np.arange(64), stops, part) for part in zip(*_COLOURS, strict=True)], np.uint8).T
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", levels.shape[1], len(levels), 8, 3, 0, 0, 0),
        b"PLTE": palette.tobytes(),
        b"IDAT": zlib.compress(np.pad(levels, ((0, 0), (1, 0))).tobytes()),
        b"IEND": b"",
    }
    body = b"".join(
        struct.pack(">I", len(x)) + name + x + struct.pack(">I", zlib.crc32(name + x)) for name, x in chunks.items()
    )
    return _url("image/png", b"\x89PNG\r\n\x1a\n" + body)


def _line(pitch: Array, low: float, high: float) -> str:
    """An SVG path in a 1000 by 1000 box, broken where the pitch is unvoiced.

    It has a log axis of its own over the tracker's range, since on the mel's a voice would hug the bottom edge.
    """
    pitch = pitch[:: len(pitch) // _MOST_COLUMNS + 1]
    xs = 1000 * (np.arange(len(pitch)) + 0.5) / len(pitch)
    ys = 990 - 980 * np.log(pitch.clip(low) / low) / np.log(high / low)
    return "".join(f"{'L' if t and pitch[t - 1] else 'M'}{xs[t]:.0f} {ys[t]:.0f}" for t in np.flatnonzero(pitch > 0))
