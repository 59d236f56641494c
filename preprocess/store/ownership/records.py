"""What is recorded of each file that we write."""

import unicodedata
from enum import StrEnum
from typing import NamedTuple

from preprocess.hashing import hash_number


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


def stamp(path: str, inode: int, size: int, modified: int) -> int:
    """Equal for one untouched file in one place, however a case-blind file system lets that be spelled."""
    folded = path.lower() if path.isascii() else unicodedata.normalize("NFD", path.casefold())
    return hash_number(f"{folded} {inode} {size} {modified}")
