import os
import shutil
import struct

import av
import numpy as np
import pytest
import soundfile

from preprocess import ClipError, load_audio
from preprocess.audio.file import AudioFile
from tests.support import NO_SSL, SAMPLE, count_decoding, encode, rejects, rows, run, tone, write

pytestmark = pytest.mark.quick
RATE = 48000
SNDFILE = {"wav": {}, "flac": {}, "aiff": {}, "au": {}, "nist": {}, "mp3": {}, "ogg": {}}
FFMPEG = {"opus": "libopus", "m4a": "aac", "aac": "aac", "wv": "wavpack", "webm": "libopus", "mp4": "aac"}


@pytest.fixture(scope="module")
def speech():
    left = np.concatenate([load_audio(x, sample_rate=RATE) for x in sorted(SAMPLE.glob("austen/*.flac"))[:3]])
    return np.stack([left, 0.5 * left[::-1]])


@pytest.fixture(scope="module")
def files(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    made = {name: write(folder / f"a.{name}", speech.T, RATE) for name in SNDFILE}
    made |= {
        name: encode(folder / f"a.{name}", speech, RATE, codec, video=name == "mp4") for name, codec in FFMPEG.items()
    }
    made["bare.mp3"] = encode(folder / "bare.mp3", speech, RATE, "libmp3lame", write_xing="0")
    made["low.mp3"] = write(folder / "low.mp3", speech[0, ::3], 16000, compression_level=0.95, bitrate_mode="VARIABLE")
    return made


def reference(path):
    """soundfile's decode where it is right, else a plain PyAV loop through FFmpeg's own converter."""
    if path.suffix not in (".m4a", ".opus") and "no total" not in path.name and "no_header" not in path.name:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        return samples.T, rate
    with av.open(str(path)) as file:
        convert = av.AudioResampler("fltp")
        frames = [x for frame in file.decode(audio=0) for x in convert.resample(frame)]
    return np.concatenate([x.to_ndarray() for x in frames], 1), frames[0].sample_rate


def test_every_real_file_has_the_right_length_and_level(data):
    paths = [x for x in (*data.glob("formats/*/*"), *data.glob("music/**/*.*")) if x.suffix not in (".txt", ".csv")]
    assert len(paths) == 32
    for path in paths:
        expected, rate = reference(path)
        ours = np.atleast_2d(load_audio(path, channels=len(expected)))
        padding = expected.shape[1] - ours.shape[1]
        assert padding == 0 or (path.name == "vibe_ace_20s_aac.m4a" and ours.shape[1] == 20 * rate), path
        np.testing.assert_allclose(ours, expected[:, : ours.shape[1]], atol=5e-6, err_msg=str(path))


@pytest.mark.parametrize("name", [*SNDFILE, *FFMPEG, "bare.mp3"])
def test_formats_are_known_by_content(files, speech, tmp_path, name):
    ours = load_audio(shutil.copy(files[name], tmp_path / "x:y é.gsm"), channels=2)
    delay = {"aac": 1024, "bare.mp3": 1105}.get(name, 0)  # these two say nothing of their encoder's delay
    assert 0 <= ours.shape[1] - speech.shape[1] - delay <= (1152 if delay else 0)
    error = ours[:, delay:][:, : speech.shape[1]] - speech
    assert np.linalg.norm(error) / np.linalg.norm(speech) < 0.15


@pytest.mark.parametrize("name", [*SNDFILE, *FFMPEG, "bare.mp3", "low.mp3"])
@pytest.mark.slow
def test_any_window_equals_the_same_slice_of_the_whole(files, name):
    generator = np.random.default_rng(0)
    for rate, tolerance in ((None, 0), (22050, 1e-5)):
        whole = load_audio(files[name], sample_rate=rate, channels=2)
        for start in [0, whole.shape[1] - 1, *generator.integers(whole.shape[1], size=4)]:
            count = int(generator.integers(1, 60_000))
            window = load_audio(files[name], sample_rate=rate, offset=start, duration=count, unit="samples", channels=2)
            np.testing.assert_allclose(window, whole[:, start : start + count], atol=tolerance, rtol=0, strict=True)


@pytest.mark.parametrize("name", ["flac", "mp3", "ogg"])
def test_spans_of_one_open_file_in_any_order(files, name):
    whole, generator = load_audio(files[name]), np.random.default_rng(1)
    with AudioFile(files[name]) as file:
        for _ in range(30):
            start, count = int(generator.integers(len(whole) + 999)), int(generator.integers(1, 200_000))
            assert np.array_equal(
                file.read(start, start + count, keep=bool(generator.integers(2))), whole[start : start + count]
            )
        assert file.length() == len(whole)


def test_many_segments_cost_one_decode(files, tmp_path, monkeypatch):
    decoded = count_decoding(monkeypatch)
    starts = np.random.default_rng(0).permutation(70) / 5
    (tmp_path / "list.csv").write_text("path,start,end\n" + "".join(f"{files['ogg']},{x},{x + 1}\n" for x in starts))
    assert run(tmp_path / "list.csv", tmp_path / "out", NO_SSL, "~stages.pitch").done == 70
    assert 14.8 <= sum(decoded) / RATE <= 15.4


def test_channels(files):
    stereo = load_audio(files["wav"], channels=2)
    assert np.array_equal(load_audio(files["wav"]), stereo.mean(0))
    assert np.array_equal(load_audio(files["wav"], channel=1), stereo[1])
    assert np.array_equal(load_audio(files["low.mp3"], channels=2), [load_audio(files["low.mp3"])] * 2)
    with pytest.raises(ClipError, match="no channel 2"):
        load_audio(files["wav"], channel=2)


@pytest.mark.parametrize("name", ["wav", "mp3", "bare.mp3", "opus"])
def test_a_window_past_the_end(files, name):
    whole = load_audio(files[name])
    assert np.array_equal(load_audio(files[name], offset=14, duration=3), whole[14 * RATE :])
    for offset in (14, 99):
        assert np.array_equal(load_audio(files[name], offset=offset, duration=3, overrun="shift"), whole[-3 * RATE :])
    assert np.array_equal(load_audio(files[name], offset=3, duration=99, overrun="shift"), whole)
    for arguments in ({"offset": 14, "duration": 3, "overrun": "error"}, {"offset": 99}):
        with pytest.raises(ClipError, match=r"ends at 15\.4|ends at 15\.3"):
            load_audio(files[name], **arguments)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000, 0x7FFF0000, 2_000_000_000, 1_999_999_964, 4_000_000_000])
