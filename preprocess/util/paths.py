"""The user's paths, our own hidden folders, and the user's cache folder, all of whose content can be made again."""

import contextlib
import os
import secrets
from pathlib import Path

from preprocess.util.interrupts import stop_if_interrupted

# Every output directory holds this folder, which is how our own files are told from a corpus's.
STATE_FOLDER = ".preprocess"
EXPORT_FOLDER = ".preprocess-export"  # holds an export's records
EXPORT_MARK = f"{EXPORT_FOLDER}/export.json"  # says whether it has finished
EXPORT_UNFINISHED = f"{EXPORT_FOLDER}/unfinished"  # there until then, so that a bucket's listing shows it


def absolute(path: str | os.PathLike[str]) -> str:
    """With ~ spelt out. Links are not followed."""
    return os.path.abspath(os.path.expanduser(path))


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "preprocess")


def write_cache(path: Path, data: bytes) -> None:
    """Whole or not at all. Without a writable cache, the next start is only slower."""
    stop_if_interrupted()
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(data)
            os.replace(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)
