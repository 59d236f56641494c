"""Members of uncompressed tar files."""

import contextlib
import tarfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from preprocess.errors import ClipError
from preprocess.io.member import FOLDER, Entry, Member, plain_name
from preprocess.io.window import size_of

_LONGEST_HEADER = 1 << 20  # bytes, of one that gives the next member a long name or a large size
_UNREADABLE = tarfile.TarError, ValueError, IndexError, RecursionError  # what tarfile raises on a damaged header
_LABEL = b"V"  # the kind of header that names the archive itself
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


class TarMember(Member):
    def entries(self, file: BinaryIO) -> Iterator[Entry]:
        cut = ClipError("truncated", f"{self.container} is cut short. Copy or download it again.")
        damage = ClipError("unreadable", f"{self.container} is damaged, or no tar file. Copy or download it again.")
        no_file = ClipError("unsupported_source", "It is a folder, link or sparse file. Pack the audio file itself.")
        first = file.read(tarfile.BLOCKSIZE)
        is_tar = _is_header(first)
        if not is_tar:
            self._refuse_compressed(first)
        found: dict[str, Entry] = {}
        held: list[Entry] = []  # the last member, until it is known that zeros have not replaced its end
        end = size_of(file)
        reached = 0  # the byte after the last member
        damaged = False
        for member, following in _members(file, end):
            if not _is_padding(file, reached, member.offset):
                damaged = True
                held = [_unless_zeroed(file, entry, reached, damage) for entry in held]
            yield from held
            held.clear()
            reached = following
            if member.type == _LABEL:
                continue
            entry = Entry(member.name, member.offset_data, member.size)
            if _is_cut(member, end):
                entry = Entry(member.name, member.offset_data, 0, problem=cut)
            elif member.islnk() and plain_name(member.linkname) in found:  # a file that has two names is stored once
                entry = found[plain_name(member.linkname)]._replace(name=member.name)
            elif not member.isreg() or member.issparse():
                entry = Entry(member.name, member.offset_data, 0, FOLDER if member.isdir() else None, no_file)
            found[plain_name(member.name)] = entry
            held = [entry]
        if not _is_padding(file, reached, end):
            damaged = True
            held = [_unless_zeroed(file, entry, reached, damage) for entry in held]
        yield from held
        if reached + tarfile.BLOCKSIZE > end or (is_tar and _holds_data(file, end - tarfile.BLOCKSIZE, end)):
            raise cut
        if damaged:
            raise damage

    def _refuse_compressed(self, first_bytes: bytes) -> None:
        for magic, program in _COMPRESSIONS.items():
            if first_bytes.startswith(magic):
                raise ClipError(
                    "unsupported_source",
                    f"{self.container} is compressed as a whole, so one member cannot be read without all before it. "
                    f"Decompress it with '{program} -d', and use the .tar file.",
                )


def _members(file: BinaryIO, end: int) -> Iterator[tuple[tarfile.TarInfo, int]]:
    """Each member, and where the next should start. It goes on after a header that is damaged or claims too much.

    After one damaged header in the middle of 1,000 members, tarfile alone gives 500 and this gives 999. With
    ``ignore_zeros`` it still stops there in the pax format, which Python writes by default.
    """
    position = 0
    headers: Any = _Headers(file)
    while position + tarfile.BLOCKSIZE <= end:
        start = file.seek(position)
        position += tarfile.BLOCKSIZE
        if start and not _is_header(file.read(tarfile.BLOCKSIZE)):
            continue
        file.seek(start)
        with contextlib.suppress(*_UNREADABLE), tarfile.TarFile(fileobj=headers, encoding="utf-8") as archive:
            while (member := archive.next()) and member.size >= 0:
                yield member, archive.offset
                if _is_cut(member, end):
                    position = member.offset_data
                    break
                position = archive.offset + tarfile.BLOCKSIZE
                archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header


def _is_header(block: bytes) -> bool:
    return block.startswith(b"ustar", 257)


def _is_cut(member: tarfile.TarInfo, end: int) -> bool:
    return not member.issparse() and member.offset_data + member.size > end


class _Headers:
    """A file of which only headers are read. ``tarfile`` believes the size that a header claims for itself."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_HEADER:
            raise tarfile.ReadError("a header is too long")
        return self._file.read(size)


def _is_padding(file: BinaryIO, start: int, stop: int) -> bool:
    """Whether a stretch that belongs to no member is only the end of an archive: two blocks of zeros, and more to fill
    a record. A download that has not finished may leave any number of zeros."""
    filling = stop - start - 2 * tarfile.BLOCKSIZE
    fills_long_record = start > 0 and stop % (1 << filling.bit_length()) == 0  # as 'tar -b' writes
    if filling >= tarfile.RECORDSIZE and not fills_long_record:
        return False
    return not _holds_data(file, start, stop)


def _unless_zeroed(file: BinaryIO, entry: Entry, following: int, damage: ClipError) -> Entry:
    """The member before a damaged stretch. If zeros run from its end into that, they may have replaced its bytes."""
    last_byte = entry.position + entry.size - 1
    if entry.problem or _holds_data(file, last_byte, following + tarfile.BLOCKSIZE):
        return entry
    return entry._replace(problem=damage)


def _holds_data(file: BinaryIO, start: int, stop: int) -> bool:
    if start >= stop:
        return False
    position = file.tell()
    file.seek(start)
    data = file.read(min(stop - start, _LONGEST_HEADER))
    file.seek(position)
    return data.count(0) < len(data) and data[156:157] != tarfile.XGLTYPE


# The compressed ones are known so that they can be refused with their remedy.
KINDS = dict.fromkeys((".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst"), TarMember)
