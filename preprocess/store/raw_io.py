"""Small writes by descriptor. A file object would cost more calls to the system than the write itself does."""

import os


def open_to_write(path: str | os.PathLike[str], *, append: bool = False) -> int:
    mode = os.O_APPEND if append else os.O_TRUNC
    return os.open(path, os.O_WRONLY | os.O_CREAT | mode | getattr(os, "O_BINARY", 0), 0o666)


def write_and_close(descriptor: int, data: bytes) -> None:
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)
