import numpy as np
import pytest

from preprocess import PreprocessError
from preprocess.datasets import BucketSampler

LENGTHS = np.random.default_rng(0).integers(20, 900, 503)


@pytest.mark.parametrize("limits", [{"batch_size": 8}, {"max_frames": 4000}, {"batch_size": 9, "max_frames": 3000}])
@pytest.mark.parametrize("ranks", [1, 3, 8])
def test_every_item_comes_once_and_ranks_keep_in_step(limits, ranks):
    samplers = [BucketSampler(LENGTHS, **limits, rank=rank, world_size=ranks) for rank in range(ranks)]
    epochs = []
    for epoch in (0, 1, 0):
        for sampler in samplers:
            sampler.set_epoch(epoch)
        assert len({len(sampler) for sampler in samplers}) == 1
        epochs.append(batches := [batch for sampler in samplers for batch in sampler])
        assert sorted(x for batch in batches for x in batch) == list(range(503))
        padded = [len(batch) * LENGTHS[batch].max() for batch in batches]
        assert max(padded) <= limits.get("max_frames", np.inf)
        assert max(map(len, batches)) <= limits.get("batch_size", np.inf)
        assert sum(padded) < 1.1 * LENGTHS.sum()
    assert epochs[0] == epochs[2] != epochs[1]


def test_too_few_items_for_the_ranks_are_refused():
    with pytest.raises(PreprocessError, match="fewer ranks"):
        BucketSampler([5, 5], 4, rank=0, world_size=3)


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_epoch_has_as_many_steps_as_the_first(ranks):
    samplers = [BucketSampler(LENGTHS, max_frames=1500, seed=2, rank=rank, world_size=ranks) for rank in range(ranks)]
    steps, mates = len(samplers[0]), set()
    for epoch in range(30):
        for sampler in samplers:
            sampler.set_epoch(epoch)
            assert len(sampler) == len(list(sampler)) == steps
        batches = [batch for sampler in samplers for batch in sampler]
        assert sorted(x for batch in batches for x in batch) == list(range(503))
        assert max(len(batch) * LENGTHS[batch].max() for batch in batches) <= 1500
        mates.add(frozenset(map(frozenset, batches)))
    assert len(mates) == 30


@pytest.mark.parametrize(("shuffle", "told"), [(True, [4]), (False, [])])
def test_the_epoch_goes_on_to_the_dataset_except_in_validation(shuffle, told):
    class Data(list):
        set_epoch = list.append

    BucketSampler(LENGTHS, 8, shuffle=shuffle, dataset=(data := Data())).sampler.set_epoch(4)
    assert data == told