def test_a_wav_written_to_a_pipe_is_read_whole(tmp_path, size):
    whole = write(tmp_path / "a.wav").read_bytes()
    (tmp_path / "b.wav").write_bytes(whole[:40] + struct.pack("<I", size) + whole[44:])
    assert np.array_equal(load_audio(tmp_path / "b.wav"), load_audio(tmp_path / "a.wav"))


def test_a_float_file_above_full_scale_keeps_its_level(tmp_path):
    assert np.array_equal(load_audio(write(tmp_path / "a.wav", tone(level=3), subtype="FLOAT")), tone(level=3))


def test_a_final_click_survives_in_place(tmp_path):
    click = np.zeros(48000)
    click[-5] = 0.9
    samples = load_audio(write(tmp_path / "a.wav", click, 48000), sample_rate=22050)
    assert (len(samples), samples.argmax()) == (22050, round(47995 * 22050 / 48000))


@pytest.mark.parametrize("name", ["wav", "flac", "aiff", "au", "nist", "mp3", "ogg", "opus", "m4a", "webm", "wv"])
def test_a_cut_file_is_called_truncated(files, tmp_path, name):
    whole = files[name].read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) * 2 // 5])
    with pytest.raises(ClipError) as caught:
        load_audio(tmp_path / "cut")
    assert caught.value.reason == "truncated", caught.value


