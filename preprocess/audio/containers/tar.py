"""Members of uncompressed tar files, in the ustar, pax and GNU forms.

The headers are read here because ``tarfile`` is several times slower at it, and believes the sizes that they claim.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

from preprocess.audio.member import Entry, Member, plain_name
from preprocess.audio.window import size_of
from preprocess.errors import ClipError

_BLOCK = 512
_LONGEST_EXTENSION = 1 << 20  # bytes of a header that gives the next member a long name or a large size
_FILES, _HARD_LINK, _WITHOUT_DATA = b"\x0007", b"1", b"123456"
_PAX, _GNU_NAMES, _OF_THE_ARCHIVE = b"xX", {b"L": b"path", b"K": b"linkpath"}, b"gV"
_PAX_RECORD = re.compile(rb"(\d{1,7}) ([^=]{1,256})=")
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


class TarMember(Member):
    def entries(self, file: BinaryIO) -> Iterator[Entry]:
        self._refuse_compressed(file)
        cut = ClipError("truncated", f"{self.container} is cut short. Copy or download it again.")
        no_file = ClipError("unsupported_source", "It is a folder, link or sparse file. Pack the audio file itself.")
        found: dict[str, Entry] = {}
        extension: dict[bytes, bytes] = {}
        end, position, damaged, closed = size_of(file), 0, False, False
        while position + _BLOCK <= end:
            file.seek(position)
            header, start = file.read(_BLOCK), position + _BLOCK
            kind, size = header[156:157], _data_size(header, extension)
            extends = kind in _PAX or kind in _GNU_NAMES
            if size is None or (extends and size > _LONGEST_EXTENSION):  # the zeros at the end, or damage
                following, only_zeros = _next_header(file, start)
                damaged |= any(header) or not only_zeros
                position, extension, closed = following, {}, True
                continue
            position, closed = start + size + -size % _BLOCK, False
            if extends:
                extension |= _extension(kind, file.read(size))
                continue
            name = _text(extension.get(b"GNU.sparse.name") or extension.get(b"path") or _name(header))
            entry = Entry(name, start, size)
            if start + size > end:
                entry, position = Entry(name, start, 0, problem=cut), start
            elif kind == _HARD_LINK:  # tar stores a file that has two names once
                target = found.get(plain_name(_text(extension.get(b"linkpath") or header[157:257])))
                entry = target._replace(name=name) if target else Entry(name, start, 0, problem=no_file)
            elif kind not in _FILES or any(key.startswith(b"GNU.sparse") for key in extension):
                entry = Entry(name, start, 0, problem=no_file)
            extension = {}
            if kind not in _OF_THE_ARCHIVE:
                found[plain_name(name)] = entry
                yield entry
        if not closed or any(entry.problem is cut for entry in found.values()):
            raise ClipError(cut.reason, cut.message)  # not the entries' own, which would keep this frame alive
        if damaged:
            raise ClipError("unreadable", f"{self.container} is damaged, or no tar file. Copy or download it again.")

    def _refuse_compressed(self, file: BinaryIO) -> None:
        header = file.read(_BLOCK)
        for magic, program in _COMPRESSIONS.items():
            if header.startswith(magic) and _data_size(header, {}) is None:
                raise ClipError(
                    "unsupported_source",
                    f"{self.container} is compressed as a whole, so one member cannot be read without all before it. "
                    f"Decompress it with '{program} -d', and list the members of the .tar file.",
                )


def _data_size(header: bytes, extension: dict[bytes, bytes]) -> int | None:
    """How many bytes follow a header, or None if the block is no header."""
    try:
        if len(header) < _BLOCK or _number(header[148:156]) != sum(header) - sum(header[148:156]) + 8 * ord(" "):
            return None
        size = int(extension[b"size"]) if b"size" in extension else _number(header[124:136])
    except ValueError:
        return None
    if header[156:157] in _WITHOUT_DATA:
        return 0
    return size if size >= 0 else None


def _number(field: bytes) -> int:
    """Octal text, or GNU's binary form for 8 GiB and more."""
    return int.from_bytes(field[1:]) if field[0] == 0x80 else int(field.partition(b"\0")[0].strip() or b"0", 8)


def _name(header: bytes) -> bytes:
    folder = header[345:500].partition(b"\0")[0] if header[257:263] == b"ustar\0" else b""
    return folder + b"/" + header[:100] if folder else header[:100]


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("utf-8", "surrogateescape")


def _extension(kind: bytes, data: bytes) -> dict[bytes, bytes]:
    """A pax record is "<its own length> <key>=<value>" and a newline."""
    if kind in _GNU_NAMES:
        return {_GNU_NAMES[kind]: data}
    records, at = {}, 0
    while (record := _PAX_RECORD.match(data, at)) and at + int(record[1]) > record.end():
        at += int(record[1])
        records[record[2]] = data[record.end() : at - 1]
    return records


def _next_header(file: BinaryIO, position: int) -> tuple[int, bool]:
    """Where the next header or else the end of the file is, and whether only zeros come before it."""
    only_zeros = True
    file.seek(position)
    while data := file.read(128 * _BLOCK):
        for at in range(0, len(data), _BLOCK):
            if data.startswith(b"ustar", at + 257):
                return position + at, only_zeros and data.count(0, 0, at) == at
        only_zeros = only_zeros and data.count(0) == len(data)
        position += len(data)
    return position, only_zeros


# The compressed ones are known so that they can be refused with their remedy.
KINDS = dict.fromkeys((".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst"), TarMember)
