"""The few facts about a file that the decoders do not tell: its kind, and whether it ends where it should."""

import re
import struct
from typing import BinaryIO

from preprocess.io.window import size_of

_PCM_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b".snd", b"NIST_1A", b"fLaC", b"caff")
# Programs that write to a pipe cannot know the size. They state 0 or a large round number, which they may then lower
# to whole frames or pages.
_PLACEHOLDERS = (10**9, 2 * 10**9, 4 * 10**9, 1 << 30, 0x7F000000, 1 << 31, 1 << 32)
_ROUNDED_DOWN = 1 << 17  # bytes
_MISCOUNT = 64  # bytes; some writers count their own header as data
_LARGEST_OGG_PAGE = 65_307
_LARGEST_WAVPACK_BLOCK = 1 << 20


def first_bytes(file: BinaryIO) -> tuple[int, bytes]:
    """The position and first kilobyte of what follows any ID3 tags."""
    position = 0
    for _ in range(16):
        file.seek(position)
        head = file.read(1024)
        if not head.startswith(b"ID3") or len(head) < 10:
            break
        position += 10 + sum((byte & 0x7F) << (7 * i) for i, byte in enumerate(reversed(head[6:10])))
        if head[5] & 0x10:  # it has a footer
            position += 10
    return position, head


def is_lossless(head: bytes) -> bool:
    """Whether this is a container that libsndfile reads and seeks in exactly."""
    return head.startswith(_PCM_MAGIC) and not flac_has_dummy_length(head)


def flac_has_dummy_length(head: bytes) -> bool:
    """Between two pipes, the flac program passes on the size that a streamed WAV states."""
    if not head.startswith(b"fLaC"):
        return False
    stated = int.from_bytes(head[18:26])  # STREAMINFO's bits: 20 of rate, 3 of channels, 5 of depth, 36 of length
    channels = (stated >> 41 & 0x7) + 1
    sample_bytes = (stated >> 36 & 0x1F) // 8 + 1
    samples = stated & 0xF_FFFF_FFFF
    return _is_placeholder(samples * channels * sample_bytes)


def _is_placeholder(size: int) -> bool:
    return any(-_ROUNDED_DOWN <= size - placeholder <= _MISCOUNT for placeholder in _PLACEHOLDERS)


def missing_bytes(file: BinaryIO, head: bytes) -> int:
    """How many bytes of audio a WAV, AIFF, AU or SPHERE header promises beyond the end of the file."""
    size = size_of(file)
    start = stated = 0
    if head.startswith((b"RIFF", b"RIFX", b"RF64", b"FORM")):
        start, stated = _data_chunk(file, "<" if head.startswith((b"RIFF", b"RF64")) else ">", size)
        if head.startswith(b"RF64"):
            stated = _rf64_size(head)
    elif head.startswith(b".snd") and len(head) >= 12:
        start, stated = struct.unpack_from(">II", head, 4)
    elif head.startswith(b"NIST_1A") and b"embedded" not in head:
        fields = dict(re.findall(rb"(\w+) -\w+ (\d{1,18})", head))
        start, stated = 1024, int(fields.get(b"sample_count", 0))
        stated *= int(fields.get(b"channel_count", 1)) * int(fields.get(b"sample_n_bytes", 1))
    if stated == 0 or _is_placeholder(stated):
        return 0
    missing = start + stated - size
    return missing if missing > _MISCOUNT else 0


def _rf64_size(head: bytes) -> int:
    return int.from_bytes(head[28:36], "little")


def _data_chunk(file: BinaryIO, order: str, size: int) -> tuple[int, int]:
    position = 12
    for _ in range(1000):
        if position + 8 > size:
            break
        file.seek(position)
        name, length = struct.unpack(order + "4sI", file.read(8))
        if name in (b"data", b"SSND"):
            return position + 8, length
        position += 8 + length + length % 2
    return 0, 0


def wav_goes_on(file: BinaryIO, head: bytes) -> bool:
    """Whether audio follows the data that a WAV header states, as when a recorder stopped between updates of it."""
    if head.startswith(b"RF64"):
        return _rf64_size(head) == 0  # it was written to a pipe
    if not head.startswith(b"RIFF"):
        return False
    size = size_of(file)
    end = sum(_data_chunk(file, "<", size))
    if not end or size - end < 2048:
        return False
    file.seek(end)
    return not re.match(rb"\0?(?:[\w ]{4}|ID3|TAG)|\0+\Z", file.read(2048))


def mp3_frames(head: bytes) -> int | None:
    """The frame count in an MP3's Xing, Info or VBRI header. Without one, any stated length is a guess."""
    found = re.search(rb"(?:Xing|Info)...(.)(.{4})|VBRI.{10}(.{4})", head[:64], re.DOTALL)
    if not found:
        return None
    xing_flags, xing_frames, vbri_frames = found.groups()
    if vbri_frames:
        return int.from_bytes(vbri_frames)
    return int.from_bytes(xing_frames) if xing_flags[0] & 1 else None


def mp3_end(file: BinaryIO) -> int:
    """Where the tags and padding at the end of an MP3 begin."""
    end = size_of(file)
    for _ in range(64):
        file.seek(max(end - (1 << 16), 0))
        tail = file.read(min(end, 1 << 16))
        if tail[-128:].startswith(b"TAG"):
            end -= 128
        elif tail[-32:].startswith(b"APETAGEX"):
            header = 32 if tail[-9] & 0x80 else 0
            end -= header + int.from_bytes(tail[-20:-16], "little")
        elif tail.endswith(b"LYRICS200") and tail[-15:-9].isdigit():
            end -= int(tail[-15:-9]) + 15
        elif tail.endswith(bytes(4096)):
            end -= len(tail) - len(tail.rstrip(b"\0"))
        else:
            break
        end = max(end, 0)
    return end


def wavpack_is_cut(file: BinaryIO) -> bool:
    file.seek(max(size_of(file) - _LARGEST_WAVPACK_BLOCK, 0))
    last = file.read().rpartition(b"wvpk")[2]
    return len(last) < 4 or len(last) - 4 < int.from_bytes(last[:4], "little") <= _LARGEST_WAVPACK_BLOCK


def ogg_is_cut(file: BinaryIO) -> bool:
    """Whether an Ogg file ends within a page. (Some encoders never mark the last page, so that proves nothing.)"""
    file.seek(max(size_of(file) - _LARGEST_OGG_PAGE, 0))
    tail = file.read()
    start = tail.rfind(b"OggS\0")
    if start < 0 or start + 27 > len(tail):
        return start >= 0
    segments = tail[start + 26]
    return start + 27 + segments + sum(tail[start + 27 : start + 27 + segments]) > len(tail)
