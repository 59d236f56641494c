"""The directories and exports of commit b0fd714 keep working. See pin.py for how they were made."""

import json
from pathlib import Path

import numpy as np
import pytest

from preprocess import Extractor
from preprocess.datasets import OfflineDataset
from tests.compatibility import pin
from tests.support import exported_files, redone, rewritten, rows, run, stamps


def rerun(name):
    corpus, recipe, *overrides = pin.KINDS[name]
    overrides.append("split.valid=0")  # none of these few clips was drawn for it
    if corpus in pin.KINDS:  # it names the recordings where they lay before they were unpacked here
        rerun(corpus)
    return run(corpus, name, *overrides, *pin.FORMER_DEFAULTS.get(recipe, ()), recipe=recipe)


def without_sources(items, but):
    """Nor the columns that only repeated another run's own figures."""
    left_out = "source", "corpus_speaker_id", "corpus_num_samples", "corpus_num_frames"
    return [{k: v for k, v in item.items() if k not in left_out} for item in items if item["id"] not in but]


@pytest.mark.parametrize("name", [*pin.KINDS, "curated"])
def test_a_directory_opens_whole_and_is_left_as_it_is(second_release, name):
    before = stamps(name)
    assert pin.digests(name) == json.loads((second_release / "items.json").read_text())[name]
    assert run(None, name, "action=verify", recipe=None).finished
    assert stamps(name) == before


def test_the_recorded_settings_of_slice_give_its_segments_in_the_manifest(second_release):
    def spans(listed):
        return [(x["id"], x["offset"], x["duration"], x["speaker"]) for x in listed]

    listed = rows("sliced", "segments.jsonl")
    run(None, "sliced", "split.valid=0", recipe="sliced/dataset.json")
    assert spans(rows("sliced")) == spans(listed)


@pytest.mark.parametrize("name", [name for name in pin.KINDS if name != "sliced"])
def test_a_rerun_redoes_only_a_clipped_clip_and_leaves_nothing_to_prune(second_release, name):
    expected, before = pin.digests(name), stamps(name)
    done = rerun(name).done
    made = rows(name) + [x["row"] for x in rows(name, "rejected.jsonl") if "row" in x]
    turned_down = {row["id"] for row in made if "applied_gain" in row}  # it passes full scale when resampled
    assert done == len(turned_down)
    assert all(clip.startswith("cards/004") for clip in turned_down)
    listings = {"dataset.json", "manifest.jsonl", "rejected.jsonl", "segments.jsonl"}  # they name the moved corpus
    others = {x for x in rewritten(name, before) if not turned_down or not ("cards/004" in x or x.startswith("packs/"))}
    assert others <= listings | {"stats.json"}  # which gains the mel
    assert without_sources(pin.digests(name), turned_down) == without_sources(expected, turned_down)
    assert "Deleted 0 files" in run(None, name, "action=prune", recipe=None).details[0]


def test_a_rerun_of_tts_redoes_only_pitch_and_content(second_release):
    before, (corpus, recipe, *overrides) = stamps("float16"), pin.KINDS["float16"]
    run(corpus, "float16", *overrides, recipe=recipe)
    assert redone("float16", before) == {"pitch", "voiced", "content", "content_durations"}


@pytest.mark.parametrize(
    ("name", "feature"),
    [("units", "units"), ("float16", "pitch"), ("float16", "content"), ("float16", "mel"), ("float16_packed", "mel")],
)
def test_an_extractor_reproduces_a_directory(second_release, name, feature):
    item = OfflineDataset(name, "all")[0]
    extracted = Extractor.from_directory(name)(f"../corpus/{item['id']}.flac")
    np.testing.assert_allclose(extracted[feature], item[feature], atol=1e-2)


@pytest.mark.parametrize("name", pin.EXPORTS)
def test_an_export_is_finished_or_renewed_by_the_same_command(second_release, name):
    folder = Path("../exports", name)
    (folder / "LICENSE").write_text("mine")
    run(None, "variants", *pin.export_settings(name), recipe=None)
    ours = exported_files(folder)
    folder.rename("../earlier")
    run(None, "variants", *pin.export_settings(name), recipe=None)
    assert ours == exported_files(folder) | {"LICENSE": b"mine"}


def test_a_rerun_fills_an_empty_valid_and_says_so(second_release):
    corpus, recipe, *overrides = pin.KINDS["float16_packed"]
    summary = run(corpus, "float16_packed", *overrides, "repair=false", recipe=recipe)
    assert (summary.done, summary.splits["valid"]) == (0, 1)
    assert "1 from train to valid" in "".join(summary.cautions)


def test_a_plan_names_what_the_new_defaults_redo(second_release):
    corpus, recipe, *overrides = pin.KINDS["float16"]
    said = "\n".join(run(corpus, "float16", *overrides, "action=plan", recipe=recipe).details)
    assert "pitch: gate False -> True" in said
    assert "mel:" not in said
    assert "3 clips to do, 0 up to date" in said


@pytest.mark.parametrize("name", ["float16", "float16_packed", "variants", "segments", "aligned", "units"])
def test_a_directorys_recorded_settings_make_it_again(second_release, name):
    expected, before = json.loads(Path(name, "dataset.json").read_text()), stamps(name)
    run(None, name, "split.valid=0", recipe=f"{name}/dataset.json")
    found = json.loads(Path(name, "dataset.json").read_text())
    assert (found["clips"], found["recipe"]["name"]) == (expected["clips"], expected["recipe"]["name"])
    assert not redone(name, before)
