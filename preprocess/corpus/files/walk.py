"""Finding the audio files under a folder."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.errors import CorpusError
from preprocess.io.containers import suffix_of
from preprocess.util.paths import STATE_FOLDER, slashed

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
_TEXT_NAMES = re.compile(r"te?xt|prompts[^.]*|transcri\w*|metadata", re.IGNORECASE)  # with no suffix
_NO_TRANSCRIPTS = re.compile(r"~\$|(read_?me|licen[cs]e|copying|changelog|citation)\b", re.IGNORECASE)
KALDI_FILES = ("wav.scp", "segments", "utt2spk", "spk2gender")
_JUNK = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def is_audio_name(name: str) -> bool:
    return name.lower().endswith(AUDIO_EXTENSIONS)


def is_recorded(name: str) -> bool:
    """Whether it is audio, or a container of audio."""
    return is_audio_name(name) or bool(suffix_of(name))


def is_text_name(name: str) -> bool:
    return _is_of_a_text_kind(name) and not _NO_TRANSCRIPTS.match(name)


def _is_of_a_text_kind(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_TEXT_SUFFIXES) or bool(_TEXT_NAMES.fullmatch(name))


def is_read_by_formats(path: str) -> bool:
    """For a member's or an object's name."""
    name = path.rpartition("/")[2]
    is_text = _is_of_a_text_kind(name) or name in KALDI_FILES or name.endswith(".wrd")
    return is_text and not suffix_of(name)


def is_hidden(path: str) -> bool:
    """For a member's or an object's name, as ``entries`` would pass over it or one of its folders."""
    return any((part.startswith(".") and part != "..") or part in _JUNK for part in path.split("/"))


def without_extension(name: str) -> str:
    return name.rpartition(".")[0] if is_audio_name(name) else name


def entries(folder: Path) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's sub-folders and files, less hidden ones, junk and superseded snapshots."""
    try:
        folders, files = map(_visible, folder.entries())
    except OSError as error:
        raise CorpusError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    if folder.name == "snapshots" and len(folders) > 1:
        folders = _current_snapshot(folder, folders)
    return [name for name in folders if not (folder / f"{name}/{STATE_FOLDER}").is_dir()], files


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith(".") and name not in _JUNK)


def _current_snapshot(folder: Path, revisions: list[str]) -> list[str]:
    """Hugging Face's cache keeps every revision that was downloaded, and names the latest in refs/main."""
    with contextlib.suppress(OSError, UnicodeError), folder.with_name("refs/main").open("rb") as file:
        if (current := file.read().decode().strip()) in revisions:
            remedy = "To use another, point corpus.path at it."
            log.warning("Of the snapshots in %s, only %s is read, which refs/main names. %s", folder, current, remedy)
            return [current]
    return revisions


def walk(root: str | Path) -> Iterator[tuple[Path, tuple[str, ...], list[str]]]:
    """Yield (folder, its parts below root, its files), in sorted order. Links are followed, each folder once."""
    root = Path(slashed(root)) if isinstance(root, str) else root
    top = root.resolve().prefix
    seen = set()
    pending: list[tuple[Path, tuple[str, ...]]] = [(root, ())]
    while pending:
        folder, parts = pending.pop()
        real = folder.resolve().prefix
        # A link into the tree is met under its real name anyway, and one to a folder above it is a loop.
        is_link = parts and not folder.tree and os.path.islink(folder)
        is_related = real.startswith(top) or top.startswith(real)
        if real in seen or (is_link and is_related):
            continue
        seen.add(real)
        folders, files = entries(folder)
        yield folder, parts, files
        pending.extend((folder / name, (*parts, name)) for name in reversed(folders))


def has_audio(root: Path) -> bool:
    return any(is_audio_name(name) for _, _, files in walk(root) for name in files)


def files_ending_in(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [folder / name for folder, _, files in walk(root) for name in files if name.lower().endswith(suffixes)]
