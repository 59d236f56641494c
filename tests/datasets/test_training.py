"""Our loaders under the real PyTorch, Lightning and Accelerate."""

import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from preprocess.datasets import BucketSampler, ChunkDataset, EpochSampler, OfflineDataset, collate, make_loaders
from tests.support import REPO, SAMPLE, environment, need, run, tones

EPOCHS = 3  # as in the manual
LENGTHS = np.random.default_rng(0).integers(20, 900, 101)


def library(name):
    need(importlib.util.find_spec(name), name)
    return importlib.import_module(name)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    run(tones(folder / "in", 43), folder / "out/vocoder", "split.valid=0", "split.test=0", recipe="vocoder")
    return folder / "out/vocoder"


def two_ranks(trainer, folder):
    processes = []
    for rank in map(str, range(2)):
        variables = environment(
            MASTER_ADDR="127.0.0.1",
            MASTER_PORT="29500",  # never opened: the ranks meet in a file
            GLOO_SOCKET_IFNAME="lo",
            WORLD_SIZE="2",
            LOCAL_WORLD_SIZE="2",
            LOCAL_RANK=rank,
            ACCELERATE_USE_CPU="true",
            CUDA_VISIBLE_DEVICES="",
            HF_HUB_OFFLINE="1",
            OMP_NUM_THREADS="1",
        )
        if trainer != "Lightning":  # whose own launcher does not set it
            variables["RANK"] = rank
        with open(folder / f"rank{rank}.log", "w") as log:
            arguments = [sys.executable, Path(__file__).with_name("one_rank.py"), trainer, rank]
            processes.append(subprocess.Popen(arguments, cwd=folder, env=variables, stdout=log, stderr=log))
    try:
        for rank, process in enumerate(processes):
            assert process.wait(300) == 0, (folder / f"rank{rank}.log").read_text()
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


def items_of(data, key, epoch):
    data.set_epoch(epoch)
    return [[item["id"], item.get(key, 0)] for item in data]


@pytest.mark.parametrize("trainer", ["PyTorch", "Lightning", "Accelerate"])
@pytest.mark.long
def test_two_ranks_set_up_as_in_the_manual_see_every_item_once_in_each_epoch(trainer, out, tmp_path, t5):
    need(trainer == "PyTorch" or importlib.util.find_spec(trainer.lower()), trainer)
    (tmp_path / "out").symlink_to(out.parent)
    (tmp_path / "egs").symlink_to(REPO / "egs")
    ranks = two_ranks(trainer, tmp_path)

    clips, crops = OfflineDataset(out), OfflineDataset(out, crop_frames=32, seed=0)
    chunks = ChunkDataset(SAMPLE, 44100, cache_dir=tmp_path / "lengths")
    blend = make_loaders(REPO / "egs/audio_language/loaders.yaml").train.dataset.items
    assert len(clips) % 2 == len(BucketSampler(clips.lengths, max_frames=1000)) % 2 == 1
    assert len(blend.epoch(0)) != len(blend.epoch(1))
    expected = {
        "loader": [items_of(clips, None, epoch) for epoch in range(EPOCHS)],
        "crop_loader": [items_of(crops, "crop_start", epoch) for epoch in range(EPOCHS)],
        "chunk_loader": [items_of(chunks, "start", epoch) for epoch in range(EPOCHS)],
        "blend_loader": [[[blend[n]["id"], 0] for n in blend.epoch(epoch)] for epoch in range(EPOCHS)],
    }
    for name, wanted in expected.items():
        first, second = (rank[name] for rank in ranks)
        assert len(first) == len(second), name
        steps, epochs = len(first) // EPOCHS, []
        for epoch in range(EPOCHS):
            span = slice(epoch * steps, (epoch + 1) * steps)
            epochs.append([item for batch in first[span] + second[span] for item in batch])
            assert sorted(epochs[-1]) == sorted(wanted[epoch]), (name, epoch)
        assert epochs[0] != epochs[1] != epochs[2] != epochs[0], name
    assert sorted(ranks[0]["valid"] + ranks[1]["valid"]) == ["001", "002", "003", "004", "005"]


def fit(loader, folder, epochs, resume=None):
    """The batches of each epoch, with the manual's Lightning module."""
    lightning, seen = library("lightning"), {}

    class Model(torch.nn.Linear):
        def __init__(self):
            super().__init__(1, 1)

        def forward(self, batch):
            seen.setdefault(trainer.current_epoch, []).append(batch.tolist())
            return self.weight.sum()

    names = {"lightning": lightning, "torch": torch, "loader": loader, "Model": Model}
    exec(re.search(r"class Module\(.*?\n\n\n", (REPO / "docs/python.md").read_text(), re.DOTALL)[0], names)
    trainer = lightning.Trainer(
        accelerator="cpu", max_epochs=epochs, default_root_dir=folder, logger=False, enable_progress_bar=False
    )
    trainer.fit(names["Module"](), ckpt_path=resume)
    return seen, trainer.checkpoint_callback.best_model_path


