"""The check for the same audio under two names, bit for bit or re-encoded.

Comparing waveforms is costly, so a clip is compared only with the few that are most like it: of its length, with its
course of level, and nearest in spectrum. Pairs are looked at a block at a time, and never kept.
"""

import base64
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from preprocess.dsp import sameness
from preprocess.dsp.measures import OUTLINE_POINTS, OUTLINE_STEPS_PER_DB
from preprocess.dsp.types import Array, Samples
from preprocess.report.findings import Examined, Finding, audio_of
from preprocess.report.hearing import Spool, heard, is_in_container
from preprocess.report.signal_checks import measured
from preprocess.store.directory import Directory

_SAME_SECONDS = 0.08  # what a lossy encoder's padding can add
_DIFFERENCE = 0.4  # between two outlines, relative to how much one varies
_LEAST_VARIATION_DB, _LEAST_SOUNDING = 2.0, 0.5  # flat or mostly silent outlines all look alike
_ROWS, _COLUMNS = 256, 4096
_NEIGHBOURS = 3
_CLIPPED = 1e-4  # of the samples
# By how much a copy must fall short of the best in its group to count as worse.
_NARROWER, _NOISIER_DB, _QUIETER_DB = 0.9, 1.0, 10.0
_SPEECH_BAND = 7000  # Hz; what a lossy copy has above it may be only the images of a poor resampler
_MOST_SECONDS = 600.0  # of a clip that are compared
_LOSSLESS = (".wav", ".wave", ".flac", ".aiff", ".aif", ".au", ".sph", ".wv", ".w64", ".rf64", ".caf", ".ape")


class _Sound(NamedTuple):
    rows: list[Examined]  # several where one span is listed on purpose, as with captions
    measures: dict[str, Any]

    @property
    def lossy(self) -> bool:
        return os.path.splitext(self.rows[0].span[0])[1].lower() not in _LOSSLESS

    @property
    def words(self) -> set[str]:
        return {"".join(filter(str.isalnum, clip.text.casefold())) for clip in self.rows if clip.text}

    @property
    def dynamic_range(self) -> float:
        """In dB, from the quiet parts to the loud. Noise and coarse samples narrow it."""
        return float(self.measures["level_db"] - self.measures.get("floor_db", self.measures["level_db"]))


def duplicate(data: Directory, clips: Sequence[Examined], others: Iterable[Finding]) -> Iterator[Finding]:
    """``others`` are the other checks' findings, which help to choose the copy that stays."""
    by_span: dict[tuple[Any, ...], _Sound] = {}
    for clip, measures in measured(clips):
        if measures["sounding_seconds"] and measures["level_db"] > -90:
            by_span.setdefault(clip.span, _Sound([], measures)).rows.append(clip)
    sounds = sorted(by_span.values(), key=lambda sound: sound.rows[0].duration)
    # Resampling can widen a copy's band just enough to pass that check, so the bands themselves are compared.
    faults = Counter(x.clip.index for x in others if x.clip and not x.keep and x.check != "bandwidth")
    for numbers in _groups(data, sounds):
        best, *copies = _best_first([sounds[n] for n in numbers], faults)
        splits = {clip.split for sound in (best, *copies) for clip in sound.rows}
        severity = 1.0 if len(splits) > 1 else 0.0
        rest = tuple(clip for sound in copies for clip in sound.rows)
        message = f"{_message(best.rows[0], rest[0])} This is the copy to keep."
        yield Finding("duplicate", message, severity, best.rows[0], keep=True, copies=rest)
        for clip in rest:
            yield Finding("duplicate", _message(clip, best.rows[0]), severity, clip)


def _best_first(group: list[_Sound], faults: Counter[int]) -> list[_Sound]:
    """Of equally good copies, evaluation keeps its own."""
    widest, loudest = (max(sound.measures[name] for sound in group) for name in ("bandwidth", "level_db"))
    widest_by_loss = {x.lossy: x.measures["bandwidth"] for x in sorted(group, key=lambda x: x.measures["bandwidth"])}
    cleanest = max(sound.dynamic_range for sound in group)

    def shortcomings(sound: _Sound) -> tuple[float, ...]:
        clip, measures = sound.rows[0], sound.measures
        noise = cleanest - sound.dynamic_range
        return (
            faults[clip.index],
            not clip.text,
            round(measures["clipped"], 4),
            measures["bandwidth"] < _NARROWER * min(widest, _SPEECH_BAND),
            sound.lossy,
            measures["bandwidth"] < _NARROWER * widest_by_loss[sound.lossy],
            measures["level_db"] < loudest - _QUIETER_DB,
            noise if noise > _NOISIER_DB else 0,
            clip.split == "train",
            clip.index,
        )

    return sorted(group, key=shortcomings)


def _message(clip: Examined, other: Examined) -> str:
    split = f", which is in {other.split}, not {clip.split}" if other.split != clip.split else ""
    return f"It is the same audio as {other.id}{split}."


