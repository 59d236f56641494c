"""How well speaker vectors tell voices apart: the equal error rate of cosine scores over all pairs of clips.

    python -m benchmarks.speaker DATA [SPEAKER_MODEL...]

DATA holds librispeech and conversation, and the model "null" is the mean of a layer of wav2vec2. Of LibriSpeech, only
readers that no bundled constants come from are scored. The second column gives each clip its own random equaliser,
which takes away the help that comes from each reader having one microphone and room. The third is within one meeting.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from preprocess import Extractor, load_audio, run
from preprocess.dsp.segments import runs
from preprocess.models.encoders.speaker import BUNDLED
from tests import conversations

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


def conditions(data):
    """For each, its clips and their speakers."""
    seen = json.loads(BUNDLED.read_text())["speakers"]
    paths = [x for x in sorted((data / "librispeech").rglob("*.flac")) if x.name.split("-")[0] not in seen]
    clips, readers = [load_audio(path) for path in paths], [path.name.split("-")[0] for path in paths]
    generator = np.random.default_rng(0)
    return {
        "As recorded": (clips, readers),
        "Random equaliser": ([equalise(samples, generator) for samples in clips], readers),
        "One meeting": meeting_clips(data / "conversation/ES2002a.flac"),
    }


def meeting_clips(path):
    """Each stretch of 2 s or more in which one person speaks, in pieces of about 3 s."""
    samples, active = load_audio(path), conversations.read_rttm(path.with_suffix(".rttm"))
    clips, speakers, frame = [], [], RATE // conversations.FRAMES
    for speaker, own in enumerate(active & (active.sum(0) == 1)):
        for stretch in (samples[start * frame : stop * frame] for start, stop in runs(own)):
            pieces = np.array_split(stretch, max(len(stretch) // (3 * RATE), 1)) if len(stretch) >= 2 * RATE else []
            clips += pieces
            speakers += [speaker] * len(pieces)
    return clips, speakers


def error_rates(model, cases):
    with tempfile.TemporaryDirectory() as folder:
        settings = "corpus.limit=1", "workers=0", "stages.ssl.output=null", f"stages.ssl.speaker_model={model}"
        run("tts", output_dir=folder, overrides=settings, quiet=True)
        extractor = Extractor.from_directory(folder, features=["speaker_embedding"])
    rates = {}
    for name, (clips, speakers) in cases.items():
        vectors = np.array([extractor(samples, RATE)["speaker_embedding"] for samples in clips])
        rates[name] = equal_error_rate(vectors, np.array(speakers))
    return rates


def main(data, *models):
    cases = conditions(Path(data))
    print(f"| Model | {' | '.join(f'{name}, {len(clips)} clips' for name, (clips, _) in cases.items())} |")
    for model in models or ("ge2e", "null"):
        print(f"| {model} | {' | '.join(f'{rate:.1%}' for rate in error_rates(model, cases).values())} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
