"""Fit the constants that standardise the ``ssl`` stage's speaker vectors.

    python scripts/fit_speaker_constants.py CORPUS --out constants.json [--model NAME] [--speakers 10]

Fit on public speech from many speakers, never on the corpus that you train with. The bundled constants come from the
ten lowest-numbered readers of Mini LibriSpeech's train-clean-5 (CC BY 4.0), six clips each, with --layers 1 2 3 4.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from preprocess import load_audio
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.models.checkpoint import locate
from preprocess.models.encoders.content import ContentModel
from preprocess.models.encoders.geometry import geometry_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--allow-pickle", action="store_true")
    parser.add_argument("--layers", type=int, nargs="+", default=[3])
    parser.add_argument("--speakers", type=int, help="use only so many, by number or name")
    arguments = parser.parse_args()

    items = [item for item in Corpus(CorpusSettings(path=arguments.corpus), SplitSettings()) if not item.problem]
    speakers = sorted({item.speaker for item in items}, key=lambda name: (len(name), name))[: arguments.speakers]
    checkpoint = locate(arguments.model, allow_pickle=arguments.allow_pickle)
    model, rate = ContentModel(checkpoint, "cpu", "float32"), geometry_of(checkpoint).sample_rate
    means = []
    for item in (item for item in items if item.speaker in speakers):
        samples = load_audio(item.source, sample_rate=rate, offset=item.offset, duration=item.duration)
        means += model.run([samples], arguments.layers, lambda x: {str(n): x[n].mean(0) for n in x}, 40.0)
    layers = {}
    for layer in map(str, arguments.layers):
        vectors = np.array([clip[layer] for clip in means], np.float64)
        figures = {"mean": vectors.mean(0), "std": np.maximum(vectors.std(0), 1e-6)}
        layers[layer] = {name: [float(f"{x:.4g}") for x in values] for name, values in figures.items()}
    about = {"model": arguments.model, "weights": checkpoint.weights, "speakers": speakers, "clips": len(means)}
    arguments.out.write_text(json.dumps(about | {"layers": layers}, separators=(",", ":")) + "\n")
    print(f"Fitted to {len(means)} clips of {len(speakers)} speakers: {arguments.out}")


if __name__ == "__main__":
    main()
