"""Finding the audio files under a folder."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from preprocess.errors import CorpusError
from preprocess.util.paths import STATE_FOLDER

log = logging.getLogger(__name__)

# In the order in which they are tried for a listed name that has none.
AUDIO_EXTENSIONS = (
    *(".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aiff", ".aif", ".aifc", ".au", ".snd", ".sph"),
    *(".wv", ".mp4", ".webm", ".mka", ".mkv", ".mov", ".m4b", ".oga", ".caf", ".w64", ".rf64", ".wave"),
    *(".wma", ".amr", ".3gp", ".ape"),
)
# Folder names that say what is in them and not whose it is.
AUDIO_FOLDERS = ("wavs", "wav", "clips", "audio", "audios", "recordings", "flac", "mp3", "data")
# Of files that may hold transcripts, whether or not they can be read.
_TEXT_SUFFIXES = (
    *(".txt", ".text", ".csv", ".tsv", ".psv", ".list", ".lst", ".json", ".jsonl", ".ndjson", ".data", ".trn", ".stm"),
    *(".lab", ".srt", ".vtt", ".ass", ".ssa", ".lrc", ".textgrid", ".eaf", ".xml", ".transcription", ".transcript"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".docx", ".parquet"),
)
_TEXT_NAMES = re.compile(r"te?xt|prompts.*|transcri\w*|metadata", re.IGNORECASE)  # with no suffix
_NO_TRANSCRIPTS = re.compile(r"~\$|(read_?me|licen[cs]e|copying|changelog|citation)\b", re.IGNORECASE)
_JUNK = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def is_audio_name(name: str) -> bool:
    return name.lower().endswith(AUDIO_EXTENSIONS)


def is_text_name(name: str) -> bool:
    is_text = name.lower().removesuffix(".gz").endswith(_TEXT_SUFFIXES) or (
        "." not in name and _TEXT_NAMES.fullmatch(name)
    )
    return bool(is_text) and not _NO_TRANSCRIPTS.match(name)


def is_hidden(path: str) -> bool:
    """For a member's or an object's name, as ``entries`` would pass over it or one of its folders."""
    return any((part.startswith(".") and part != "..") or part in _JUNK for part in path.split("/"))


def without_extension(name: str) -> str:
    return name.rpartition(".")[0] if is_audio_name(name) else name


def entries(folder: str | Path) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's sub-folders and files, less hidden ones, junk and superseded snapshots."""
    folders: list[str] = []
    files: list[str] = []
    try:
        with os.scandir(folder) as found:
            for entry in found:
                if not entry.name.startswith(".") and entry.name not in _JUNK:
                    (folders if _is_folder(entry) else files).append(entry.name)
    except OSError as error:
        raise CorpusError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    if os.path.basename(folder) == "snapshots" and len(folders) > 1:
        folders = _current_snapshot(Path(folder), folders)
    return sorted(x for x in folders if not os.path.isdir(os.path.join(folder, x, STATE_FOLDER))), sorted(files)


def _current_snapshot(folder: Path, revisions: list[str]) -> list[str]:
    """Hugging Face's cache keeps every revision that was downloaded, and names the latest in refs/main."""
    with contextlib.suppress(OSError, UnicodeError):
        if (current := (folder.parent / "refs/main").read_text().strip()) in revisions:
            log.warning(
                "Of the snapshots in %s, only %s is read, which refs/main names. To use another, point corpus.path at "
                "it.",
                *(folder, current),
            )
            return [current]
    return revisions


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that points at itself
        return False


def walk(root: str | Path) -> Iterator[tuple[str, tuple[str, ...], list[str]]]:
    """Yield (folder, its parts below root, its files), in sorted order. Links are followed, each folder once."""
    top = os.path.join(os.path.realpath(root), "")
    seen = set()
    pending: list[tuple[str, tuple[str, ...]]] = [(os.fspath(root), ())]
    while pending:
        folder, parts = pending.pop()
        real = os.path.join(os.path.realpath(folder), "")
        # A link into the tree is met under its real name anyway, and one to a folder above it is a loop.
        if real in seen or (parts and os.path.islink(folder) and (real.startswith(top) or top.startswith(real))):
            continue
        seen.add(real)
        folders, files = entries(folder)
        yield folder, parts, files
        pending.extend((os.path.join(folder, name), (*parts, name)) for name in reversed(folders))


def first_audio(root: str | Path) -> Path | None:
    return next((Path(folder, x) for folder, _, files in walk(root) for x in files if is_audio_name(x)), None)


def files_ending_in(root: str | Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [Path(folder, x) for folder, _, files in walk(root) for x in files if x.lower().endswith(suffixes)]
