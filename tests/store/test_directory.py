import numpy as np
import pytest

from preprocess import PreprocessError
from preprocess.store import directory
from preprocess.store.directory import Directory
from tests.support import NO_SSL, load, rows, run, tones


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
