"""All the words in a window of speech: a recogniser is asked again for what it could not finish, or passed over.

All times are in steps from the window's start.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from preprocess.curation.speech import HOP, steps
from preprocess.curation.words.word import Word, confidence_of, lasts_too_long
from preprocess.dsp.level import peak
from preprocess.dsp.segments import Span, hop_powers, runs
from preprocess.dsp.types import Array, Samples
from preprocess.models.recognition.heard import Heard
from preprocess.util.unspaced import UNSPACED_LANGUAGES

_NO_SPEECH = 0.6  # silence is taken when it is likelier than this, and than the typical token that the model gives
_SURE = 0.5  # the confidence from which words that are heard only at a second try are believed
_SHORTEST_HALVED = 4.0  # seconds
_LONGEST_TAIL = 1.0  # seconds of speech after the last word's end that are taken to be part of it
# Seconds by which a word's edge moves to a pause, and the lead of one with punctuation. No word has a long pause in it.
_TO_A_PAUSE, _TO_A_LONG_PAUSE = (0.25, 0.12), (1.0, 0.35)
_LONG_PAUSE = 0.35  # seconds
_SHORTEST_WORD, _MARGIN = 0.03, 0.1  # seconds
_PEAK = 0.7

Listen = Callable[[Sequence[Samples], Sequence[str | None]], list[Heard]]


class Window(NamedTuple):
    samples: Samples  # up to 30 s
    sounding: Array  # whether each step is in a phrase
    language: str | None  # Whisper's code, or None to detect it

    def part(self, start: int, stop: int) -> "Window":
        """At a common level, since Whisper passes over what is soft."""
        samples = self.samples[start * HOP : stop * HOP]
        return Window(samples * np.float32(_PEAK / max(peak(samples), 1e-4)), self.sounding[start:stop], self.language)


@dataclass
class Hearing:
    words: list[Word]
    language: str
    has_loop: bool = False


def hear(listen: Listen, windows: Sequence[Window], tries: int) -> list[Hearing]:
    """``tries`` is how many more times speech that got no words is heard, each time with less around it."""
    heard = listen([x.samples for x in windows], [x.language for x in windows])
    return [_completed(listen, window, first, tries) for window, first in zip(windows, heard, strict=True)]


def _completed(listen: Listen, window: Window, heard: Heard, tries: int) -> Hearing:
    if heard.no_speech > max(_NO_SPEECH, heard.confidence):
        return Hearing([], heard.language)
    whole = 0, len(window.sounding)
    may_halve = len(window.sounding) >= steps(_SHORTEST_HALVED)
    if heard.is_loop and tries and may_halve:
        return _in_parts(listen, window, _halves(window), tries - 1)
    if heard.is_unfinished and not heard.is_loop and may_halve:
        return _in_parts(listen, window._replace(language=heard.language), _halves(window), tries)
    if heard.is_loop or heard.is_unfinished:
        return Hearing([], heard.language, has_loop=True)

    words = []
    for span, own in _between_pauses(_placed(heard, window.sounding), window.sounding):
        if tries and any(word.hides_speech for word in own) and (span != whole or may_halve):
            parts = _halves(window) if span == whole else [span]
            again = _in_parts(listen, window, parts, tries - 1).words
            if _letters(again) > _letters(own) and (confidence_of(again) or 0) >= _SURE:
                words += again
                continue
        words += [word for word in own if word.text]
    return Hearing(words, heard.language)


def _in_parts(listen: Listen, window: Window, spans: Sequence[Span], tries: int) -> Hearing:
    parts = hear(listen, [window.part(*span) for span in spans], tries)
    words = [
        replace(word, start=word.start + start, stop=word.stop + start)
        for (start, _), part in zip(spans, parts, strict=True)
        for word in part.words
    ]
    return Hearing(words, parts[0].language, any(part.has_loop for part in parts))


def _halves(window: Window) -> list[Span]:
    """Divided at the quietest fifth of a second in the middle half."""
    length = len(window.sounding)
    power = np.convolve(hop_powers([window.samples], HOP), np.ones(steps(0.2)), "same")
    cut = length // 4 + int(power[length // 4 : 3 * length // 4].argmin())
    return [(0, cut), (cut, length)]


def _letters(words: Sequence[Word]) -> int:
    return sum(character.isalnum() for word in words for character in word.text)


def _placed(heard: Heard, sounding: Array) -> list[Word]:
    """The words, which share out the phrases among them. Speech after the last one is a word with no text."""
    is_judged = bool(sounding.any())  # as a song is not
    places = np.flatnonzero(sounding) if is_judged else np.arange(len(sounding))
    if not heard.words:
        return [Word("", int(places[0]), int(places[-1]) + 1, hides_speech=True)] if is_judged else []
    edges = _edges(heard, places)
    words = []
    for word, (first, last) in zip(heard.words, pairwise(edges), strict=True):
        own = places[min(first, len(places) - 1) : max(last, first + 1)]
        placed = Word(word.text, int(own[0]), int(own[-1]) + 1, language=heard.language)
        placed.log_probability, placed.tokens = word.log_probability, word.tokens
        placed.hides_speech = is_judged and lasts_too_long(word.text, len(own))
        words.append(placed)
    if heard.language in UNSPACED_LANGUAGES:
        words[0].text = words[0].text.lstrip()
    if is_judged and edges[-1] < len(places):
        words.append(Word("", int(places[edges[-1]]), int(places[-1]) + 1, hides_speech=True))
    return words


def _edges(heard: Heard, places: Array) -> list[int]:
    """Where each word starts and the last one ends, among the ``places`` that sound. Each pause takes the nearest."""
    seconds = [*(word.start for word in heard.words), heard.words[-1].end]
    edges = np.searchsorted(places, [steps(x) for x in seconds])
    edges[0] = 0
    if len(places) - edges[-1] < steps(_LONGEST_TAIL):
        edges[-1] = len(places)
    is_marked = np.array([False, *(unicodedata.category(word.text[-1])[0] == "P" for word in heard.words)])
    pauses = np.flatnonzero(np.diff(places) > 1) + 1
    long_pauses = pauses[places[pauses] - places[pauses - 1] >= steps(_LONG_PAUSE)]
    # Where the text stops early, its last word is timed to the end, over a pause and the phrase that was not heard.
    passed = long_pauses[(long_pauses > edges[-2]) & (long_pauses <= edges[-1] - steps(_LONGEST_TAIL))]
    if len(passed) and not is_marked[-2]:
        edges[-1] = passed[0]
    fixed = {0} if edges[-1] < len(places) else {0, len(edges) - 1}
    for pause in pauses:
        reach, lead = _TO_A_LONG_PAUSE if pause in long_pauses else _TO_A_PAUSE
        distances = np.abs(edges - pause) - np.where(is_marked, steps(lead), 0)
        nearest = int(distances.argmin())
        if distances[nearest] <= steps(reach) and nearest not in fixed:
            edges[nearest] = pause
            fixed.add(nearest)
    free = [number for number in range(len(edges) - 1) if number not in fixed]
    for number in free:
        edges[number] = max(edges[number], edges[number - 1] + steps(_SHORTEST_WORD))
    for number in reversed(free):
        edges[number] = min(edges[number], edges[number + 1] - steps(_SHORTEST_WORD))
    return list(np.maximum.accumulate(edges).clip(0, len(places)).tolist())


def _between_pauses(words: Sequence[Word], sounding: Array) -> Iterator[tuple[Span, Sequence[Word]]]:
    """The words in groups that pauses divide, each with a span that can be heard by itself."""
    pauses = {stop for _, stop in runs(~sounding)}
    firsts = [number for number, word in enumerate(words) if number == 0 or word.start in pauses]
    for first, last in pairwise([*firsts, len(words)]):
        start = words[first].start - steps(_MARGIN) if first else 0
        stop = words[last - 1].stop + steps(_MARGIN) if last < len(words) else len(sounding)
        yield (max(start, 0), stop), words[first:last]
