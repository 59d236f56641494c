"""The examples in egs that the manual's own commands do not already run."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from preprocess import load_audio
from tests.support import NO_SSL, REPO, SAMPLE, cli, environment, load, rejects, rows, run, write


def script(name, *arguments, cwd):
    result = subprocess.run(
        [REPO / "egs" / name, *arguments], cwd=cwd, env=environment(), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_own_recordings_to_a_first_batch(tmp_path):
    (tmp_path / "mes enregistrements/Zoë").mkdir(parents=True)
    for n in (1, 2):
        shutil.copy(SAMPLE / f"cards/00{n}.flac", tmp_path / f"mes enregistrements/Zoë/prise n° {n}.flac")
    said = script("own_recordings/run.sh", "mes enregistrements", NO_SSL, "split.valid=0", "split.test=0", cwd=tmp_path)
    assert "['Zoë/prise n° 1', 'Zoë/prise n° 2'] torch.Size([2, 80, 169])" in said


@pytest.mark.long
def test_a_long_song_is_sliced_and_gets_the_pitch_range_that_it_needs(data, tmp_path):
    song = load_audio(data / "pitch/vocadito/Audio/vocadito_1.flac", sample_rate=44100)
    write(tmp_path / "song.flac", np.tile(song, 4), 44100 * 8)  # three octaves up, and so past 1100 Hz
    said = script("long_song/run.sh", "song.flac", "~stages.whisper", "~stages.content", cwd=tmp_path)
    assert int(re.search(r"stages\.pitch\.fmax=(\d+)", said)[1]) > 1100
    assert max(load(tmp_path / "out/svc", "pitch", row["id"]).max() for row in rows(tmp_path / "out/svc")) > 1200
    assert "pitch_range" not in (tmp_path / "out/svc/audit.jsonl").read_text()


def test_an_own_recipe_and_stage_outside_the_checkout(tmp_path):
    files = [shutil.copy(REPO / "egs/own_stage" / name, tmp_path) for name in ("my_tts.yaml", "centroid.py")]
    assert sum(len((tmp_path / path).read_text().splitlines()) for path in files) < 30
    assert cli("+recipe=my_tts", NO_SSL, cwd=tmp_path).returncode == 0
    mel, centroid = (load(tmp_path / "sup_data/sample/my_tts", name, "cards/001") for name in ("mel", "centroid"))
    np.testing.assert_allclose(centroid[50], np.average(np.arange(80), weights=np.exp(2 * mel[:, 50])), rtol=1e-4)


def test_a_sweep_over_two_mel_sizes(tmp_path):
    script("sweep/run.sh", NO_SSL, "~stages.pitch", cwd=tmp_path)
    assert [len(load(tmp_path / f"out/mel{n}", "mel", "cards/001")) for n in (80, 100)] == [80, 100]


def test_a_model_in_a_folder_needs_neither_network_nor_cache(tmp_path, tiny):
    said = script("offline/run.sh", tiny.partition("=")[2], "corpus.limit=1", cwd=tmp_path)
    assert "1 done" in said


@pytest.mark.parametrize(
    "example",
    [
        "own_field/snr.py",
        "own_variants/speed.py",
        "own_fit/clusters.py",
        "own_audio/noise_gate.py",
        "own_speakers/known_turns.py",
    ],
)
def test_each_seams_example_is_short_and_uses_only_public_names(example):
    source = (REPO / "egs" / example).read_text()
    assert len(source.splitlines()) < 30
    assert set(re.findall(r"(?:from|import) (preprocess\S*)", source)) == {"preprocess.stages"}


def test_the_field_example_leaves_out_a_noisy_clip(tmp_path, out):
    speech = load_audio(SAMPLE / "austen/0870.flac")
    write(tmp_path / "in/clean.wav", speech, 16000)
    write(tmp_path / "in/noisy.wav", speech + np.random.default_rng(0).normal(0, speech.std() / 2, len(speech)), 16000)
    run(tmp_path / "in", out, NO_SSL, recipe=REPO / "egs/own_field/clean_tts.yaml")
    assert [(x["id"], x["snr"] > 20) for x in rows(out)] == [("clean", True)]
    assert rejects(out)["noisy"]["reason"] == "filtered"


def test_the_variants_example_raises_pitch_and_shortens_by_its_speed(out):
    recipe, settings = REPO / "egs/own_variants/faster_tts.yaml", [NO_SSL, "split.valid=0", "split.test=0"]
    run(SAMPLE / "austen", out, *settings, recipe=recipe)
    frames = {row["id"]: row["num_frames"] for row in rows(out)}
    for row in (x for x in rows(out) if "speed" in x):
        ours, original = (load(out, "pitch", name) for name in (row["id"], row["variant_of"]))
        original = original[np.linspace(0, len(original) - 1, len(ours)).round().astype(int)]
        both = (ours > 0) & (original > 0)
        assert both.sum() > 0.8 * np.count_nonzero(original)
        assert np.median(ours[both] / original[both]) == pytest.approx(row["speed"], rel=0.01)
        assert row["num_frames"] == pytest.approx(frames[row["variant_of"]] / row["speed"], abs=1.5)
    summary = run(SAMPLE / "austen", out, *settings, "stages.speed.speeds=[0.9,1.1,1.2]", recipe=recipe)
    assert (summary.done, summary.reused) == (5, 15)


def test_the_fitting_example_gives_each_frame_its_nearest_centre(out):
    run(SAMPLE, out, NO_SSL, recipe=REPO / "egs/own_fit/clustered_tts.yaml")
    centres = np.load(out / "fitted/clusters.npz")["centres"]
    assert centres.shape == (16, 80)
    for row in rows(out):
        distances = ((load(out, "mel", row["id"]).T[:, None] - centres) ** 2).sum(-1)
        assert (load(out, "cluster", row["id"]) == distances.argmin(1)).mean() > 0.995
