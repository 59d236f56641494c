"""A directory whose keys lack the settings that were added since keeps all that it holds."""

import contextlib
import dataclasses
import importlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError
from preprocess.datasets import OfflineDataset
from preprocess.datasets.expectations import require_alike
from preprocess.engine.recipe import recipe
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work import decode
from preprocess.store.directory import Directory
from preprocess.store.journal.writer import Writer
from preprocess.store.upgrade import added
from tests.support import NO_SSL, content, load, redone, rejects, rows, run, stamps, tones

pytestmark = pytest.mark.quick
STAGES = """
from dataclasses import dataclass
import numpy as np
from preprocess import ClipError
from preprocess.stages import ClipStage, FittedStage, Linear, Output, Pitch, Segment, SegmentStage

@dataclass(frozen=True, kw_only=True)
class Scaled(Linear):
    scale: float = 2.0
    def compute(self, clip): return {"linear": self.scale * super().compute(clip)["linear"]}

@dataclass(frozen=True, kw_only=True)
class Doubled(Scaled):
    def compute(self, clip): return {"linear": 2 * super().compute(clip)["linear"]}

@dataclass(frozen=True, kw_only=True)
class Terse(Scaled):
    def fingerprint(self): return {"scale": self.scale}

class Tracker(Pitch): pass

@dataclass(frozen=True)
class Centred(FittedStage, ClipStage):
    inputs = ("pitch",)
    outputs = (Output("centred"),)
    def fit(self, clips): return {"mean": np.mean([clip["pitch"].mean() for clip in clips])}
    def compute(self, clip): return {"centred": clip["pitch"] - self.fitted["mean"]}

@dataclass(frozen=True)
class Picky(ClipStage):
    inputs = ("pitch",)
    def compute(self, clip):
        if clip.id.startswith("ann/0"): raise ClipError("picky", "It is the first.")
        return {}

@dataclass(frozen=True)
class Halves(SegmentStage):
    inputs = ("pitch",)
    def segments(self, clip): return [Segment(0, clip.seconds / 2), Segment(clip.seconds / 2, clip.seconds)]

"""
UNGATED = NO_SSL, "stages.pitch.gate=false"


def own(stage, cls):
    return f"stages.{stage}._target_=older.{cls}"


KINDS = {
    "packs": ["layout=packed", "stages.linear._target_=preprocess.stages.Linear"],
    "subclass": [own("linear", "Scaled"), own("pitch", "Tracker")],
    "own fingerprint": [own("linear", "Terse")],
    "shaped": ["stages.audio.normalize=peak"],
    "shaped, not stored": ["stages.audio.trim=true", "stages.audio.write=false"],
    "cut": [own("cut", "Halves")],
    "variants": ["stages.speed._target_=preprocess.stages.Augment", "stages.speed.speeds=[0.9]"],
    "fitted": [own("centred", "Centred")],
    "refitted": [own("centred", "Centred"), "stages.centred.refit=true"],
    "reject": [own("picky", "Picky")],
}


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "older.py").write_text(STAGES)
    yield tones(tmp_path / "in")
    sys.modules.pop("older", None)


def run_as_released(corpus, out, *settings, unnamed=()):
    """The pinned archives show that these are the keys which the releases wrote."""

    made_with, step_of = Pipeline.made_with, recipe.step_of

    def lacking_the_added(self, step, ignores):
        made, older = made_with(self, step, ignores), added.stage_values(step.code).items()
        return made | {"settings": dict(x for x in made["settings"].items() if x not in older)}

    def known_by_its_module(name, *stage):
        step = step_of(name, *stage)
        return dataclasses.replace(step, code=step.code.rpartition(" ")[0]) if name in unnamed else step

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pipeline, "made_with", lacking_the_added)
        patch.setattr(recipe, "step_of", known_by_its_module)
        run(corpus, out, *UNGATED, *settings)
    info = json.loads((out / "dataset.json").read_text())
    del info["recipe"]["stages"]["pitch"]["gate"]
    (out / "dataset.json").write_text(json.dumps(info))
    assert "gate" not in info["features"]["pitch"]["made"]["settings"]


@contextlib.contextmanager
def no_work():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decode.ListedSpan, "__init__", lambda *_, **__: pytest.fail("a clip was decoded"))
        patch.setattr(importlib.import_module("older").Centred, "fit", lambda *_: pytest.fail("a stage was fitted"))
        yield


def all_files(out):
    return {path: path.read_bytes() for path in Path(out).rglob("*") if path.is_file()}


