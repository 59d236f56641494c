"""WAV files as bytes. libsndfile stamps float files with the time, so equal audio would not give equal files."""

import io
import struct

import numpy as np

from preprocess.dsp.types import Samples
from preprocess.util.interrupts import signals_held

_BITS = {"pcm16": 16, "pcm24": 24, "float32": 32}


def encode_wav(samples: Samples, sample_rate: int, encoding: str) -> bytes:
    """``samples`` are (n,), or (channels, n). Integer encodings saturate at full scale."""
    bits = _BITS[encoding]
    channels = 1 if samples.ndim == 1 else len(samples)
    samples = samples.T.ravel()
    if encoding == "float32":
        data = samples.astype("<f4").tobytes()
    else:
        full = 1 << (bits - 1)
        levels = np.rint(samples * np.float32(full))
        np.clip(levels, -full, full - 1, out=levels)
        words = levels.astype("<i2" if bits == 16 else "<i4")
        data = (words if bits == 16 else words.view(np.uint8).reshape(-1, 4)[:, :3]).tobytes()
    padding = b"\0" * (len(data) % 2)
    width = channels * bits // 8
    kind = 3 if encoding == "float32" else 1
    form = struct.pack("<HHIIHH", kind, channels, sample_rate, sample_rate * width, width, bits)
    riff = struct.pack("<4sI4s4sI", b"RIFF", 36 + len(data) + len(padding), b"WAVE", b"fmt ", len(form))
    return b"".join([riff, form, struct.pack("<4sI", b"data", len(data)), data, padding])


def decode_wav(data: bytes) -> Samples:
    import soundfile

    with signals_held():
        samples: Samples = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    return samples
