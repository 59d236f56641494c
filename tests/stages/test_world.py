import sys

import librosa
import numpy as np
import pytest

from preprocess import PreprocessError, load_audio
from preprocess.dsp.pitch.world import library
from tests.support import SAMPLE, load, run, tone, write


def test_world_features_resynthesise_to_speech_of_the_same_pitch(tmp_path):
    run(SAMPLE, tmp_path, "corpus.limit=1", recipe="world")
    parts = (load(tmp_path, name, "austen/0870").T for name in ("pitch", "spectral_envelope", "aperiodicity"))
    again = library().synthesize(*(np.ascontiguousarray(x, np.float64) for x in parts), 24000, 5.0)
    original = load_audio(SAMPLE / "austen/0870.flac", sample_rate=24000)
    before, after = (librosa.pyin(y[: len(original)], fmin=65, fmax=300, sr=24000)[0] for y in (original, again))
    cents = 1200 * np.abs(np.log2(after / before))
    assert np.isfinite(cents).sum() > 0.85 * np.isfinite(before).sum() > 100
    assert np.nanmedian(cents) <= 10.01
    assert again.std() == pytest.approx(original.std(), rel=0.25)


def test_world_takes_silence_and_a_single_sample_and_refuses_low_rates(tmp_path):
    write(tmp_path / "in/silence.wav", np.zeros(5000), 24000)
    write(tmp_path / "in/one.wav", tone()[5:6], 24000)
    assert run(tmp_path / "in", tmp_path / "out", "workers=1", recipe="world").done == 2
    with pytest.raises(PreprocessError, match="sample_rate=16000 or more"):
        run(tmp_path / "in", tmp_path / "out", "sample_rate=8000", recipe="world")


def test_world_reads_and_writes_other_names(tmp_path):
    run(SAMPLE / "cards", usual := tmp_path / "usual", "corpus.limit=1", recipe="world")
    names = "stages.pitch.output=f0", "stages.world.pitch=f0", "stages.world.output=sp", "~stages.stats"
    run(SAMPLE / "cards", named := tmp_path / "named", "corpus.limit=1", *names, recipe="world")
    for ours, theirs in (("sp", "spectral_envelope"), ("sp_aperiodicity", "aperiodicity")):
        np.testing.assert_array_equal(load(named, ours, "001"), load(usual, theirs, "001"))


def test_its_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyworld", None)
    with pytest.raises(PreprocessError, match=r"world extra.*pip install '.*\[world\]' \(which takes a C\+\+ "):
        run(SAMPLE, tmp_path / "out", recipe="world")
    assert not (tmp_path / "out").exists()
