"""The items of a validation or test set, divided among the ranks."""

from collections.abc import Iterator

from torch.utils.data import DistributedSampler

from preprocess.datasets.sampling import accelerate
from preprocess.datasets.sampling.ranks import Ranks
from preprocess.dsp.types import Array


class EvaluationSampler(DistributedSampler[int]):
    """Each of ``indices`` goes to exactly one rank, and none is repeated to make the ranks' shares equal.
    With fewer of them than ranks, every rank has all, which leaves their mean as it is.

    Lightning divides the items of any other class of sampler a second time.
    """

    def __init__(self, indices: Array, ranks: Ranks) -> None:
        rank, world_size = ranks.find()
        super().__init__(indices, world_size, rank, shuffle=False)  # type: ignore[arg-type]
        self._indices, self._ranks = indices, ranks

    def __iter__(self) -> Iterator[int]:
        yield from map(int, self._chosen())

    def __len__(self) -> int:
        return len(self._chosen())

    def _chosen(self) -> Array:
        rank, world_size = self._ranks.find()
        if accelerate.dealing_ranks() or len(self._indices) < world_size:  # Lightning refuses a rank with no item
            return self._indices
        return self._indices[rank::world_size]
