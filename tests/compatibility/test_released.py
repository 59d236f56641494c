"""What has been released keeps working.

The archive holds what commit f602ab3 wrote (see pin.py). The directories in v1 are older still, and of the same format.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError
from preprocess.datasets import OfflineDataset
from tests.compatibility import pin
from tests.compatibility.surface import PINNED, surface
from tests.support import NO_SSL, SAMPLE, content, edit_in_place, environment, rewritten, run, stamps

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


@pytest.mark.parametrize("name", pin.LAYOUTS)
def test_every_released_layout_gives_the_same_items_and_a_rerun_redoes_no_feature(released, name):
    expected = json.loads((released / "items.json").read_text())[name]
    assert pin.digests(name) == expected
    assert run(None, name, "action=verify", recipe=None).finished
    before, (recipe, *overrides) = stamps(name), pin.LAYOUTS[name]
    summary = run("../corpus", name, *overrides, *pin.SPLITS, recipe=recipe)
    assert (summary.done, summary.reused) == (0, 3)
    index_files = json.loads(Path(name, "dataset.json").read_text())["files"]
    assert rewritten(name, before) <= {"dataset.json", *index_files}  # they name the corpus, which has moved
    assert [x | {"source": None} for x in pin.digests(name)] == [x | {"source": None} for x in expected]
    assert "Deleted 0 files" in run(None, name, "action=prune", recipe=None).details[0]
    assert stamps(name).keys() == before.keys()


def test_the_pinned_directories_cover_every_released_layout():
    layouts = {x.removeprefix("layout=") for x in json.loads(PINNED.read_text()) if x.startswith("layout=")}
    assert layouts <= pin.LAYOUTS.keys()


def test_the_released_example_programs_run(released, tiny, t5):
    folder = released / "programs"
    (folder / "egs/sample").symlink_to(SAMPLE)
    # A small model stands in for the default one, as a folder of its name.
    shutil.copytree(tiny.partition("=")[2], folder / "facebook/wav2vec2-base-960h")

    def python(*arguments):
        result = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment(), capture_output=True)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode()

    snippets = "import runpy; runpy.run_path('api_snippets.py'); runpy.run_path('readme_snippets.py')"
    assert "\nTrue 10 0 0 " in python("-c", snippets)
    losses = list(map(float, re.findall(r"loss (\S+)", python("egs/train_tiny/train.py", "out/tts"))))
    assert losses[-1] < losses[0]
    python("-m", "preprocess", "+recipe=egs/own_stage/my_tts.yaml", "~stages.ssl", "output_dir=out/tts", "workers=0")
    assert OfflineDataset(folder / "out/tts")[0]["centroid"].ndim == 1
    python("-m", "preprocess", "+recipe=egs/own_network/own_network.yaml", "output_dir=out/own", "workers=0")
    assert python("egs/neighbours/neighbours.py", "out/own").count("cards/001\t") >= 1
    seen = json.loads(python("egs/audio_language/count_items.py", "egs/audio_language/loaders.yaml"))
    assert (len(seen["train"]), len(seen["valid/cards"])) == (25, 5)
