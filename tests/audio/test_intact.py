"""Whole files whose headers state more than can be decoded, and the same files when they are cut."""

import struct

import av
import numpy as np
import pytest
import soundfile

from preprocess import ClipError, load_audio
from tests.support import encode, write

pytestmark = pytest.mark.quick


def chirp(rate, seconds=2.0):
    time = np.arange(round(rate * seconds)) / rate
    return (0.4 * np.sin(2 * np.pi * (200 + 150 * time) * time)).astype(np.float32)


def box(name, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + name + b"".join(parts)


def as_apple_writes(path, samples, rate, priming):
    """There is no edit list. The track's length counts the priming and the padding, which the tag iTunSMPB states."""
    padding = -(priming + len(samples)) % 1024
    padded = np.r_[np.zeros(priming - 1024), samples, np.zeros(padding)]  # FFmpeg's encoder adds 1,024 of its own
    before, _, index = encode(path, padded[None], rate, "aac", use_editlist="0").read_bytes().rpartition(b"moov")
    stated = f" 00000000 {priming:08X} {padding:08X} {len(samples):016X}".encode()
    name = box(b"mean", bytes(4), b"com.apple.iTunes") + box(b"name", bytes(4), b"iTunSMPB")
    tag = box(b"----", name, box(b"data", struct.pack(">II", 1, 0), stated))
    handler = box(b"hdlr", bytes(8), b"mdirappl", bytes(9))
    path.write_bytes(
        before[:-4] + box(b"moov", index, box(b"udta", box(b"meta", bytes(4), handler, box(b"ilst", tag))))
    )
    return path


def reason_of(path):
    with pytest.raises(ClipError) as caught:
        load_audio(path)
    return caught.value.reason


@pytest.mark.parametrize("seconds", [0.05, 2])
@pytest.mark.parametrize(("rate", "priming"), [(8000, 2112), (16000, 2112), (22050, 2624), (48000, 5186)])
def test_apples_priming_is_not_missing_sound(tmp_path, rate, priming, seconds):
    samples = chirp(rate, seconds)
    ours = load_audio(as_apple_writes(tmp_path / "a.m4a", samples, rate, priming))
    assert 0 <= len(ours) - len(samples) < 1024
    assert np.corrcoef(ours[: len(samples)], samples)[0, 1] > 0.99


def test_apples_file_is_truncated_when_its_last_packets_are_gone(tmp_path):
    whole = as_apple_writes(tmp_path / "a.m4a", chirp(16000), 16000, 2112).read_bytes()
    with av.open(str(tmp_path / "a.m4a")) as file:
        starts = [packet.pos for packet in file.demux() if packet.size]
    index = bytearray(whole[whole.rindex(b"moov") - 4 :])
    struct.pack_into(">I", index, index.index(b"stco") + 12, starts[0] + len(index))
    index_first = whole[: starts[0] - 8] + index + whole[starts[0] - 8 :]
    (tmp_path / "b.m4a").write_bytes(index_first[: -len(index)])
    assert np.array_equal(load_audio(tmp_path / "b.m4a"), load_audio(tmp_path / "a.m4a"))
    (tmp_path / "b.m4a").write_bytes(index_first[: starts[-3] + len(index)])
    assert reason_of(tmp_path / "b.m4a") == "truncated"


def test_a_long_pre_skip_in_opus_is_not_missing_sound(tmp_path):
    path = encode(tmp_path / "a.opus", chirp(48000)[None], 48000, "libopus")
    with av.open(str(path)) as file, av.open(str(tmp_path / "b.opus"), "w") as copy:
        stream = copy.add_stream_from_template(file.streams.audio[0])
        header = bytearray(stream.codec_context.extradata)
        (usual,) = struct.unpack_from("<H", header, 10)
        struct.pack_into("<H", header, 10, usual + 24000)
        stream.codec_context.extradata = bytes(header)
        for packet in (packet for packet in file.demux() if packet.size):
            packet.stream = stream
            copy.mux(packet)
    assert np.array_equal(load_audio(tmp_path / "b.opus"), load_audio(path)[24000:])


def test_a_caf_may_count_its_last_packet_as_full(tmp_path):
    whole = bytearray(encode(tmp_path / "a.caf", chirp(8000, 0.6)[None], 8000, "alac").read_bytes())
    struct.pack_into(">qii", whole, whole.index(b"pakt") + 20, 2 * 4096, 0, 0)  # its frames, priming and remainder
    (tmp_path / "a.caf").write_bytes(whole)
    np.testing.assert_allclose(load_audio(tmp_path / "a.caf"), chirp(8000, 0.6), atol=1e-4)


def test_a_wav_may_count_the_byte_that_pads_its_data(tmp_path):
    soundfile.write(tmp_path / "a.wav", chirp(8000, 0.6), 8000, "GSM610")
    header, _, rest = (tmp_path / "a.wav").read_bytes().partition(b"data")
    frames = rest[4:][: 15 * 65]
    (tmp_path / "b.wav").write_bytes(header + b"data" + struct.pack("<I", len(frames) + 1) + frames + b"\0")
    assert len(load_audio(tmp_path / "b.wav")) == 15 * 320


def test_an_rf64_file_written_to_a_pipe_is_read_whole(tmp_path):
    whole = write(tmp_path / "a.wav", format="RF64").read_bytes()
    (tmp_path / "b.wav").write_bytes(whole[:20] + bytes(24) + whole[44:])
    assert np.array_equal(load_audio(tmp_path / "b.wav"), load_audio(tmp_path / "a.wav"))


@pytest.mark.parametrize("wav_size", [0xFFFFFFFF, 0x7FFFF000])
def test_a_flac_made_from_a_streamed_wav_is_read_whole(tmp_path, wav_size):
    whole = write(tmp_path / "a.flac", chirp(16000), 16000, subtype="PCM_16").read_bytes()
    streamed = whole[:22] + struct.pack(">I", wav_size // 2) + whole[26:]
    (tmp_path / "b.flac").write_bytes(streamed)
    assert np.array_equal(load_audio(tmp_path / "b.flac"), load_audio(tmp_path / "a.flac"))
    (tmp_path / "b.flac").write_bytes(streamed[:-500])
    assert reason_of(tmp_path / "b.flac") == "truncated"
