"""Placing decoded frames at the times that a player shows, where those are not simply end to end."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from preprocess.io.errors import MAX_GAP_HOURS, unreadable

TIMED_FORMATS = ("mov", "matroska", "ogg", "asf")  # in the others, timestamps are counted from the frames
TOLERANCE = 0.04  # seconds by which timestamps are rounded or jitter without any sound being absent
_CONFIRMING_SECONDS = 0.5  # of frames that must agree on a jump, since single timestamps can be wrong
_LONGEST_OVERLAP = 1.0  # seconds; timestamps that go back further have begun anew, as in files that were joined
_FRAMING_BYTES = 300  # the most that the header of an Ogg page or a Matroska block takes


class Decoded(NamedTuple):
    packet: Any
    frame: Any
    after_damage: bool = False  # the demuxer passed over bytes shortly before it


class Timeline:
    """``zero`` is the timestamp, in seconds, of sample 0."""

    def __init__(self, path: str, container_format: str, rate: int, zero: float, time_base: float) -> None:
        self._path, self._format, self._rate = path, container_format, rate
        self._zero, self._time_base = zero, time_base
        # Position -> samples of silence that were put in there, or 0 where sound that overlapped was left out.
        self.gaps: dict[int, int] = {}
        self.begins_anew = False  # then a timestamp no longer names one place in the file

    def sample_of(self, frame: Any) -> int:
        return round((int(frame.pts) * self._time_base - self._zero) * self._rate)

    def place(self, frames: Iterator[Decoded], position: int) -> Iterator[tuple[int, Decoded]]:
        """Each frame that is heard, with the samples of silence before it. The first is due at ``position``."""
        if self._format not in TIMED_FORMATS:
            yield from ((0, decoded) for decoded in frames)
            return
        ahead: deque[Decoded] = deque()
        restarted = filled = 0
        while decoded := ahead.popleft() if ahead else next(frames, None):
            if position == 0 and self._is_before_the_start(decoded.frame):
                self.gaps.setdefault(0, 0)
                continue
            jump = self._jump(decoded, ahead, frames, position - restarted)
            if jump < 0 and (self._format == "ogg" or -jump > _LONGEST_OVERLAP * self._rate):
                self.begins_anew = True
                restarted -= jump
                jump = 0
            elif jump < 0:
                self.gaps.setdefault(position, 0)
                continue
            elif jump > 0:
                filled += jump
                self._require_plausible(decoded, position, filled)
                self.gaps[position] = jump
            yield jump, decoded
            position += jump + decoded.frame.samples

    def _is_before_the_start(self, frame: Any) -> bool:
        return frame.pts is not None and self.sample_of(frame) + frame.samples // 2 < 0

    def _jump(self, decoded: Decoded, ahead: deque[Decoded], frames: Iterator[Decoded], due: int) -> int:
        """Samples by which this frame and those after it are all late, or if negative early. Reads into ``ahead``."""
        tolerance = TOLERANCE * self._rate
        if decoded.frame.pts is None or abs(self.sample_of(decoded.frame) - due) <= tolerance:
            return 0
        wanted = _CONFIRMING_SECONDS * self._rate - sum(x.frame.samples for x in ahead)
        while wanted > 0 and (following := next(frames, None)):
            ahead.append(following)
            wanted -= following.frame.samples
        errors = []
        for _, frame, _ in (decoded, *ahead):
            if frame.pts is not None:
                errors.append(self.sample_of(frame) - due)
            due += frame.samples
        if min(errors) > tolerance:
            return min(errors)
        return max(errors) if max(errors) < -tolerance else 0

    def _require_plausible(self, decoded: Decoded, position: int, filled: int) -> None:
        if decoded.after_damage:
            raise unreadable(self._path, f"its audio data is damaged near {position / self._rate:.2f} s")
        if filled > MAX_GAP_HOURS * 3600 * self._rate:
            raise unreadable(self._path, f"the gaps in its timestamps come to over {MAX_GAP_HOURS} hours, the limit")


class SkippedBytes:
    """Tells damage from a dropout. The Ogg and Matroska demuxers pass over damage without an error, which leaves the
    same jump in the timestamps, but also bytes that belong to no packet."""

    def __init__(self, container_format: str) -> None:
        self._format = container_format
        self._start = self._bytes = self._largest = 0  # of the page or block that is being read, and its packets
        self._skipped = False
        self._recent: deque[bool] = deque(maxlen=3)  # in Ogg, the jump shows a page after the damage

    def note(self, packet: Any, *, heard: bool) -> None:
        """Every packet of every stream, in order. ``heard`` says that it is of the stream being decoded."""
        if self._format not in ("ogg", "matroska") or (start := packet.pos) is None:
            return
        if self._format == "ogg":  # a packet may lie across two pages
            self._largest = max(self._largest, packet.size)
        if start > self._start:
            unexplained = start - self._start - self._bytes
            self._skipped |= self._start > 0 and unexplained > _FRAMING_BYTES + self._largest
            self._start, self._bytes = start, 0
            if heard:
                self._recent.append(self._skipped)
                self._skipped = False
        self._bytes += packet.size

    @property
    def recently(self) -> bool:
        return any(self._recent)
