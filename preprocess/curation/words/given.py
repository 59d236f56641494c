"""The corpus's own words, from a book or from subtitles, at the times of the words that were heard."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby, pairwise

import numpy as np

from preprocess.corpus.side_files.cues import Cue
from preprocess.curation.book import Book
from preprocess.curation.speech import steps
from preprocess.curation.words.word import Word, lasts_too_long, text_of
from preprocess.dsp.types import Array
from preprocess.models.recognition.heard import written_words
from preprocess.text.language import base_language
from preprocess.text.letters import joined, spoken_words
from preprocess.util.unspaced import UNSPACED_LANGUAGES

_LONGEST_STRETCH, _LONGEST_PAUSE = steps(45), steps(2)  # of what is sought in a book at once
_NEAR_A_CUE = 0.7  # seconds by which its times may be off
_LEAST_SHARED = 0.5  # of a cue's letters, for its words to be timed by those that were heard
_NEAR_AN_EDGE = 2  # letters


def from_book(text: str, heard: Sequence[Word]) -> list[Word]:
    """What the text does not have stays as it was heard. ``heard`` is in order."""
    if not heard:
        return []
    language = base_language(Counter(word.language for word in heard).most_common(1)[0][0])
    book = Book(text, language)
    words: list[Word] = []
    for _, own in groupby(sorted(heard, key=lambda word: word.speaker), lambda word: word.speaker):
        for stretch in _stretches(list(own)):
            parts = book.find(text_of(stretch))
            if not any(part.span for part in parts):
                words += stretch
                continue
            written = [(x, bool(part.span)) for part in parts for x in written_words(spaced(part.text, language))]
            timed, _ = _timed([x for x, _ in written], stretch, is_whole=True)
            words += [replace(word, is_given=is_given) for word, (_, is_given) in zip(timed, written, strict=True)]
    return sorted(words, key=lambda word: word.start)


def spaced(text: str, language: str) -> str:
    """As it follows another text."""
    return text if base_language(language) in UNSPACED_LANGUAGES else f" {text}"


def _stretches(words: list[Word]) -> Iterator[list[Word]]:
    """Divided at the longest pauses."""
    waiting = [words]
    while waiting:
        own = waiting.pop()
        gaps = np.array([after.start - before.stop for before, after in pairwise(own)])
        if len(own) == 1 or (own[-1].stop - own[0].start <= _LONGEST_STRETCH and gaps.max() <= _LONGEST_PAUSE):
            yield own
            continue
        longest = np.flatnonzero(gaps == gaps.max())
        cut = int(longest[len(longest) // 2]) + 1
        waiting += [own[cut:], own[:cut]]


def from_cues(cues: Sequence[Cue], heard: Sequence[Word]) -> Iterator[list[Word]]:
    """For each cue its words, or none where too little of it was heard. Both are in order."""
    middles = [word.middle for word in heard]
    done = 0
    for cue in cues:
        first = max(bisect_left(middles, steps(cue.start - _NEAR_A_CUE)), done)
        near = heard[first : bisect_left(middles, steps(cue.end + _NEAR_A_CUE))]
        words: list[Word] = []
        if steps(cue.end - cue.start) > _LONGEST_STRETCH:
            words = [word for word in from_book(cue.text, near) if word.is_given]
        elif near:
            timed, shared = _timed(written_words(spaced(cue.text, near[0].language)), near, is_whole=False)
            words = [replace(word, is_given=True) for word in timed] if shared >= _LEAST_SHARED else []
        if words:
            done = bisect_left(middles, words[-1].stop)
        yield [replace(word, name=cue.speaker) for word in words]


def _timed(texts: Sequence[str], heard: Sequence[Word], *, is_whole: bool) -> tuple[list[Word], float]:
    """These words at the times of the heard letters that match theirs, and the share of their letters that match.

    ``is_whole`` says that they stand for all that was heard, which otherwise has other words around them.
    """
    language = base_language(heard[0].language)
    own = _spoken(texts, language)
    theirs = _spoken([word.text for word in heard], language)
    edges = np.cumsum([0, *map(len, own)])
    heard_edges = np.cumsum([0, *map(len, theirs)])
    matcher = SequenceMatcher(None, "".join(own), "".join(theirs), autojunk=False)
    blocks = [block for block in matcher.get_matching_blocks() if block.size > 1]
    anchors = [(a + shift, b + shift) for a, b, size in blocks for shift in (0, size)]
    if is_whole or not anchors:
        first, last = 0, heard_edges[-1]
    else:
        first = max(anchors[0][1] - anchors[0][0], 0)
        last = min(anchors[-1][1] + edges[-1] - anchors[-1][0], heard_edges[-1])
    known = np.array([(0, first), *anchors, (edges[-1], last)])
    places = np.interp(edges, known[:, 0], known[:, 1])
    places[0], places[-1] = first, last
    places = _moved_to_edges(places, heard_edges)
    words = [_between(text, span, heard, heard_edges) for text, span in zip(texts, pairwise(places), strict=True)]
    return words, sum(block.size for block in blocks) / max(edges[-1], 1)


def _spoken(texts: Sequence[str], language: str) -> list[str]:
    """The letters of each. One that has none counts as a letter that matches nothing else."""
    return [joined(spoken_words(text, language)) or "_" for text in texts]


def _moved_to_edges(places: Array, edges: Array) -> Array:
    """Each edge of a heard word draws the one place that is nearest to it, if that is close."""
    distances = np.abs(places[:, None] - edges)
    nearest = distances.argmin(1)
    is_drawn = (distances.argmin(0)[nearest] == np.arange(len(places))) & (distances.min(1) <= _NEAR_AN_EDGE)
    return np.where(is_drawn, edges[nearest], places)


def _between(text: str, letters: tuple[float, float], heard: Sequence[Word], edges: Array) -> Word:
    """The word that lies over these heard letters, which share each heard word's time evenly."""

    def step_at(letter: float, number: int) -> int:
        return round(float(np.interp(letter, edges[number : number + 2], (heard[number].start, heard[number].stop))))

    first = min(int(np.searchsorted(edges, letters[0], "right")) - 1, len(heard) - 1)
    last = max(int(np.searchsorted(edges, letters[1], "left")) - 1, first)
    start = step_at(letters[0], first)
    stop = max(step_at(letters[1], last), start + 1)
    like = heard[(first + last) // 2]
    return Word(text, start, stop, like.speaker, like.language, hides_speech=lasts_too_long(text, stop - start))
