"""An open audio file that hands out exact spans of its samples."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from preprocess.audio import headers
from preprocess.audio.decoder import Decoder
from preprocess.audio.encoded import Encoded, Readable
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError
from preprocess.io.errors import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE, truncated, unreadable
from preprocess.io.lfs import refuse_pointer

_WORTH_A_SEEK = 10  # seconds ahead beyond which seeking beats decoding on


class AudioFile:
    """Spans read in the order of their starts cost one decode between them, whatever the format.

    ``approximate`` seeks in every format, at the cost of exactness in some. ``marks`` are an earlier ``marks``.
    """

    def __init__(self, source: Readable, *, approximate: bool = False, marks: Sequence[Sequence[int]] = ()) -> None:
        self._encoded = Encoded(source)
        self.path = self._encoded.name
        try:
            with self._encoded.decoding():
                self._decoder = _open_decoder(self._encoded, approximate, marks)
        except BaseException:
            self._encoded.close()
            raise
        self.sample_rate, self.channels = self._decoder.sample_rate, self._decoder.channels
        self._length = self._decoder.claimed if self._decoder.exact else None
        self._stream: Iterator[tuple[int, Samples]] | None = None
        self._held: deque[tuple[int, Samples]] = deque()
        self._low = self._high = 0  # the span of samples in _held
        if self.channels > MAX_CHANNELS or not MIN_SAMPLE_RATE <= self.sample_rate <= MAX_SAMPLE_RATE:
            self.close()
            raise unreadable(
                self.path,
                f"it claims {self.channels} channels at {self.sample_rate} Hz, and the limits are "
                f"{MAX_CHANNELS} channels and {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz",
            )

    @property
    def stated_length(self) -> int | None:
        """The length in samples as far as it is known without decoding. It may be a codec frame or two off."""
        return self._decoder.claimed if self._length is None else self._length

    @property
    def marks(self) -> Sequence[Sequence[int]]:
        """Known once ``length`` has decoded the file."""
        return self._decoder.marks

    @property
    def tracks(self) -> int:
        """How many audio tracks the file has. The default one is decoded."""
        return self._decoder.tracks

    @property
    def rearranged(self) -> bool:
        """Whether what has been decoded is anything but the first track's frames end to end."""
        return bool(self._decoder.track or self._decoder.gaps)

    def filled(self, start: int, stop: int) -> int:
        """How many samples of a span that has been read are silence in place of sound that was never recorded."""
        return sum(max(min(at + count, stop) - max(at, start), 0) for at, count in self._decoder.gaps.items())

    def length(self) -> int:
        """The true length in samples. For lossy formats this decodes the file, in bounded memory."""
        if self._length is None:
            deque(self.blocks(), maxlen=0)
        return self._length or 0

    def blocks(self, start: int = 0, stop: int | None = None, *, keep: bool = False) -> Iterator[Samples]:
        """Samples ``start`` to ``stop``, or to the end, as (channels, n) blocks.

        ``keep`` holds them for a next span that overlaps this one, so memory then grows with the span.
        """
        if self._decoder.exact:
            for _, block in self._decode(start, stop):
                yield self._finite(block)
            return
        for position, block in self._forward(start, stop, keep):
            end = None if stop is None else max(stop - position, 0)
            part = block[:, max(start - position, 0) : end]
            if part.shape[1]:
                yield self._finite(part)

    def read(
        self, start: int = 0, stop: int | None = None, *, channel: int | None = None, keep: bool = False
    ) -> Samples:
        """A span as mono, (n,): one channel, or the mean of all. It is shorter than asked where the file ends."""
        return join([self.mono(block, channel) for block in self.blocks(start, stop, keep=keep)])

    def mono(self, block: Samples, channel: int | None) -> Samples:
        return to_mono(block, channel, self.path)

    def _decode(self, start: int, stop: int | None) -> Iterator[tuple[int, Samples]]:
        blocks = self._decoder.blocks(start, stop)
        return blocks if self._encoded.path else self._watched(blocks)

    def _watched(self, blocks: Iterator[tuple[int, Samples]]) -> Iterator[tuple[int, Samples]]:
        while True:
            with self._encoded.decoding():
                block = next(blocks, None)
            if block is None:
                return
            yield block

    def _forward(self, start: int, stop: int | None, keep: bool) -> Iterator[tuple[int, Samples]]:
        far_ahead = self._decoder.seekable and start > self._high + _WORTH_A_SEEK * self.sample_rate
        if self._stream is None or start < self._low or far_ahead:
            self._stream = self._decode(start, stop)
            self._held.clear()
            self._low, self._high = start, 0
        yield from list(self._held)
        while stop is None or self._high < stop:
            try:
                position, block = next(self._stream)
            except StopIteration:
                self._length = self._high
                return
            except ClipError:
                self._stream = None
                raise
            self._high = position + block.shape[1]
            self._held.append((position, block))
            self._low = max(self._low, start if keep else position)
            while self._held and self._held[0][0] + self._held[0][1].shape[1] <= self._low:
                self._held.popleft()
            yield position, block

    def _finite(self, block: Samples) -> Samples:
        if not np.isfinite(block).all():
            raise ClipError("non_finite_audio", f"{self.path} holds NaN or infinite samples. Export it again.")
        return block

    def close(self) -> None:
        self._stream = None
        self._decoder.close()
        self._encoded.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def to_mono(block: Samples, channel: int | None, name: str) -> Samples:
    """The one channel rule: the chosen channel, or else the mean of all."""
    if channel is not None and not 0 <= channel < len(block):
        raise ClipError(
            "bad_channel", f"{name} has no channel {channel}: it has {len(block)}, counted from 0. Choose one."
        )
    mono: Samples = block[channel or 0]
    if channel is None and len(block) > 1:
        mono = sum(block[1:], start=mono) / np.float32(len(block))
    return np.ascontiguousarray(mono)


def join(blocks: list[Samples]) -> Samples:
    """Blocks end to end along their last axis."""
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate(blocks, axis=-1) if blocks else np.empty(0, np.float32)


def _open_decoder(encoded: Encoded, approximate: bool, marks: Sequence[Sequence[int]]) -> Decoder:
    name, file = encoded.name, encoded.file
    if encoded.size == 0:
        raise unreadable(name, "it has 0 bytes")
    refuse_pointer(file, name)
    _, head = headers.first_bytes(file)
    if missing := headers.missing_bytes(file, head):
        raise truncated(name, f"its header promises {missing:,} more bytes than it has")
    if head.startswith(b"OggS") and headers.ogg_is_cut(file):
        raise truncated(name, "it ends in the middle of an Ogg page")
    if head.startswith(b"wvpk") and headers.wavpack_is_cut(file):
        raise truncated(name, "it ends in the middle of a WavPack block")
    goes_on = headers.wav_goes_on(file, head)
    if headers.is_lossless(head) and not goes_on:
        from preprocess.audio.sndfile import SndfileDecoder

        if decoder := SndfileDecoder.open(encoded):
            return decoder
    from preprocess.audio.ffmpeg.stream import FfmpegDecoder

    return FfmpegDecoder(encoded, head, ignore_length=goes_on, approximate=approximate, marks=marks)
