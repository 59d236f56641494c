"""WAV, FLAC, AIFF, AU, CAF and SPHERE through libsndfile, which is fastest for them and seeks exactly."""

import os
from collections.abc import Iterator

import numpy as np
import soundfile

from preprocess.audio.decoder import Decoder
from preprocess.audio.encoded import Encoded
from preprocess.dsp.types import Samples
from preprocess.io.errors import truncated, unreadable

_BLOCK_VALUES = 1 << 21
_UNKNOWN_LENGTH = 1 << 62


class SndfileDecoder(Decoder):
    exact = seekable = True

    def __init__(self, encoded: Encoded, file: soundfile.SoundFile) -> None:
        self.path, self._encoded, self._file = encoded.name, encoded, file
        self.sample_rate, self.channels, self.claimed = file.samplerate, file.channels, file.frames

    @classmethod
    def open(cls, encoded: Encoded) -> "SndfileDecoder | None":
        """None where libsndfile refuses the file or would misread it."""
        try:
            file = _open(encoded)
        except soundfile.SoundFileError:
            return None
        if 0 < file.frames < _UNKNOWN_LENGTH and file.seekable() and not file.subtype.startswith("MPEG"):
            return cls(encoded, file)
        file.close()
        return None

    def blocks(self, start: int, stop: int | None = None) -> Iterator[tuple[int, Samples]]:
        total = self._file.frames
        position = min(start, total)
        stop = total if stop is None else min(stop, total)
        try:
            if position < stop:
                self._file.seek(position)
            while position < stop:
                block = self._read(min(stop - position, _BLOCK_VALUES // self.channels))
                if not len(block):
                    raise soundfile.SoundFileError("it ends early")
                yield position, block.T
                position += len(block)
        except soundfile.SoundFileError as error:
            if self._has_last_sample():
                raise unreadable(self.path, f"its audio data is damaged ({error})") from None
            cause = f"its header promises {total / self.sample_rate:.2f} s, and the data ends before that"
            raise truncated(self.path, cause) from None

    def _read(self, frames: int) -> Samples:
        block: Samples
        if self._file.subtype == "PCM_16":  # the same values, and NumPy converts them faster than libsndfile
            block = self._file.read(frames, dtype="int16", always_2d=True).astype(np.float32)
            block *= np.float32(1 / 32768)
        else:
            block = self._file.read(frames, dtype="float32", always_2d=True)
        return block

    def _has_last_sample(self) -> bool:
        try:
            with _open(self._encoded) as file:
                file.seek(file.frames - 1)
                return len(file.read(1)) == 1
        except soundfile.SoundFileError:
            return False

    def close(self) -> None:
        self._file.close()


def _open(encoded: Encoded) -> soundfile.SoundFile:
    # The name must play no part: libsndfile guesses formats from it and reads "-" as stdin.
    if encoded.path is None:
        return soundfile.SoundFile(encoded.cursor(), "r")
    descriptor = os.open(encoded.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    return soundfile.SoundFile(descriptor, closefd=True)
