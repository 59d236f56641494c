import pickle
import shutil

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from preprocess import Extractor, PreprocessError, load_audio
from preprocess.datasets import OfflineDataset
from preprocess.models.checkpoint import locate
from preprocess.models.loading import load_pretrained, standardize
from tests.support import SAMPLE, cli, content, load, redone, rows, run, stamps

CLIP = SAMPLE / "cards/005.flac"


@pytest.fixture
def small(tiny):
    return tiny.replace("ssl", "units", 1), "stages.units.layer=2", "stages.units.clusters=20"


def centres(out):
    return np.load(out / "fitted/units.npz")["centres"]


def stock_steps(model, sources, layer):
    model = load_pretrained(locate(model), "AutoModel", "cpu")
    with torch.inference_mode():
        waves = (standardize(torch.tensor(load_audio(x, sample_rate=16000)))[None] for x in sources)
        return [model(wave, output_hidden_states=True).hidden_states[layer][0].numpy() for wave in waves]


@pytest.mark.long
def test_units_are_the_nearest_centres_and_those_as_good_as_scikit_learns(wav2vec2, out):
    run(SAMPLE, out, recipe="units")
    steps = np.concatenate(stock_steps(wav2vec2, [row["source"] for row in rows(out)], 6))
    distances = cdist(steps, centres(out), "sqeuclidean")
    units = np.concatenate([load(out, "units", row["id"]) for row in rows(out)])
    assert units.dtype == np.int64
    assert (units == distances.argmin(1)).mean() > 0.998
    assert distances.min(1).sum() < 1.02 * KMeans(100, n_init=10, random_state=1).fit(steps).inertia_
    assert {x.name for x in out.iterdir() if x.is_dir()} == {".preprocess", "fitted", "units"}


def test_centres_from_too_few_steps_follow_the_corpus(small, tmp_path, out):
    shutil.copytree(SAMPLE / "austen", tmp_path / "in/austen")
    run(tmp_path / "in", out, *small, recipe="units")
    shutil.copytree(SAMPLE / "cards", tmp_path / "in/cards")
    run(tmp_path / "in", out, *small, recipe="units")
    run(tmp_path / "in", tmp_path / "clean", *small, recipe="units")
    np.testing.assert_allclose(centres(out), centres(tmp_path / "clean"), atol=1e-4)


def test_units_stay_after_adding_clips_and_come_from_the_extractor(small, tmp_path, out):
    small = *small[:-1], "stages.units.clusters=4"  # for which these clips are enough
    shutil.copytree(SAMPLE / "austen", tmp_path / "in/austen")
    run(tmp_path / "in", out, *small, recipe="units")
    before = stamps(out)
    shutil.copytree(SAMPLE / "cards", tmp_path / "in/cards")
    assert run(tmp_path / "in", out, *small, recipe="units").done == 5
    assert all(stamps(out)[path] == stamp for path, stamp in before.items() if "/" in path)
    assert np.array_equal(Extractor.from_directory(out)(CLIP)["units"], load(out, "units", "cards/005"))


@pytest.mark.long
def test_two_shards_give_what_one_run_gives_on_other_threads(small, tmp_path, out):
    arguments = "+recipe=units", f"corpus.path={SAMPLE}", f"output_dir={tmp_path / 'one'}", "workers=0", *small
    assert cli(*arguments, OMP_NUM_THREADS="2").returncode == 0
    for index in (1, 0):
        run(SAMPLE, out, *small, "shard.count=2", f"shard.index={index}", recipe="units")
    assert content(out)[:2] == content(tmp_path / "one")[:2]
    assert np.array_equal(centres(out), centres(tmp_path / "one"))


def test_merged_repeats_expand_to_the_same_units_and_need_no_new_fit(small, out):
    run(SAMPLE, out, *small, recipe="units")
    plain, before = load(out, "units", "cards/005"), stamps(out)
    run(SAMPLE, out, *small, "stages.units.merge_repeats=true", "hop_length=160", recipe="units")
    assert redone(out, before) == {"units", "units_runs", "units_durations"}
    merged, runs, durations = (load(out, x, "cards/005") for x in ("units", "units_runs", "units_durations"))
    assert np.array_equal(merged.repeat(runs), plain)
    assert np.diff(merged).all()
    assert len(merged) < len(plain)
    assert durations.sum() == rows(out)[-1]["num_frames"]
    assert np.array_equal(durations[1:-1], 2 * runs[1:-1])
    assert OfflineDataset(out, "all", crop_frames=40)[0]["units"].shape == (40,)


def test_your_own_centres_are_used_and_kept(small, tmp_path, out):
    (steps,) = stock_steps(small[0].partition("=")[2], [CLIP], 2)
    np.save(tmp_path / "own.npy", own := steps[::25].astype(np.float64))
    given = f"stages.units.fitted_from={tmp_path / 'own.npy'}"
    run(CLIP, out, *small, given, recipe="units")
    assert np.array_equal(load(out, "units", "005"), cdist(steps, own).argmin(1))
    np.save(tmp_path / "own.npy", own[::-1])
    run(CLIP, out, *small, given, recipe="units")
    (tmp_path / "own.npy").unlink()
    assert np.array_equal(Extractor.from_directory(out)(CLIP)["units"], cdist(steps, own[::-1]).argmin(1))


def test_another_directorys_centres_need_its_layer(small, tmp_path, out):
    run(SAMPLE, first := tmp_path / "first", *small, recipe="units")
    run(CLIP, out, *small, f"stages.units.fitted_from={first}", recipe="units")
    assert np.array_equal(load(out, "units", "005"), load(first, "units", "cards/005"))
    with pytest.raises(PreprocessError, match="differ in their layer"):
        run(CLIP, out, *small, f"stages.units.fitted_from={first}", "stages.units.layer=1", recipe="units")
    first.rename(tmp_path / "moved")
    assert run(CLIP, out, *small, f"stages.units.fitted_from={first}", recipe="units").reused == 1
    with pytest.raises(PreprocessError, match=r"is gone, and its copy .* another layer"):
        run(CLIP, out, *small, f"stages.units.fitted_from={first}", "stages.units.layer=1", recipe="units")


def test_centres_that_cannot_serve_are_refused_with_the_remedy(small, tmp_path, out):
    np.save(tmp_path / "wide.npy", np.zeros((5, 768)))
    (tmp_path / "km.bin").write_bytes(pickle.dumps(KMeans()))
    for name, message in ("wide.npy", r"shape \(5, 768\).*\(clusters, 32\)"), ("km.bin", "cluster_centers_"):
        with pytest.raises(PreprocessError, match=f"{name}.*{message}"):
            run(CLIP, out, *small, f"stages.units.fitted_from={tmp_path / name}", recipe="units")
    with pytest.raises(PreprocessError, match="174 steps, which is too few for clusters=500"):
        run(CLIP, out, *small, "stages.units.clusters=500", recipe="units")
