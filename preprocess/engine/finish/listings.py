"""Noticing that a listing has lost rows by damage, and not because someone took them out."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from preprocess.corpus.files.text import read_head
from preprocess.corpus.files.workbook import is_workbook
from preprocess.errors import CorpusError
from preprocess.io.containers import is_table

_KALDI_LISTINGS = ("wav.scp", "segments")
_LINE_ENDS = (b"\n", b"\r", b"\n\0")
_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"


def state_of_listings(
    listings: Collection[Path], bad_rows: Mapping[str, int], before: Mapping[str, Any], *, clips_left: bool
) -> dict[str, Any]:
    """A listing is damaged if clips left the manifest as it got more flaws, and stays so until those are mended.

    Many sound listings have bad rows or no last line break, so "flaws" records how many each had while it was sound.
    """
    files = [x for listing in listings for x in _files_of(listing)]
    now = {str(x): _flaws_of(x) for x in files}
    for name, count in bad_rows.items():
        now[name] = now.get(name, 0) + count
    usual, damaged = before.get("flaws", {}), []
    for name, count in now.items():
        if count > usual.get(name, 0) and (clips_left or name in before.get("damaged", ())):
            damaged.append(name)
            now[name] = usual.get(name, 0)
    return {"flaws": {name: count for name, count in now.items() if count}, "damaged": sorted(damaged)}


def _files_of(listing: Path) -> list[Path]:
    files = [listing / name for name in _KALDI_LISTINGS] if listing.is_dir() else [listing]
    return list(filter(Path.is_file, files))


def _flaws_of(path: Path) -> int:
    """One if it ends within a line, and two if nothing of it can be read."""
    try:
        with open(path, "rb") as file:
            head = file.read(len(_PARQUET))
            file.seek(max(path.stat().st_size - 2, 0))
            tail = file.read()
        if is_table(path.name):
            return 0 if head == _PARQUET else 2
        if not read_head(path, "utf-8").strip("\0"):
            return 2
    except (CorpusError, OSError):
        return 2
    is_lines = not is_workbook(path) and not head.startswith(_GZIP)
    return int(is_lines and not tail.endswith(_LINE_ENDS))
