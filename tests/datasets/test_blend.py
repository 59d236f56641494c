import json
import sys
from collections import Counter

import pytest

from preprocess import PreprocessError
from preprocess.datasets import Blend, EpochSampler, make_loaders
from tests.support import NO_SSL, REPO, run, tones, write

pytestmark = pytest.mark.quick


def flamingo(folder, name, count):
    write(folder / "audio/a.wav")
    data = {str(n): {"name": "a.wav", "prompt": f"{name}?", "output": f"{name} {n}"} for n in range(count)}
    document = {"split": "train", "split_path": "audio", "flamingo_task": name, "total_num": count, "data": data}
    (folder / f"{name}.json").write_text(json.dumps(document))
    return folder / f"{name}.json"


def outputs(blend, epoch):
    return [blend[index]["output"] for index in blend.epoch(epoch)]


@pytest.mark.parametrize(
    ("overall", "weight", "epochs", "passes"),
    [(1, 0.5, 4, 2), (1, 1 / 3, 3, 1), (0.1, 3, 10, 3), (0.005, 1, 200, 1), (1, 2.5, 2, 5)],
)
def test_over_whole_passes_every_item_is_seen_equally_often(tmp_path, overall, weight, epochs, passes):
    blend = Blend({"x": {"path": flamingo(tmp_path, "x", 37), "weight": weight}}, global_weight=overall)
    stream = [x for epoch in range(epochs) for x in outputs(blend, epoch)]
    assert Counter(stream) == {f"x {n}": passes for n in range(37)}
    each = [tuple(stream[at : at + 37]) for at in range(0, len(stream), 37)]
    assert all(len(set(one)) == 37 for one in each)
    assert len(set(each)) == passes


def test_an_epoch_depends_only_on_the_seed_and_each_datasets_own_name(tmp_path):
    x, y = ({"path": flamingo(tmp_path, name, 20), "weight": 0.7} for name in "xy")
    both = outputs(Blend({"x": x, "y": y}), 10**6)
    assert both == outputs(Blend({"x": x}), 10**6) + outputs(Blend({"y": y}), 10**6)
    assert both != outputs(Blend({"x": x, "y": y}, seed=1), 10**6)
    with pytest.raises(PreprocessError, match="above 0"):
        Blend({"x": x | {"weight": 0}})


def test_output_directories_rejects_files_and_writing_out(tmp_path):
    (tones(tmp_path / "in") / "ann/0.wav").write_text("broken")
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL, "max_failed=1", "split.valid=0", "split.test=0")
    datasets = {"ours": {"path": out, "prompt": "Say it."}, "raw": tmp_path / "in", "af": flamingo(tmp_path, "af", 2)}
    assert len(Blend(datasets)) == 5 + 6 + 2
    blend = Blend(datasets, exclude=[out / "rejected.jsonl"])
    assert (len(blend), blend[0]["prompt"], blend[0]["output"]) == (12, "Say it.", "clip 2")
    blend.write(tmp_path / "blend.json", epoch=3)
    again = Blend({"again": tmp_path / "blend.json"})
    assert [again[n]["output"] for n in range(len(again))] == outputs(blend, 3)


def test_a_null_split_path_and_a_relative_root_resolve_once(tmp_path, monkeypatch):
    path = flamingo(tmp_path / "interleaved", "x", 1)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"split_path": None}))
    monkeypatch.chdir(tmp_path)
    assert Blend({"x": path}, data_root="interleaved/audio")[0]["source"] == str(tmp_path / "interleaved/audio/a.wav")


def test_a_corpus_with_splits_of_its_own_gives_only_the_one_asked_for(tmp_path):
    tones(tmp_path / "train", 3)
    tones(tmp_path / "test", 2)
    assert [len(Blend({"x": tmp_path}, split=split)) for split in ("train", "test")] == [3, 2]


@pytest.mark.parametrize("ranks", [1, 3])
def test_epochs_of_unequal_size_have_as_many_steps_and_each_of_their_items_once(tmp_path, ranks):
    blend = Blend({"x": {"path": flamingo(tmp_path, "x", 37), "weight": 0.5}})  # 18 items, and then 19
    samplers = [EpochSampler(blend, 3, rank=rank, world_size=ranks) for rank in range(ranks)]
    for epoch in range(4):
        for sampler in samplers:
            sampler.set_epoch(epoch)
        assert {len(sampler) for sampler in samplers} == {7 if ranks == 1 else 3}
        batches = [batch for sampler in samplers for batch in sampler]
        assert sorted(x for batch in batches for x in batch) == sorted(blend.epoch(epoch))
        assert {len(batch) for batch in batches} <= {2, 3}


def test_steps_that_must_differ_between_epochs_repeat_nothing_and_warn_lightnings_users(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "lightning", None)
    sampler = EpochSampler(Blend({"x": {"path": flamingo(tmp_path, "x", 3), "weight": 1 / 6}}), 1)
    assert list(sampler) == []
    sampler.set_epoch(1)
    assert len(list(sampler)) == 1
    assert "reload_dataloaders_every_n_epochs=1" in caplog.text


def clips_by_key(config):
    loaders = make_loaders(config)
    by_key = {"train": [loaders.train], "valid": loaders.valid.values(), "test": loaders.test.values()}
    blends = {key: [loader.dataset.items for loader in found] for key, found in by_key.items()}
    return {key: [x[n]["source"] for x in found for n in range(len(x))] for key, found in blends.items()}


@pytest.mark.parametrize("count", [5, 40])
@pytest.mark.parametrize("listed", [False, True])
def test_a_path_under_several_keys_is_split_between_them(tmp_path, t5, count, listed):
    path = tones(tmp_path / "in", count)
    if listed:  # it calls all its clips training clips
        (path := path / "train.txt").write_text(
            "".join(f"{x}|This is tone {x.stem}.\n" for x in sorted(tmp_path.glob("in/*/*.wav")))
        )
    found = clips_by_key({"tokenizer": t5, **{key: {"x": str(path)} for key in ("train", "valid", "test")}})
    assert sorted(x for clips in found.values() for x in clips) == sorted(map(str, tmp_path.glob("in/*/*.wav")))
    assert len(found["train"]) > count / 2
    assert all(found.values())


def test_no_clip_of_an_evaluation_set_is_trained_on(tmp_path, t5):
    folder = tones(tmp_path / "in")
    found = clips_by_key({"tokenizer": t5, "train": {"x": str(folder)}, "test": {"x": str(folder / "bob")}})
    assert sorted(found["train"]) == sorted(map(str, folder.glob("ann/*.wav")))
    assert len(found["test"]) == 3
    example = clips_by_key(REPO / "egs/audio_language/loaders.yaml")
    assert example["valid"]
    assert set(example["valid"]).isdisjoint(example["train"])
