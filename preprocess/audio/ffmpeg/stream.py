"""Decoding a file's first audio stream from any position."""

import bisect
import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import av

from preprocess.audio import headers
from preprocess.audio.ffmpeg.container import open_container, stated_seconds
from preprocess.audio.ffmpeg.samples import to_samples
from preprocess.audio.source import Source, truncated, unreadable
from preprocess.dsp.types import Samples

_BLOCK = 1 << 19  # samples gathered before they are converted and handed on
_CODEC_SLACK = 0.1  # seconds by which encoder delay and padding may make a header overstate the length
_AAC_FRAME = 2048
_BARE_STREAMS = ("mp3", "aac")  # frames end to end with no index, which can be entered at any frame
_MARK_STEP = 1 << 18  # samples between marks


class FfmpegSource(Source):
    exact = False

    def __init__(
        self, path: str, head: bytes, *, ignore_length: bool, approximate: bool, marks: Sequence[Sequence[int]]
    ) -> None:
        self.path, self._head, self._approximate = path, head, approximate
        self._first: list[tuple[Any, Any]] | None = None
        self._options = {"ignore_length": "1"} if ignore_length else {}
        self._container: Any = None
        self._end, self._unwanted, self.marks = math.inf, 0, marks
        # A file with marks is a bare stream, and AAC's frame header has layer 0.
        self._format = "" if not marks else "aac" if head[0] == 0xFF and head[1] & 0xF6 == 0xF0 else "mp3"
        self._open()
        try:
            self._describe()
        except BaseException:
            self.close()
            raise

    def _open(self, byte: int = 0) -> None:
        self.close()
        self._first, self._unwanted = None, 0
        # Probing would take longer than decoding a second of audio, and a file with marks is known.
        options = self._options | ({"skip_initial_bytes": str(byte), "probesize": "32"} if self.marks else {})
        self._container = open_container(self.path, self._head, self._format if self.marks else None, options)

    def _describe(self) -> None:
        container = self._container
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise unreadable(self.path, "it holds no audio stream")
        stream = container.streams.audio[0]
        self._format = container.format.name.split(",")[0]
        try:  # a header can be wrong, as with HE-AAC, so the first frame decides
            decoded = ([(packet, frame) for frame in packet.decode()] for packet in container.demux(stream))
            self._first = next(filter(None, decoded), None)
        except av.FFmpegError as error:
            raise unreadable(self.path, f"its audio data is damaged ({error.strerror})") from None
        first = self._first[0][1] if self._first else None
        self.sample_rate = first.sample_rate if first else stream.sample_rate
        self.channels = first.layout.nb_channels if first else stream.channels
        if not self.sample_rate or not self.channels:
            raise unreadable(self.path, "it holds no audio frames")
        self._frame_samples: int = stream.codec_context.frame_size or (first.samples if first else 1)
        self._origin: Any = first.pts if first else None
        self.seekable = (self._format == "mp3" or self._approximate) and self._origin is not None
        seconds = stated_seconds(container, stream)
        guessed = self._format in ("aac", "wav", "amr", "asf")
        self.claimed = None if guessed or not seconds else round(seconds * self.sample_rate)
        if self._format == "mp3":
            with open(self.path, "rb") as file:
                self._end = headers.mp3_end(file)
            # FFmpeg falls back on a guess from the bit rate when tags make the file larger than its header says.
            counted = (headers.mp3_frames(self._head) or 0) * self._frame_samples
            self.claimed = min(counted, self.claimed or counted) or None

    def blocks(self, start: int, stop: int | None = None) -> Iterator[tuple[int, Samples]]:
        position = 0
        # AAC fills its last frame with silence, and the container says where the audio really ends.
        # So does an MP3, whose header is not seen when it is entered at a mark.
        end = self.claimed if self._format == "mov" else self.marks[-1][0] if self.marks else None
        for position, block in self._gathered(start, stop):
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

    def _gathered(self, start: int, stop: int | None) -> Iterator[tuple[int, Samples]]:
        """Frames are gathered inside FFmpeg, since converting each small one would cost more than decoding it."""
        position, gathered = self._rewind(start), av.AudioFifo()
        whole, marks, mark_at = position == 0, [], 0
        votes, passed = Counter[int](), 0
        for packet, frame in self._frames():
            if position is None:
                # Single timestamps can be wrong, as around Vorbis's short blocks, so the run-up's frames vote.
                at = round((frame.pts - self._origin) * frame.time_base * self.sample_rate)
                votes[at - passed] += 1
                if at + _AAC_FRAME + frame.samples < start:
                    passed += frame.samples
                    continue
                position = votes.most_common(1)[0][0] + passed
            if whole and self._format in _BARE_STREAMS and position + gathered.samples >= mark_at + _MARK_STEP:
                marks.append((mark_at := position + gathered.samples, packet.pos))
            frame.pts = None
            try:
                gathered.write(frame)
            except ValueError:
                raise unreadable(self.path, "its sample rate or channel count changes midway") from None
            count = gathered.samples
            if count >= _BLOCK or (stop is not None and position + count - frame.samples < stop <= position + count):
                yield position, to_samples(gathered.read())
                position += count
        if position is None:  # the span starts past the last frame, so only a full pass finds the end
            yield from self._gathered(0, stop)
            return
        if count := gathered.samples:
            yield position, to_samples(gathered.read())
        if marks:
            self.marks = [*marks, (position + count, 0)]

    def _rewind(self, start: int) -> int | None:
        """Go to before ``start``. Returns the position, or None if only timestamps can tell it."""
        # A decoder needs a run-up. An MP3 frame borrows up to 511 bytes, a long time at the lowest bit rates.
        early = start - round(self.sample_rate * (0.25 if self.sample_rate >= 32000 else 2.0))
        if (mark := bisect.bisect(self.marks[:-1], early, key=lambda x: x[0])) > 0:
            position, byte = self.marks[mark - 1]
            self._open(byte)
            self._unwanted = (min(early, self.marks[-1][0]) - position) // self._frame_samples
            return position + self._unwanted * self._frame_samples
        if self.seekable and not self.marks and early > self.sample_rate:
            stream = self._container.streams.audio[0]
            with contextlib.suppress(av.FFmpegError):
                self._container.seek(self._origin + int(early / self.sample_rate / stream.time_base), stream=stream)
                self._first = None
                return None
        elif self._first:
            return 0
        self._open()
        return 0

    def _frames(self) -> Iterator[tuple[Any, Any]]:
        """Each frame with its packet, beginning with those that ``_describe`` has already decoded."""
        first, self._first = self._first or [], None
        yield from first
        failure: av.FFmpegError | None = None
        try:
            for packet in self._container.demux(self._container.streams.audio[0]):
                if packet.size and (packet.pos or 0) >= self._end:
                    continue
                if self._unwanted:  # between the mark and the run-up
                    self._unwanted -= 1
                    continue
                if failure and packet.size:
                    raise failure
                try:
                    frames = packet.decode()
                except av.InvalidDataError as error:
                    # Forgiven at the tag between two MP3s that were joined, and in an MP3's last packet.
                    failure = None if self._format == "mp3" and bytes(packet).startswith((b"ID3", b"TAG")) else error
                    continue
                except av.EOFError:  # a file so short that ``_describe`` drained it
                    break
                for frame in frames:
                    yield packet, frame
        except av.FFmpegError as error:
            raise unreadable(self.path, f"its audio data is damaged ({error.strerror})") from None
        if failure and self._format != "mp3":
            raise truncated(self.path, "its last frame is incomplete")

    def close(self) -> None:
        if self._container is not None:
            self._container.close()
            self._container = None
