"""What each fitted file was made with and from, and copies of those that were replaced.

A trained model depends on its fitted file, and the corpus that gave it may be gone. So none is ever lost to a refit.
"""

from pathlib import Path
from typing import Any

from preprocess.store.format.info import read_state
from preprocess.store.ownership.owner import Owner, Publisher, require_replaceable
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.rule import judge
from preprocess.store.ownership.state import write_state
from preprocess.util.hashing import hash_bytes
from preprocess.util.paths import STATE_FOLDER

_RECORDS = f"{STATE_FOLDER}/fits.json"


class Fits:
    """Of one fitted file. ``earlier`` has the oldest first, and each record there names its "copy"."""

    def __init__(self, root: Path, file: str) -> None:
        self._root, self._file = root, file
        records = read_state(root / _RECORDS).get(file, {})
        self.current: dict[str, Any] | None = records.get("current") if (root / file).is_file() else None
        self.earlier: list[dict[str, Any]] = [x for x in records.get("earlier", ()) if (root / x["copy"]).is_file()]

    def require_free(self) -> None:
        """Before any work on a new one. The current file may have been edited in any way, since it is copied."""
        if not self.current or (self._root / self._file).is_symlink():
            require_replaceable(self._root, judge(self._root, [self._file], [Kind.SUMMARY]))

    def replace(self, data: bytes, record: dict[str, Any], scratch: Path) -> Path | None:
        """Gives the copy of the file that was there, if that was another."""
        owner, copy = Owner(self._root), None
        out = Publisher(owner, scratch, Kind.SUMMARY)
        if self.current:
            old = (self._root / self._file).read_bytes()
            name = f"{STATE_FOLDER}/fitted-{hash_bytes(old)}{Path(self._file).suffix}"
            with out.open(name) as file:
                file.write(old)
            kept = self.current | {"copy": name}
            self.earlier = [*(x for x in self.earlier if x != kept), kept]
            copy = None if old == data else self._root / name
            owner.take_over(self._file)
        # Without its record the file counts for nothing, so no kill leaves it under the record of another.
        self._write(None, scratch)
        with out.open(self._file) as file:
            file.write(data)
        self._write(record, scratch)
        return copy

    def _write(self, current: dict[str, Any] | None, scratch: Path) -> None:
        self.current, path = current, self._root / _RECORDS
        write_state(path, read_state(path) | {self._file: {"current": current, "earlier": self.earlier}}, scratch)
