"""The checks of whether the stored pitch is the voice's: its range, false voicing, and accompaniment."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from preprocess.dsp.grid import Grid
from preprocess.dsp.pitch import accompaniment as mixes
from preprocess.dsp.pitch import voicing
from preprocess.dsp.pitch.pyin import pyin
from preprocess.dsp.types import Array, Samples
from preprocess.report.findings import Examined, Finding, NotChecked, by_speaker
from preprocess.report.hearing import heard
from preprocess.store.directory import Directory
from preprocess.store.upgrade.described import needs_text

_WIDE, _RATE, _FRAME, _HOP = (35.0, 2100.0), 16000, 1024, 320
_SECONDS_PER_CLIP, _MOST_CLIPS, _ALL_CLIPS = 8.0, 6, 3000  # that are heard again, per speaker and in all
_OUTSIDE, _FEWEST_FRAMES = 0.1, 15
_MEAN_MOVES, _DEVIATION_MOVES, _LEAST_VOICED_SECONDS = 0.03, 0.25, 2.0
_HIGHEST_SPEECH = 600  # Hz; a recipe that reaches higher, and needs no text, may be for singing
_SHORTEST_MIX, _MOST_MIXES = 2.0, 500


def _pitch_stage(data: Directory) -> tuple[str, dict[str, Any]]:
    """Its name and settings."""
    if "pitch" not in data.features:
        raise NotChecked("the recipe makes no pitch")
    pitch = data.info["features"]["pitch"]
    return pitch["stage"], pitch["made"]["settings"]


def _some_of_each_speaker(clips: Sequence[Examined]) -> list[Examined]:
    groups = by_speaker(clips)
    most = _MOST_CLIPS * 10 if len(groups) < 4 else _MOST_CLIPS
    count = max(min(_ALL_CLIPS // len(groups), most), 1)
    return [clip for group in groups.values() for clip in group[:: math.ceil(len(group) / count)]]


def _heard(
    data: Directory, clips: Sequence[Examined], rate: int, *, middle: bool = False
) -> Iterator[tuple[Examined, Samples]]:
    is_any_heard = False
    for number, samples in heard(data, clips, rate, _SECONDS_PER_CLIP, middle=middle):
        is_any_heard = True
        yield clips[number], samples
    if not is_any_heard:
        raise NotChecked("neither stored audio nor the corpus can be read")


def pitch_range(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    """Pitch outside the range is stored as unvoiced or an octave off, so some clips are tracked again, widely."""
    stage, settings = _pitch_stage(data)
    low, high = settings.get("fmin"), settings.get("fmax")
    if low is None or high is None:
        raise NotChecked("the pitch stage has no fmin and fmax")
    pitches = defaultdict(list)
    for clip, samples in _heard(data, _some_of_each_speaker(clips), _RATE, middle=True):
        pitches[clip.speaker].append(_clear_pitch(samples))
    for speaker, own in pitches.items():
        f0 = np.concatenate(own)
        below, above = np.count_nonzero(f0 < low), np.count_nonzero(f0 > high)
        if below + above >= max(_OUTSIDE * len(f0), _FEWEST_FRAMES):
            bottom, top = np.percentile(f0, [2, 98])
            fits = []
            if bottom < low:
                fits.append(f"stages.{stage}.fmin={math.floor(bottom * 0.85)}")
            if top > high:
                fits.append(f"stages.{stage}.fmax={math.ceil(top * 0.115) * 10}")
            message = (
                f"{(below + above) / len(f0):.0%} of this voice, which spans {bottom:.0f} to {top:.0f} Hz, is outside "
                f"{low:.0f} to {high:.0f} Hz. Use {' '.join(fits)}"
            )
            yield Finding("pitch_range", message, (below + above) / len(f0), speaker=speaker)


def _clear_pitch(samples: Samples) -> Array:
    """Of frames that are plainly periodic and loud, so that hum in the pauses does not count."""
    f0, voiced, chance = pyin(
        samples, fmin=_WIDE[0], fmax=_WIDE[1], sr=_RATE, frame_length=_FRAME, hop_length=_HOP, resolution=0.25
    )
    power = np.square(np.pad(samples, (_HOP // 2, _HOP))[: len(f0) * _HOP].reshape(-1, _HOP)).mean(1)
    sure = chance > np.where(f0 > 300, 0.1, 0.02)  # pYIN is less sure of low voices, and takes hiss for high ones
    return np.extract(voiced & sure & (power > power.max() / 100), f0)


def false_voicing(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    """The gate is tried on the stored pitch of some clips of each speaker."""
    stage, settings = _pitch_stage(data)
    if settings.get("gate") or settings.get("method") not in ("pyin", "dio", "harvest"):
        raise NotChecked("the pitch is gated already, or its tracker needs no gate")
    grid = Grid(**data.info["grid"])
    stored, gated = defaultdict(list), defaultdict(list)
    for clip, samples in _heard(data, _some_of_each_speaker(clips), _RATE):
        times = grid.times(len(samples) * grid.sample_rate // _RATE)
        pitch = data.load(clip.index, "pitch")[: len(times)]
        stored[clip.speaker].append(pitch)
        gated[clip.speaker].append(voicing.gated(pitch, voicing.without_offset(samples), _RATE, times))
    for speaker in stored:
        before, after = (x[x > 0] for x in map(np.concatenate, (stored[speaker], gated[speaker])))
        if len(after) < _LEAST_VOICED_SECONDS * grid.frame_rate:
            continue
        mean_moves = abs(after.mean() / before.mean() - 1)
        deviation_moves = abs(after.std() - before.std()) / max(before.std(), 0.05 * before.mean())
        if (severity := max(mean_moves / _MEAN_MOVES, deviation_moves / _DEVIATION_MOVES)) >= 1:
            message = (
                f"The gate would take {1 - len(after) / len(before):.0%} of the voiced frames for noise, and move this "
                f"voice's statistics from about {before.mean():.0f} ± {before.std():.0f} Hz to {after.mean():.0f} ± "
                f"{after.std():.0f} Hz. Use stages.{stage}.gate=true"
            )
            yield Finding("false_voicing", message, severity, speaker=speaker)


def accompaniment(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    _, settings = _pitch_stage(data)
    if (settings.get("fmax") or 0) <= _HIGHEST_SPEECH or needs_text(data.info):
        raise NotChecked("the recipe is for speech")
    if not (long_enough := [clip for clip in clips if clip.duration >= _SHORTEST_MIX]):
        raise NotChecked(f"no clip lasts {_SHORTEST_MIX:g} s")
    chosen = long_enough[:: math.ceil(len(long_enough) / _MOST_MIXES)]
    for clip, samples in _heard(data, chosen, mixes.RATE, middle=True):
        if (level := mixes.beside_the_voice_db(voicing.without_offset(samples))) > mixes.MIX_DB:
            message = (
                f"It seems to be a mix: accompaniment or noise goes on only {-level:.0f} dB below its loud parts, so "
                "its pitch may be an instrument's."
            )
            yield Finding("accompaniment", message, level, clip)
