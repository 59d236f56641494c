import os
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler

from preprocess import ClipError, PreprocessError, load_audio
from preprocess.audio.file import AudioFile
from preprocess.datasets import ChunkDataset, collate
from tests.support import SAMPLE, count_decoding, encode, stamps, tone, write


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def songs(tmp_path):
    """Each sample's value tells its song and position."""
    for song, length in enumerate([250, 130, 320]):
        write(tmp_path / f"songs/artist{song}/a.wav", song + np.arange(length) / 1000, 1000, subtype="FLOAT")
    return tmp_path / "songs"


def test_jukeboxs_chunks(songs):
    data = ChunkDataset(songs, 100, split="all", sample_rate=1000, shift=False)
    assert [(x["song"], x["start"]) for x in data] == [(0, 0), (0, 100), (0, 150), (1, 0), (2, 20), (2, 120), (2, 220)]
    assert (data[3]["speaker"], data[3]["audio"].shape) == ("artist1", (2, 100))


def test_a_song_that_is_only_too_short_draws_no_warning(songs, caplog):
    assert [row["reason"] for row in ChunkDataset(songs, 200, split="all", sample_rate=1000).rejected] == ["too_short"]
    assert "cannot be used" not in caplog.text


@pytest.mark.parametrize("size", [1, 99, 100, 129, 130])
def test_shifted_chunks_never_cross_a_song_and_follow_the_epoch(songs, size):
    data, starts = ChunkDataset(songs, size, split="all", sample_rate=1000, channels=1), []
    for epoch in [*range(1 if size == 1 else 30), 0]:
        data.set_epoch(epoch)
        starts.append([x["start"] for x in data])
        for x in data:
            np.testing.assert_allclose(x["audio"], x["song"] + (x["start"] + np.arange(size)) / 1000, atol=1e-6)
    assert starts[0] == starts[-1]
    assert size == 1 or starts[0] != starts[1]


def test_workers_and_ranks_see_the_chunks_of_the_epoch(songs):
    data = ChunkDataset(songs, 70, split="all", sample_rate=1000)
    samplers = [DistributedSampler(data, 2, rank, shuffle=False) for rank in range(2)]
    loaders = [
        DataLoader(data, 5, sampler=x, num_workers=1, persistent_workers=True, collate_fn=collate) for x in samplers
    ]
    for epoch in range(2):
        data.set_epoch(epoch)
        for rank, loader in enumerate(loaders):
            assert torch.equal(next(iter(loader))["audio"], torch.stack([data[i]["audio"] for i in range(rank, 10, 2)]))
    assert pickle.loads(pickle.dumps(data))[4]["start"] == data[4]["start"]


def test_limits_bad_files_and_the_cache(songs, monkeypatch):
    (songs / "bad.mp3").write_text("no song")
    before = stamps(songs)
    data = ChunkDataset(songs, 100, split="all", sample_rate=1000, min_duration=0.25, max_duration=0.32)
    assert [(x["id"], x["reason"]) for x in data.rejected] == [
        ("bad", "unreadable"),
        ("artist1/a", "too_short"),
        ("artist2/a", "too_long"),
    ]
    assert stamps(songs) == before
    measured, length = [], AudioFile.length
    monkeypatch.setattr(AudioFile, "length", lambda file: measured.append(file.path) or length(file))
    old = ChunkDataset(songs, 100, split="all", sample_rate=1000)
    write(songs / "artist2/a.wav", np.zeros(120), 1000)
    assert (len(old), len(ChunkDataset(songs, 100, split="all", sample_rate=1000)), measured) == (
        7,
        5,
        [str(songs / "artist2/a.wav")],
    )
    with pytest.raises(ClipError, match="shorter than when"):
        old[6]
    with pytest.raises(PreprocessError, match="No song of 4"):
        ChunkDataset(songs, 10**6, split="all")


def lag_and_error(chunk, whole, start):
    """The shift, up to 512 samples, at which a chunk fits the whole decode best, and the relative error there."""
    size, padded = len(chunk), np.pad(whole, 512)
    around = padded[start : start + size + 1024].astype(float)
    errors = np.convolve(around**2, np.ones(size), "valid") - 2 * np.correlate(around, chunk, "valid")
    best = around[errors.argmin() :][:size]
    return int(errors.argmin()) - 512, np.linalg.norm(best - chunk) / max(np.linalg.norm(best), 1e-3)


def test_real_music_equals_the_whole_decode_within_each_codecs_tolerance(data):
    chunks, wholes = ChunkDataset(data / "music", 8192, split="all", sample_rate=22050, channels=1), {}
    for index in [*range(0, len(chunks), 9), len(chunks) - 1]:
        x = chunks[index]
        wholes[x["source"]] = wholes.get(x["source"])
        if wholes[x["source"]] is None:
            wholes[x["source"]] = load_audio(x["source"], sample_rate=22050)
        lag, error = lag_and_error(x["audio"].numpy(), wholes[x["source"]], x["start"])
        assert lag == 0, x["source"]
        assert error < {".m4a": 0.1, ".opus": 2e-3}.get(os.path.splitext(x["source"])[1], 1e-4), (
            x["source"],
            x["start"],
        )
    assert len(wholes) == 9


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.aac", "aac"), ("a.opus", "libopus"), ("a.webm", "libopus")],
)
def test_the_end_of_a_song_needs_no_more_decoding_than_its_start(tmp_path, monkeypatch, name, codec):
    (tmp_path / "in").mkdir()
    song = (
        np.resize(load_audio(SAMPLE / "austen/0870.flac", sample_rate=48000), 40 * 48000)
        + tone(seconds=40, rate=48000) / 9
    )
    encode(tmp_path / "in" / name, song[None], 48000, codec)
    data, whole = (
        ChunkDataset(tmp_path / "in", 24000, split="all", sample_rate=48000, channels=1),
        load_audio(tmp_path / "in" / name),
    )
    counted = count_decoding(monkeypatch)
    for index in (-9, -1):
        item = data[index]
        lag, error = lag_and_error(item["audio"].numpy()[:20000], whole, item["start"])
        assert abs(lag) <= 48 * (name == "a.webm")
        assert error < 0.1
    assert 2 * 20000 < sum(counted) < 2 * 3.5 * 48000
