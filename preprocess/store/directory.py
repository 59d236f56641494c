"""The one reader of output directories, whatever their layout."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from preprocess.dsp.types import Array
from preprocess.errors import DirectoryError
from preprocess.store import packs
from preprocess.store.compact import RowsOnDisk, SharedArray, SharedRows
from preprocess.store.format import codec
from preprocess.store.format.description import Info
from preprocess.store.format.fitted import read_fitted
from preprocess.store.format.info import INFO, MANIFEST, PHONE_TABLE, REJECTED, SPEAKERS, read_info
from preprocess.store.format.output import Placement, holds_counts
from preprocess.store.provenance.command import rerun_command
from preprocess.store.upgrade.described import durations_of, rate_of
from preprocess.util.paths import STATE_FOLDER, absolute, stays_below

_MEND = "Run action=verify on the directory and then its recipe again, which rebuilds what is damaged."
_READERS = 4
_SLOW_SECONDS = 1e-4  # for one file; below that, threads cost more than they save
_ROUND_CLIPS, _ROUND_SECONDS = 512, 1000.0  # the most whose files are held at once


@dataclass(frozen=True)
class StoredFeature:
    """A feature as ``dataset.json`` declares it; see ``Output``."""

    dtype: str
    axes: tuple[str, ...]
    rate: float | None
    placement: Placement
    durations: str | None = None
    runs: str | None = None  # the feature that holds how many of a model's steps were merged into each of these


def _stored_feature(name: str, info: Info) -> StoredFeature:
    entry, durations = info["features"][name], durations_of(name, info)
    runs = f"{name}_runs" if durations and f"{name}_runs" in info["features"] else None
    placement = Placement(**entry["stored"])
    return StoredFeature(entry["dtype"], tuple(entry["axes"]), rate_of(name, info), placement, durations, runs)


class Directory:
    """The rows of the manifest, by number, and their features as the stages made them: time is the last axis.

    Rows stay as one block of bytes, so that DataLoader workers share them rather than copy them. With ``on_disk``,
    each is read when it is asked for, which suits one process that goes through millions.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        info: Info | None = None,
        recording_texts: Mapping[str, str] | None = None,
        *,
        on_disk: bool = False,
    ) -> None:
        self.recording_texts = recording_texts or {}  # by clip id, for a summary that reads the field recording_text
        self.root = Path(absolute(root))
        self.info = finished_info(self.root) if info is None else info
        try:
            self.features = {name: _stored_feature(name, self.info) for name in self.info["features"]}
        except (KeyError, TypeError) as error:
            raise DirectoryError(f"{self.root / INFO} is damaged ({error!r}). Run its recipe again.") from None
        self._on_disk = on_disk
        try:
            self._rows = RowsOnDisk(self.root / MANIFEST) if on_disk else SharedRows.from_lines(self.read(MANIFEST))
        except OSError as error:
            raise self._unreadable(MANIFEST, error) from None
        if len(self) != self.info["clips"]:
            raise DirectoryError(
                f"{self.root / MANIFEST} has {len(self):,} rows and should have {self.info['clips']:,}. Run the recipe "
                "again to restore it; to leave clips out, use corpus.exclude."
            )
        is_packed = self.info.get("packs") is not None
        self._index = SharedArray(self._read_index()) if is_packed and self.features else None

    def __len__(self) -> int:
        return len(self._rows)

    def row(self, index: int) -> dict[str, Any]:
        try:
            return self._rows[index]
        except orjson.JSONDecodeError:
            raise DirectoryError(
                f"{self.root / MANIFEST}, line {index + 1} is damaged. Run the recipe again."
            ) from None

    def rows(self) -> Iterator[dict[str, Any]]:
        return map(self.row, range(len(self)))

    def filtered_rows(self) -> Iterator[dict[str, Any]]:
        """The rows that clips would have in the manifest, had a ``keep`` rule not left them out."""
        return (reject["row"] for reject in map(orjson.loads, self.read(REJECTED).splitlines()) if "row" in reject)

    @cached_property
    def speakers(self) -> dict[str, int]:
        return dict(orjson.loads(self.read(SPEAKERS)))

    def phone_table(self) -> dict[str, int]:
        """Each phone's id, where the recipe numbers them."""
        return dict(read_fitted(self.root / PHONE_TABLE, _MEND).values)

    def feature(self, name: str) -> StoredFeature:
        if name not in self.features:
            known = f"It has: {', '.join(self.features)}." if self.features else "It has only a manifest."
            raise DirectoryError(
                f"{self.root} has no feature {name}. {known} Correct the name, or add a stage that makes it."
            )
        return self.features[name]

    def has_durations(self, name: str) -> bool:
        """Whether the feature names durations, and they are here as one integer for each step."""
        durations = self.features.get(self.feature(name).durations or "")
        return durations is not None and holds_counts(durations.axes, durations.dtype)

    def path(self, row: dict[str, Any], name: str) -> str:
        """Where a clip's feature is, below the root or within a pack."""
        return self.feature(name).placement.file(row.get("file_stem") or row["id"])

    def load(self, index: int, name: str, row: dict[str, Any] | None = None) -> Array:
        row = row or self.row(index)
        return self.decode(self.raw(index, name, row), name, row)

    def load_each(self, indices: Iterable[int], name: str) -> Iterator[Array]:
        """``load`` for each row in turn. Once the disk proves slow, as a cold or remote one is, several at a time."""

        def read(part: list[tuple[int, dict[str, Any]]]) -> list[bytes]:
            return [self.raw(index, name, row) for index, row in part]

        slow = False
        with ThreadPoolExecutor(_READERS) as pool:  # it starts no thread until it is used
            for rows in self._rounds(indices):
                started = time.perf_counter()
                size = math.ceil(len(rows) / _READERS)
                parts = [rows[at : at + size] for at in range(0, len(rows), size)]
                files = list(chain.from_iterable(pool.map(read, parts))) if slow else read(rows)
                slow = slow or time.perf_counter() - started > _SLOW_SECONDS * len(rows)
                yield from (self.decode(data, name, row) for data, (_, row) in zip(files, rows, strict=True))

    def _rounds(self, indices: Iterable[int]) -> Iterator[list[tuple[int, dict[str, Any]]]]:
        rows: list[tuple[int, dict[str, Any]]] = []
        seconds = 0.0
        for index in indices:
            row = self.row(index)
            rows.append((index, row))
            seconds += row["duration"]
            if len(rows) >= _ROUND_CLIPS or seconds >= _ROUND_SECONDS:
                yield rows
                rows, seconds = [], 0.0
        if rows:
            yield rows

    def decode(self, data: bytes, name: str, row: dict[str, Any]) -> Array:
        feature = self.features[name]
        try:
            return codec.decode(data, feature.placement, feature.dtype)
        except Exception as error:  # each container's library has its own
            raise DirectoryError(f"{self.root / self.path(row, name)} is damaged ({error}). {_MEND}") from None

    def raw(self, index: int, name: str, row: dict[str, Any]) -> bytes:
        if self._index is None:
            return self.read(self.path(row, name))
        self.feature(name)  # refuses an unknown name
        pack, offset, size = self._index.values[index, list(self.features).index(name)].tolist()
        return self.read(f"{packs.FOLDER}/{self.info['packs'][pack]}", offset, size)

    def read(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        if not stays_below(path):
            raise DirectoryError(f"{self.root} names the file {path}, which is outside it. Run its recipe again.")
        try:
            return packs.read_member(f"{self.root}/{path}", offset, size)
        except OSError as error:
            raise self._unreadable(path, error) from None

    def _unreadable(self, path: str, error: OSError) -> DirectoryError:
        return DirectoryError(f"{self.root / path} cannot be read: {error.strerror}. {_MEND}")

    def _read_index(self) -> Array:
        try:
            return np.asarray(np.load(self.root / packs.INDEX, mmap_mode="r" if self._on_disk else None))
        except OSError as error:
            raise self._unreadable(packs.INDEX, error) from None
        except (ValueError, EOFError):
            raise DirectoryError(f"{self.root / packs.INDEX} is damaged. Run the recipe again.") from None


def finished_info(root: Path) -> Info:
    info = read_info(root)
    if not info and not (root / STATE_FOLDER).is_dir():
        cause = "has no dataset.json" if root.is_dir() else "does not exist"
        raise DirectoryError(f"{root} {cause}. Give the output_dir of a run of preprocess.")
    if not info.get("finished"):
        raise DirectoryError(
            f"{root} is unfinished: a run is still writing it, or was stopped. To finish it, run the same command "
            f"again, which does only the missing work: {rerun_command(root, info)}"
        )
    return info
