"""How well speaker vectors tell voices apart: the equal error rate of cosine scores over all pairs of clips.

    python -m benchmarks.speaker LIBRISPEECH

Only speakers that the bundled constants never saw are scored. The baseline is the time mean of 20 MFCCs, standardised
on the same speakers as the constants. The second column gives each clip its own random equaliser, which takes away
the help that comes from each speaker having one microphone and room.
"""

import json
import sys
import tempfile
from pathlib import Path

import librosa
import numpy as np

from preprocess import Extractor, load_audio, run
from preprocess.models.encoders.speaker import BUNDLED

RATE = 16000


def equal_error_rate(vectors, speakers):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = np.triu_indices(len(unit), 1)
    same = np.equal.outer(speakers, speakers)[pairs][np.argsort((unit @ unit.T)[pairs])]
    missed, accepted = np.cumsum(same) / same.sum(), 1 - np.cumsum(~same) / (~same).sum()
    crossing = np.argmin(np.abs(missed - accepted))
    return (missed[crossing] + accepted[crossing]) / 2


def equalise(samples, generator):
    """Gains from -12 to 12 dB at eight frequencies, evenly spaced in octaves from 60 Hz to 8 kHz."""
    octaves = np.log2(np.maximum(np.fft.rfftfreq(len(samples), 1 / RATE), 1))
    decibels = np.interp(octaves, np.linspace(np.log2(60), np.log2(8000), 8), generator.uniform(-12, 12, 8))
    return np.fft.irfft(np.fft.rfft(samples) * 10 ** (decibels / 20), len(samples)).astype(np.float32)


def mean_mfcc(samples):
    return librosa.feature.mfcc(y=samples, sr=RATE, n_mfcc=20, n_fft=512, hop_length=160).mean(1)


def main(corpus):
    seen = json.loads(BUNDLED.read_text())["speakers"]
    clips = [(path.name.split("-")[0], load_audio(path)) for path in sorted(Path(corpus).rglob("*.flac"))]
    fitted = np.array([mean_mfcc(samples) for speaker, samples in clips if speaker in seen])
    speakers, clean = zip(*(clip for clip in clips if clip[0] not in seen), strict=True)
    generator = np.random.default_rng(0)
    conditions = clean, [equalise(samples, generator) for samples in clean]
    with tempfile.TemporaryDirectory() as folder:
        run("tts", output_dir=folder, overrides=["corpus.limit=1"], quiet=True)
        extractor = Extractor.from_directory(folder, features=["speaker_embedding"])
    methods = {
        "`speaker_embedding`": lambda samples: extractor(samples, RATE)["speaker_embedding"],
        "Mean MFCCs": lambda samples: (mean_mfcc(samples) - fitted.mean(0)) / fitted.std(0),
    }
    print(f"{len(clean)} clips of {len(set(speakers))} unseen speakers\n\n| Vector | As recorded | Random equaliser |")
    for name, method in methods.items():
        rates = (equal_error_rate(np.array([method(x) for x in audio]), np.array(speakers)) for audio in conditions)
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |")


if __name__ == "__main__":
    main(sys.argv[1])
