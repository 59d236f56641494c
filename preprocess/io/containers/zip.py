"""Members of zip files, stored or deflated."""

import io
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

from preprocess.errors import ClipError
from preprocess.io.member import Entry, Member
from preprocess.io.window import open_window, size_of
from preprocess.util.hashing import hash_blocks

MAX_UNPACKED = 4 << 30  # bytes of a deflated member, which is unpacked whole each time that it is opened
_IN_MEMORY = 64 << 20  # a larger one is unpacked into a nameless temporary file
_READ_WHOLE = 4 << 20  # a stored member up to this size is checked whenever it is opened, a larger one when hashed
_BLOCK = 1 << 20
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its magic, and the sizes of the name and the extra field that follow it
_LOCAL_MAGIC = b"PK\x03\x04"
_ENCRYPTED, _UTF8 = 0x1, 0x800


class ZipMember(Member):
    """The cached index stands in for an open ``ZipFile``, which takes 0.17 s and 16 MB more for 30,000 members, in
    each process and again whenever a shuffled dataset returns to the archive."""

    def entries(self, file: BinaryIO) -> Iterator[Entry]:
        try:
            with zipfile.ZipFile(file) as archive:
                listed = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error):
            file.seek(0)
            if file.read(4) != _LOCAL_MAGIC:
                raise ClipError("unreadable", f"{self.container} is no zip file. Copy or download it again.") from None
            remedy = "Copy or download it again, or save its whole members with 'zip -FF'."
            raise ClipError("truncated", f"{self.container} is cut short, or its end is damaged. {remedy}") from None
        for info in listed:
            packing = info.compress_type, info.flag_bits, info.CRC, info.compress_size
            yield Entry(_name(info).replace("\\", "/"), info.header_offset, info.file_size, packing)

    def open_entry(self, file: BinaryIO, entry: Entry) -> BinaryIO:
        info = self._go_to_data(file, entry)
        if info.compress_type == zipfile.ZIP_STORED and entry.size > _READ_WHOLE:
            # zipfile seeks by reading, which takes 55 ms for a crop of a 100 MB song where a window takes 0.2 ms.
            return open_window(file, file.tell(), entry.size)
        unpacked = io.BytesIO() if entry.size <= _IN_MEMORY else tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with file:
                unpacked.writelines(self._blocks(file, info))
        except BaseException:
            unpacked.close()
            raise
        unpacked.seek(0)
        return unpacked

    def content_hash(self, tick: Callable[[], None] | None = None) -> str:
        file, entry = self._open_container()
        with file:
            return hash_blocks(self._blocks(file, self._go_to_data(file, entry)), tick)

    def _go_to_data(self, file: BinaryIO, entry: Entry) -> zipfile.ZipInfo:
        """Moves ``file`` to the member's packed bytes, if what is claimed of them can be true."""
        info = zipfile.ZipInfo(self.name)
        info.compress_type, info.flag_bits, info.CRC, info.compress_size = entry.detail
        info.file_size = entry.size
        is_stored = info.compress_type == zipfile.ZIP_STORED
        if info.flag_bits & _ENCRYPTED:
            raise self._unsupported("is encrypted")
        if not is_stored and info.compress_type != zipfile.ZIP_DEFLATED:
            raise self._unsupported(f"is compressed with zip's method {info.compress_type}, and only deflate is read")
        if not is_stored and entry.size > MAX_UNPACKED:
            raise self._unsupported(f"claims {entry.size:,} bytes, and the limit for deflate is {MAX_UNPACKED:,}")
        end = size_of(file)
        if not 0 <= entry.position <= end - _LOCAL_HEADER.size:
            raise self._damaged("it is said to lie outside the zip file")
        file.seek(entry.position)
        magic, name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        start = file.seek(name_size + extra_size, io.SEEK_CUR)
        has_wrong_size = start + info.compress_size > end or (is_stored and info.compress_size != entry.size)
        if magic != _LOCAL_MAGIC or has_wrong_size:
            raise self._damaged("its header or its size is wrong")
        return info

    def _blocks(self, file: BinaryIO, info: zipfile.ZipInfo) -> Iterator[bytes]:
        try:
            with zipfile.ZipExtFile(file, "r", info) as member:
                size = 0
                while block := member.read(_BLOCK):
                    size += len(block)
                    yield block
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise self._damaged("it cannot be decompressed, or its checksum is wrong") from None
        if size != info.file_size:
            raise self._damaged("its size is not what the zip file states")

    def _damaged(self, cause: str) -> ClipError:
        return ClipError("unreadable", f"{self.source} is damaged: {cause}. Copy or download the zip file again.")

    def _unsupported(self, cause: str) -> ClipError:
        return ClipError("unsupported_source", f"{self.source} {cause}. Unpack it, or pack it again with 'zip -0'.")


def _name(info: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 without saying so."""
    try:
        return info.filename if info.flag_bits & _UTF8 else info.orig_filename.encode("cp437").decode()
    except UnicodeDecodeError:
        return info.orig_filename


KINDS = {".zip": ZipMember}
