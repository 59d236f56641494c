"""Where a clip's bytes are."""

import os
from collections.abc import Callable
from typing import BinaryIO

from preprocess.hashing import hash_file, signature


class Location:
    """``source`` is the text that names it in listings and manifests, and ``container`` the file that holds it."""

    def __init__(self, source: str) -> None:
        self.source = self.container = source

    def open(self) -> BinaryIO:
        return open(self.source, "rb")

    def signature(self) -> tuple[str, int]:
        """Text that changes whenever the bytes may have, as "<size>:<anything>", and the size. Nothing is read."""
        return signature(self.source)

    def content_hash(self, tick: Callable[[], None] | None = None) -> str:
        """The hash of the bytes, or "none" for a pipe or device, which would never end."""
        return hash_file(self.source, tick) if os.path.isfile(self.source) else "none"

    def position(self) -> int:
        """Its place in the order in which the container is best read."""
        return 0


def location_of(source: str) -> Location:
    return Location(source)


def container_of(source: str) -> str:
    """The path of the file that holds ``source``, told from the text alone."""
    return source
