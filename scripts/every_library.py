"""Run the installed package's stages that call librosa, SwiftF0 and Signalsmith Stretch. See check_install.py."""

import json
import subprocess
import sys
from pathlib import Path

import librosa
import numpy as np

from preprocess import load_audio
from preprocess.stages.encoders.units import centres_of
from preprocess.util import resources


def main():
    source = resources.SAMPLE / "cards/005.flac"
    pitch = "stages.pitch._target_=preprocess.stages.Pitch", "stages.pitch.method=swiftf0"
    shift = "stages.shift._target_=preprocess.stages.Augment", "stages.shift.semitones=[3]"
    as_librosa = "repair=false"  # this clip passes full scale when it is resampled
    recipe = "+recipe=music", f"corpus.path={source}", "output_dir=music", "max_failed=0", as_librosa, *pitch, *shift
    subprocess.run([sys.executable, "-m", "preprocess", *recipe], check=True, stdout=subprocess.DEVNULL)
    y = load_audio(source, sample_rate=22050)
    expected = {
        "mfcc": librosa.feature.mfcc(y=y),
        "chroma": librosa.feature.chroma_stft(y=y),
        "cqt": np.abs(librosa.cqt(y)),
        "zero_crossing_rate": librosa.feature.zero_crossing_rate(y),
        "onset_strength": librosa.onset.onset_strength(y=y),
    }
    for name in ("centroid", "bandwidth", "rolloff", "flatness", "contrast"):
        expected[f"spectral_{name}"] = getattr(librosa.feature, f"spectral_{name}")(y=y)
    for name, values in expected.items():  # a worker's one thread may round a product otherwise
        np.testing.assert_allclose(np.load(f"music/{name}/005.npy"), values.squeeze(), 1e-4, 1e-4, err_msg=name)
    row = json.loads(Path("music/manifest.jsonl").read_text().splitlines()[0])
    assert row["tempo"] == librosa.feature.tempo(y=y)[0], row
    before, after = np.load("music/pitch/005.npy"), np.load("music/pitch/005@pitch+3.npy")
    both = (before > 0) & (after > 0)
    assert abs(12 * np.log2(np.median(after[both] / before[both])) - 3) < 0.1
    points = np.repeat(np.eye(3, dtype=np.float32), 5, 0)
    assert sorted(centres_of(points, 3, 0).argmax(1)) == [0, 1, 2]
    print(f"The music recipe, pitch and a shift of it came out right with librosa {librosa.__version__}.")


if __name__ == "__main__":
    main()
