"""What is known of a corpus that is one of our own output directories or exports."""

from pathlib import Path
from typing import Any

import orjson

from preprocess.errors import DirectoryError
from preprocess.util.paths import EXPORT_FOLDER

ALL_EXPORTED_CLIPS = "splits/all.jsonl"  # in an export whose metadata.csv has only the training clips


def may_list_variants(listing: Path) -> bool:
    """Whether we wrote it, and not in the first release, where ``variant_of`` could only be a column of the user's."""
    info = _info(listing.parent) if listing.name in ("manifest.jsonl", "segments.jsonl") else {}
    return info.get("format") == "preprocess" and "splits" in info


def listing_in(directory: Path) -> str:
    """An earlier recipe's ``segments.jsonl`` may still be there, until it is pruned."""
    current = _info(directory).get("files", ["segments.jsonl"])
    is_sliced = "segments.jsonl" in current and (directory / "segments.jsonl").exists()
    return "segments.jsonl" if is_sliced else "manifest.jsonl"


def has_drawn_splits(directory: Path) -> bool:
    """Whether all its splits came from a hash. A directory that does not say may have its corpus's own."""
    return _info(directory).get("splits") in ("drawn", "by_time", "inherited")


def unfinished_export(folder: object) -> DirectoryError:
    return DirectoryError(
        f"{folder} is an unfinished export: it is still being written, or was stopped. Finish it with the same "
        f"action=export command. To read it as it is, delete {folder}/{EXPORT_FOLDER}."
    )


def _info(directory: Path) -> dict[str, Any]:
    try:
        return dict(orjson.loads((directory / "dataset.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
