"""The checks that look at a speaker's clips together: outliers and the pitch range."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from preprocess.dsp.pyin import pyin
from preprocess.dsp.types import Array, Samples
from preprocess.report.findings import Examined, Finding, NotChecked, audio_of
from preprocess.store.directory import Directory

_FEWEST_CLIPS = 3
_MARGIN, _FAR = 0.15, 0.45  # in cosine: closer to another speaker, or below the speaker's own median
_WIDE, _RATE, _FRAME, _HOP = (35.0, 2100.0), 16000, 1024, 320
_SECONDS_PER_CLIP, _MOST_CLIPS, _ALL_CLIPS = 8.0, 6, 3000  # that are tracked again, per speaker and in all
_OUTSIDE, _FEWEST_FRAMES = 0.1, 15


def _by_speaker(clips: Sequence[Examined]) -> dict[str, list[Examined]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.speaker].append(clip)
    return groups


def speaker_outlier(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    if "speaker_embedding" not in data.features:
        raise NotChecked("the recipe makes no speaker_embedding")
    groups = _by_speaker(clips)

    def vectors(group: list[Examined]) -> Array:
        return _unit(np.array([data.load(clip.index, "speaker_embedding") for clip in group]))

    sums = np.array([vectors(group).sum(0) for group in groups.values()])
    centres, names = _unit(sums), list(groups)
    for number, group in enumerate(groups.values()):
        if len(group) < _FEWEST_CLIPS:
            continue
        own = vectors(group)
        near = (own * _unit(sums[number] - own)).sum(1)  # to the speaker's other clips
        others = own @ centres.T
        others[:, number] = -1
        usual = float(np.median(near))
        for clip, closeness, rivals in zip(group, near.tolist(), others, strict=True):
            if rivals.max() > closeness + _MARGIN and closeness < usual - _MARGIN:
                rival = f"{names[rivals.argmax()]} ({rivals.max():.2f})"
                message = f"It sounds more like {rival} than {clip.speaker} ({closeness:.2f})."
                yield Finding("speaker_outlier", message, usual - closeness, clip)
            elif closeness < usual - _FAR:
                message = f"It is unlike {clip.speaker}'s other clips: {closeness:.2f}, where {usual:.2f} is usual."
                yield Finding("speaker_outlier", message, usual - closeness, clip)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def pitch_range(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    """Pitch outside the range is stored as unvoiced or an octave off, so some clips are tracked again, widely."""
    if "pitch" not in data.features:
        raise NotChecked("the recipe makes no pitch")
    pitch, groups = data.info["features"]["pitch"], _by_speaker(clips)
    low, high = (pitch["made"]["settings"].get(name) for name in ("fmin", "fmax"))
    if low is None or high is None:
        raise NotChecked("the pitch stage has no fmin and fmax")
    count, heard = max(min(_ALL_CLIPS // len(groups), _MOST_CLIPS * 10 if len(groups) < 4 else _MOST_CLIPS), 1), False
    for speaker, group in groups.items():
        chosen = group[:: math.ceil(len(group) / count)]
        audio = [
            x for clip in chosen if (x := audio_of(data, clip.index, _RATE, _SECONDS_PER_CLIP, middle=True)) is not None
        ]
        heard = heard or bool(audio)
        f0 = np.concatenate([np.empty(0), *map(_clear_pitch, audio)])
        below, above = np.count_nonzero(f0 < low), np.count_nonzero(f0 > high)
        if below + above >= max(_OUTSIDE * len(f0), _FEWEST_FRAMES):
            bottom, top = np.percentile(f0, [2, 98])
            fits = [f"stages.{pitch['stage']}.fmin={math.floor(bottom * 0.85)}"] * bool(bottom < low)
            fits += [f"stages.{pitch['stage']}.fmax={math.ceil(top * 0.115) * 10}"] * bool(top > high)
            message = (
                f"{(below + above) / len(f0):.0%} of this voice, which spans {bottom:.0f} to {top:.0f} Hz, is outside "
                f"{low:.0f} to {high:.0f} Hz. Use {' '.join(fits)}"
            )
            yield Finding("pitch_range", message, (below + above) / len(f0), speaker=speaker)
    if not heard:
        raise NotChecked("neither stored audio nor the corpus can be read")


def _clear_pitch(samples: Samples) -> Array:
    """Of frames that are plainly periodic and loud, so that hum in the pauses does not count."""
    f0, voiced, chance = pyin(
        samples, fmin=_WIDE[0], fmax=_WIDE[1], sr=_RATE, frame_length=_FRAME, hop_length=_HOP, resolution=0.25
    )
    power = np.square(np.pad(samples, (_HOP // 2, _HOP))[: len(f0) * _HOP].reshape(-1, _HOP)).mean(1)
    sure = chance > np.where(f0 > 300, 0.1, 0.02)  # pYIN is less sure of low voices, and takes hiss for high ones
    return np.extract(voiced & sure & (power > power.max() / 100), f0)
