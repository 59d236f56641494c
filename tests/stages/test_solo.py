"""Which clips svc leaves out for their accompaniment."""

import numpy as np
import pytest

from preprocess import load_audio
from tests import high_pass
from tests.support import REPO, load, rejects, rows, run, write

RATE = 16000
NO_MODELS = "~stages.whisper", "~stages.content"
CUT = "stages.cut._target_=preprocess.stages.Cut", "stages.cut.max_seconds=8"


@pytest.fixture(scope="module")
def singing(data):
    return load_audio(data / "pitch/vocadito/Audio/vocadito_1.flac", sample_rate=RATE)


def test_a_voice_alone_is_kept_however_low_and_no_part_of_a_mix_is(data, singing, tmp_path, out):
    band = load_audio(data / "music/Kevin_MacLeod_-_Vibe_Ace.ogg", sample_rate=RATE)
    song = load_audio(data / "music/Fantasma_-_Los_Rombos.mp3", sample_rate=RATE, offset=10, duration=30)
    write(tmp_path / "in/alone/singing.wav", singing, RATE)
    write(tmp_path / "in/alone/low.wav", singing[: 10 * RATE], RATE // 2)  # near 73 Hz
    write(tmp_path / "in/mixed/song.wav", song / 2, RATE)
    write(tmp_path / "in/mixed/bass_and_drums.wav", band[45 * RATE : 58 * RATE], RATE)
    backing = band[15 * RATE : 30 * RATE]
    write(tmp_path / "in/mixed/soft.wav", singing[: len(backing)] + backing * singing.std() / backing.std() / 4, RATE)
    run(tmp_path / "in", out, *NO_MODELS, *CUT, recipe="svc")
    assert {row["id"].rpartition("_")[0] for row in rows(out)} == {"alone/singing", "alone/low"}
    left_out = {(name.rpartition("_")[0], row["reason"]) for name, row in rejects(out).items()}
    assert left_out == {(f"mixed/{name}", "accompaniment") for name in ("song", "bass_and_drums", "soft")}


def test_a_band_that_joins_late_is_found_in_a_whole_recording(data, singing, tmp_path, out):
    song = load_audio(data / "music/Fantasma_-_Los_Rombos.mp3", sample_rate=RATE, offset=60, duration=8)
    write(tmp_path / "in/late.wav", np.concatenate([singing, song * singing.std() / song.std()]), RATE)
    write(tmp_path / "in/alone.wav", singing, RATE)
    run(tmp_path / "in", out, *NO_MODELS, "max_failed=1", recipe="svc")
    assert [(name, row["reason"]) for name, row in rejects(out).items()] == [("late", "accompaniment")]


@pytest.mark.parametrize("in_one_run", [True, False])
def test_a_separator_in_front_gives_the_voices_pitch(singing, tmp_path, out, in_one_run):
    corpus = write(tmp_path / "in/song.wav", high_pass.with_bass(singing[: 16 * RATE], RATE), RATE).parent
    if not in_one_run:
        export = "export.format=parquet", f"export.path={tmp_path / 'voices'}"
        recipe = REPO / "egs/own_audio/cleaned.yaml"
        run(corpus, tmp_path / "cleaned", "~stages.gate", high_pass.SETTING, *export, recipe=recipe)
        corpus = tmp_path / "voices"
    run(corpus, out, *NO_MODELS, *CUT, *([high_pass.SETTING] if in_one_run else []), recipe="svc")
    assert not rejects(out)
    assert sum(row["duration"] for row in rows(out)) > 15
    pitch = np.concatenate([load(out, "pitch", row["id"]) for row in rows(out)])
    assert np.percentile(pitch[pitch > 0], 2) > 100
