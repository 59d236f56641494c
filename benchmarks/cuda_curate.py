"""Whether a device gives the CPU's answers in Whisper, and in all of ``curate``."""

import itertools
import json
import math

import numpy as np
import soundfile
import transformers

from benchmarks import random_models
from benchmarks.cuda_checks import TOLERANCE, device_setting, relative_error
from preprocess import load_audio, run
from preprocess.dsp.grid import Grid
from preprocess.stages import Transcribe
from preprocess.stages.api import Context
from preprocess.util.resources import SAMPLE

_RECORDING_SECONDS = 450
_EQUAL_TIMES = 0.8  # random attention is nearly flat, so a near-tie may move a few words


def write_talks(folder, seconds):
    """Recordings of the sample's longer sentences in a random order, with pauses. Returns their length in seconds."""
    generator = np.random.default_rng(0)
    sentences = [np.pad(load_audio(path), 2400) for path in sorted(SAMPLE.glob("austen/*.flac"))]
    count = math.ceil(seconds / _RECORDING_SECONDS)
    length = round(seconds / count * 16000)
    turns = math.ceil(length / sum(map(len, sentences)))
    folder.mkdir()
    for number in range(count):
        order = generator.permutation(turns * len(sentences)) % len(sentences)
        soundfile.write(folder / f"{number}.flac", np.concatenate([sentences[x] for x in order])[:length], 16000)
    return count * length / 16000


def curate_settings(folder, *, small):
    """Random models in place of those that need a network. Silero VAD and DNSMOS are the real ones."""
    return (
        f"stages.speakers.model={random_models.voice_encoder(folder, small=small)}",
        f"stages.speakers.segmentation_model={random_models.exported(random_models.segmentation, folder, small=small)}",
        f"stages.transcribe.model={random_models.saved(random_models.recognizer, folder, small=small)}",
        f"stages.check.model={random_models.saved(random_models.recognizer, folder, small=small)}",
        "stages.transcribe.retries=0",  # the words' random times would look like speech that was passed over
        "keep.max.speaking_rate=null",  # it says as much in a short window
        "max_failed=0",
    )


def heard_words(out):
    return [word for path in sorted(out.glob("uncut/0/heard_words/*.json")) for word in json.loads(path.read_text())]


def check_curate(device, folder, *, small):
    """In float32. Finding speech, segmentation and the scores use the CPU on any device, and feed the rest."""
    write_talks(folder / "talk", 10 if small else 60)
    settings = *curate_settings(folder, small=small), "stages.transcribe.precision=float32", "workers=0"
    results = []
    for name, where in ("expected", "cpu"), ("found", device):
        summary = run("curate", folder / "talk", folder / name, [*settings, device_setting(where)], quiet=True)
        arrays = {x: np.load(folder / name / f"uncut/0/{x}/0.npy") for x in ("speaker_turns", "speaker_voices")}
        results.append((arrays, [word["text"] for word in heard_words(folder / name)]))
    (expected, expected_words), (found, words) = results
    error, has_the_words = relative_error([found], [expected]), words == expected_words
    print(
        f"\nAll of curate against the CPU: turns and voices {error:.0e}, {len(words)} words, "
        f"{'the same' if has_the_words else 'others'}, in {summary.done} segments"
    )
    is_right = error <= TOLERANCE["float16"] and has_the_words and words  # voices are stored in float16
    return [] if is_right else ["all of curate"]


def load_recognizer(device, precision, folder, *, small):
    model = random_models.saved(random_models.recognizer, folder, small=small)
    return Transcribe(model=model, precision=precision).resolve(Context(Grid(16000, 256), {})).load(device)


def _recognized(model, clips):
    """The text is the same whatever the model hears, so the encoder's states are compared too."""
    from ctranslate2 import DataType, StorageView

    mels = transformers.WhisperFeatureExtractor()(clips, sampling_rate=16000, return_tensors="np").input_features
    states = model._model.encode(StorageView.from_array(np.ascontiguousarray(mels)), to_cpu=True)
    heard = model.listen(clips, [None] * len(clips))
    texts = [(x.language, x.text) for x in heard]
    values = {"states": np.array(states.to(DataType.float32)), "tokens": np.exp(np.hstack([x.scores for x in heard]))}
    starts = np.array([word.start for word in itertools.chain(*(x.words for x in heard))])
    return texts, values, starts


def check_transcription(speech, device, folder, *, small):
    clips = [speech[8000:][: round(16000 * seconds)] for seconds in (29.0, 4.1)]  # the second needs more room
    said = [("en", " ".join(random_models.SAID))] * len(clips)
    _, expected, expected_starts = _recognized(load_recognizer("cpu", "float32", folder, small=small), clips)
    failures = []
    print("\nTranscription against the CPU in float32: relative error / words that start at the same time")
    for precision in ["float32"] if device == "cpu" else ["float32", "float16"]:
        model = load_recognizer(device, precision, folder, small=small)
        texts, found, starts = _recognized(model, clips)
        if texts != said or (model.device == "cpu") != (device == "cpu"):
            failures.append(f"the text that Whisper gave on {model.device} in {precision}")
            continue
        error, share = relative_error([found], [expected]), np.mean(starts == expected_starts)
        print(f"  Whisper in {precision}: {error:.0e} / {share:.0%}", flush=True)
        if not error <= TOLERANCE[precision] or (precision == "float32" and share < _EQUAL_TIMES):
            failures.append(f"transcription in {precision}")
    return failures
