"""Have a release write the directories that every later one is tested on.

    python -m tests.compatibility.pin COMMIT[_TOPIC] FOLDER

FOLDER is where they are made, and its path is recorded in them. An archive, once committed, is never made again.
"""

import contextlib
import hashlib
import json
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

MODEL = "stages.{}.model=../model"
# Name -> recipe and overrides. They run in the folder that holds the directories.
LAYOUTS = {
    "native": ["tts", MODEL.format("ssl")],
    "native_pt": ["tts", MODEL.format("ssl"), "layout.format=pt", "stages.audio.normalize=loudness"],
    "packed": ["tts", MODEL.format("ssl"), "layout=packed", "stages.audio.trim=true"],
    "amphion": ["amphion_vits", "stages.mel.n_fft=512", "stages.mel.n_mels=40"],
    "amphion_svc": ["amphion_svc", MODEL.format("whisper"), MODEL.format("contentvec")],
    "amphion_vocoder": ["amphion_vocoder"],
    "amphion_tta": ["amphion_tta", "stages.audio.pad_seconds=0.5"],
    "nemo_fastpitch": ["nemo_fastpitch"],
    "nemo_ssl": ["nemo_ssl", MODEL.format("ssl"), MODEL.format("embedding"), "corpus.min_duration=0.1"],
    "tables": ["clip_embeddings", MODEL.format("embedding"), "stages.table.dat=true", "stages.table.dat_label=id"],
    "slices": ["slice", "stages.slice.min_seconds=0.1", "stages.slice.max_seconds=0.2"],
}
SPLITS = ["split.valid=0.3", "split.test=0.3"]
SMALL = ["vocoder", "sample_rate=8000", "stages.mel.n_mels=20", "stages.mel.fmax=4000", "max_failed=1"]
ODD = {"odd": SMALL, "odd_trimmed": [*SMALL, "stages.audio.trim=true"]}

# What commit b0fd714 added. Name -> corpus, recipe and overrides.
CUT = ["stages.slice._target_=preprocess.stages.Cut", "stages.slice.min_seconds=0.3", "stages.slice.max_seconds=0.5"]
RATE_FIELD = ["stages.rate._target_=preprocess.stages.SpeakingRate", "keep.min.speaking_rate=6.5"]
SPEEDS = ["stages.speed._target_=preprocess.stages.Augment", "stages.speed.speeds=[0.9,1.1]"]
KINDS = {
    "fields": ["../corpus", *SMALL, *RATE_FIELD],
    "segments": ["../corpus", *SMALL, *CUT, "stages.audio.write=false"],
    "of_segments": ["segments", *SMALL],
    "sliced": ["../corpus", "slice", *CUT[1:]],
    "of_sliced": ["sliced", *SMALL],
    "variants": ["../corpus", *SMALL, *SPEEDS],
    "units": ["../corpus", "units", MODEL.format("units"), "stages.units.layer=2", "stages.units.clusters=4"],
    "aligned": ["../sample", "fastspeech2", "~stages.audio", "sample_rate=16000", "stages.mel.n_mels=4"],
    "float16": ["../corpus", "tts", MODEL.format("ssl"), "sample_rate=16000", "layout.float=float16"],
    "float16_packed": ["../corpus", *SMALL, "layout=packed", "layout.float=float16"],
    "of_export": ["../exports/parquet", *SMALL],
}
CURATED = ["curate", "stages.transcribe.model=openai/whisper-tiny", "stages.speakers.link=true", "language=en"]
# Of the directory "variants". Name -> format, and for one that is stopped, the file that it never put in place.
EXPORTS = {
    "parquet": ("parquet", None),
    "nemo": ("nemo", None),
    "stopped_webdataset": ("webdataset", "data/train-00002.tar"),
    "stopped_ljspeech": ("ljspeech", "wavs/cards__003.wav"),
}

