"""Batches of clips of similar length."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Sampler

from preprocess.datasets.ranks import find_rank
from preprocess.dsp.types import Array
from preprocess.errors import SettingsError

_JITTER = 0.05  # by which lengths are blurred, so that an item has other batch mates in each epoch


class BucketSampler(Sampler[list[int]]):
    """A ``batch_sampler``: at most ``batch_size`` items, and at most ``max_frames`` frames once padded.

    In each epoch every item comes exactly once, on one rank, and every rank has the same number of batches. An item
    longer than ``max_frames`` is a batch of its own. Call ``set_epoch`` for a new order.
    """

    def __init__(
        self,
        lengths: Sequence[int] | Array,
        batch_size: int | None = None,
        *,
        max_frames: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        limits = [x for x in (batch_size, max_frames) if x is not None]
        if not limits or min(limits) < 1:
            raise SettingsError("Give batch_size, max_frames or both, each 1 or more.")
        self._lengths, self._shuffle, self._seed = np.asarray(lengths), shuffle, seed
        self._most_items, self._most_frames = batch_size or np.inf, max_frames or np.inf
        self._rank, self._world_size = find_rank(rank, world_size)
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        generator = np.random.default_rng([self._seed, epoch])
        blur = generator.uniform(1 - _JITTER, 1 + _JITTER, len(self._lengths)) if self._shuffle else 1
        batches = self._evened(self._batched(np.argsort(self._lengths * blur, kind="stable").tolist()))
        # The batches of one step are neighbours in length, so no rank waits long for another.
        own = batches[self._rank :: self._world_size]
        self._batches = [own[step] for step in generator.permutation(len(own))] if self._shuffle else own

    def _batched(self, order: list[int]) -> list[list[int]]:
        batches: list[list[int]] = []
        lengths, longest = self._lengths.tolist(), 0
        for index in order:
            longest = max(longest, lengths[index])
            if (
                not batches
                or len(batches[-1]) >= self._most_items
                or (len(batches[-1]) + 1) * longest > self._most_frames
            ):
                batches.append([])
                longest = lengths[index]
            batches[-1].append(index)
        return batches

    def _evened(self, batches: list[list[int]]) -> list[list[int]]:
        """Halve the largest batches until the ranks can share them equally, which repeats and drops nothing."""
        while len(batches) % self._world_size:
            at = max(range(len(batches)), key=lambda n: len(batches[n]))
            if not (half := len(batches[at]) // 2):
                raise SettingsError(
                    f"{len(batches)} batches of one item cannot be shared equally by {self._world_size} ranks. "
                    "Raise batch_size or max_frames, or use fewer ranks."
                )
            batches[at : at + 1] = batches[at][:half], batches[at][half:]
        return batches

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self._batches)

    def __len__(self) -> int:
        return len(self._batches)