def _groups(data: Directory, sounds: list[_Sound]) -> list[list[int]]:
    """The numbers of the sounds in each group of copies. ``sounds`` are sorted by length."""
    by_samples = defaultdict(list)
    for number, sound in enumerate(sounds):
        by_samples[sound.measures["samples_hash"], sound.rows[0].duration].append(number)
    identical = list(by_samples.values())
    distinct = [sounds[numbers[0]] for numbers in identical]

    groups = DisjointSet(range(len(distinct)))
    with closing(Spool()) as spool:

        @lru_cache(maxsize=2)
        def audio(number: int) -> Samples | None:
            kept = spool.get(number)
            if kept is not None:
                return kept
            return audio_of(data, distinct[number].rows[0].index, sameness.RATE, _MOST_SECONDS)

        candidates = _Candidates(distinct)
        clips = [distinct[number].rows[0] for number in candidates.numbers]
        spectra = np.zeros((len(clips), sameness.BANDS), np.float32)
        for row, samples in heard(data, clips, sameness.RATE, _MOST_SECONDS):
            spectra[row] = sameness.coarse_spectrum(samples)
            if is_in_container(data, clips[row]):
                spool.put(int(candidates.numbers[row]), samples)
        for a, b in candidates.nearest(spectra):
            if not groups.connected(a, b) and _are_copies(distinct[a], distinct[b], audio(a), audio(b)):
                groups.merge(a, b)
    merged = ([n for member in group for n in identical[member]] for group in groups.subsets())
    return sorted(sorted(numbers) for numbers in merged if len(numbers) > 1)


def _are_copies(one: _Sound, other: _Sound, first: Samples | None, second: Samples | None) -> bool:
    if first is None or second is None or (one.words and other.words and not one.words & other.words):
        return False
    clipped = max(one.measures["clipped"], other.measures["clipped"]) >= _CLIPPED
    return sameness.same_sound(first, second, lossy=one.lossy or other.lossy, clipped=clipped)


class _Candidates:
    """The sounds whose length and outline agree with another's. ``numbers`` says which they are."""

    def __init__(self, sounds: list[_Sound]) -> None:
        codes = np.frombuffer(b"".join(base64.b64decode(x.measures["outline"]) for x in sounds), np.uint8)
        outlines = codes.reshape(-1, OUTLINE_POINTS).astype(np.float32) / OUTLINE_STEPS_PER_DB
        self.numbers = np.arange(len(sounds))
        self._seconds = np.array([x.rows[0].duration for x in sounds])
        self._outlines = outlines - outlines.mean(1, keepdims=True)
        self._keep((outlines.std(1) >= _LEAST_VARIATION_DB) & ((outlines < 40).mean(1) >= _LEAST_SOUNDING))
        paired = np.zeros(len(self.numbers), bool)
        for rows, _, alike in self._blocks():
            paired[rows] |= alike.any(1)
        self._keep(paired)

    def _keep(self, mask: Array) -> None:
        self.numbers, self._seconds, self._outlines = self.numbers[mask], self._seconds[mask], self._outlines[mask]

    def _blocks(self) -> Iterator[tuple[slice, slice, Array]]:
        """Rows, columns, and which of their pairs agree."""
        outlines, seconds, squares = self._outlines, self._seconds, np.square(self._outlines).sum(1)
        for top in range(0, len(seconds), _ROWS):
            rows = slice(top, top + _ROWS)
            first = int(np.searchsorted(seconds, seconds[top] - _SAME_SECONDS))
            end = int(np.searchsorted(seconds, seconds[rows][-1] + _SAME_SECONDS, "right"))
            for left in range(first, end, _COLUMNS):
                columns = slice(left, min(left + _COLUMNS, end))
                distances = squares[rows, None] + squares[columns] - 2 * outlines[rows] @ outlines[columns].T
                alike = distances < _DIFFERENCE**2 * np.maximum(squares[rows, None], squares[columns])
                alike &= np.abs(seconds[rows, None] - seconds[columns]) <= _SAME_SECONDS
                yield rows, columns, alike & (self.numbers[rows, None] != self.numbers[columns])

    def nearest(self, spectra: Array) -> Iterator[tuple[int, int]]:
        """Each sound's number with those of the few that agree with it and have the closest spectra."""
        closeness = np.zeros((len(spectra), _NEIGHBOURS), np.float32)
        partners = np.zeros((len(spectra), _NEIGHBOURS), np.int64)
        for rows, columns, alike in self._blocks():
            scores = np.concatenate([closeness[rows], alike * (spectra[rows] @ spectra[columns].T)], 1)
            numbers = np.concatenate([partners[rows], np.broadcast_to(self.numbers[columns], alike.shape)], 1)
            best = np.argpartition(-scores, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
            closeness[rows], partners[rows] = np.take_along_axis(scores, best, 1), np.take_along_axis(numbers, best, 1)
        for row, column in zip(*np.nonzero(closeness), strict=True):
            yield int(self.numbers[row]), int(partners[row, column])
