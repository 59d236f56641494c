"""From an alignment to what a duration model reads: a sequence of phones that covers every frame."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from preprocess.alignment.textgrid import Alignment
from preprocess.dsp.types import Array
from preprocess.text.symbols import PAUSE, SILENCE
from preprocess.text.word import Word


def phone_durations(alignment: Alignment, punctuated: Sequence[Word], times: Array) -> tuple[list[str], Array]:
    """The phones with the pauses, and how many frames lie under each. ``times`` are the frames' centres in seconds.

    A phone gets one frame at least, if there are enough. A pause without a frame is left out. The punctuation of the
    ``punctuated`` words is added: the last mark after a word takes the place of any pause there, and others last 0.
    """
    phones = alignment.phones
    marks = _marks_after_phones(alignment, punctuated)
    least_for_a_phone = 1 if len(phones) <= len(times) else 0
    starts, ends = (np.searchsorted(times, [phone[side] for phone in phones]).tolist() for side in (0, 1))
    steps = [(SILENCE, starts[0], 0)] if starts[0] else []  # each with its end, and its least frames
    for number, (phone, end, following) in enumerate(zip(phones, ends, [*starts[1:], len(times)], strict=True)):
        steps.append((phone.label, end, least_for_a_phone))
        if own := marks.get(number):
            steps += [*((mark, end, 0) for mark in own[:-1]), (own[-1], following, 0)]
        else:
            steps.append((PAUSE if number < len(phones) - 1 else SILENCE, following, -1))
    labels, edges, least = zip(*steps, strict=True)
    # With each step's least frames taken out, the edges only have to be in order and within the clip.
    owed = np.cumsum(np.maximum(least, 0))
    spare = np.minimum(np.maximum.accumulate(np.maximum(np.array(edges) - owed, 0)), len(times) - owed[-1])
    durations = np.diff(spare + owed, prepend=0)
    is_kept = (durations > 0) | (np.array(least) >= 0)
    is_kept[0] = durations[0] > 0 or not starts[0]
    return [label for label, kept in zip(labels, is_kept, strict=True) if kept], durations[is_kept]


def with_edge_silence(phones: list[str], durations: Array, *, ends_in_mark: bool) -> tuple[list[str], Array]:
    """Silence at both ends, with no frames where the clip has none. It takes the frames of a last mark."""
    frames = durations.tolist()
    if phones[0] != SILENCE:
        phones, frames = [SILENCE, *phones], [0, *frames]
    if phones[-1] != SILENCE:
        phones = [*phones, SILENCE]
        frames.insert(len(frames) - 1 if ends_in_mark else len(frames), 0)
    return phones, np.array(frames, durations.dtype)


def _marks_after_phones(alignment: Alignment, words: Sequence[Word]) -> dict[int, list[str]]:
    """By the number of the phone that they follow. A TextGrid's words may differ from those of the text."""
    is_spelt = any(word.word for word in words)
    timed = alignment.words if is_spelt else alignment.phones
    expected = [word.word if is_spelt else word.pronunciations[0][0] for word in words]
    found = [interval.label.lower() if is_spelt else interval.label for interval in timed]
    middles = [(phone.start + phone.end) / 2 for phone in alignment.phones]
    marks = {}
    for start, first, size in SequenceMatcher(None, expected, found, autojunk=False).get_matching_blocks():
        for word, interval in zip(words[start : start + size], timed[first : first + size], strict=True):
            if word.punctuation:
                marks[int(np.searchsorted(middles, interval.end)) - 1] = word.punctuation
    return marks


def phone_means(values: Array, durations: Array) -> Array:
    """The mean over each phone's frames. A step that has none gets the value of the frame at its place."""
    ends = np.cumsum(durations)
    sums = np.diff(np.concatenate([[0.0], np.cumsum(values, dtype=np.float64)])[ends], prepend=0.0)
    at_place = values[np.minimum(ends, len(values) - 1)]
    return np.asarray(np.where(durations > 0, sums / np.maximum(durations, 1), at_place))