# The archive b0fd714_english. Its clips' texts by their ids, and its directories' overrides of the recipe "vocoder".
PLAIN_TEXTS = {
    "plain": "Ten of clubs.",
    "marks": "\u201cIt\u2019s well-known,\u201d Mr Lee said\u2014twice! A café? Yes. No",
}
OTHER_TEXTS = {
    "fraction": "Add 1/2 tsp of salt.",
    "range": "It costs $5-$10.",
    "telephone": "Call 1-800-555-0199.",
    "house": "He lives in Baker Street, Springfield, IL now.",
    "page": "See www.example.de today.",
    "sign": "Read § four.",
    "numeral": "Henry Ⅳ was king.",
    "backtick": "It isn`t so.",
    "wordless": "⅛",
    "abbreviation": "Ten pcs. of wood.",
}
_SPOKEN = [f"stages.{x}._target_=preprocess.stages.{y}" for x, y in (("phones", "Pronunciations"), ("ids", "PhoneIds"))]
_SPOKEN += [*SMALL[1:], RATE_FIELD[0], "~stages.audio", "language=en", "split.valid=0", "split.test=0"]
SPOKEN = {"arpabet": _SPOKEN, "ipa": [*_SPOKEN, "stages.phones.phonemizer=espeak", "stages.ids.refit=true"]}

# The settings that keep a directory as those releases made it, where a default has since been corrected.
_PITCH = ["stages.pitch.gate=false", "stages.pitch.fmax=500"]
FORMER_DEFAULTS = {
    "tts": [*_PITCH, "stages.ssl.layer=-1", "stages.ssl.speaker_model=null"],
    "fastspeech2": [
        *_PITCH,
        "stages.phones.punctuation=false",
        "stages.phone_ids.edge_silence=false",
        "stages.align.misfit_margin=null",
    ],
    "amphion_svc": [
        "stages.pitch.method=pyin",
        "stages.pitch.gate=false",
        "stages.contentvec.layer=-1",
        "~stages.solo",
    ],
    "clip_embeddings": ["stages.embedding.tail=drop"],
}


def export_settings(name, folder="../exports"):
    form, _ = EXPORTS[name]
    in_parts = ["export.file_megabytes=0.1"] if form == "webdataset" else []
    return ["action=export", f"export.format={form}", f"export.path={folder}/{name}", *in_parts]


def digests(directory):
    """Every item of a directory, with a hash in place of each tensor."""
    from preprocess.datasets import OfflineDataset

    def plain(value):
        if not hasattr(value, "numpy"):
            return value
        return f"{value.dtype} {list(value.shape)} {hashlib.sha256(value.numpy().tobytes()).hexdigest()[:16]}"

    clips = OfflineDataset(directory, None)  # which is all of them in every release
    return [{name: plain(value) for name, value in item.items()} for item in clips]


def _write_model(folder):
    from tests import tiny_models

    narrow = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "conv_dim": (4,) * 7}
    tiny_models.speech_encoder(folder / "model", **narrow)


def _write_inputs_f602ab3(folder):
    from preprocess import load_audio
    from tests.audio.recordings import RATE, recording
    from tests.support import SAMPLE, write

    rows = ["path,speaker,text,phones"]
    for speaker, name, text in (("austen", "0870", "and"), ("cards", "001", "ten"), ("cards", "002", "fünf")):
        samples = load_audio(SAMPLE / f"{speaker}/{name}.flac", offset=0.3, duration=0.25)
        write(folder / f"corpus/{speaker}/{name}.wav", samples, 16000)
        rows.append(f"{speaker}/{name}.wav,{speaker},{text},{' '.join(text)}")
    (folder / "corpus/metadata.csv").write_text("\n".join(rows) + "\n")

    odd, source = folder / "odd corpus", SAMPLE / "austen/0870.flac"
    low, high = (load_audio(source, offset=1, duration=0.6, sample_rate=rate) for rate in (8000, RATE))
    plain = write(odd / "plain.wav", np.pad(low[:2000], 1500), 8000).read_bytes()
    write(odd / "offset.wav", np.pad(low[:2000], 1500) + 0.01, 8000)
    write(odd / "integer_scale.wav", low[:2000] * 32768, 8000, subtype="FLOAT")
    write(odd / "opposite.wav", np.stack([low[:2000], -low[:2000]], 1), 8000)
    (odd / "placeholder.wav").write_bytes(plain[:40] + struct.pack("<I", 2_000_000_000) + plain[44:])
    first, second = np.split(high, 2)
    recording(odd / "video.mkv", "libopus", [(0, first)], picture=True)
    recording(odd / "late.mkv", "libopus", [(0.2, high)], picture=True)
    recording(odd / "tracks.mkv", "libopus", [(0, first)], [(0, second)], default=1)
    recording(odd / "gap.webm", "libopus", [(0, first), (0.5, high)])
    rows = ["id,path,start,end", *(f"{path.stem},{path.name},," for path in sorted(odd.iterdir()))]
    rows += ["before_gap,gap.webm,0,0.2", "after_gap,gap.webm,0.55,0.75", "late_span,late.mkv,0.3,0.5"]
    (odd / "metadata.csv").write_text("\n".join(rows) + "\n")


