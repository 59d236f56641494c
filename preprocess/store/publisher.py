"""Writing the files that describe a whole directory: the manifest, statistics and a trainer's index files."""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from preprocess.corpus.walk import STATE_FOLDER
from preprocess.hashing import hash_file
from preprocess.store.files import move, to_json

PUBLISHED = f"{STATE_FOLDER}/published.json"  # these files' checksums, and what each was made from


class Publisher:
    """Writes files below the output directory, each atomically. One whose content is unchanged is left untouched."""

    def __init__(self, root: Path, scratch: Path, before_change: Callable[[], None]) -> None:
        self._root, self._scratch, self.before_change = root, scratch, before_change
        self.checksums: dict[str, str] = {}

    def another(self) -> "Publisher":
        """For the same directory, with checksums of its own."""
        return Publisher(self._root, self._scratch, self.before_change)

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if os.path.isabs(name) or ".." in name.split("/"):
            raise ValueError(f"{name} is not a path below the output directory")
        temporary = self._scratch / secrets.token_hex(8)
        try:
            with open(temporary, "wb") as file:
                yield file
                file.flush()
                self.checksums[name] = hash_file(temporary)
                if holds(self._root / name, self.checksums[name]):
                    return
                os.fsync(file.fileno())
            self.before_change()
            move(temporary, self._root / name)
        finally:
            temporary.unlink(missing_ok=True)

    def json(self, name: str, value: object) -> None:
        with self.open(name) as file:
            file.write(to_json(value))


def holds(path: Path, checksum: str) -> bool:
    return path.is_file() and hash_file(path) == checksum
