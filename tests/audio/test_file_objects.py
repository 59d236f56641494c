"""The decoders give one answer, wherever the bytes are."""

import errno
import io
import os
import signal
import zipfile

import numpy as np
import pytest

from preprocess import ClipError, Location, load_audio
from preprocess.audio import encoded
from preprocess.audio.file import AudioFile
from preprocess.io.location import location_of
from tests.audio.packing import pack_tar, pack_zip
from tests.support import SAMPLE, encode, write

pytestmark = pytest.mark.quick
CODECS = {"opus": "libopus", "m4a": "aac", "aac": "aac", "wv": "wavpack", "webm": "libopus", "mp3": "libmp3lame"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, speech = tmp_path_factory.mktemp("made"), load_audio(SAMPLE / "austen/0870.flac", sample_rate=48000)
    paths = [write(folder / f"a.{x}", speech, 48000) for x in ("wav", "flac", "aiff", "au", "nist", "caf", "ogg")]
    paths += [encode(folder / f"a.{x}", speech[None], 48000, codec) for x, codec in CODECS.items()]
    return {path.name: path.read_bytes() for path in paths}


def outcome(source, **window):
    try:
        return load_audio(source, channels=2, **window).tobytes()
    except ClipError as error:
        return error.reason


def require_alike(folder, members, **window):
    containers = [
        pack_tar(folder / "all.tar", members),
        pack_zip(folder / "deflated.zip", members),
        pack_zip(folder / "stored.zip", members, zipfile.ZIP_STORED),
    ]
    outcomes = {}
    for name, content in members.items():
        (folder / name).write_bytes(content)
        outcomes[name] = outcome(folder / name, **window)
        for source in [*(f"{x}::{name}" for x in containers), io.BytesIO(content)]:
            same = outcome(source, **window) == outcomes[name]
            assert same, (name, source)
    return outcomes


def damaged(members):
    for name, content in members.items():
        middle = len(content) // 2
        yield f"cut {name}", content[: len(content) * 2 // 5]
        yield f"stub {name}", content[:30]
        yield f"holed {name}", content[:middle] + bytes(len(content[middle : middle + 4096])) + content[middle + 4096 :]


def test_every_real_format_decodes_alike(data, tmp_path):
    members = {path.name: path.read_bytes() for path in data.glob("formats/*/*")}
    assert len(members) == 23
    assert all(isinstance(x, bytes) for x in require_alike(tmp_path, members).values())
    require_alike(tmp_path, dict(damaged(members)))


@pytest.mark.parametrize("window", [{}, {"offset": 4.1, "duration": 1.5}])
def test_every_codec_decodes_and_seeks_alike(made, tmp_path, window):
    assert all(isinstance(x, bytes) for x in require_alike(tmp_path, made, **window).values())


def test_damage_has_the_same_reason(made, tmp_path, capfd):
    junk = {"nothing.flac": b"", "random.mp3": np.random.default_rng(0).bytes(20_000), "a.raw": made["a.wav"]}
    outcomes = require_alike(tmp_path, dict(damaged(made)) | junk)
    assert {x for x in outcomes.values() if isinstance(x, str)} >= {"truncated", "unreadable"}
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.mp3", "a.aac"])
def test_a_member_is_entered_at_its_marks(made, tmp_path, name):
    (tmp_path / name).write_bytes(made[name])
    spans = []
    for source in (tmp_path / name, f"{pack_tar(tmp_path / 'a.tar', made)}::{name}"):
        with AudioFile(source) as file:
            file.length()
        with AudioFile(source, approximate=True, marks=file.marks) as again:
            spans.append(again.read(300_000, 320_000))
        assert len(file.marks) > 1
    assert np.array_equal(*spans)


def test_a_playlist_in_a_member_is_never_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real = write(tmp_path / "real.wav")
    lists = {
        "list.wav": b"ffconcat version 1.0\nfile real.wav\n",
        "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{real}\n#EXT-X-ENDLIST\n".encode(),
    }
    assert set(require_alike(tmp_path, lists).values()) == {"unreadable"}


class Trickle(io.RawIOBase):
    """A raw file whose reads are short."""

    def __init__(self, content):
        self._file = io.BytesIO(content)
        self.seek, self.tell, self.seekable = self._file.seek, self._file.tell, self._file.seekable

    def read(self, count):
        return self._file.read(min(count, 700))


@pytest.mark.parametrize("name", ["a.flac", "a.mp3"])
def test_a_file_object_is_read_from_its_start_and_left_open(made, tmp_path, name):
    (tmp_path / name).write_bytes(made[name])
    expected = load_audio(tmp_path / name)
    with open(tmp_path / name, "rb") as real:
        for file in (real, io.BytesIO(made[name]), Trickle(made[name])):
            file.seek(100)
            assert np.array_equal(load_audio(file), expected)
            assert not file.closed
    assert np.array_equal(load_audio(location_of(str(tmp_path / name))), expected)


def test_a_file_object_that_cannot_be_used_is_refused():
    with pytest.raises(TypeError, match="'rb'"):
        load_audio(io.StringIO("RIFF"))
    reader, writer = os.pipe()
    os.close(writer)
    with open(reader, "rb") as pipe, pytest.raises(ValueError, match="BytesIO"):
        load_audio(pipe)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a"])
@pytest.mark.parametrize("good_part", [0, 0.5])
def test_a_failed_read_is_a_fault_that_may_pass_and_not_damage(made, name, good_part, capfd):
    class Failing(io.BytesIO):
        def read(self, count=-1):
            if self.tell() <= good_part * len(made[name]) < self.tell() + count:
                raise OSError(errno.EIO, "the disk is away")
            return super().read(count)

    class Remote(Location):
        def open(self):
            opened.append(Failing(made[name]))
            return opened[-1]

        def signature(self):
            return "0:", 0

    opened = []
    with pytest.raises(ClipError, match="far cannot be read: the disk is away") as caught:
        load_audio(Remote("far"))
    assert caught.value.reason == "io_error"
    assert [file.closed for file in opened] == [True]
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.flac", "a.mp3"])
def test_ctrl_c_inside_a_library_is_not_lost(made, name, monkeypatch):
    def read_and_interrupt(self, count):
        if self.tell() > len(made[name]) / 2:
            signal.raise_signal(signal.SIGINT)
        return read(self, count)

    read, before = encoded.Cursor.read, signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(encoded.Cursor, "read", read_and_interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            load_audio(io.BytesIO(made[name]))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
