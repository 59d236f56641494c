"""Git LFS pointers: the few lines of text that a clone without LFS has in place of each large file."""

import re
from typing import BinaryIO

from preprocess.errors import ClipError

LONGEST = 1024  # bytes
REMEDY = "is a Git LFS pointer, and not the file itself. Install Git LFS, and run 'git lfs pull' in its repository."
_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\s.*?^size (\d{1,18})\b", re.DOTALL | re.MULTILINE)


def stated_size(head: bytes) -> int | None:
    """The size of the file that a pointer stands for, or None if this is the start of no pointer."""
    match = _POINTER.match(head[:LONGEST])
    return int(match[1]) if match else None


def refuse_pointer(file: BinaryIO, source: str) -> None:
    """It leaves the file at its start."""
    file.seek(0)
    head = file.read(LONGEST)
    file.seek(0)
    if stated_size(head) is not None:
        raise ClipError("unreadable", f"{source} {REMEDY}")
