import json

import numpy as np
import pytest

from preprocess.datasets import OfflineDataset
from tests.support import NO_SSL, load, rows, run, tone, tones, write

pytestmark = pytest.mark.quick


def figures(values):
    x = np.concatenate(values).astype(np.float64)
    return pytest.approx(
        {"mean": x.mean(), "std": x.std(), "min": x.min(), "max": x.max(), "median": np.median(x), "count": len(x)}
    )


def test_statistics_cover_all_training_clips_and_only_those(tmp_path):
    tones(tmp_path / "in/train", 120)
    write(tmp_path / "in/test/ann/high.wav", tone(480))
    write(tmp_path / "in/test/cy/only.wav", tone(330))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL, "corpus.needs_text=false")
    stats = json.loads((out / "stats.json").read_text())
    training = [row for row in rows(out) if row["split"] == "train"]
    for found, chosen in [
        (stats["global"], training),
        (stats["speakers"]["ann"], [x for x in training if x["speaker"] == "ann"]),
    ]:
        pitch = [load(out, "pitch", row["id"]) for row in chosen]
        assert found == {
            "pitch": figures([x[x > 0] for x in pitch]),
            "energy": figures([load(out, "energy", row["id"]) for row in chosen]),
            "mel": figures([load(out, "mel", row["id"]).ravel() for row in chosen]),
        }
    assert stats["speakers"]["cy"]["from_training_split"] is False
    assert stats["speakers"]["cy"]["pitch"]["median"] == pytest.approx(330, rel=0.01)


def test_silence_and_noise_give_finite_features_and_null_pitch_statistics(tmp_path, tiny):
    write(tmp_path / "in/train/mute/silence.wav", np.zeros(22050))
    write(tmp_path / "in/train/hiss/noise.wav", np.random.default_rng(0).normal(0, 0.1, 22050))
    write(tmp_path / "in/train/ann/tone.wav")
    run(tmp_path / "in", out := tmp_path / "out", tiny)
    speakers = json.loads((out / "stats.json").read_text())["speakers"]
    counts = {name: x["pitch"] and x["pitch"]["count"] for name, x in speakers.items()}
    assert counts == {"ann": 44, "hiss": None, "mute": None}
    data = OfflineDataset(out, "all", normalize_pitch=True)
    assert len(data) == 3
    assert all(item[name].isfinite().all() for item in data for name in data.features)
