import json

import numpy as np
import pytest

from preprocess import PreprocessError
from preprocess.datasets import OfflineDataset, collate
from preprocess.errors import DirectoryError
from preprocess.store import directory
from preprocess.store.directory import Directory
from tests.support import NO_SSL, load, rows, run, tones

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(("limit", "value"), [("_ROUND_CLIPS", 512), ("_ROUND_CLIPS", 9), ("_ROUND_SECONDS", 1.0)])
def test_many_clips_load_in_the_order_asked_and_a_lost_one_is_named(tmp_path, monkeypatch, limit, value):
    run(tones(tmp_path / "in", 20), out := tmp_path / "out", NO_SSL, "~stages.pitch")
    monkeypatch.setattr(directory, limit, value)
    monkeypatch.setattr(directory, "_SLOW_SECONDS", 0)  # so every round but the first is read by threads
    order, ids = np.random.default_rng(0).permutation(20).tolist(), [row["id"] for row in rows(out)]
    for index, mel in zip(order, Directory(out).load_each(order, "mel"), strict=True):
        np.testing.assert_array_equal(mel, load(out, "mel", ids[index]))
    (out / "mel/bob/7.npy").unlink()
    with pytest.raises(PreprocessError, match=r"mel/bob/7\.npy cannot be read"):
        list(Directory(out).load_each(order, "mel"))


@pytest.mark.parametrize("layout", ["native", "packed"])
def test_an_unknown_feature_is_refused_with_the_known_ones(tmp_path, out, layout):
    run(tones(tmp_path / "in", 2), out, f"layout={layout}", recipe="vocoder")
    data = Directory(out)
    for use in (lambda: data.load(0, "f0"), lambda: data.path(data.row(0), "f0"), lambda: [*data.load_each([0], "f0")]):
        with pytest.raises(DirectoryError, match=r"has no feature f0\. It has: audio, mel\."):
            use()


@pytest.mark.parametrize("layout", ["native", "packed"])
def test_a_directory_may_be_only_a_manifest(tmp_path, out, layout):
    run(tones(tmp_path / "in", 2), out, f"layout={layout}", recipe="vocoder")
    info = json.loads((out / "dataset.json").read_text())
    (out / "dataset.json").write_text(json.dumps(info | {"features": {}}))
    (out / "packs/index.npy").unlink(missing_ok=True)
    assert list(OfflineDataset(out, "all")) == list(Directory(out).rows()) == rows(out)
    assert collate(list(OfflineDataset(out, "all", crop_frames=8)))["text"] == ["clip 0", "clip 1"]
    with pytest.raises(DirectoryError, match=r"has no feature mel\. It has only a manifest"):
        OfflineDataset(out, "all", features=["mel"])
