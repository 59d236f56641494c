"""Music keeps its channels where the reader takes them."""

import io

import lhotse
import numpy as np
import pytest
import soundfile
import webdataset
from pyarrow import parquet

from tests.support import rows, run, write

STEREO = np.random.default_rng(0).uniform(-0.35, 0.35, (2, 22050)).astype(np.float32)


def exported(tmp_path, samples, form, *more):
    """The only clip, as (channels, n)."""
    write(tmp_path / "in/song.wav", samples.T, subtype="FLOAT")
    settings = f"export.format={form}", f"export.path={tmp_path}/x", "split.valid=0", "split.test=0"
    run(tmp_path / "in", tmp_path / "out", *settings, *more, recipe="vocoder")
    if form == "lhotse":
        lhotse.validate(cuts := lhotse.CutSet.from_file(tmp_path / "x/cuts_train.jsonl.gz"), read_data=True)
        return next(iter(cuts)).load_audio()
    if form == "parquet":
        sound = parquet.read_table(tmp_path / "x/data").to_pylist()[0]["audio"]["bytes"]
    elif form == "webdataset":
        (clip,) = webdataset.WebDataset(f"{tmp_path}/x/data/train-00000.tar", shardshuffle=False)
        sound = clip["flac"]
    else:
        sound = (tmp_path / "x/wavs/song.wav").read_bytes()
    return soundfile.read(io.BytesIO(sound), always_2d=True)[0].T


MUSIC = "corpus.speech=false", "stages.audio.write=false"


@pytest.mark.parametrize("form", ["parquet", "webdataset", "lhotse"])
def test_each_channel_is_the_sources(tmp_path, form):
    np.testing.assert_allclose(exported(tmp_path, STEREO, form, *MUSIC), STEREO, atol=2**-15)
    run(tmp_path / "x", tmp_path / "again", recipe="vocoder")
    assert [row["duration"] for row in rows(tmp_path / "again")] == [1]


@pytest.mark.parametrize(
    ("form", "settings", "channels"),
    [
        ("nemo", MUSIC, 1),
        ("parquet", [*MUSIC, "export.channels=mono"], 1),
        ("parquet", ["stages.audio.write=false"], 1),
        ("parquet", [], 1),
        ("parquet", ["export.channels=source"], 2),
    ],
)
def test_speech_and_stored_audio_are_mono_unless_asked(tmp_path, form, settings, channels):
    assert len(exported(tmp_path, STEREO, form, *settings)) == channels


def test_a_channel_that_passes_full_scale_is_not_clipped(tmp_path):
    loud = STEREO * np.float32([[3.5], [0.5]])
    samples = exported(tmp_path, loud, "parquet", *MUSIC)
    np.testing.assert_allclose(samples, loud * 0.99 / np.abs(loud).max(), atol=1e-3)
