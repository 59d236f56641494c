"""Where a recording has speech, by Silero VAD (Silero Team, 2024), and where that speech pauses."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from preprocess.curation import extra
from preprocess.dsp.segments import Span, runs
from preprocess.dsp.types import Array, Samples

RATE, HOP = 16000, 128  # all times here are in steps of HOP samples
STEPS_PER_SECOND = RATE // HOP
_FRAME, _CONTEXT = 512, 64  # samples that the model judges, and those before them that it also hears
PIECE = 512 * _FRAME  # samples in one call
_NOTHING = 1e-10  # a mean square of -100 dB
# The model misses up to most of the speech in a meeting that is 20 dB too soft. So it hears a recording raised until
# the loudest piece so far has 1% of its samples above this amplitude.
_LEAST_LOUD, _MOST_GAIN = 0.02, 100.0
_SHORTEST_SPEECH = 0.1  # seconds
_SURER, _SURE = 0.38, 0.9  # the mean probability of speech is so much above the threshold, or this high
_SHORTEST_PAUSE = 0.15  # seconds; a shorter silence may be the closure of a stop within a word
# Quiet is so many dB under the loudest step nearby, or in a noisy recording so many above the softest.
_BELOW_PEAK, _ABOVE_FLOOR, _LEAST_BELOW_PEAK, _NEARBY = 38, 6, 18, 1.5


def model_file() -> Path:
    return extra.packaged_model("silero_vad", "data/silero_vad_16k_sequence.onnx")


def listen(pieces: Iterable[Samples]) -> tuple[Array, Array]:
    """Each step's probability of speech and its level in dB. All pieces but the last have ``PIECE`` samples."""
    model = extra.session(model_file())
    context = np.zeros(_CONTEXT, np.float32)
    state = {name: np.zeros((1, 1, 128), np.float32) for name in ("h", "c")}
    probabilities, levels = [np.zeros(0, np.float32)], [np.zeros(0, np.float32)]
    loud = _LEAST_LOUD / _MOST_GAIN
    for piece in pieces:
        loud = max(loud, float(np.quantile(np.abs(piece), 0.99)))
        gain = max(_LEAST_LOUD / loud, 1.0)
        samples = np.concatenate([context, piece, np.zeros(-len(piece) % _FRAME, np.float32)])
        frames = np.lib.stride_tricks.sliding_window_view(samples, _CONTEXT + _FRAME)[::_FRAME] * gain
        found, state["h"], state["c"] = model.run(["speech_probs", "hn", "cn"], {"input": frames, **state})
        levels.append(level_of(piece, context[-1]))
        probabilities.append(np.repeat(found.ravel(), _FRAME // HOP)[: len(levels[-1])])
        context = samples[-_CONTEXT:]
    return np.concatenate(probabilities), np.concatenate(levels)


def level_of(samples: Samples, before: float) -> Array:
    """In dB, for each whole step. Differences stress the high frequencies, so that a hum is no sound and a quiet s is
    one. ``before`` is the sample that precedes these."""
    differences = samples - 0.9 * np.append(np.float32(before), samples[:-1])
    power = np.square(differences[: len(samples) // HOP * HOP]).reshape(-1, HOP).mean(1)
    return np.asarray(10 * np.log10(power + _NOTHING))


def steps(seconds: float) -> int:
    return round(seconds * STEPS_PER_SECOND)


def is_speech(probability: Array, threshold: float) -> Array:
    """As in the model's own package, speech goes on while it is above 70% of ``threshold``.

    Singing over a band passes that too, but never convinces the model for long. So a stretch must be well above the
    threshold on average, or else be short and lie near one that is.
    """
    spans = [
        (start, stop)
        for start, stop in runs(probability >= 0.7 * threshold)
        if stop - start >= steps(_SHORTEST_SPEECH) and probability[start:stop].max() >= threshold
    ]
    is_sure = np.zeros(len(probability), bool)
    for start, stop in spans:
        is_sure[start:stop] = probability[start:stop].mean() >= min(threshold + _SURER, max(threshold, _SURE))
    found, near = is_sure.copy(), steps(_NEARBY)
    for start, stop in spans:
        found[start:stop] |= stop - start < near and is_sure[max(start - near, 0) : stop + near].any()
    return found


def quiet(level: Array) -> Array:
    from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

    level = uniform_filter1d(level.astype(np.float32), 3)
    peak, floor = (around(level, 2 * steps(_NEARBY)) for around in (maximum_filter1d, minimum_filter1d))
    return np.asarray(level < np.clip(floor + _ABOVE_FLOOR, peak - _BELOW_PEAK, peak - _LEAST_BELOW_PEAK))


def phrases(speech: Array, level: Array) -> list[Span]:
    """The stretches between pauses. The model is late to hear a soft start, so each also has the sound beside it."""
    from scipy.ndimage import binary_closing, binary_dilation

    sound, width = ~quiet(level), steps(_SHORTEST_PAUSE)
    sounding = binary_dilation(speech & sound, iterations=width, mask=sound)
    joined = binary_closing(np.pad(sounding, width), np.ones(width, bool))[width:-width]
    return [(start, stop) for start, stop in runs(joined) if stop - start >= steps(_SHORTEST_SPEECH)]
