"""Finished output directories, of any layout, as a PyTorch dataset."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from preprocess.datasets.collate import Example
from preprocess.datasets.expectations import require_alike, require_expected
from preprocess.datasets.frames import Cropper, Expansion, silence_of
from preprocess.datasets.sampling.epochs import Epochs
from preprocess.datasets.splits import empty_split, splits_named
from preprocess.dsp.types import Array
from preprocess.errors import DirectoryError, SettingsError
from preprocess.store.compact import SharedArray
from preprocess.store.directory import Directory
from preprocess.store.format.info import REJECTED
from preprocess.store.statistics import read_stats

PathLike = str | os.PathLike[str]
# Each speaker's mean and deviation, and under None the global ones, for speakers with too little pitch.
Scales = dict[str | None, tuple[float, float]]
_PITCHES = ("pitch", "phone_pitch")


class OfflineDataset(Dataset[dict[str, Any]]):
    """An item is the clip's manifest row and a tensor for each feature, with time as the last axis in every layout.

    ``directory`` may be a list, whose speakers are then numbered one directory after another. ``split="all"`` or
    None is all clips, and ``features=None`` all features.

    - ``normalize_pitch``: ``pitch`` and ``phone_pitch`` become (f - mean) / std of their speaker; unvoiced stays 0.
    - ``expand_content``: each feature that has durations is repeated by them, so that it has one column per frame.
      A feature that has only a rate stays at that rate.
    - ``crop_frames``: a random span of that many frames, and the audio and other steps under it; features with
      durations are expanded first, and one that does not declare its time is refused. With a ``seed`` the span
      depends only on it, the item and ``set_epoch``; without, on torch's generator.
    - ``expect``: settings that the directory must have, as in ``{"mel.preset": "hifigan", "sample_rate": 22050}``.
    """

    def __init__(
        self,
        directory: PathLike | Sequence[PathLike],
        split: str | None = "train",
        features: Sequence[str] | None = None,
        *,
        normalize_pitch: bool = False,
        expand_content: bool = False,
        crop_frames: int | None = None,
        seed: int | None = None,
        expect: Mapping[str, Any] | None = None,
    ) -> None:
        splits = splits_named(split)
        if crop_frames is not None and crop_frames < 1:
            raise SettingsError(f"crop_frames={crop_frames} must be 1 or more.")
        roots = [directory] if isinstance(directory, str | os.PathLike) else directory
        self._parts = [Directory(root) for root in roots]
        if not self._parts:
            raise SettingsError("directory is an empty list. Give at least one output directory.")
        first = self._parts[0]
        if isinstance(features, str):
            features = [features]
        self.features = list(first.features if features is None else features)
        for part in self._parts:
            _require_clips(part)
            for name in self.features:
                part.feature(name)  # refuses an unknown name
            require_expected(part, expect or {})
            require_alike(first, part, self.features)
        self.sample_rate: int = first.info["grid"]["sample_rate"]
        self.hop_length: int = first.info["grid"]["hop_length"]
        self._epochs = Epochs(seed)
        to_expand = self.features if expand_content or crop_frames else []
        self._expansions = [Expansion(part, to_expand) for part in self._parts]
        self._croppers: list[Cropper | None] = []
        for part, expansion in zip(self._parts, self._expansions, strict=True):
            to_crop = [name for name in self.features if name not in expansion.left_out]
            self._croppers.append(Cropper(part, to_crop, crop_frames) if crop_frames else None)
        self._pitch = [_pitch_scales(part) if normalize_pitch else {} for part in self._parts]
        self.speakers: dict[str, int] = {}
        self._first_speaker = []
        for number, part in enumerate(self._parts):
            offset = max(self.speakers.values(), default=-1) + 1
            self._first_speaker.append(offset)
            prefix = f"{number}/" if len(self._parts) > 1 else ""
            self.speakers |= {prefix + name: offset + n for name, n in part.speakers.items()}
        chosen = (
            (number, index, row["num_frames"])
            for number, part in enumerate(self._parts)
            for index, row in enumerate(part.rows())
            if row["split"] in splits
        )
        self._rows = SharedArray(np.fromiter(chosen, np.dtype((np.int64, 3))))
        if not len(self):
            present = (row["split"] for part in self._parts for row in part.rows())
            where = " with ".join(str(part.root) for part in self._parts)
            raise DirectoryError(
                f"{empty_split(where, split, present)} To fill it, run the recipe again with other shares in "
                "split.valid and split.test, and with split.keep_own=false if the corpus has its own splits."
            )

    @property
    def lengths(self) -> Array:
        """Each clip's number of frames, before any crop."""
        return self._rows.values[:, 2]

    @cached_property
    def silence(self) -> dict[str, float]:
        """What each feature is padded with: the log of its floor for a log mel, and 0 for other features."""
        return {name: silence_of(self._parts[0], name) for name in self.features}

    def set_epoch(self, epoch: int) -> None:
        self._epochs.set(epoch)

    def __len__(self) -> int:
        return len(self._rows.values)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Each item's manifest row, in order. No feature is read."""
        return map(self._row, range(len(self)))

    def _row(self, index: int) -> dict[str, Any]:
        number, position, _ = self._rows.values[index].tolist()
        row: dict[str, Any] = self._parts[number].row(position)
        return row | {"speaker_id": row["speaker_id"] + self._first_speaker[number]}

    @cached_property
    def _indices(self) -> dict[str, int | None]:
        """By id, with None for one that several directories have."""
        indices: dict[str, int | None] = {}
        for index, row in enumerate(self.rows()):
            indices[row["id"]] = None if row["id"] in indices else index
        return indices

    def _index_of(self, key: int | str) -> int:
        if not isinstance(key, str):
            return key
        if key not in self._indices:
            raise KeyError(f"This dataset has no clip {key}. If it is in another split, give split='all'.")
        if (index := self._indices[key]) is None:
            raise KeyError(f"Several of this dataset's directories have a clip {key}. Open one of them alone.")
        return index

    def __getitem__(self, key: int | str) -> dict[str, Any]:
        """``key`` is the item's number, or its clip's id."""
        index = self._index_of(key)
        number, position, length = self._rows.values[index].tolist()
        part, row = self._parts[number], self._row(index)
        arrays = {name: part.load(position, name, row) for name in self.features}
        for name in arrays.keys() & self._pitch[number].keys():
            scales, hertz = self._pitch[number][name], arrays[name]
            mean, std = scales.get(row["speaker"]) or scales[None]
            arrays[name] = np.where(hertz > 0, (hertz - mean) / std, 0).astype(np.float32)
        expansion, cropper = self._expansions[number], self._croppers[number]
        needed = expansion.inputs | cropper.inputs if cropper else expansion.inputs
        durations = {name: arrays[name] if name in arrays else part.load(position, name, row) for name in needed}
        arrays = expansion.apply(arrays, durations, row["id"])
        item = Example(row)
        if cropper:
            # A centred grid's last frame has no whole hop of audio under it.
            whole = min(length, row["num_samples"] // self.hop_length)
            item["crop_start"] = cropper.start(self._choose_start(index % len(self), cropper.count_starts(whole)))
            arrays = cropper.apply(arrays, durations, item["crop_start"])
        item |= {name: x.item() if x.dtype.kind == "U" else torch.from_numpy(x) for name, x in arrays.items()}
        item.fixed = frozenset(name for name in arrays if part.features[name].axes == ("channels",))
        item.silence = self.silence
        return item

    def _choose_start(self, index: int, places: int) -> int:
        return int(self._epochs.generator(index).integers(places))


def _require_clips(data: Directory) -> None:
    if not len(data):
        raise DirectoryError(
            f"{data.root} has no clip, since its run kept none. {data.root / REJECTED} says why. Mend that, or lift "
            "the keep rule, and run the recipe again."
        )


def _pitch_scales(data: Directory) -> dict[str, Scales]:
    """A pitch that has no statistics of its own takes those of the frames' pitch."""
    stats = read_stats(data)
    measured = [name for name in _PITCHES if stats and name in stats["global"]]
    if not stats or not measured:
        raise DirectoryError(f"{data.root} has no pitch statistics. Run its recipe with the pitch and stats stages.")
    return {name: _scales(stats, name if name in measured else measured[0]) for name in _PITCHES}


def _scales(stats: Mapping[str, Any], feature: str) -> Scales:
    figures = {name: x[feature] for name, x in (*stats["speakers"].items(), (None, stats["global"]))}
    scales = {name: (x["mean"], x["std"]) for name, x in figures.items() if x and x["std"] > 0}
    scales.setdefault(None, (figures[None]["mean"] if figures[None] else 0.0, 1.0))
    return scales
