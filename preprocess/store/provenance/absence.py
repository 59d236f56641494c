"""Telling a recording that was deleted from one whose disk is away."""

import os
from collections.abc import Collection, Iterable, Sequence

from preprocess.io.addresses import is_address
from preprocess.io.location import file_of
from preprocess.util.paths import slashed


def mount_points(folders: Iterable[str]) -> set[str]:
    """The folders at or above ``folders`` on which a disk is mounted now."""
    seen, found = set[str](), set[str]()
    for folder in folders:
        while folder not in seen:
            seen.add(folder)
            if os.path.ismount(folder):
                found.add(folder)
            folder = os.path.dirname(folder)
    return found


def why_damaged(listings: Sequence[str]) -> str | None:
    """For the listings that a run has found to be damaged."""
    return f"{listings[0]} seems to be cut short or damaged" if listings else None


class Absences:
    """``mounts`` are the folders that were once seen with a disk mounted on them."""

    def __init__(self, mounts: Collection[str]) -> None:
        self._unmounted = [folder for folder in mounts if not os.path.ismount(folder)]
        self._empty: dict[str, bool] = {}

    def why_away(self, path: str) -> str | None:
        """Why a file that cannot be read may yet come back. None if it can be read, or seems to be gone for good."""
        if is_address(path):  # a run stops if its bucket cannot be listed, so what that did not show is gone
            return None
        path = file_of(path)
        if os.path.exists(path):
            return None if os.access(path, os.R_OK) else f"{path} cannot be read"
        nearest = path
        while not os.path.lexists(nearest) and nearest != os.path.dirname(nearest):
            nearest = os.path.dirname(nearest)
        if not os.path.exists(nearest):
            return f"the link {nearest} leads nowhere"
        if mount := next((x for x in self._unmounted if path.startswith(slashed(os.path.join(x, "")))), None):
            return f"no disk is mounted on {mount}"
        if nearest not in self._empty:
            self._empty[nearest] = _shows_nothing(nearest)
        return f"{nearest} is empty or cannot be read, as when its disk is away" if self._empty[nearest] else None

    def why_any_away(self, paths: Iterable[str | os.PathLike[str]]) -> str | None:
        return next(filter(None, (self.why_away(os.fspath(path)) for path in paths)), None)


def _shows_nothing(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None or not os.access(folder, os.X_OK)
    except NotADirectoryError:
        return False
    except OSError:
        return True
