"""Writing the files that describe a whole directory: the manifest, statistics and a trainer's index files."""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from preprocess.errors import SettingsError
from preprocess.store.format.serialization import to_json
from preprocess.store.ownership.owner import Owner
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.state import remove_state
from preprocess.util.hashing import hash_file, holds


class Publisher:
    """Writes files below the output directory, each atomically. One whose content is unchanged is left untouched."""

    def __init__(
        self, owner: Owner, scratch: Path, kind: Kind, before_change: Callable[[], None] = lambda: None
    ) -> None:
        self._owner, self._scratch, self._kind, self.before_change = owner, scratch, kind, before_change
        self.checksums: dict[str, str] = {}
        self.reserved: set[str] = set()  # the fitted files, which nothing else may write
        # About what was written. Every run repeats them, also one that leaves the files as they are.
        self.hints: list[str] = []
        self.warnings: list[str] = []

    def another(self, kind: Kind = Kind.SUMMARY) -> "Publisher":
        """For the same directory, with checksums of its own."""
        other = Publisher(self._owner, self._scratch, kind, self.before_change)
        other.reserved = self.reserved
        return other

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if os.path.isabs(name) or ".." in name.split("/"):
            raise ValueError(f"{name} is not a path below the output directory")
        if name in self.reserved:
            raise SettingsError(f"{name} is both a summary and a fitted file. Give the stage another fitted_file.")
        temporary = self._scratch / secrets.token_hex(8)
        try:
            with open(temporary, "wb") as file:
                yield file
                file.flush()
                self.checksums[name] = hash_file(temporary)
                if holds(self._owner.root / name, self.checksums[name]):
                    return
                os.fsync(file.fileno())
            self.before_change()
            self._owner.place(temporary, name, self._kind, self.checksums[name])
        finally:
            remove_state(temporary)

    def json(self, name: str, value: object) -> None:
        with self.open(name) as file:
            file.write(to_json(value))
