"""Helpers that the tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import preprocess
from preprocess.store.directory import Directory

REPO = Path(__file__).resolve().parent.parent
SAMPLE = REPO / "egs" / "sample"
NO_SSL = "~stages.ssl"


def need(present, what):
    """Skip a test whose outside requirement is missing, except in CI, where everything must run."""
    if not present:
        (pytest.fail if os.environ.get("PREPROCESS_NO_SKIPS") else pytest.skip)(f"needs {what}")


def only_in_ci(why):
    """Skip a long test, so that ``make test`` stays short."""
    need(os.environ.get("PREPROCESS_EVALUATE"), f"PREPROCESS_EVALUATE=1, since {why}")


def run(corpus, out, *overrides, recipe="tts"):
    """A quiet run in this process, unless the overrides ask for workers."""
    return preprocess.run(recipe, corpus, out, ["workers=0", "device=cpu", *overrides], quiet=True)


def command(*arguments):
    return [sys.executable, "-m", "preprocess", *map(str, arguments)]


def environment(**extra):
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "PYTHONPATH": str(REPO), **extra}


def cli(*arguments, cwd=None, **env):
    return subprocess.run(command(*arguments), cwd=cwd, env=environment(**env), capture_output=True, text=True)


def tone(hertz=220.0, seconds=0.5, rate=22050, level=0.3):
    """A fundamental with two overtones."""
    phase = 2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate
    return (level * (np.sin(phase) + 0.4 * np.sin(2 * phase) + 0.2 * np.sin(3 * phase))).astype(np.float32)


def write(path, samples=None, rate=22050, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tone(rate=rate) if samples is None else samples, rate, **options)
    return Path(path)


def tones(folder, count=6, speakers=("ann", "bob")):
    """A folder corpus in which every clip has its own pitch and length."""
    for n in range(count):
        path = write(folder / speakers[n % len(speakers)] / f"{n}.wav", tone(110 + 13 * (n % 25), 0.3 + 0.01 * n))
        path.with_suffix(".txt").write_text(f"clip {n}")
    return folder


def rows(out, name="manifest.jsonl"):
    return [json.loads(line) for line in (Path(out) / name).read_text().splitlines()]


def rejects(out):
    return {row["id"]: row for row in rows(out, "rejected.jsonl")}


def load(out, feature, clip):
    return np.load(Path(out) / feature / f"{clip}.npy")


def stamps(out):
    """When each file was written, to show which ones a run touched."""
    files = (x for x in Path(out).rglob("*") if x.is_file() and ".preprocess" not in x.parts)
    return {str(x.relative_to(out)): (x.stat().st_mtime_ns, x.stat().st_ino) for x in files}


def exported_files(folder):
    """The content of all but an export's own records."""
    found = (x for x in Path(folder).rglob("*") if x.is_file() and ".preprocess-export" not in x.parts)
    return {str(x.relative_to(folder)): x.read_bytes() for x in found}


def rewritten(out, before):
    return {path for path, stamp in stamps(out).items() if before.get(path) != stamp}


def redone(out, before):
    """The features of which any file was written."""
    return {path.partition("/")[0] for path in rewritten(out, before) if "/" in path}


def edit_in_place(path, position):
    """Change one byte, and so not the size."""
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, position)[0] ^ 1]), position)


def content(out):
    """All that a reader can see of a directory, but for speakers' numbers, which depend on its past."""
    data = Directory(out)
    clips = {
        row["id"]: ({**row, "speaker_id": None}, {name: data.raw(i, name, row) for name in data.features})
        for i, row in enumerate(data.rows())
    }
    assert all(row["speaker_id"] == data.speakers[row["speaker"]] for row in data.rows())
    others = set(data.info["files"]) - {"manifest.jsonl", "speakers.json", "packs/index.npy"}
    files = {name: data.read(name) for name in others}
    return list(clips), clips, files, data.info["features"]


def encode(path, samples, rate, codec, *, container=None, video=False, **options):
    """Write (channels, n) float samples with FFmpeg's libraries."""
    import av

    layout = "mono" if len(samples) == 1 else "stereo"
    with av.open(str(path), "w", format=container, options=options) as file:
        picture = file.add_stream("mpeg4", rate=1, width=16, height=16) if video else None
        stream = file.add_stream(codec, rate=rate, layout=layout, bit_rate=192_000)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32), format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
        if picture:
            still = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            file.mux([*picture.encode(still), *picture.encode(None)])
    return Path(path)


def count_decoding(monkeypatch):
    """A list to which the length of every frame that FFmpeg decodes from now on is added."""
    import av

    lengths, open_container = [], av.open

    class Wrapper:
        def __init__(self, wrapped):
            self.wrapped = wrapped

        def __getattr__(self, name):
            return getattr(self.wrapped, name)

    class Packet(Wrapper):
        def decode(self):
            frames = self.wrapped.decode()
            lengths.extend(frame.samples for frame in frames)
            return frames

    class Container(Wrapper):
        def demux(self, *streams):
            return map(Packet, self.wrapped.demux(*streams))

    class Decoder(Wrapper):
        def decode(self, packet):
            frames = self.wrapped.decode(packet)
            lengths.extend(frame.samples for frame in frames)
            return frames

    create = av.CodecContext.create
    monkeypatch.setattr(av, "CodecContext", SimpleNamespace(create=lambda *given: Decoder(create(*given))))
    monkeypatch.setattr(av, "open", lambda *given, **options: Container(open_container(*given, **options)))
    return lengths