def pruned(out):
    return run(None, out, "action=prune", recipe=None).details[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.slow
def test_a_rerun_renews_the_keys_and_does_no_work(corpus, out, tmp_path, kind, shards):
    run_as_released(corpus, out, *KINDS[kind])
    before, settings = stamps(out), (*UNGATED, *KINDS[kind])
    with no_work():
        for index in range(shards):
            run(corpus, out, *settings, f"shard.index={index}", f"shard.count={shards}")
    assert not redone(out, before)
    assert "Deleted 0 files" in pruned(out)
    run(corpus, tmp_path / "clean", *settings)
    assert content(out) == content(tmp_path / "clean")
    assert rejects(out) == rejects(tmp_path / "clean")
    assert bool(rejects(out)) == (kind == "reject")


@pytest.mark.parametrize("kind", ["subclass", "shaped, not stored", "fitted"])
def test_reading_changes_no_byte_and_gives_the_values_that_it_was_made_with(corpus, out, kind):
    run_as_released(corpus, out, *KINDS[kind])
    before, row = all_files(out), rows(out)[0]
    assert len(OfflineDataset(out, split=None, expect={"pitch.gate": False})) == 6
    for name, array in Extractor.from_directory(out, trust_code=True)(row["source"]).items():
        np.testing.assert_allclose(array, Directory(out).load(0, name), atol=1e-4)
    assert "0 clips to do" in run(corpus, out, *UNGATED, *KINDS[kind], "action=plan").details[-1]
    assert all_files(out) == before


@pytest.mark.parametrize("records", [1, 2])
def test_a_kill_during_the_renewal_costs_nothing_even_if_a_prune_follows(corpus, out, monkeypatch, records):
    run_as_released(corpus, out, *KINDS["cut"])
    record, calls = Writer.record, []

    def record_some(self, entries):
        calls.append(entries)
        record(self, entries[:3])
        if len(calls) == records:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "record", record_some)
        run(corpus, out, *UNGATED, *KINDS["cut"])
    assert "Deleted 0 files" in pruned(out)
    with no_work():
        assert run(corpus, out, *UNGATED, *KINDS["cut"]).reused == 12


def test_a_clip_that_was_away_at_the_upgrade_is_renewed_when_it_returns(corpus, out):
    run_as_released(corpus, out)
    with no_work():
        run(corpus, out, *UNGATED, "corpus.exclude_speakers=[bob]")
        assert run(corpus, out, *UNGATED).reused == 6


def test_another_value_than_the_older_one_is_redone_and_named(corpus, out, caplog):
    run_as_released(corpus, out, *KINDS["fitted"])
    shutil.copytree(out, plain := out.with_name("plain"))
    before = stamps(out)
    run(corpus, out, NO_SSL, *KINDS["fitted"])
    assert redone(out, before) - {"fitted"} == {"pitch", "voiced", "centred"}
    with caplog.at_level("INFO", "preprocess"):
        run(corpus, plain, NO_SSL)
    assert "Redoing pitch, voiced for 6 clips: gate False -> True, guard False -> True." in caplog.messages


def test_an_older_directory_and_a_new_one_are_alike_and_share_a_fitted_file(corpus, out, tmp_path):
    run_as_released(corpus, out, *KINDS["fitted"])
    run(corpus, new := tmp_path / "new", *UNGATED, *KINDS["fitted"], f"stages.centred.fitted_from={out}")
    require_alike(Directory(out), Directory(new), ["pitch", "centred"])
    run(corpus, new, NO_SSL)
    with pytest.raises(PreprocessError, match=r"pitch\.gate is False in .* and True in"):
        require_alike(Directory(out), Directory(new), ["pitch"])


@pytest.mark.parametrize(("stage", "first", "second"), [("linear", "Scaled", "Doubled")])
def test_features_that_were_known_by_their_module_alone_belong_to_the_recorded_class(corpus, out, stage, first, second):
    run_as_released(corpus, out, own(stage, first), unnamed=[stage])
    shutil.copytree(out, other := out.with_name("other"))
    extracted = Extractor.from_directory(out, trust_code=True)(rows(out)[0]["source"])
    np.testing.assert_allclose(extracted["energy"], load(out, "energy", rows(out)[0]["id"]), rtol=1e-5)
    with no_work():
        for index in range(2):
            run(corpus, out, *UNGATED, own(stage, first), f"shard.index={index}", "shard.count=2")
    run(corpus, other, *UNGATED, own(stage, second), "corpus.limit=1")
    assert run(corpus, other, *UNGATED, own(stage, second)).done == 5


def test_features_of_rounded_segments_stay_when_the_manifest_gives_their_exact_times(corpus, out, tmp_path):
    def listing(seconds):
        row = {"id": "a", "audio": str(corpus / "ann/0.wav"), "offset": seconds(220), "duration": seconds(4400)}
        (tmp_path / "all.jsonl").write_text(json.dumps(row))
        return tmp_path / "all.jsonl"

    run(listing(lambda samples: round(samples / 22050, 7)), out, recipe="vocoder")
    with no_work():
        assert run(listing(lambda samples: samples / 22050), out, recipe="vocoder").reused == 1