@pytest.mark.parametrize("name", ["flac", "mp3", "ogg", "opus", "m4a", "webm"])
def test_a_hole_in_the_middle_is_never_passed_over(files, tmp_path, name):
    damaged = bytearray(files[name].read_bytes())
    damaged[len(damaged) // 2 : len(damaged) // 2 + 4096] = bytes(4096)
    (tmp_path / "holed").write_bytes(damaged)
    with pytest.raises(ClipError, match="holed"):
        load_audio(tmp_path / "holed")


def test_playlists_urls_and_pipes_are_never_followed(tmp_path):
    write(tmp_path / "real.wav")
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile real.wav\n")
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.wav\n#EXT-X-ENDLIST\n")
    os.mkfifo(tmp_path / "pipe.wav")
    for path in (tmp_path / "list.wav", tmp_path / "list.m3u8", tmp_path / "pipe.wav", f"concat:{tmp_path}/real.wav"):
        with pytest.raises(ClipError):
            load_audio(path)


def test_bad_files_are_rejected_with_their_cause_and_the_rest_finish(files, tmp_path):
    good = write(tmp_path / "in/good.wav").read_bytes()
    bad = {
        "header.wav": (good[:40] + bytes(4), "empty"),
        "promise.wav": (good[:44], "truncated"),
        "nothing.flac": (b"", "unreadable"),
        "random.mp3": (np.random.default_rng(0).bytes(20_000), "unreadable"),
        "noise.au": (np.random.default_rng(1).bytes(20_000), "unreadable"),
        "tag.mp3": (b"ID3\x03\0\0\0\0\0\x20" + bytes(32), "unreadable"),
        "cut.wav": (good[:9000], "truncated"),
        "short.mp3": (files["mp3"].read_bytes()[:50_000], "truncated"),
        "rate.wav": (good[:24] + struct.pack("<II", 1, 2) + good[32:], "unreadable"),
    }
    for name, (content, _) in bad.items():
        (tmp_path / "in" / name).write_bytes(content)
    write(tmp_path / "in/nan.wav", np.r_[tone(), np.nan], subtype="FLOAT")
    (tmp_path / "in/gone.wav").symlink_to("nowhere")
    run(tmp_path / "in", tmp_path / "out", NO_SSL, "max_failed=1")
    assert [row["id"] for row in rows(tmp_path / "out")] == ["good"]
    found = rejects(tmp_path / "out").values()
    expected = {name: x[1] for name, x in bad.items()} | {"nan.wav": "non_finite_audio", "gone.wav": "missing_file"}
    assert {os.path.basename(x["source"]): x["reason"] for x in found} == expected
    assert all(x["source"] in x["message"] for x in found)


def test_durations_come_from_the_decoded_samples(data, tmp_path):
    for name in ("music/transcoded/vibe_ace_20s_vbr_no_header.mp3", "formats/mediafile/image.mp3"):
        shutil.copy(data / name, tmp_path)
    run(tmp_path, tmp_path / "out", NO_SSL, "~stages.pitch")
    assert [row["duration"] for row in rows(tmp_path / "out")] == [1.0, 883_584 / 44100]


@pytest.mark.parametrize(
    "tail",
    [bytes(20_000), b"LYRICSBEGIN" + b"la " * 1663 + b"005000LYRICS200TAG" + bytes(125), None],
    ids=["zeros", "lyrics", "ape"],
)
def test_what_follows_an_mp3_is_not_damage(files, tmp_path, tail):
    cover = np.random.default_rng(0).bytes(30_000) + b"APETAGEX" + struct.pack("<IIII8x", 2000, 30_032, 1, 0)
    (tmp_path / "a.mp3").write_bytes(files["mp3"].read_bytes() + (tail or cover))
    whole, ours = load_audio(files["mp3"]), load_audio(tmp_path / "a.mp3")
    assert np.array_equal(ours[: len(whole)], whole)
    assert len(ours) - len(whole) < 2304


def test_two_mp3s_joined_are_both_heard(files, tmp_path):
    (tmp_path / "a.mp3").write_bytes(files["bare.mp3"].read_bytes() * 2)
    assert len(load_audio(tmp_path / "a.mp3")) == pytest.approx(2 * len(load_audio(files["bare.mp3"])), abs=1152)


@pytest.mark.parametrize("error", [44, -8000])
def test_a_wav_that_miscounts_its_data_is_read_whole(tmp_path, error):
    whole = write(tmp_path / "a.wav").read_bytes()
    (tmp_path / "b.wav").write_bytes(whole[:40] + struct.pack("<I", len(whole) - 44 + error) + whole[44:])
    assert np.array_equal(load_audio(tmp_path / "b.wav"), load_audio(tmp_path / "a.wav"))
