"""The oldest packs have no times in their headers or in their handles, so checksums decide for those once."""

import os
import tarfile
from collections.abc import Sequence
from typing import Any


def with_time(handle: Sequence[Any]) -> Sequence[Any]:
    """An older handle gets no time, which is that of no sealed pack."""
    return handle if len(handle) == 3 else (*handle, None)


def time_begun(member: tarfile.TarInfo, pack: os.stat_result) -> int:
    """In seconds. For an older pack, its last write stands in."""
    return int(member.mtime or pack.st_mtime)
