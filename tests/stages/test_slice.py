import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from preprocess import load_audio
from preprocess.dsp.segments import find_segments
from tests.support import NO_SSL, SAMPLE, environment, rejects, rows, run, tone, tones, write


def test_cuts_fall_in_the_pauses_and_the_listing_is_a_corpus(tmp_path):
    clips = [load_audio(path) for path in sorted(SAMPLE.glob("austen/*.flac"))]
    take = np.concatenate([np.pad(clip, 16000) for clip in clips])
    write(tmp_path / "in/ann/take.flac", take, 16000)
    write(tmp_path / "in/ann/silence.wav", np.zeros(99_000))
    run(tmp_path / "in", sliced := tmp_path / "sliced", "max_failed=0.5", recipe="slice")
    assert rejects(sliced)["ann/silence"]["reason"] == "silent"
    segments = rows(sliced)
    ends = np.cumsum([len(clip) / 16000 + 2 for clip in clips]) - 1
    assert [x["offset"] + x["duration"] for x in segments] == pytest.approx(ends, abs=0.45)
    run(sliced, out := tmp_path / "out", NO_SSL, "sample_rate=16000")
    assert [(x["id"], x["speaker"]) for x in rows(out)] == [(x["id"], "ann") for x in segments]
    for row in rows(out):
        expected = take[round(row["offset"] * 16000) :][: round(row["duration"] * 16000)]
        assert np.array_equal(load_audio(out / f"audio/{row['id']}.wav"), expected)


@pytest.mark.parametrize(("shortest", "longest"), [(20, 150), (50, 100), (70, 100), (100, 100)])
def test_segments_cover_all_sound_within_the_limits(shortest, longest):
    generator = np.random.default_rng(0)
    for _ in range(100):
        power = np.concatenate(
            [
                np.full(generator.integers(25, 300) // (1 + 9 * generator.integers(2)), level)
                for level in generator.choice([0, 0.5, 1], 60)
            ]
        )
        spans = find_segments(power, top_db=30, shortest=shortest, longest=longest, pause=10, margin=2)
        covered = np.zeros(len(power), bool)
        for start, stop in spans:
            assert start >= 0
            assert shortest <= len(power[start:stop]) == stop - start <= longest
            covered[start:stop] = True
        assert covered[power > 0].all()
        assert longest < 2 * shortest or all(a[1] <= b[0] for a, b in pairwise(spans))


def test_an_hour_long_take_is_rejected_and_then_sliced_under_a_memory_cap(tmp_path):
    tones(tmp_path / "in", 50)
    with soundfile.SoundFile(tmp_path / "in/ann/take.wav", "w", 44100, 1, "PCM_U8") as take:
        phrase = np.pad(tone(seconds=9, rate=44100), (0, 44100))
        for _ in range(360):
            take.write(phrase)
    # The take is 635 MB as float32, and the cap leaves 300 MB beyond what the libraries map.
    script = f"""
import resource, psutil, scipy.fft, soundfile, preprocess.api
from tests.support import run
cap = psutil.Process().memory_info().vms + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
run("in", "out", "{NO_SSL}", "~stages.pitch", "max_failed=1")
run("in", "sliced", "max_failed=1", recipe="slice")
"""
    env = environment(MALLOC_ARENA_MAX="1")  # each thread would reserve 64 MB of addresses that it does not use
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True)
    assert result.returncode == 0, result.stderr
    (tmp_path / "in/ann/take.wav").unlink()
    assert len(rows(tmp_path / "out")) == 50
    assert "3600.0 s long" in rejects(tmp_path / "out")["ann/take"]["message"]
    assert "+recipe=slice" in rejects(tmp_path / "out")["ann/take"]["message"]
    assert len(rows(tmp_path / "sliced")) == 360


def test_a_chosen_channel_stays_chosen_when_an_output_directory_is_the_corpus(tmp_path):
    write(tmp_path / "in/call.wav", np.stack([tone(110, 3), tone(300, 3)], 1))
    run(tmp_path / "in", tmp_path / "sliced", "corpus.channel=1", recipe="slice")
    run(tmp_path / "sliced", tmp_path / "first", NO_SSL)
    run(tmp_path / "first", tmp_path / "second", NO_SSL)
    for out in (tmp_path / "first", tmp_path / "second"):
        (row,) = rows(out)
        assert (row["channel"], "corpus_channel" in row) == (1, False)
        np.testing.assert_allclose(load_audio(out / f"audio/{row['id']}.wav"), tone(300, 3), atol=1e-4)
    run(tmp_path / "sliced", tmp_path / "other", NO_SSL, "corpus.channel=0")
    assert rows(tmp_path / "other")[0]["channel"] == 0


@pytest.mark.parametrize("channel", ["BBC News", 1])
def test_a_channel_column_in_another_listing_is_only_a_label(tmp_path, channel):
    row = {"id": "a", "audio_filepath": str(write(tmp_path / "a.wav")), "source": "radio", "channel": channel}
    (tmp_path / "all.jsonl").write_text(
        json.dumps(row | {"offset": 0, "duration": 0.4, "speaker": "x", "split": "train"})
    )
    run(tmp_path / "all.jsonl", tmp_path / "out", NO_SSL, "~stages.pitch")
    assert [(x.get("channel"), x["corpus_channel"]) for x in rows(tmp_path / "out")] == [(None, channel)]
