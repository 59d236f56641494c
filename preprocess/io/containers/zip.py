"""Members of zip files, stored or deflated."""

import io
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from preprocess.errors import ClipError
from preprocess.io.member import Entry, Member
from preprocess.io.window import open_window, size_of
from preprocess.util.hashing import hash_blocks

MAX_UNPACKED = 4 << 30  # bytes of a deflated member, which is unpacked whole each time that it is opened
_IN_MEMORY = 64 << 20  # a larger one is unpacked into a nameless temporary file
_READ_WHOLE = 4 << 20  # a stored member up to this size is checked whenever it is opened, a larger one when hashed
_BLOCK = 1 << 20
_LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_LOCAL_MAGIC, _SIZES_MAGIC = b"PK\x03\x04", b"PK\x07\x08"
_ENCRYPTED, _SIZES_FOLLOW, _UTF8 = 0x1, 0x8, 0x800


class _Packing(NamedTuple):
    method: int
    flags: int
    crc: int
    size: int  # as packed


class ZipMember(Member):
    def entries(self, file: BinaryIO) -> Iterator[Entry]:
        try:
            with zipfile.ZipFile(file) as archive:
                listed = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error):
            yield from _entries_without_directory(file)
            file.seek(0)
            if file.read(4) != _LOCAL_MAGIC:
                raise ClipError("unreadable", f"{self.container} is no zip file. Copy or download it again.") from None
            raise ClipError("truncated", f"{self.container} is cut short. Copy or download it again.") from None
        for info in listed:
            name = info.filename if info.flag_bits & _UTF8 else _name(info.orig_filename.encode("cp437"))
            packing = _Packing(info.compress_type, info.flag_bits, info.CRC, info.compress_size)
            yield Entry(name.replace("\\", "/"), info.header_offset, info.file_size, packing)

    def _open_container(self) -> tuple[BinaryIO, Entry]:
        file, entry = super()._open_container()
        return file, entry._replace(detail=_Packing(*entry.detail))  # an index from the cache holds a plain list

    def open_entry(self, file: BinaryIO, entry: Entry) -> BinaryIO:
        start = self._start(file, entry)
        if entry.detail.method == zipfile.ZIP_STORED and entry.size > _READ_WHOLE:
            return open_window(file, start, entry.size)
        unpacked = io.BytesIO() if entry.size <= _IN_MEMORY else tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with file:
                unpacked.writelines(self._blocks(file, start, entry))
        except BaseException:
            unpacked.close()
            raise
        unpacked.seek(0)
        return unpacked

    def content_hash(self, tick: Callable[[], None] | None = None) -> str:
        file, entry = self._open_container()
        with file:
            return hash_blocks(self._blocks(file, self._start(file, entry), entry), tick)

    def _start(self, file: BinaryIO, entry: Entry) -> int:
        """Where the member's packed bytes begin, if what is claimed of them can be true."""
        packing, end = entry.detail, size_of(file)
        stored = packing.method == zipfile.ZIP_STORED
        if packing.flags & _ENCRYPTED:
            raise self._unsupported("is encrypted")
        if not stored and packing.method != zipfile.ZIP_DEFLATED:
            raise self._unsupported(f"is compressed with zip's method {packing.method}, and only deflate is read")
        if not stored and entry.size > MAX_UNPACKED:
            raise self._unsupported(f"claims {entry.size:,} bytes, and the limit for deflate is {MAX_UNPACKED:,}")
        if not 0 <= entry.position <= end - _LOCAL_HEADER.size:
            raise self._damaged("it is said to lie outside the zip file")
        file.seek(entry.position)
        magic, *_, name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        start: int = entry.position + _LOCAL_HEADER.size + name_size + extra_size
        if magic != _LOCAL_MAGIC or start + packing.size > end or (stored and packing.size != entry.size):
            raise self._damaged("its header or its size is wrong")
        return start

    def _blocks(self, file: BinaryIO, start: int, entry: Entry) -> Iterator[bytes]:
        """The member's bytes, and never more than it claims."""
        blocks = _read(file, start, entry.detail.size)
        size = crc = 0
        try:
            for block in blocks if entry.detail.method == zipfile.ZIP_STORED else _inflate(blocks):
                size, crc = size + len(block), zlib.crc32(block, crc)
                if size > entry.size:
                    break
                yield block
        except zlib.error:
            raise self._damaged("it cannot be decompressed") from None
        if (size, crc) != (entry.size, entry.detail.crc):
            raise self._damaged("its size or checksum is not what the zip file states")

    def _damaged(self, cause: str) -> ClipError:
        return ClipError("unreadable", f"{self.source} is damaged: {cause}. Copy or download the zip file again.")

    def _unsupported(self, cause: str) -> ClipError:
        return ClipError("unsupported_source", f"{self.source} {cause}. Unpack it, or pack it again with 'zip -0'.")


def _read(file: BinaryIO, start: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    for done in range(0, size, _BLOCK):
        yield file.read(min(_BLOCK, size - done))


def _inflate(blocks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for packed in blocks:
        while not inflater.eof and (block := inflater.decompress(packed, _BLOCK)):
            yield block
            packed = inflater.unconsumed_tail


def _name(raw: bytes) -> str:
    """Many programs write UTF-8 without saying so."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp437")


def _entries_without_directory(file: BinaryIO) -> Iterator[Entry]:
    """The whole members of a file that has lost its end, by the header that comes before each."""
    end, position = size_of(file), 0
    while position + _LOCAL_HEADER.size <= end:
        file.seek(position)
        header = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        magic, flags, method, crc, packed_size, size, name_size, extra_size = header
        if magic != _LOCAL_MAGIC:
            return
        name, large_sizes = _name(file.read(name_size)), _large_sizes(file.read(extra_size))
        start = position + _LOCAL_HEADER.size + name_size + extra_size
        size, packed_size = large_sizes or (size, packed_size)
        following = start + packed_size
        if flags & _SIZES_FOLLOW:
            layout = struct.Struct("<4xIQQ" if large_sizes else "<4xIII")
            if not (sizes := _sizes_after(file, start, layout)):
                return
            crc, packed_size, size = sizes
            following = start + packed_size + layout.size
        if following > end:
            return
        yield Entry(name.replace("\\", "/"), position, size, _Packing(method, flags, crc, packed_size))
        position = following


def _large_sizes(extra: bytes) -> tuple[int, ...] | None:
    """The size and the packed size in a header's zip64 field, if it has one."""
    at = 0
    while at + 20 <= len(extra):
        field, length = struct.unpack_from("<HH", extra, at)
        if field == 1:
            return struct.unpack_from("<QQ", extra, at + 4)
        at += 4 + length
    return None


def _sizes_after(file: BinaryIO, start: int, layout: struct.Struct) -> tuple[int, ...] | None:
    """The checksum, packed size and size that a streaming writer puts after the data, known by that distance."""
    step = 1 << 16
    for position in range(start, size_of(file), step):
        file.seek(position)
        data = file.read(step + layout.size)
        at = data.find(_SIZES_MAGIC)
        while 0 <= at <= len(data) - layout.size:
            sizes = layout.unpack_from(data, at)
            if sizes[1] == position + at - start:
                return sizes
            at = data.find(_SIZES_MAGIC, at + 1)
    return None


KINDS = {".zip": ZipMember}
