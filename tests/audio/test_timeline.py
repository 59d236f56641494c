"""A time in a listing is the time that a player shows."""

import av
import numpy as np
import pytest
from scipy.signal import correlate

from preprocess import ClipError, load_audio
from preprocess.audio.file import AudioFile
from preprocess.datasets import ChunkDataset
from tests.audio.recordings import RATE, chained, recording
from tests.support import SAMPLE, rows, run, write

CODECS = {"webm": "libopus", "mkv": "aac", "m4a": "aac", "opus": "libopus", "mka": "flac"}


@pytest.fixture(scope="module")
def speech():
    return np.concatenate([load_audio(x, sample_rate=RATE) for x in sorted(SAMPLE.glob("austen/*.flac"))[:3]])


def cut(samples, start, stop):
    return samples[round(start * RATE) : round(stop * RATE)]


def place_in(whole, part):
    """Where, in seconds, ``part`` fits best."""
    return correlate(whole, part, "valid").argmax() / RATE


@pytest.mark.parametrize("name", CODECS)
def test_sound_after_a_dropout_keeps_its_time(tmp_path, speech, name):
    parts = (0, cut(speech, 0, 3)), (5, cut(speech, 3, 8)), (10.2, cut(speech, 8, 12))
    path = recording(tmp_path / f"call.{name}", CODECS[name], parts)
    whole = load_audio(path)
    assert len(whole) / RATE == pytest.approx(14.2, abs=0.03)
    assert not cut(whole, 3.2, 4.9).any()
    for listed, spoken in ((1, 1), (6, 4), (12, 9.8)):
        span = load_audio(path, offset=listed, duration=1)
        assert place_in(speech, span) == pytest.approx(spoken, abs=0.002)
        assert np.array_equal(span, cut(whole, listed, listed + 1))
    for start in (2.5, 4, 5.1, 12):  # seeking gives the same, also into the gap
        with AudioFile(path, approximate=True) as file:
            span = file.read(round(start * RATE), round((start + 2) * RATE))
        assert place_in(whole, span) == pytest.approx(start, abs=0.002)


def test_many_short_dropouts_do_not_add_up(tmp_path, speech):
    parts = [(0.52 * n, cut(speech, 0.5 * n, 0.5 * n + 0.5)) for n in range(24)]
    span = load_audio(recording(tmp_path / "call.webm", "libopus", parts), offset=0.52 * 21 + 0.1, duration=0.3)
    assert place_in(speech, span) == pytest.approx(10.6, abs=0.041)


def test_sound_that_overlaps_does_not_push_the_rest_back(tmp_path, speech):
    parts = [(0.49 * n, cut(speech, 0.5 * n, 0.5 * n + 0.5)) for n in range(24)]  # the sound card's clock is fast
    span = load_audio(recording(tmp_path / "call.webm", "libopus", parts), offset=0.49 * 21 + 0.1, duration=0.3)
    assert place_in(speech, span) == pytest.approx(10.6, abs=0.051)


@pytest.mark.parametrize(("name", "codec"), [("mp4", "aac"), ("mkv", "libopus"), ("mov", "pcm_s16le")])
@pytest.mark.parametrize("delay", [0, 2, 40])
def test_times_in_a_video_count_from_its_picture(tmp_path, speech, name, codec, delay):
    path = recording(tmp_path / f"talk.{name}", codec, [(delay, cut(speech, 0, 5))], picture=True)
    assert place_in(speech, load_audio(path, offset=delay + 1, duration=1)) == pytest.approx(1, abs=0.002)
    assert len(load_audio(path)) / RATE == pytest.approx(delay + 5, abs=0.03)


def test_sound_that_starts_late_and_ends_before_the_picture_is_whole(tmp_path, speech):
    path = recording(tmp_path / "talk.mkv", "libopus", [(70, cut(speech, 0, 5))], picture=100)
    assert len(load_audio(path)) / RATE == pytest.approx(75, abs=0.03)


def test_a_later_part_of_an_opus_stream_is_whole_and_starts_at_0(tmp_path, speech):
    whole = load_audio(recording(tmp_path / "part.opus", "libopus", [(10, cut(speech, 0, 5))]))
    assert len(whole) / RATE == pytest.approx(5, abs=0.03)


