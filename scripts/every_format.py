"""Run the installed package on one utterance in each audio format, in the current folder. See check_install.py."""

import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import soundfile
from scipy.signal import correlate

from preprocess import load_audio
from preprocess.audio.resample import resample
from preprocess.util import resources

RATE = 48000
BY_SOUNDFILE = {"wav": "WAV", "flac": "FLAC", "aiff": "AIFF", "au": "AU", "caf": "CAF", "sph": "NIST", "ogg": "OGG"}
BY_SOUNDFILE |= {"w64": "W64", "rf64": "RF64", "mp3": "MP3"}
BY_FFMPEG = {"opus": "libopus", "webm": "libopus", "m4a": "aac", "mp4": "aac", "aac": "aac", "mka": "flac"}
BY_FFMPEG |= {"wv": "wavpack", "mov": "alac", "wma": "wmav2"}


def write_corpus(folder, speech):
    folder.mkdir()
    for extension, name in BY_SOUNDFILE.items():
        soundfile.write(folder / f"{extension}.{extension}", speech, RATE, format=name)
    low = resample(speech, RATE, 16000)  # where an encoder's padding is a long time
    soundfile.write(folder / "low.mp3", np.pad(low, (0, -len(low) % 576 + 40)), 16000)
    for extension, codec in BY_FFMPEG.items():
        with av.open(str(path := folder / f"{extension}.{extension}"), "w") as file:
            file.metadata["title"] = "caf#"
            stream = file.add_stream(codec, rate=RATE, layout="mono", bit_rate=128_000)
            frame = av.AudioFrame.from_ndarray(speech[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = RATE, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
        if extension == "m4a":  # a tag that is not UTF-8
            path.write_bytes(path.read_bytes().replace(b"caf#", b"caf\xe9"))


def main():
    source = resources.SAMPLE / "cards/002.flac"
    write_corpus(Path("corpus"), load_audio(source, sample_rate=RATE))
    command = [sys.executable, "-m", "preprocess", "output_dir=out"]
    recipe = ["+recipe=tts", "~stages.ssl", "corpus.path=corpus", "stages.audio.normalize=loudness", "max_failed=0"]
    for arguments in (recipe, ["action=verify"], ["action=report"], ["action=prune"]):
        subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL)
    names = [json.loads(line)["id"] for line in Path("out/manifest.jsonl").read_text().splitlines()]
    assert sorted(names) == sorted([*BY_SOUNDFILE, *BY_FFMPEG, "low"]), names
    expected = load_audio(source, sample_rate=22050)
    for name in names:
        stored = load_audio(f"out/audio/{name}.wav")
        likeness = correlate(stored, expected).max() / np.linalg.norm(stored) / np.linalg.norm(expected)
        assert likeness > 0.97, (name, likeness)
        assert abs(len(stored) - len(expected)) < 0.1 * 22050, (name, len(stored))
        assert np.load(f"out/voiced/{name}.npy").mean() > 0.2, name
    print(f"{len(names)} files came out right with Python {sys.version.split()[0]} and PyAV {av.__version__}.")


if __name__ == "__main__":
    main()
