"""What a DataLoader worker shares with the process that started it."""

import copy
import gc
import json
import mmap
import os
import pickle
import tempfile
import types

import numpy as np
import pytest
from torch.utils.data import DataLoader, get_worker_info

from preprocess.datasets import (
    Blend,
    BucketSampler,
    ChunkDataset,
    EpochSampler,
    OfflineDataset,
    collate,
)
from preprocess.store import compact
from tests.support import run, tones, write


def reachable(thing):
    """Every object that a worker could touch through ``thing``, other than code."""
    found, waiting = {}, [thing]
    while waiting:
        thing = waiting.pop()
        if id(thing) not in found and not isinstance(thing, type | types.ModuleType | types.FunctionType):
            found[id(thing)] = thing
            waiting += gc.get_referents(thing)
            if isinstance(thing, np.ndarray):
                assert thing.dtype != object
    return list(found.values())


def datasets_of(folder, count):
    tones(folder / "in", count)
    for number in range(count // 2):
        write(folder / f"in/ann/short{number}.wav", np.ones(5000) / 2)
    run(folder / "in", folder / "out", "layout=packed", recipe="vocoder")
    return {
        "offline": OfflineDataset(folder / "out", "all", crop_frames=8, seed=0),
        "chunks": ChunkDataset(folder / "in", 6000, split="all", sample_rate=22050, cache_dir=folder),
        "blend": Blend({"x": folder / "out"}),
    }


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return datasets_of(tmp_path_factory.mktemp("few"), 4)


def test_more_rows_make_no_more_objects_for_a_forked_worker_to_touch(datasets, tmp_path):
    more = datasets_of(tmp_path, 50)
    for name, few in datasets.items():
        counts = [
            len(reachable([data, EpochSampler(data, 2), BucketSampler(np.arange(len(data)), 2)]))
            for data in (few, more[name])
        ]
        assert len(more[name]) >= 10 * len(few)
        assert counts[1] - counts[0] < 15, name  # equal small numbers are one object, so the counts differ a little


class Inspector:
    """Reads some datasets in a worker, and says how many bytes of their arrays the worker holds for itself."""

    def __init__(self, datasets):
        self.datasets = datasets

    def __len__(self):
        return 1

    def __getitem__(self, index):
        assert get_worker_info() is not None
        own = 0
        for thing in reachable(self.datasets):
            if isinstance(thing, np.ndarray):
                base = thing
                while isinstance(base, np.ndarray):
                    base = base.base
                own += 0 if isinstance(getattr(base, "obj", None), mmap.mmap) else thing.nbytes
            elif isinstance(thing, bytes | bytearray):
                own += len(thing)
        return own, {name: described(data) for name, data in self.datasets.items()}


def described(data):
    return json.dumps([data[n] for n in range(len(data))], default=lambda tensor: float(tensor.numpy().sum()))


def test_a_spawned_worker_maps_the_rows_and_follows_the_epoch(datasets, monkeypatch):
    monkeypatch.setattr(compact, "SMALLEST_MAPPED", 1)
    copies = copy.deepcopy(datasets)
    loader = DataLoader(
        Inspector(copies), None, num_workers=1, multiprocessing_context="spawn", persistent_workers=True
    )
    for epoch in range(2):
        copies["offline"].set_epoch(epoch)
        copies["chunks"].set_epoch(epoch)
        assert list(loader) == [[0, {name: described(data) for name, data in copies.items()}]]


def test_rows_are_copied_with_a_warning_where_no_temporary_file_can_be_written(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(compact, "get_spawning_popen", object)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    values = np.arange(compact.SMALLEST_MAPPED)
    assert np.array_equal(pickle.loads(pickle.dumps(compact.SharedArray(values))).values, values)
    assert "Set TMPDIR" in caplog.text


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda data: pickle.loads(pickle.dumps(data))])
@pytest.mark.parametrize(("name", "key"), [("offline", "crop_start"), ("chunks", "start")])
def test_a_copys_epoch_reaches_its_persistent_workers_and_not_the_original(datasets, duplicate, name, key):
    original, data, epochs = described(datasets[name]), duplicate(datasets[name]), []
    loader = DataLoader(data, len(data), num_workers=1, persistent_workers=True, collate_fn=collate)
    for epoch in range(2):
        data.set_epoch(epoch)
        epochs.append(next(iter(loader))[key].tolist())
        assert epochs[-1] == [item[key] for item in data]
    assert epochs[0] != epochs[1]
    assert described(datasets[name]) == original


def test_a_song_whose_name_is_not_utf8_is_listed_as_rejected(tmp_path):
    write(tmp_path / "in/good.wav")
    os.link(tmp_path / "in/good.wav", os.fsencode(tmp_path) + b"/in/bad\xff.wav")
    data = ChunkDataset(tmp_path / "in", 100, split="all", cache_dir=tmp_path)
    assert ({item["id"] for item in (data[0], data[-1])}, len(data.rejected)) == ({"good"}, 1)
