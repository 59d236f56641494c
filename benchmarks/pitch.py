"""The pitch trackers' errors beside Praat's, on speech with a laryngograph and on singing that musicians labelled.

python -m benchmarks.pitch DATA

DATA holds the folder pitch. A frame is wrong if its voicing is, or if its pitch is over 20% off. All trackers get the
same files, with pink noise or without, and a range of 65 to 1100 Hz. They are scored on the frames of tts.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import parselmouth
import soundfile

from preprocess import load_audio, run

RATE, HOP, FMIN, FMAX = 22050, 256, 65, 1100
OURS = {
    "SwiftF0": ["method=swiftf0"],
    "SwiftF0, gated": ["method=swiftf0", "gate=true"],
    "pYIN": [],
    "pYIN, ungated": ["gate=false"],
    "WORLD's DIO": ["method=dio"],
    "WORLD's DIO, ungated": ["method=dio", "gate=false"],
    "WORLD's Harvest": ["method=harvest"],
    "WORLD's Harvest, ungated": ["method=harvest", "gate=false"],
}


class Errors(NamedTuple):
    """In per cent. ``mean_shift`` is the larger of the two voices' errors in their mean pitch."""

    pooled: float
    speech: float
    singing: float
    mean_shift: float


def references(data):
    """Each recording's path, and the times and Hz of its true pitch. PTDB-TUG's rows lie 24 ms after their number."""
    spoken = np.loadtxt(data / "pitch/ptdb_tug/ref_F01_sa1.f0")[:, 0]
    sung = np.loadtxt(data / "pitch/vocadito/Annotations/F0/vocadito_1_f0.csv", delimiter=",")
    return {
        "speech": (data / "pitch/ptdb_tug/mic_F01_sa1.wav", np.arange(len(spoken)) * 0.01 + 0.024, spoken),
        "singing": (data / "pitch/vocadito/Audio/vocadito_1.flac", sung[:, 0], sung[:, 1]),
    }


def with_pink_noise(samples, snr_db):
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=len(samples)))
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    noise = np.fft.irfft(spectrum * (hertz >= 20) / np.sqrt(np.maximum(hertz, 20)), len(samples))
    return samples + noise * samples.std() / noise.std() / 10 ** (snr_db / 20)


def nearest(times, own_times, values):
    return values[np.rint(np.interp(times, own_times, np.arange(len(values)))).astype(int)]


def tracked(tracker, work, names):
    if tracker != "Praat":
        settings = [f"stages.pitch.{x}" for x in (f"fmin={FMIN}", f"fmax={FMAX}", *OURS[tracker])]
        run(
            "tts",
            work / "in",
            work / "out",
            ["~stages.ssl", "workers=0", "corpus.needs_text=false", *settings],
            quiet=True,
        )
        return {name: np.load(work / f"out/pitch/{name}.npy") for name in names}
    found = {}
    for name in names:
        samples = load_audio(work / f"in/{name}.wav")
        pitch = parselmouth.Sound(samples.astype(float), RATE).to_pitch(0.005, FMIN, FMAX)
        times = np.arange(len(samples) // HOP + 1) * HOP / RATE
        found[name] = nearest(times, pitch.xs(), pitch.selected_array["frequency"])
    return found


def frame_errors(data, work, trackers, snr_db):
    truths, results = references(data), {}
    (work / "in").mkdir(parents=True)
    for name, (path, *_) in truths.items():
        samples = load_audio(path, sample_rate=RATE)
        samples = samples if snr_db is None else with_pink_noise(samples, snr_db)
        soundfile.write(work / f"in/{name}.wav", samples, RATE, "FLOAT")
    for tracker in trackers:
        wrong, shifts = {}, []
        for name, f0 in tracked(tracker, work, truths).items():
            true = nearest(np.arange(len(f0)) * HOP / RATE, *truths[name][1:])
            wrong[name] = np.abs(f0 - true) > 0.2 * true
            shifts.append(abs(f0[f0 > 0].mean() / true[true > 0].mean() - 1) if f0.any() else 1)
        shares = np.concatenate(list(wrong.values())).mean(), wrong["speech"].mean(), wrong["singing"].mean()
        results[tracker] = Errors(*(100 * x for x in (*shares, max(shifts))))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data.resolve()
    for snr_db in (None, 10, 0):
        print("Clean" if snr_db is None else f"Pink noise at {snr_db} dB")
        with tempfile.TemporaryDirectory() as work:
            for tracker, x in frame_errors(data, Path(work), ["Praat", *OURS], snr_db).items():
                print(
                    f"  {tracker:26}{x.pooled:5.1f}% of frames (speech {x.speech:.1f}, singing {x.singing:.1f}); "
                    f"a voice's mean is {x.mean_shift:.1f}% off"
                )


if __name__ == "__main__":
    main()
