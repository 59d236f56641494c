"""Decoding a file's default audio stream from any position."""

import bisect
import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import av
import numpy as np

from preprocess.audio import headers
from preprocess.audio.decoder import Decoder
from preprocess.audio.encoded import Encoded
from preprocess.audio.ffmpeg.container import default_track, open_container, shared_start, stated_seconds, to_samples
from preprocess.audio.ffmpeg.mp3_span import between_marks
from preprocess.audio.ffmpeg.timeline import TIMED_FORMATS, TOLERANCE, Decoded, SkippedBytes, Timeline
from preprocess.dsp.types import Samples
from preprocess.io.errors import truncated, unreadable

_BLOCK = 1 << 19  # samples gathered before they are converted and handed on
_CODEC_SLACK = 0.1  # seconds by which encoder delay and padding may make a header overstate the length
_MP3_SLACK = 1105 + 2 * 576  # the same in samples, which is more at low rates; FFmpeg 7 counts them in the length
_AAC_FRAME = 2048
_BARE_STREAMS = ("mp3", "aac")  # frames end to end with no index, which can be entered at any frame
_MARK_STEP = 1 << 18  # samples between marks


class FfmpegDecoder(Decoder):
    exact = False

    def __init__(
        self, encoded: Encoded, head: bytes, *, ignore_length: bool, approximate: bool, marks: Sequence[Sequence[int]]
    ) -> None:
        self.path, self._encoded, self._head, self._approximate = encoded.name, encoded, head, approximate
        self._first: list[Decoded] | None = None
        self._last_packet: Any = None
        self._options = {"ignore_length": "1"} if ignore_length else {}
        self._container: Any = None
        self._end = math.inf  # the byte at which an MP3's closing tags begin
        self._unwanted = 0  # packets between a mark and the run-up
        self.marks = marks
        self._format = ""
        if self._has_entry_points:  # only a bare stream has, and AAC's frame header has layer 0
            self._format = "aac" if head[0] == 0xFF and head[1] & 0xF6 == 0xF0 else "mp3"
        self._open()
        try:
            self._describe()
        except BaseException:
            self.close()
            raise

    @property
    def _has_entry_points(self) -> bool:
        return len(self.marks) > 1

    def _open(self, byte: int = 0) -> None:
        self.close()
        self._first, self._unwanted = None, 0
        if self._has_entry_points:  # probing would take longer than decoding a second of audio, and the file is known
            options = self._options | {"skip_initial_bytes": str(byte), "probesize": "32"}
            self._container = open_container(self._encoded, self._head, self._format, options)
        else:
            self._container = open_container(self._encoded, self._head, None, self._options)

    def _describe(self) -> None:
        container = self._container
        track = default_track(container)
        if track is None:
            raise unreadable(self.path, "it holds no audio stream")
        self.track, self.tracks = track, len(container.streams.audio)
        stream = container.streams.audio[track]
        self._format = container.format.name.split(",")[0]
        try:  # a header can be wrong, as with HE-AAC, so the first frame decides
            self._first, self._priming = _first_frames(container, stream)
        except av.FFmpegError as error:
            raise unreadable(self.path, f"its audio data is damaged ({error.strerror})") from None
        self._last_packet, first, _ = self._first[0] if self._first else Decoded(None, None)
        self.sample_rate = first.sample_rate if first else stream.codec_context.sample_rate
        self.channels = first.layout.nb_channels if first else stream.codec_context.channels
        if not self.sample_rate or not self.channels:
            raise unreadable(self.path, "it holds no audio frames")
        first_samples = first.samples if first else 1
        self._frame_samples: int = stream.codec_context.frame_size or first_samples
        stamped = first is not None and first.pts is not None
        self.seekable = (self._format == "mp3" or self._approximate) and stamped
        seconds = stated_seconds(container, stream)
        self._zero = float(first.pts * stream.time_base) if first and stamped else 0.0
        start = shared_start(container) if stamped and self._format in TIMED_FORMATS else None
        if start is not None and self._zero - start > TOLERANCE:  # the picture or another track begins earlier
            self._zero = start
            seconds = seconds and seconds + float((stream.start_time or 0) * stream.time_base) - start
        elif self._format in TIMED_FORMATS and self._zero < -TOLERANCE and (container.start_time or 0) >= 0:
            self._zero = 0.0  # a cut that was not encoded again begins with a run-up, which no player plays
        self._timeline = Timeline(self.path, self._format, self.sample_rate, self._zero, float(stream.time_base))
        self.gaps = self._timeline.gaps
        guessed = self._format in ("aac", "wav", "amr", "asf") or headers.flac_has_dummy_length(self._head)
        self.claimed = None if guessed or not seconds else round(seconds * self.sample_rate)
        if self._format == "mp3":
            self._end = headers.mp3_end(self._encoded.file)
            # FFmpeg falls back on a guess from the bit rate when tags make the file larger than its header says.
            counted = (headers.mp3_frames(self._head) or 0) * self._frame_samples
            self.claimed = min(counted, self.claimed or counted) or None

    def blocks(self, start: int, stop: int | None = None) -> Iterator[tuple[int, Samples]]:
        if self._format == "mp3" and self._has_entry_points and stop is not None:
            early = self._with_run_up(start)
            span = between_marks(self._encoded.file, self.marks, early, start, stop, self._frame_samples)
            if span is not None:
                yield start, span
                for position, block in self._to_the_end(stop, None):  # for a caller that goes on to the next span
                    if position + block.shape[1] > stop:
                        yield max(position, stop), block[:, max(stop - position, 0) :]
                return
        yield from self._to_the_end(start, stop)

    def _to_the_end(self, start: int, stop: int | None) -> Iterator[tuple[int, Samples]]:
        position = 0
        end = self._true_end()
        for position, block in self._gathered(start, stop):
            if end is not None and end < position + block.shape[1] <= end + _AAC_FRAME:
                if position >= end:
                    continue
                block = block[:, : end - position]
            yield position, block
            position += block.shape[1]
        rate = self.sample_rate
        slack = max(_CODEC_SLACK * rate, _MP3_SLACK if self._format == "mp3" else 0)
        slack += self._priming * rate
        if self.claimed is not None and max(position, self._held_until()) < self.claimed - slack:
            cause = f"its header promises {self.claimed / rate:.2f} s, and only {position / rate:.2f} s decode"
            # An Ogg file's length is read off its last page, so what is missing is in the middle.
            raise (unreadable if self._format == "ogg" else truncated)(self.path, cause)

    def _true_end(self) -> int | None:
        """AAC fills its last frame with silence, and the container says where the audio really ends. So does an MP3,
        whose header is not seen when it is entered at a mark."""
        if self._format == "mov":
            return self.claimed
        return self.marks[-1][0] if self._has_entry_points else None

    def _held_until(self) -> int:
        """Where the last packet ends. An MP4's lasts through a dropout at the end, and a CAF's may count as full."""
        last = self._last_packet
        if self._format not in ("mov", "caf") or last is None or last.pts is None:
            return 0
        return round((float((last.pts + (last.duration or 0)) * last.time_base) - self._zero) * self.sample_rate)

    def _gathered(self, start: int, stop: int | None) -> Iterator[tuple[int, Samples]]:
        """Frames are gathered inside FFmpeg, since converting each small one would cost more than decoding it."""
        position = self._rewind(start)
        whole = position == 0
        frames = self._frames()
        gathered = av.AudioFifo()
        marks = []
        mark_at = 0
        if position is None:
            reached = self._run_up(frames, start)
            if reached is None:  # past the last frame; a full pass finds the end
                yield from self._gathered(0, stop)
                return
            position, first = reached
            frames = chain([first], frames)
        for silence, (packet, frame, _) in self._timeline.place(frames, position):
            count = gathered.samples
            if silence and count:
                yield position, to_samples(gathered.read())
                position += count
            while silence:
                count = min(silence, _BLOCK)
                yield position, np.zeros((self.channels, count), np.float32)
                position += count
                silence -= count
            if whole and self._format in _BARE_STREAMS and position + gathered.samples >= mark_at + _MARK_STEP:
                mark_at = position + gathered.samples
                marks.append((mark_at, packet.pos))
            frame.pts = None
            try:
                gathered.write(frame)
            except ValueError:
                raise unreadable(self.path, "its sample rate or channel count changes midway") from None
            count = gathered.samples
            reaches_stop = stop is not None and position + count - frame.samples < stop <= position + count
            if count >= _BLOCK or reaches_stop:
                yield position, to_samples(gathered.read())
                position += count
        if count := gathered.samples:
            yield position, to_samples(gathered.read())
        if marks or (whole and self._timeline.begins_anew):
            self.marks = [*marks, (position + count, 0)]

    def _run_up(self, frames: Iterator[Decoded], start: int) -> tuple[int, Decoded] | None:
        """After a seek, the first frame that is needed for ``start``, and its position.

        Single timestamps can be wrong, as around Vorbis's short blocks, so the frames since the last gap vote.
        """
        votes, passed = Counter[int](), 0
        for decoded in frames:
            if decoded.frame.pts is not None:
                at = self._timeline.sample_of(decoded.frame)
                if votes and abs(at - passed - votes.most_common(1)[0][0]) > TOLERANCE * self.sample_rate:
                    votes.clear()
                votes[at - passed] += 1
                if at + _AAC_FRAME + decoded.frame.samples >= start:
                    position = votes.most_common(1)[0][0] + passed
                    # A span that starts within a gap starts with the rest of its silence.
                    return min(position, start) if self._format in TIMED_FORMATS else position, decoded
            passed += decoded.frame.samples
        return None

    def _with_run_up(self, start: int) -> int:
        """An MP3 frame borrows up to 511 bytes from those before it, a long time at the lowest bit rates."""
        return start - round(self.sample_rate * (0.25 if self.sample_rate >= 32000 else 2.0))

    def _rewind(self, start: int) -> int | None:
        """Go to before ``start``. Returns the position, or None if only timestamps can tell it."""
        early = self._with_run_up(start)
        mark = bisect.bisect(self.marks[:-1], early, key=lambda x: x[0])
        if mark > 0:
            position, byte = self.marks[mark - 1]
            self._open(byte)
            self._unwanted = (min(early, self.marks[-1][0]) - position) // self._frame_samples
            return position + self._unwanted * self._frame_samples
        if self.seekable and not self.marks and early > self.sample_rate:
            stream = self._container.streams.audio[self.track]
            with contextlib.suppress(av.FFmpegError):
                self._container.seek(int((self._zero + early / self.sample_rate) / stream.time_base), stream=stream)
                self._first = None
                return None
        elif self._first:
            return 0
        self._open()
        return 0

    def _frames(self) -> Iterator[Decoded]:
        """Each frame with its packet, beginning with those that ``_describe`` has already decoded."""
        first = self._first or []
        self._first = None
        yield from first
        failure: av.FFmpegError | None = None
        stream = self._container.streams.audio[self.track]
        skipped = SkippedBytes(self._format)
        try:
            for packet in self._container.demux():
                heard = packet.stream.index == stream.index
                skipped.note(packet, heard=heard)
                is_tag = packet.size and (packet.pos or 0) >= self._end
                if not heard or is_tag:
                    continue
                if self._unwanted:
                    self._unwanted -= 1
                    continue
                if failure and packet.size:
                    raise failure
                try:
                    frames = packet.decode()
                except av.InvalidDataError as error:
                    failure = None if self._is_no_sound(packet) else error  # it is forgiven in an MP3's last packet
                    continue
                except av.EOFError:  # a file so short that ``_describe`` drained it
                    break
                for frame in frames:
                    self._last_packet = packet
                    yield Decoded(packet, frame, skipped.recently)
        except av.FFmpegError as error:
            raise unreadable(self.path, f"its audio data is damaged ({error.strerror})") from None
        if failure and self._format != "mp3":
            raise truncated(self.path, "its last frame is incomplete")

    def _is_no_sound(self, packet: Any) -> bool:
        """The tag between two MP3s that were joined, or the byte that makes the size of a WAV's data even."""
        if self._format == "mp3":
            return bytes(packet).startswith((b"ID3", b"TAG"))
        return self._format == "wav" and packet.size == 1

    def close(self) -> None:
        if self._container is not None:
            self._container.close()
            self._container = None


def _first_frames(container: Any, stream: Any) -> tuple[list[Decoded] | None, float]:
    """Those of the first packet that gives any, and the seconds of priming that the decoder dropped before them.

    The stated length may count that priming, as with Apple's iTunSMPB tag and Opus's pre-skip. It never counts the
    packets that an edit list discards.
    """
    start = None
    for packet in container.demux(stream):
        if start is None and not packet.is_discard:
            start = packet.pts
        if frames := packet.decode():
            dropped = 0 if start is None or frames[0].pts is None else max(frames[0].pts - start, 0)
            return [Decoded(packet, frame) for frame in frames], float(dropped * stream.time_base)
    return None, 0.0
