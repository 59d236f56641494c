"""What has been released keeps working.

The archive holds what commit f602ab3 wrote (see pin.py). The directories in v1 are of the same format.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError
from preprocess.datasets import OfflineDataset
from preprocess.store.directory import Directory
from tests import tiny_models
from tests.compatibility import pin
from tests.support import (
    NO_SSL,
    REPO,
    content,
    edit_in_place,
    redone,
    rewritten,
    rows,
    run,
    stamps,
)

V1 = Path(__file__).with_name("v1")
LAYOUTS = {"native": "layout=native", "native_pt": "layout.format=pt", "packed": "layout=packed"}
AS_MADE = NO_SSL, "stages.pitch.gate=false", "stages.pitch.fmax=500"


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_version_1_directory_opens_whole(name):
    data, extractor = OfflineDataset(V1 / name, "all", normalize_pitch=False), Extractor.from_directory(V1 / name)
    assert data.features == ["audio", "mel", "energy", "pitch", "voiced"]
    assert [(x["id"], x["speaker_id"], x["text"], x["num_frames"]) for x in data] == [
        ("ann/a", 0, "low", 9),
        ("bob/b", 1, "high", 9),
    ]
    for item, hertz in zip(data, (150, 300), strict=True):
        assert item["pitch"].median() == pytest.approx(hertz, rel=0.01)
        for feature, array in extractor(V1 / f"corpus/{item['id']}.wav").items():
            np.testing.assert_allclose(item[feature], array, atol=5e-3, strict=True)
    assert OfflineDataset(V1 / name, "all", normalize_pitch=True)[0]["pitch"].abs().max() < 3
    assert run(None, V1 / name, "action=verify", recipe=None).finished


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_version_1_directory_is_still_up_to_date(tmp_path, name):
    summary = run(V1 / "corpus", shutil.copytree(V1 / name, tmp_path / "out"), *AS_MADE, LAYOUTS[name])
    assert (summary.done, summary.reused) == (0, 2)


def test_an_edit_in_a_version_1_pack_is_found_though_its_journal_holds_no_time(tmp_path):
    out = shutil.copytree(V1 / "packed", tmp_path / "out")
    _, offset, size = np.load(out / "packs/index.npy")[0, 0]
    edit_in_place(next(out.glob("packs/*.tar")), offset + size - 1)
    summary = run(V1 / "corpus", out, *AS_MADE, LAYOUTS["packed"])
    assert (summary.done, summary.reused) == (1, 1)
    assert content(out)[1]["ann/a"][1]["audio"] == content(V1 / "packed")[1]["ann/a"][1]["audio"]


def test_a_newer_format_is_refused_by_readers_and_writers(tmp_path):
    info = shutil.copytree(V1 / "native", tmp_path / "out") / "dataset.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"format_version": 2}))
    for use in (OfflineDataset, Extractor.from_directory, lambda out: run(V1 / "corpus", out, NO_SSL)):
        with pytest.raises(PreprocessError, match=r"format version 2, and this release reads up to 1\. Upgrade"):
            use(tmp_path / "out")


def test_slices_open_whole_and_a_rerun_gives_their_segments_in_the_manifest(released):
    assert pin.digests("slices") == json.loads((released / "items.json").read_text())["slices"]
    assert run(None, "slices", "action=verify", recipe=None).finished
    listed = [(x["id"], x["offset"], x["duration"]) for x in rows("slices", "segments.jsonl")]
    recipe, *overrides = pin.LAYOUTS["slices"]
    run("../corpus", "slices", *overrides, recipe=recipe)
    assert [(x["id"], x["offset"], x["duration"]) for x in rows("slices")] == listed


@pytest.mark.parametrize("name", [name for name in pin.LAYOUTS if name != "slices"])
def test_every_released_layout_gives_the_same_items_and_a_rerun_redoes_no_feature(released, name):
    expected = json.loads((released / "items.json").read_text())[name]
    assert pin.digests(name) == expected
    assert run(None, name, "action=verify", recipe=None).finished
    before, (recipe, *overrides) = stamps(name), pin.LAYOUTS[name]
    summary = run("../corpus", name, *overrides, *pin.SPLITS, *pin.FORMER_DEFAULTS.get(recipe, ()), recipe=recipe)
    assert (summary.done, summary.reused) == (0, 3)
    index_files = json.loads(Path(name, "dataset.json").read_text())["files"]
    assert rewritten(name, before) <= {"dataset.json", *index_files}  # they name the corpus, which has moved
    assert [x | {"source": None} for x in pin.digests(name)] == [x | {"source": None} for x in expected]
    assert "Deleted 0 files" in run(None, name, "action=prune", recipe=None).details[0]
    assert stamps(name).keys() == before.keys()


@pytest.mark.parametrize("name", [x for x in pin.LAYOUTS if x != "slices"])
def test_an_extractor_reproduces_every_released_layout(released, name):
    data = Directory(name)
    row = data.row(0)
    extracted = Extractor.from_directory(name)(f"../corpus/{row['id']}.wav", fields=row)
    assert list(extracted) == list(data.features)
    for feature, array in extracted.items():
        if array.dtype.kind == "U":
            assert array == data.load(0, feature)
        else:
            np.testing.assert_allclose(array, data.load(0, feature), atol=5e-3, err_msg=feature)


@pytest.mark.parametrize("name", ["native", "native_pt"])
def test_a_rerun_of_tts_redoes_only_pitch_content_and_voices_and_says_so_first(released, name, caplog):
    speaker_model = tiny_models.ge2e(released / "speaker model")
    before, (recipe, *overrides) = stamps(name), pin.LAYOUTS[name]
    with caplog.at_level("INFO", "preprocess"):
        run("../corpus", name, *overrides, *pin.SPLITS, f"stages.ssl.speaker_model={speaker_model}", recipe=recipe)
    assert redone(name, before) == {"pitch", "voiced", "content", "content_durations", "speaker_embedding"}
    assert [message for message in caplog.messages if message.startswith("Redoing")] == [
        "Redoing pitch, voiced for 3 clips: gate False -> True, guard False -> True, fmax 500 -> 1100.",
        "Redoing content for 3 clips: layer 4 -> 2.",
        "Redoing speaker_embedding for 3 clips: it is now made by Embedding instead of Ssl.",
    ]


def test_the_pinned_directories_cover_every_released_layout():
    layouts = {path.stem for path in (REPO / "conf/layout").glob("*.yaml")}
    assert layouts <= pin.LAYOUTS.keys() | {path.parent.name for path in V1.glob("*/dataset.json")}


def test_a_version_1_directory_of_amphion_fastspeech2_opens_whole():
    data = OfflineDataset(V1 / "amphion_fastspeech2", "all")
    assert [(x["phones"], x["phone_durations"].tolist(), x["mel"].shape) for x in data] == [
        ("{L OW1}", [4, 5], (80, 9)),
        ("{HH AY1}", [4, 5], (80, 9)),
    ]
    for item, hertz in zip(data, (150, 300), strict=True):
        assert item["phone_pitch"].tolist() == pytest.approx([hertz, hertz], rel=0.02)


@pytest.mark.parametrize("name", pin.ODD)
@pytest.mark.parametrize("shards", [1, 2])
def test_corrections_redo_the_clips_whose_audio_they_change_and_no_others(released, name, shards):
    before, (recipe, *overrides) = stamps(name), pin.ODD[name]
    assert "once more" in run("../odd corpus", name, *overrides, "action=plan", recipe=recipe).details[0]
    for index in range(shards):
        summary = run("../odd corpus", name, *overrides, f"shard.index={index}", f"shard.count={shards}", recipe=recipe)
        assert summary.finished == (index == shards - 1)
    changed = {"late", "late_span", "after_gap", "tracks", "gap", "placeholder"}
    changed |= {"opposite", "offset"} if name == "odd_trimmed" else {"opposite"}
    assert {Path(x).stem for x in rewritten(name, before) if x.startswith("mel/")} == changed
    assert summary.reasons == {"too_loud": 1}
    run("../odd corpus", "clean", *overrides, recipe=recipe)
    assert rows(name) == rows("clean")
    for ours, clean in zip(OfflineDataset(name, "all"), OfflineDataset("clean", "all"), strict=True):
        np.testing.assert_allclose(ours["audio"], clean["audio"], atol=2e-4)


def test_prune_knows_what_the_release_wrote_from_what_it_did_not(released):
    shutil.copy("leftovers/mel/cards/001.npy", "leftovers/mel/cards/001_gta.npy")
    run(None, "leftovers", "action=prune", recipe=None)
    features = {path for path in stamps("leftovers") if "/" in path}
    assert features == {"mel/cards/001.npy", "mel/cards/002.npy", "mel/cards/001_gta.npy"}
    assert run(None, "leftovers", "action=report", recipe=None).finished


def test_an_index_that_the_release_left_behind_is_withdrawn(released):
    recipe, *overrides = pin.SMALL
    run("../corpus", "leftovers", *overrides, "hop_length=100", recipe=recipe)
    assert not Path("leftovers/train.json").exists()


def test_a_disk_that_is_away_at_the_upgrade_costs_nothing(released):
    for path in Path("amphion_vocoder").glob("*.jsonl"):  # as if the directory had been made from this copy
        path.write_text(path.read_text().replace("/data/v1", str(released)))
    (released / "corpus/cards").rename(released / "away")
    (released / "corpus/cards").symlink_to("nowhere")
    (released / "corpus/metadata.csv").unlink()
    assert sum(run("../corpus", "amphion_vocoder", recipe="amphion_vocoder").left.values()) == 2
    assert "Deleted 0 files" in run(None, "amphion_vocoder", "action=prune", recipe=None).details[0]


@pytest.mark.parametrize("away", [False, True])
def test_clips_that_left_under_the_release_are_pruned_unless_a_disk_seems_to_be_away(released, away):
    manifest = Path("leftovers/manifest.jsonl")
    manifest.write_text(manifest.read_text().replace("/data/v1", str(released)))
    Path("leftovers/rejected.jsonl").write_text("")  # so that the third clip is simply not listed
    shutil.rmtree(released / "corpus/austen")
    if away:
        (released / "corpus/another name").symlink_to("nowhere")
    run(None, "leftovers", "action=prune", recipe=None)
    assert Path("leftovers/mel/austen/0870.npy").exists() == away


@pytest.mark.parametrize("change", [[], ["hop_length=100"]])
def test_a_run_that_the_release_did_not_finish_is_finished(released, change):
    recipe, *overrides = pin.SMALL
    assert run("../corpus", "stopped", *overrides, *change, recipe=recipe).done == 3
    run("../corpus", "clean", *overrides, *change, recipe=recipe)
    assert content("stopped") == content("clean")
