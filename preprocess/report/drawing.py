"""Spectrograms as pictures, for the report and the review page."""

import base64
import struct
import zlib

import numpy as np

from preprocess.dsp.grid import Grid
from preprocess.dsp.mel import mel_filters
from preprocess.dsp.spectrum import Stft, magnitudes
from preprocess.dsp.types import Array, Samples

RATE, MOST_COLUMNS, _MOST_BANDS = 24000, 640, 128
_RANGE = 9.0  # natural-log units shown below the peak, about 78 dB
_COLOURS = [(13, 12, 32), (70, 28, 105), (160, 48, 105), (235, 110, 70), (252, 240, 180)]


def mel_of(samples: Samples) -> Array:
    """Of samples at ``RATE``."""
    spectrum = magnitudes(samples, Grid(RATE, 256), Stft(pad_mode="zeros"))
    return mel_filters(RATE, 1024, 80, 0.0, RATE / 2, False, True).log_mel(spectrum, 1e-5)


def picture(mel: Array, most_columns: int = MOST_COLUMNS) -> str:
    """A PNG with a palette, which is small enough to write without an imaging library."""
    band_step = len(mel) // (_MOST_BANDS + 1) + 1
    frame_step = mel.shape[1] // most_columns + 1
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
    return data_url("image/png", b"\x89PNG\r\n\x1a\n" + body)


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
