"""What is recorded of each file that we write."""

import os
import struct
import sys
import unicodedata
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from preprocess.util.hashing import hash_number

_FS_IOC_GETVERSION = 0x80087601


class Kind(StrEnum):
    FEATURE = "feature"  # a clip's feature, or a pack of them
    TRAINER = "trainer"  # an index file that a trainer reads
    SUMMARY = "summary"  # the manifest, statistics and all else that describes the directory
    REPORT = "report"


class Record(NamedTuple):
    """A file as it was when we wrote it. What is not known is left at its default."""

    path: str  # below the output directory
    checksum: str = ""
    size: int = -1
    modified: int = 0  # ns
    inode: int = 0  # without the device, whose number differs between machines and boots
    start_only: bool = False  # the file goes on growing, and ``checksum`` is of its first ``size`` bytes
    generation: int = 0  # of the inode, which tells the file from a later one that was given its number

    @classmethod
    def of(cls, path: str, checksum: str, status: os.stat_result, generation: int) -> "Record":
        return cls(path, checksum, status.st_size, status.st_mtime_ns, status.st_ino, generation=generation)

    @property
    def stamp(self) -> int:
        return _stamp(self.path, self.inode, self.size, self.modified)


def _stamp(path: str, inode: int, size: int, modified: int) -> int:
    """Equal for one untouched file in one place, however a case-blind file system lets that be spelled."""
    folded = path.lower() if path.isascii() else unicodedata.normalize("NFD", path.casefold())
    return hash_number(f"{folded} {inode} {size} {modified}")


def stamp_of(path: str, status: os.stat_result) -> int:
    return _stamp(path, status.st_ino, status.st_size, status.st_mtime_ns)


def generation_of(path: str | Path) -> int:
    """0 where the file system does not tell it. Those that reuse inode numbers at once, such as ext4 and XFS, do."""
    if sys.platform != "linux":
        return 0
    import fcntl

    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return int(struct.unpack_from("I", fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, bytes(8)))[0])
        finally:
            os.close(descriptor)
    except OSError:
        return 0
