"""Changing our own bookkeeping. All that is in an output directory's state folder is ours, so it needs no record."""

import os
import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from preprocess.store.format.info import to_json
from preprocess.util.paths import EXPORT_FOLDER, STATE_FOLDER, written_whole


def write_state(path: Path, value: object, scratch: Path | None = None) -> None:
    """JSON that takes the place of ``path`` once it is whole and on disk."""
    write_state_bytes(path, to_json(value), scratch)


def write_state_bytes(path: Path, content: bytes, scratch: Path | None = None) -> None:
    with new_state_file(path, scratch) as file:
        file.write(content)


def new_state_file(path: Path, scratch: Path | None = None) -> AbstractContextManager[IO[bytes]]:
    return written_whole(_in_state_folder(path), scratch)


def rename_state(path: Path, new_path: Path) -> None:
    """Raises ``OSError`` if ``new_path`` is a folder that holds anything."""
    os.rename(_in_state_folder(path), _in_state_folder(new_path))


def remove_state(path: Path) -> None:
    """A file or a whole folder, if it is there."""
    if _in_state_folder(path).is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _in_state_folder(path: Path) -> Path:
    if STATE_FOLDER not in path.parts and EXPORT_FOLDER not in path.parts:
        raise ValueError(f"{path} is not in a state folder")
    return path
