"""Fixed-length chunks of a music collection, decoded on demand."""

import logging
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from preprocess.audio.file import AudioFile
from preprocess.audio.lengths import Length, lengths_of
from preprocess.audio.load import read_window
from preprocess.audio.resample import fit
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.corpus.sources import require_on_a_disk, sources_of
from preprocess.datasets.sampling.epochs import Epochs
from preprocess.datasets.splits import empty_split, splits_named
from preprocess.errors import ClipError, CorpusError, SettingsError
from preprocess.io.errors import truncated
from preprocess.store.compact import SharedArray, SharedRows
from preprocess.store.format.rows import LEFT_OUT, rejected_row
from preprocess.store.provenance.upstream import Upstreams
from preprocess.util.paths import absolute
from preprocess.util.schema import build

log = logging.getLogger(__name__)
_SEEK_SLACK = 0.02  # seconds by which an inexact seek may leave a song's last chunk short


class ChunkDataset(Dataset[dict[str, Any]]):
    """The songs lie end to end, and item i is the chunk at i * ``chunk_length`` samples, moved inside one song.

    ``corpus`` is a path, or a mapping of ``corpus`` settings. With ``shift``, each chunk moves by up to half its
    length either way, as the seed, the item and ``set_epoch`` decide. Songs with ``min_duration`` <= seconds <
    ``max_duration`` that hold a whole chunk are used, and ``rejected`` says why each other one is not.
    ``split`` is the corpus's own or else drawn as by a run, and "all" or None is every song.

    An item has ``audio``, (channels, chunk_length) or for mono (chunk_length,), ``song``, ``start`` in samples, and
    the song's ``id``, ``speaker``, ``text`` and other fields.

    A chunk's relative error against a full decode is within 1e-4, or 2e-3 in Opus, and 0.1 in AAC, whose decoder
    substitutes other noise. In WebM it may lie 1 ms off. A chained Ogg file is decoded from its start.
    """

    def __init__(
        self,
        corpus: str | os.PathLike[str] | Mapping[str, Any],
        chunk_length: int,
        *,
        sample_rate: int = 44100,
        channels: int = 2,
        split: str | None = "train",
        min_duration: float | None = None,
        max_duration: float | None = None,
        shift: bool = True,
        seed: int | None = 0,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(chunk_length, int) or min(chunk_length, sample_rate, channels) < 1:
            raise SettingsError("chunk_length (a whole number of samples), sample_rate and channels must be 1 or more.")
        splits = splits_named(split)
        self.chunk_length, self.sample_rate, self.channels = chunk_length, sample_rate, channels
        self._shift, self._epochs = shift, Epochs(seed)
        given = dict(corpus) if isinstance(corpus, Mapping) else {"path": os.fspath(corpus)}
        limits = {"min_duration": min_duration, "max_duration": max_duration}
        self._settings = settings = build(CorpusSettings, limits | given, "corpus")
        require_on_a_disk(settings)
        upstreams = Upstreams(settings)
        listed = Corpus(settings, SplitSettings())
        paths = [absolute(str(source.path)) for source in sources_of(settings)]
        items = [item for item in listed if item.split in splits]
        if not items:
            raise CorpusError(empty_split(" with ".join(paths), split, (item.split for item in listed)))
        upstreams.require_unchanged(items)
        lengths = lengths_of((item.source for item in items if not item.problem), (paths, split), cache_dir)
        rejected, songs, sizes = [], [], []
        for item in items:
            try:
                length, first, size = self._extent(item, lengths)
            except ClipError as error:
                rejected.append(rejected_row(item, "decode", error.reason, error.message))
                continue
            songs.append((item, length, first))
            sizes.append(size)
        if not sizes:
            first_cause = f" The first: {rejected[0]['message']}" if rejected else ""
            raise CorpusError(
                f"No song of {len(items):,} can give a chunk; check the limits and the split.{first_cause}"
            )
        if failed := [row for row in rejected if row["reason"] not in LEFT_OUT]:
            log.warning(
                "%d songs cannot be used; see the dataset's rejected list. %s", len(failed), failed[0]["message"]
            )
        self._rejected = SharedRows(rejected)
        self._songs = SharedRows(
            {"labels": _labels(item), "first": first, "marks": length.marks.tolist()} for item, length, first in songs
        )
        self._bounds = SharedArray(np.concatenate([[0], np.cumsum(sizes)]))

    @cached_property
    def rejected(self) -> list[dict[str, Any]]:
        """A row as in ``rejected.jsonl`` for each song that is not used."""
        return [self._rejected[number] for number in range(len(self._rejected))]

    def _extent(self, item: Item, lengths: Mapping[str, Length | ClipError]) -> tuple[Length, int, int]:
        """A song's file, and its start and size in samples at the dataset's rate."""
        length = ClipError(*item.problem) if item.problem else lengths[item.source]
        if isinstance(length, ClipError):
            raise length
        first = round(item.offset * self.sample_rate)
        size = length.samples * self.sample_rate // length.sample_rate - first
        if item.duration is not None:
            size = min(size, round(item.duration * self.sample_rate))
        seconds, low, high = size / self.sample_rate, self._settings.min_duration, self._settings.max_duration
        if size < self.chunk_length or seconds < (low or 0):
            raise ClipError("too_short", f"{item.source} is {seconds:.2f} s long, below one chunk or min_duration.")
        if high is not None and seconds >= high:
            raise ClipError("too_long", f"{item.source} is {seconds:.2f} s long, not below max_duration={high:g}.")
        return length, first, size

    def set_epoch(self, epoch: int) -> None:
        self._epochs.set(epoch)

    def __len__(self) -> int:
        return int(self._bounds.values[-1]) // self.chunk_length

    def _locate(self, index: int) -> tuple[int, int]:
        """The song under the chunk's middle, and the chunk's start in it."""
        size, half, bounds = self.chunk_length, self.chunk_length // 2, self._bounds.values
        at = index * size
        if self._shift and half:
            at += int(self._epochs.generator(index).integers(-half, half))
        song = min(int(np.searchsorted(bounds[1:], at + max(half, 1))), len(self._songs) - 1)
        low, high = int(bounds[song]), int(bounds[song + 1]) - size
        if at > high:
            at -= half
        elif at < low:
            at += half
        return song, min(max(at, low), high) - low

    def __getitem__(self, index: int) -> dict[str, Any]:
        song, start = self._locate(range(len(self))[index])
        row = self._songs[song]
        item: dict[str, Any] = row["labels"]
        with AudioFile(item["source"], approximate=True, marks=row["marks"]) as file:
            samples = read_window(
                file, self.sample_rate, row["first"] + start, self.chunk_length, self.channels, item.pop("channel")
            )
        if samples.shape[-1] < max(self.chunk_length - _SEEK_SLACK * self.sample_rate, 1):
            raise truncated(item["source"], "it is shorter than when this dataset was opened")
        return item | {"audio": torch.from_numpy(fit(samples, self.chunk_length)), "song": song, "start": start}


def _labels(item: Item) -> dict[str, Any]:
    return item.fields | {name: getattr(item, name) for name in ("id", "source", "speaker", "text", "split", "channel")}
