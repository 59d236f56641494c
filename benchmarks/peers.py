"""The other ways to get these features, each at its best settings. Run in the peers' own environments.

python peers.py pyin CLIPS.npz FMAX OUT.npy | script CORPUS OUT JOBS [ssl] | lhotse CORPUS OUT JOBS
"""

import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np

C2, MODEL = 65.40639132514966, "facebook/wav2vec2-base-960h"
LAYERS = 6  # of the model, that tts runs


def pyin(clips, fmax, out):
    """For each clip number that it reads, prints the seconds that the clip took. Compilation comes first."""
    import librosa

    clips, tracks = list(np.load(clips).values()), {}
    settings = {"fmin": C2, "fmax": float(fmax), "frame_length": 1024, "fill_na": 0.0}
    librosa.pyin(clips[0][:4096], **settings)
    for number in map(int, sys.stdin):
        started = time.perf_counter()
        tracks[number] = librosa.pyin(clips[number], **settings)[0]
        print(time.perf_counter() - started, flush=True)
    np.save(out, np.concatenate([tracks[number] for number in range(len(clips))]))


def _signal_features(job):
    import librosa
    import soundfile

    path, out = job
    y, _ = librosa.load(path, sr=22050)
    soundfile.write(out / "audio" / f"{path.stem}.wav", y, 22050)
    spectrum = np.abs(librosa.stft(y.clip(-1, 1), n_fft=1024, hop_length=256, pad_mode="reflect"))
    mel = librosa.feature.melspectrogram(S=spectrum, sr=22050, n_mels=80, fmax=8000)
    f0, voiced, _ = librosa.pyin(y, fmin=C2, fmax=1100, frame_length=1024, fill_na=0.0)
    features = {
        "mel": np.log(mel.clip(1e-5)),
        "energy": np.linalg.norm(spectrum, axis=0),
        "pitch": f0,
        "voiced": voiced,
    }
    for name, array in features.items():
        np.save(out / name / f"{path.stem}.npy", array.astype(np.float32) if name == "pitch" else array)
    return f0[voiced]


def script(corpus, out, jobs, ssl=None):
    """The tts recipe as people write it: librosa in a process pool, then transformers on every core.

    It prints the seconds that it worked, without imports, compilation and loading the model.
    """
    import librosa

    paths, out = sorted(Path(corpus).rglob("*.flac")), Path(out)
    for name in ("audio", "mel", "energy", "pitch", "voiced", "content", "speaker"):
        (out / name).mkdir(parents=True, exist_ok=True)
    _signal_features((paths[0], out))  # everything is loaded once, before the pool forks
    started = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(int(jobs)) as pool:
        pitch = np.concatenate(pool.map(_signal_features, [(path, out) for path in paths], 1))
    np.save(out / "stats.npy", [pitch.mean(), pitch.std()])
    spent = time.perf_counter() - started
    if ssl:
        import torch
        import transformers

        torch.set_num_threads(int(jobs))
        extractor, model = (
            transformers.AutoFeatureExtractor.from_pretrained(MODEL),
            transformers.AutoModel.from_pretrained(MODEL, num_hidden_layers=LAYERS),
        )
        started = time.perf_counter()
        for path in paths:
            inputs = extractor(librosa.load(path, sr=16000)[0], sampling_rate=16000, return_tensors="pt")
            with torch.inference_mode():
                result = model(**inputs, output_hidden_states=True)
            np.save(out / "content" / f"{path.stem}.npy", torch.nn.functional.normalize(result[0][0], dim=1).T)
            np.save(out / "speaker" / f"{path.stem}.npy", result.hidden_states[3][0].mean(0))
        spent += time.perf_counter() - started
    print(spent)


def lhotse(corpus, out, jobs):
    """Lhotse's fastest extractor, with the rate, FFT size, hop and bands of our 16 kHz mel."""
    import torch
    from lhotse import CutSet, Fbank, FbankConfig, NumpyFilesWriter, Recording, RecordingSet

    torch.set_num_threads(1)
    recordings = RecordingSet.from_recordings(map(Recording.from_file, sorted(Path(corpus).rglob("*.flac"))))
    config = FbankConfig(frame_length=1024 / 16000, frame_shift=256 / 16000, num_filters=80, low_freq=0, high_freq=8000)
    cuts = CutSet.from_manifests(recordings=recordings).compute_and_store_features(
        Fbank(config), out, num_jobs=int(jobs), storage_type=NumpyFilesWriter, progress_bar=False
    )
    cuts.to_file(Path(out, "cuts.jsonl"))


if __name__ == "__main__":
    {"pyin": pyin, "script": script, "lhotse": lhotse}[sys.argv[1]](*sys.argv[2:])
