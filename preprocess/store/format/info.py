"""The files that describe a whole directory, chiefly ``dataset.json``: their names, and their JSON."""

import os
from pathlib import Path
from typing import Any, cast

import orjson

from preprocess.errors import DirectoryError
from preprocess.io import addresses
from preprocess.store.format.description import Info
from preprocess.store.upgrade.described import fill_in_recipe
from preprocess.util.paths import STATE_FOLDER

FORMAT = "preprocess"
FORMAT_VERSION = 1
INFO, MANIFEST, REJECTED, SPEAKERS = "dataset.json", "manifest.jsonl", "rejected.jsonl", "speakers.json"
RECORDINGS = "uncut.jsonl"  # where stages make files of whole recordings
PHONE_TABLE, SEGMENTS = "phones.json", "segments.jsonl"
PAGE, AUDIT = "report.html", "audit.jsonl"
CORRECTIONS = "corrections.jsonl"  # the user's own
PUBLISHED = f"{STATE_FOLDER}/published.json"  # the whole-directory files' checksums, and what each was made from
TIMINGS = f"{STATE_FOLDER}/timings.json"  # stage -> [seconds spent, seconds of audio], from its last run
_HARMLESS = {".DS_Store", "lost+found", ".gitkeep", ".gitignore", "Thumbs.db", CORRECTIONS}


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def to_json_line(value: object) -> bytes:
    line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
    if not line.isascii():  # readers that use str.splitlines would break a row at these
        for character in "\x85\u2028\u2029":
            line = line.replace(character.encode(), f"\\u{ord(character):04x}".encode())
    return line


def read_state(path: Path) -> dict[str, Any]:
    """A JSON object of our own bookkeeping. Absent or damaged, it is empty, and what it recorded is redone."""
    try:
        value = orjson.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, orjson.JSONDecodeError):
        return {}
    return value if isinstance(value, dict) else {}


def read_info(root: Path) -> Info:
    """The content of ``dataset.json``, or nothing if it is missing or not ours."""
    try:
        info = cast(Info, read_state(root / INFO))
    except OSError as error:
        raise DirectoryError(f"{root / INFO} cannot be read: {error.strerror}. Check its permissions.") from None
    if info.get("format") != FORMAT:
        return {}
    if not isinstance(info.get("format_version"), int) or info["format_version"] > FORMAT_VERSION:
        raise DirectoryError(
            f"{root} has format version {info.get('format_version')}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade preprocess-audio."
        )
    fill_in_recipe(info)
    return info


def require_ours(root: Path) -> None:
    """Refuse to write in a folder that holds someone else's files."""
    if read_info(root):
        return
    try:
        names = set(os.listdir(root)) - _HARMLESS
    except FileNotFoundError:
        return
    except OSError as error:
        raise DirectoryError(f"output_dir {root} cannot be used: {error.strerror}. Choose another folder.") from None
    if names and STATE_FOLDER not in names:
        raise DirectoryError(
            f"output_dir {root} is not empty and was not made by preprocess (it holds {min(names)}). "
            "Choose a new or empty folder."
        )


def read_speakers(path: Path) -> dict[str, int]:
    try:
        speakers = orjson.loads(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        numbers = list(speakers.values())
        if all(type(n) is int and n >= 0 for n in numbers):
            return dict(speakers)
    except FileNotFoundError:
        return {}
    except (orjson.JSONDecodeError, AttributeError):
        pass
    raise DirectoryError(
        f"{path} is not a JSON object of speaker names and numbers. Correct it, or delete it to "
        "number the speakers anew."
    )


def allow_recorded_buckets(info: Info) -> None:
    """Lets sources be read from the buckets that the directory's own settings name.

    The directory may be a stranger's, so that holds only for stores whose server the user's credentials choose.
    """
    corpus = info["recipe"]["corpus"]
    for source in (corpus, *corpus.get("sources", ())):
        for place in [source] if isinstance(source, str) else (source.get("path"), source.get("root")):
            if place and place.startswith(("s3://", "s3a://", "gs://", "gcs://")):
                addresses.allow(place)
