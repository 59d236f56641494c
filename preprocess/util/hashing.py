"""Content hashes. They detect change and damage, and are no defence against forgery."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import orjson
import xxhash


def hash_bytes(data: bytes | memoryview) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def hash_value(value: object) -> str:
    """Hash anything that JSON can hold. The order of keys does not matter."""
    return hash_bytes(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))


def hash_file(path: str | os.PathLike[str], tick: Callable[[], None] | None = None) -> str:
    """Equal to ``hash_bytes`` of the file's content. ``tick`` is called after each block."""
    with open(path, "rb", buffering=0) as file:
        return hash_stream(file, tick)


def hash_stream(file: BinaryIO, tick: Callable[[], None] | None = None) -> str:
    """The same for what is left of an open file."""
    return hash_blocks(iter(lambda: file.read(1 << 20), b""), tick)


def hash_blocks(blocks: Iterable[bytes], tick: Callable[[], None] | None = None) -> str:
    """The same for blocks end to end."""
    digest = xxhash.xxh3_64()
    for block in blocks:
        digest.update(block)
        if tick:
            tick()
    return digest.hexdigest()


def hash_number(text: str, seed: int = 0) -> int:
    """A 64-bit number for ``text`` that is the same on every machine."""
    return xxhash.xxh3_64_intdigest(text.encode() if text.isascii() else os.fsencode(text), seed)


def signature(path: str) -> tuple[str, int]:
    """A shortcut to a file's content, and its size. Unlike the modification time, ctime cannot be put back."""
    status = os.stat(path)
    times = hash_bytes(f"{path} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    return f"{status.st_size}:{times}", status.st_size


def holds(path: Path, checksum: str) -> bool:
    """Whether ``path`` is a file with that content."""
    return path.is_file() and hash_file(path) == checksum