def test_the_run_up_of_a_cut_vorbis_file_is_not_heard(tmp_path, speech):
    with (
        av.open(str(write(tmp_path / "whole.ogg", speech, RATE))) as whole,
        av.open(f"{tmp_path}/cut.ogg", "w") as part,
    ):
        stream = part.add_stream_from_template(whole.streams.audio[0])
        for packet in (x for x in whole.demux() if x.size and x.pts >= 3 * RATE):  # as ffmpeg -ss 3.3 -c copy does
            packet.pts = packet.dts = packet.pts - round(3.3 * RATE)
            packet.stream = stream
            part.mux(packet)
    assert place_in(speech, load_audio(tmp_path / "cut.ogg", offset=1, duration=1)) == pytest.approx(4.3, abs=0.04)


def test_slices_of_such_a_file_are_cut_where_its_sound_is(tmp_path, speech):
    recording(tmp_path / "talk.mkv", "flac", [(4, cut(speech, 0, 3)), (12, cut(speech, 3, 6))], picture=True)
    run(tmp_path / "talk.mkv", tmp_path / "out", recipe="slice")
    assert [row["offset"] for row in rows(tmp_path / "out")] == pytest.approx([4, 12], abs=0.3)


@pytest.mark.parametrize("name", ["mkv", "mp4"])
def test_the_default_track_is_heard_and_the_run_says_so(tmp_path, speech, name, caplog):
    path = recording(tmp_path / f"film.{name}", "aac", [(0, cut(speech, 0, 3))], [(0, cut(speech, 6, 9))], default=1)
    assert place_in(speech, load_audio(path, offset=1, duration=1)) == pytest.approx(7, abs=0.002)
    run(path, tmp_path / "out", recipe="vocoder")
    assert "several audio tracks" in caplog.text


def test_a_run_says_where_it_put_silence(tmp_path, speech, caplog):
    recording(tmp_path / "call.webm", "libopus", [(0, cut(speech, 0, 3)), (5, cut(speech, 3, 6))])
    (tmp_path / "list.csv").write_text("id,path,start,end\nbefore,call.webm,0,2\nacross,call.webm,2,6\n")
    assert run(tmp_path / "list.csv", tmp_path / "out", recipe="vocoder").done == 2
    assert "1 clip (across) with silence where" in caplog.text


@pytest.mark.parametrize("kind", ["opus", "vorbis", "one file twice"])
def test_chunks_of_a_chained_ogg_file_are_those_of_the_whole(tmp_path, speech, kind):
    links, path = [cut(speech, 0, 7), cut(speech, 7, 10), cut(speech, 10, 15)], tmp_path / "in/radio.ogg"
    path.parent.mkdir()
    if kind == "opus":
        chained(path, "libopus", *links)
    else:
        files = [write(path, samples, RATE).read_bytes() for samples in links]
        path.write_bytes(b"".join(files) if kind == "vorbis" else files[0] * 2)
    whole = load_audio(path)
    assert len(whole) / RATE == pytest.approx(14 if kind == "one file twice" else 15, abs=0.05)
    chunks = ChunkDataset(
        path.parent, 2 * RATE, split="all", sample_rate=RATE, channels=1, cache_dir=tmp_path / "cache"
    )
    assert len(chunks) == 7
    for chunk in (chunks[index] for index in range(len(chunks))):
        audio = chunk["audio"].numpy().ravel()
        assert np.array_equal(audio, whole[chunk["start"] :][: len(audio)])


@pytest.mark.parametrize("picture", [False, True])
def test_damage_is_not_taken_for_a_dropout(tmp_path, speech, picture):
    path = recording(tmp_path / "call.mkv", "libopus", [(0, speech)], picture=picture)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2 : len(damaged) // 2 + 600] = bytes(600)
    path.write_bytes(damaged)
    with pytest.raises(ClipError, match="damaged"):
        load_audio(path)


def test_a_gap_of_days_is_refused_at_once(tmp_path, speech):
    path = recording(tmp_path / "call.webm", "libopus", [(0, cut(speech, 0, 1)), (200_000, cut(speech, 1, 2))])
    with pytest.raises(ClipError, match="over 6 hours"):
        load_audio(path)


def test_tags_that_are_not_utf8_do_not_matter(tmp_path, speech):
    path = recording(tmp_path / "a.mka", "flac", [(0, cut(speech, 0, 1))])
    with av.open(str(path)) as file:
        writer = file.metadata["ENCODER"].encode()
    path.write_bytes(path.read_bytes().replace(writer, b"\xe9" * len(writer)))
    assert len(load_audio(path)) == RATE
