"""How many clips a damaged container held, where neither it nor an earlier run can tell."""

import contextlib
import os
from collections.abc import Mapping
from statistics import median_high

from preprocess.errors import ClipError
from preprocess.io import lfs
from preprocess.io.containers import suffix_of
from preprocess.io.location import location_of

_MOST_MEASURED = 20  # intact containers whose size is asked for


def estimate(container: str, readable: int, intact: Mapping[str, int]) -> tuple[int, str]:
    """The number of all its clips, and what that rests on. ``intact`` has the clips of each whole container."""
    alike = [x for x in intact if suffix_of(x) == suffix_of(container) and intact[x]]
    alike = [x for x in alike if os.path.dirname(x) == os.path.dirname(container)] or alike
    if not alike:
        return 2 * readable, "which is a guess, since there is no intact file to compare it with"
    usual = median_high(intact[x] for x in alike)
    how = "which is an estimate from the intact files"
    with contextlib.suppress(OSError, ClipError):
        measured = alike[:_MOST_MEASURED]
        per_byte = sum(intact[x] for x in measured) / sum(location_of(x).signature()[1] for x in measured)
        location = location_of(container)
        with location.open() as file:
            stated = lfs.stated_size(file.read(lfs.LONGEST))
        if stated is not None:
            return round(stated * per_byte), how
        usual = max(usual, round(location.signature()[1] * per_byte))
    return usual, how
