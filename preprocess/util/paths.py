"""The user's paths, our own hidden folders, and the user's cache folder, all of whose content can be made again."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from preprocess.util.interrupts import stop_if_interrupted

# Every output directory holds this folder, which is how our own files are told from a corpus's.
STATE_FOLDER = ".preprocess"
EXPORT_FOLDER = ".preprocess-export"  # holds an export's records
EXPORT_MARK = f"{EXPORT_FOLDER}/export.json"  # says whether it has finished
EXPORT_UNFINISHED = f"{EXPORT_FOLDER}/unfinished"  # there until then, so that a bucket's listing shows it


def absolute(path: str | os.PathLike[str]) -> str:
    """With ~ spelt out. Links are not followed."""
    return slashed(os.path.abspath(os.path.expanduser(path)))


def slashed(path: str | os.PathLike[str]) -> str:
    """Paths are spelt with slashes on every system, as in C:/data/1.wav, so that ids and splits are equal on all."""
    return os.fspath(path).replace(os.path.sep, "/")


def is_rooted(path: str) -> bool:
    """Whether it starts at the top of a disk, or on Windows names one."""
    return path.startswith(("/", os.path.sep)) or bool(os.path.splitdrive(path)[0])


def stays_below(path: str) -> bool:
    """Whether it leads to a place within the folder that it is joined to."""
    return not is_rooted(path) and (".." not in path or ".." not in slashed(path).split("/"))


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "preprocess")


@contextlib.contextmanager
def written_whole(path: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of ``path`` once it is whole and on disk. It is made in ``scratch``, or beside it."""
    temporary = (scratch or path.parent) / f".{secrets.token_hex(8)}.tmp"  # several processes may write at once
    try:
        with open(temporary, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        stop_if_interrupted()
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_cache(path: Path, data: bytes) -> None:
    """Without a writable cache, the next start is only slower."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as file:
            file.write(data)
