"""What has been released keeps working. The directories in v1 were written by the first release, from v1/corpus."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError
from preprocess.datasets import OfflineDataset
from tests.compatibility.surface import PINNED, surface
from tests.support import NO_SSL, content, edit_in_place, run

V1 = Path(__file__).with_name("v1")
LAYOUTS = {"native": "layout=native", "native_pt": "layout.format=pt", "packed": "layout=packed"}


def test_no_public_name_argument_setting_or_recipe_has_gone_and_new_ones_are_pinned():
    assert set(json.loads(PINNED.read_text())) == set(surface())


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_version_1_directory_opens_whole(name):
    data, extractor = OfflineDataset(V1 / name, normalize_pitch=False), Extractor.from_directory(V1 / name)
    assert data.features == ["audio", "mel", "energy", "pitch", "voiced"]
    assert [(x["id"], x["speaker_id"], x["text"], x["num_frames"]) for x in data] == [
        ("ann/a", 0, "low", 9),
        ("bob/b", 1, "high", 9),
    ]
    for item, hertz in zip(data, (150, 300), strict=True):
        assert item["pitch"].median() == pytest.approx(hertz, rel=0.01)
        for feature, array in extractor(V1 / f"corpus/{item['id']}.wav").items():
            np.testing.assert_allclose(item[feature], array, atol=5e-3, strict=True)
    assert OfflineDataset(V1 / name, normalize_pitch=True)[0]["pitch"].abs().max() < 3
    assert run(None, V1 / name, "action=verify", recipe=None).finished


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_version_1_directory_is_still_up_to_date(tmp_path, name):
    summary = run(V1 / "corpus", shutil.copytree(V1 / name, tmp_path / "out"), NO_SSL, LAYOUTS[name])
    assert (summary.done, summary.reused) == (0, 2)


def test_an_edit_in_a_version_1_pack_is_found_though_its_journal_holds_no_time(tmp_path):
    out = shutil.copytree(V1 / "packed", tmp_path / "out")
    _, offset, size = np.load(out / "packs/index.npy")[0, 0]
    edit_in_place(next(out.glob("packs/*.tar")), offset + size - 1)
    summary = run(V1 / "corpus", out, NO_SSL, LAYOUTS["packed"])
    assert (summary.done, summary.reused) == (1, 1)
    assert content(out)[1]["ann/a"][1]["audio"] == content(V1 / "packed")[1]["ann/a"][1]["audio"]


def test_a_newer_format_is_refused_by_readers_and_writers(tmp_path):
    info = shutil.copytree(V1 / "native", tmp_path / "out") / "dataset.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"format_version": 2}))
    for use in (OfflineDataset, Extractor.from_directory, lambda out: run(V1 / "corpus", out, NO_SSL)):
        with pytest.raises(PreprocessError, match=r"format version 2, and this release reads up to 1\. Upgrade"):
            use(tmp_path / "out")