def _write_inputs_b0fd714(folder):
    from tests.support import SAMPLE

    (folder / "corpus/cards").mkdir(parents=True)
    for path in SAMPLE.glob("cards/00[134].*"):
        shutil.copy(path, folder / "corpus/cards")
    (folder / "sample").symlink_to(SAMPLE)


def _write_inputs_b0fd714_english(folder):
    from tests.support import tone, write

    for number, (name, text) in enumerate((PLAIN_TEXTS | OTHER_TEXTS).items()):
        path = write(folder / f"corpus/{name}.wav", tone(100 + 10 * number, 0.2, 8000), 8000)
        path.with_suffix(".txt").write_text(text, "utf-8")


def make(name, recipe, *overrides, corpus="../corpus"):
    """This and the three below run with the release's code."""
    from preprocess import run
    from preprocess.store import liveness

    liveness.this_process = lambda: {"host": "host", "machine": "machine", "pid": 1, "started": 0.0}
    run(recipe, corpus, name, [*overrides, "workers=0", "device=cpu"], quiet=True)


def _write_directories_f602ab3():
    from preprocess import run
    from preprocess.store import writer

    for name, settings in LAYOUTS.items():
        make(name, *settings, *SPLITS)
    Path("../items.json").write_text(json.dumps({name: digests(name) for name in LAYOUTS}))
    for name, settings in ODD.items():
        make(name, *settings, corpus="../odd corpus")
    # With the files of a dropped stage, an excluded clip and an earlier layout, and with a report.
    make("leftovers", *SMALL, "layout=amphion_vocoder")
    make("leftovers", *SMALL)
    make("leftovers", *SMALL, "~stages.audio", "corpus.exclude_speakers=[austen]")
    run(None, None, "leftovers", ["action=report"], quiet=True)
    # Stopped after writing a clip's files, and before recording them.
    writer.Writer.record = lambda self, entries: list(entries) and sys.exit()
    make("stopped", *SMALL)


def _write_directories_b0fd714():
    from preprocess import run
    from preprocess.export.destination import Destination

    put = Destination._put

    def export(name):
        def put_or_stop(self, file, path):
            if file == EXPORTS[name][1]:
                raise KeyboardInterrupt
            put(self, file, path)

        Destination._put = put_or_stop
        with contextlib.suppress(KeyboardInterrupt):
            run(None, None, "variants", export_settings(name), quiet=True)

    for name, (corpus, *settings) in KINDS.items():
        make(name, *settings, corpus=corpus)
        for export_name in EXPORTS if name == "variants" else ():
            export(export_name)
    make("curated", *CURATED, corpus="../sample/austen")
    Path("../items.json").write_text(json.dumps({name: digests(name) for name in [*KINDS, "curated"]}))
    Path("../sample").unlink()  # the tests link it again


def _write_directories_b0fd714_english():
    for name, settings in SPOKEN.items():
        make(name, "vocoder", *settings)


def main(name, folder):
    commit, _, topic = name.partition("_")
    folder.mkdir(parents=True)
    (folder / "out").mkdir()
    if not topic:
        _write_model(folder)
    globals()[f"_write_inputs_{name}"](folder)
    with tempfile.TemporaryDirectory() as release:
        subprocess.run(["tar", "-x", "-C", release], input=subprocess.check_output(["git", "archive", commit]))
        program = f"import runpy; runpy.run_path({__file__!r})['_write_directories_{name}']()"
        environment = os.environ | {"PYTHONPATH": release}
        subprocess.run([sys.executable, "-c", program], cwd=folder / "out", env=environment, check=True)
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "x:xz") as archive:
        archive.add(folder, ".")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
