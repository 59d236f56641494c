"""Compressed audio and the sound of video files, through the FFmpeg libraries in PyAV."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from preprocess.audio import headers
from preprocess.audio.source import Source, truncated, unreadable
from preprocess.dsp.types import Samples

# FFmpeg follows URLs and playlists, whatever a file is called, unless both lists are given.
_ONLY_LOCAL_AUDIO = {
    "protocol_whitelist": "file",
    "format_whitelist": "wav,w64,flac,mp3,ogg,mov,matroska,nistsphere,aiff,au,aac,caf,wv,asf,amr,ape",
}
_BLOCK = 1 << 15  # samples gathered before they are converted and handed on
_CODEC_SLACK = 0.1  # seconds by which encoder delay and padding may make a header overstate the length
_AAC_FRAME = 2048


class FfmpegSource(Source):
    decoder = "pyav"
    exact = False

    def __init__(self, path: str, head: bytes, *, ignore_length: bool) -> None:
        self.path, self._head = path, head
        self._options = _ONLY_LOCAL_AUDIO | ({"ignore_length": "1"} if ignore_length else {})
        self._container: Any = None
        self._end = math.inf
        self._open()
        try:
            self._describe()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        self.close()
        try:
            self._container = av.open(
                "file:" + os.path.abspath(self.path), container_options=self._options, metadata_errors="ignore"
            )
        except av.FFmpegError as error:
            if self._head[4:8] == b"ftyp":
                raise truncated(self.path, "it starts as an MP4 file but its index is missing") from None
            raise unreadable(self.path, f"it is not audio in a known format ({error.strerror})") from None
        self._fresh = True

    def _describe(self) -> None:
        container = self._container
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise unreadable(self.path, "it holds no audio stream")
        stream = container.streams.audio[0]
        self._format = container.format.name.split(",")[0]
        try:
            first = next(container.decode(stream), None)  # a header can be wrong, as with HE-AAC
        except av.FFmpegError as error:
            raise unreadable(self.path, f"its audio data is damaged ({error.strerror})") from None
        self._fresh = False
        self.sample_rate = first.sample_rate if first else stream.sample_rate
        self.channels = first.layout.nb_channels if first else stream.channels
        if not self.sample_rate or not self.channels:
            raise unreadable(self.path, "it holds no audio frames")
        self._origin = first.pts if first else None
        self.seekable = self._format == "mp3" and self._origin is not None
        seconds = _stated_seconds(container, stream)
        guessed = self._format in ("aac", "wav", "amr", "asf")
        self.claimed = None if guessed or not seconds else round(seconds * self.sample_rate)
        if self._format == "mp3":
            with open(self.path, "rb") as file:
                self._end = headers.mp3_end(file)
            # FFmpeg falls back on a guess from the bit rate when tags make the file larger than its header says.
            counted = (headers.mp3_frames(self._head) or 0) * (1152 if self.sample_rate >= 32000 else 576)
            self.claimed = min(counted, self.claimed or counted) or None

    def blocks(self, start: int, stop: int | None = None) -> Iterator[tuple[int, Samples]]:
        position = 0
        # AAC fills its last frame with silence, and the container says where the audio really ends.
        end = self.claimed if self._format == "mov" else None
        for position, block in self._gathered(start):
            if end is not None and position < end < position + block.shape[1] <= end + _AAC_FRAME:
                block = block[:, : end - position]
            elif end is not None and end <= position < position + block.shape[1] <= end + _AAC_FRAME:
                continue
            yield position, block
            position += block.shape[1]
        if self.claimed is not None and position < self.claimed - _CODEC_SLACK * self.sample_rate:
            rate = self.sample_rate
            cause = f"its header promises {self.claimed / rate:.2f} s, and only {position / rate:.2f} s decode"
            # An Ogg file's length is read off its last page, so what is missing is in the middle.
            raise (unreadable if self._format == "ogg" else truncated)(self.path, cause)

    def _gathered(self, start: int) -> Iterator[tuple[int, Samples]]:
        position, held, count = -1, [], 0
        sought = self._rewind(start)
        for frame in self._frames():
            if position < 0:
                elapsed = (frame.pts - self._origin) * frame.time_base if sought else 0
                position = round(elapsed * self.sample_rate)
            held.append(_raw(frame))
            count += frame.samples
            if count >= _BLOCK:
                yield position, _to_float(np.concatenate(held, axis=1))
                position, held, count = position + count, [], 0
        if held:
            yield position, _to_float(np.concatenate(held, axis=1))
        elif position < 0 and sought:  # the seek landed past the last frame, so only a full pass finds the end
            yield from self._gathered(0)

    def _rewind(self, start: int) -> bool:
        """Go to before ``start``, and say whether that is anywhere but the beginning."""
        if not self._fresh:
            self._open()
        self._fresh = False
        # An MP3 frame may borrow up to 511 bytes from earlier ones, which is a long time at the lowest bit rates.
        early = start / self.sample_rate - (0.25 if self.sample_rate >= 32000 else 2.0)
        if not self.seekable or early <= 0.5:
            return False
        stream = self._container.streams.audio[0]
        try:
            self._container.seek((self._origin or 0) + int(early / stream.time_base), stream=stream)
        except av.FFmpegError:
            self._open()
            self._fresh = False
            return False
        return True

    def _frames(self) -> Iterator[Any]:
        stream = self._container.streams.audio[0]
        failure: av.FFmpegError | None = None
        try:
            for packet in self._container.demux(stream):
                if packet.size and (packet.pos or 0) >= self._end:
                    continue
                if failure and packet.size:
                    raise failure
                try:
                    frames = packet.decode()
                except av.InvalidDataError as error:
                    # Forgiven at the tag between two MP3s that were joined, and in an MP3's last packet.
                    failure = None if self._format == "mp3" and bytes(packet).startswith((b"ID3", b"TAG")) else error
                    continue
                for frame in frames:
                    if frame.sample_rate != self.sample_rate or frame.layout.nb_channels != self.channels:
                        raise unreadable(self.path, "its sample rate or channel count changes midway")
                    yield frame
        except av.FFmpegError as error:
            raise unreadable(self.path, f"its audio data is damaged ({error.strerror})") from None
        if failure and self._format != "mp3":
            raise truncated(self.path, "its last frame is incomplete")

    def close(self) -> None:
        if self._container is not None:
            self._container.close()
            self._container = None


def _stated_seconds(container: Any, stream: Any) -> float | None:
    if stream.duration:
        return float(stream.duration * stream.time_base)
    with contextlib.suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return 3600 * hours + 60 * minutes + seconds - float((stream.start_time or 0) * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return float((container.duration - (container.start_time or 0)) / av.time_base)
    return None


_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def _raw(frame: Any) -> np.ndarray[Any, Any]:
    """A frame's samples as (channels, n) in their own type."""
    form = frame.format
    dtype = _SAMPLE_TYPES[form.name.removesuffix("p")]
    channels = frame.layout.nb_channels
    if form.is_planar:
        # Not frame.planes, which looks for a null pointer after the last plane and overruns with eight channels.
        planes: list[Any] = [av.audio.plane.AudioPlane(frame, i) for i in range(channels)]
        return np.array([np.frombuffer(plane, dtype, frame.samples) for plane in planes])
    return np.frombuffer(frame.planes[0], dtype, frame.samples * channels).reshape(-1, channels).T


def _to_float(raw: np.ndarray[Any, Any]) -> Samples:
    """Scale by the sample type, never by the values."""
    samples = raw.astype(np.float32, copy=False)
    if raw.dtype.kind == "u":
        samples -= 128
    if raw.dtype.kind != "f":
        samples *= np.float32(0.5 ** (8 * raw.itemsize - 1))
    return samples
