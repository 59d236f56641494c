"""What is known of a corpus that is one of our own output directories or exports."""

from typing import Any

import orjson

from preprocess.corpus.files.path import AnyPath
from preprocess.errors import DirectoryError
from preprocess.util.paths import EXPORT_FOLDER

ALL_EXPORTED_CLIPS = "splits/all.jsonl"  # in an export whose metadata.csv has only the training clips


def recorded_splits(listing: AnyPath) -> str | None:
    """Where the splits of a listing that we wrote came from, as ``Corpus.splits`` says it.

    None for any other, and for one of the first release, where ``variant_of`` could only be a column of the user's.
    """
    info = _info(listing.parent) if listing.name in ("manifest.jsonl", "segments.jsonl") else {}
    return info.get("splits") if info.get("format") == "preprocess" else None


def listing_in(directory: AnyPath) -> str:
    """An older directory may list its segments apart. That file stays after another recipe has run, until a prune."""
    current = _info(directory).get("files", ["segments.jsonl"])
    is_sliced = "segments.jsonl" in current and (directory / "segments.jsonl").exists()
    return "segments.jsonl" if is_sliced else "manifest.jsonl"


def unfinished_export(folder: object) -> DirectoryError:
    return DirectoryError(
        f"{folder} is an unfinished export: it is still being written, or was stopped. Finish it with the same "
        f"action=export command. To read it as it is, delete {folder}/{EXPORT_FOLDER}."
    )


def _info(directory: AnyPath) -> dict[str, Any]:
    """``store`` has its own reader, which needs a disk and stops at damage. Here the file may be anyone's."""
    try:
        with (directory / "dataset.json").open("rb") as file:
            return dict(orjson.loads(file.read()))
    except (OSError, ValueError, TypeError):
        return {}