def test_lightning_takes_every_step_of_every_epoch_and_resumes_in_the_right_one(tmp_path):
    lengths = np.random.default_rng(1).integers(90, 110, 60)  # three fit in a batch, or two

    def loader():
        sampler = BucketSampler(lengths, max_frames=300, seed=10)  # whose later epochs would need more batches
        return DataLoader(range(60), batch_sampler=sampler, num_workers=1, persistent_workers=True)

    whole, _ = fit(loader(), tmp_path / "whole", 4)
    assert [sorted(x for batch in epoch for x in batch) for epoch in whole.values()] == [list(range(60))] * 4
    _, checkpoint = fit(loader(), tmp_path / "stopped", 2)
    resumed, _ = fit(loader(), tmp_path / "stopped", 4, checkpoint)
    assert resumed == {2: whole[2], 3: whole[3]}


def prepared_for(ranks, make_loader):
    """What ``Accelerator.prepare`` would make on each rank."""
    prepare = library("accelerate").data_loader.prepare_data_loader
    return [prepare(make_loader(rank), num_processes=ranks, process_index=rank) for rank in range(ranks)]


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("told", [False, True])
def test_accelerate_gives_each_rank_its_batches_whatever_the_sampler_was_told(ranks, told):
    def make_loader(rank):
        place = {"rank": rank, "world_size": ranks} if told else {"rank": 0, "world_size": 1}
        return DataLoader(range(101), batch_sampler=BucketSampler(LENGTHS, 8, **place), collate_fn=list)

    for rank, loader in enumerate(prepared_for(ranks, make_loader)):
        alone = BucketSampler(LENGTHS, 8, rank=rank, world_size=ranks)
        for epoch in range(2):
            alone.set_epoch(epoch)
            assert (len(loader), list(loader)) == (len(alone), list(alone))
        loader.set_epoch(7)
        alone.set_epoch(7)
        assert list(library("accelerate").skip_first_batches(loader, 2)) == list(alone)[2:]


def test_accelerate_keeps_an_epoch_set_on_the_sampler_and_still_reaches_the_dataset(out):
    data, sampler = OfflineDataset(out, crop_frames=8, seed=0), BucketSampler(np.ones(43), 8)
    loader = prepared_for(2, lambda rank: DataLoader(data, batch_sampler=sampler, collate_fn=collate))[0]
    sampler.set_epoch(9)
    batch = next(iter(loader))
    other, alone = OfflineDataset(out, crop_frames=8, seed=0), BucketSampler(np.ones(43), 8, rank=0, world_size=2)
    other.set_epoch(9)
    alone.set_epoch(9)
    expected = collate([other[index] for index in next(iter(alone))])
    assert (batch["id"], batch["crop_start"].tolist()) == (expected["id"], expected["crop_start"].tolist())


@pytest.mark.parametrize("make_sampler", [lambda: BucketSampler([5] * 3, 1), lambda: EpochSampler(range(3), 1)])
def test_single_items_that_accelerate_cannot_share_equally_are_repeated_with_a_warning(make_sampler, caplog):
    loaders = prepared_for(2, lambda rank: DataLoader(range(3), batch_sampler=make_sampler(), collate_fn=list))
    first, second = ([x for batch in loader for x in batch] for loader in loaders)
    assert (len(first), len(second), {*first, *second}) == (2, 2, {0, 1, 2})
    assert "Raise batch_size" in caplog.text


def test_dispatching_from_one_rank_is_reported(caplog):
    loader = DataLoader(range(101), batch_sampler=BucketSampler(LENGTHS, 8, rank=0, world_size=2))
    prepare = library("accelerate").data_loader.prepare_data_loader
    list(prepare(loader, torch.device("cpu"), put_on_device=True, dispatch_batches=True))
    assert "Set dispatch_batches=False" in caplog.text


def test_accelerate_gathers_a_capped_evaluation_set_without_its_padding(t5):
    config = {"tokenizer": t5, "valid": {"all": SAMPLE}, "batch_size": 2, "max_eval_items": 7}
    loaders = prepared_for(2, lambda rank: make_loaders(config, rank=rank, world_size=2).valid["all"])
    *steps, last = (first["id"] + second["id"] for first, second in zip(*loaders, strict=True))
    gathered = [name for step in steps for name in step] + last[: loaders[0].remainder]
    assert gathered == [name for batch in make_loaders(config).valid["all"] for name in batch["id"]]
    assert len(set(gathered)) == 7
