"""The stretches of a recording within which segments may be made, and why the rest is in none. Times are in steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from preprocess.curation.cutting import Limits, covered, within_limit
from preprocess.curation.speech import steps
from preprocess.curation.words.conversation import Conversation
from preprocess.curation.words.word import NOBODY, Word
from preprocess.dsp.segments import Span, runs
from preprocess.dsp.types import Array

_OVERHANG = steps(0.3)  # by which a word may pass the edge of a turn
_MOST_UNWRITTEN = steps(1)  # of speech between two words
_LEAST_UNCLEAR = steps(0.6)  # less of a voice outside the phrases is a pause in its turn
_SHORTEST_AT_AN_EDGE = steps(0.15)
_SOUGHT = steps(0.04)  # by which a cut between two words moves to where it is quietest


@dataclass
class Recording:
    conversation: Conversation
    sure: Array  # the turns that are surely of one voice, as rows of start, stop and speaker
    phrases: Array  # (phrases, 2)
    level: Array

    def __post_init__(self) -> None:
        self._sounding = covered(self.phrases.tolist(), len(self.level))

    def stretches(self, limits: Limits) -> Iterator[list[Word]]:
        """Each is of one voice, and its words are all that is said in it.

        Where there is no text, or a cue is too long for a segment, each phrase is a word with no text.
        """
        if self.conversation.words is None:
            yield from self._of_phrases((0, len(self.level)), "", limits)
            return
        open_stretches: dict[int, tuple[object, list[Word]]] = {}  # by speaker, with what its words have in common
        for word in self.conversation.words:
            is_long = word.stop - word.start > limits.longest
            if is_long and word.is_cue:
                yield from self._of_phrases((word.start, word.stop), word.name, limits)
            kind = None if is_long else self._kind(word)
            before, words = open_stretches.pop(word.speaker, (None, []))
            if words and (kind != before or self._sounding[words[-1].stop : word.start].sum() > _MOST_UNWRITTEN):
                yield from self._closed(words)
                words = []
            if kind is not None:
                words.append(word)
                open_stretches[word.speaker] = kind, words
        for _, words in open_stretches.values():
            yield from self._closed(words)

    def _closed(self, words: list[Word]) -> Iterator[list[Word]]:
        """Where a stretch ends within a phrase, a very short word may lie on either side of that, and so is dropped."""

        def is_doubtful(word: Word, beyond: int) -> bool:
            is_in_phrase = 0 <= beyond < len(self._sounding) and self._sounding[beyond]
            return bool(is_in_phrase) and word.stop - word.start < _SHORTEST_AT_AN_EDGE

        first = 1 if is_doubtful(words[0], words[0].start - 1) else 0
        last = len(words) - 1 if is_doubtful(words[-1], words[-1].stop) else len(words)
        if first < last:
            yield self._with_quiet_edges(words[first:last])

    def _kind(self, word: Word) -> object:
        """What the words of a stretch have in common, or None for one that no segment may hold."""
        if word.hides_speech or word.speaker == NOBODY:
            return None
        if word.is_cue:
            return self.conversation.name_of(word)
        starts, stops, speakers = self.sure.T
        holds = (speakers == word.speaker) & (starts <= word.start + _OVERHANG) & (stops >= word.stop - _OVERHANG)
        holds &= (starts <= word.middle) & (word.middle <= stops)
        return (int(holds.argmax()), self.conversation.name_of(word), word.language) if holds.any() else None

    def _of_phrases(self, within: Span, name: str, limits: Limits) -> Iterator[list[Word]]:
        for first, last, speaker in self.sure.tolist():
            start, stop = max(first, within[0]), min(last, within[1])
            own = [(start + a, start + b) for a, b in runs(self._sounding[start : max(stop, start)])]
            if pieces := within_limit(own, self.level, limits):
                yield [Word("", *span, speaker, name=name) for span in pieces]

    def _with_quiet_edges(self, words: Sequence[Word]) -> list[Word]:
        """Where no pause parts two words, their edge is only known to some hundredths of a second."""
        moved = [replace(word) for word in words]
        for before, after in pairwise(moved):
            low = max(before.stop - _SOUGHT, int(before.middle) + 1)
            high = min(after.start + _SOUGHT, int(after.middle))
            if before.stop >= after.start and low < high:
                before.stop = after.start = low + int(self.level[low:high].argmin())
        return moved

    def left_out(
        self, stretches: Sequence[Sequence[Word]], segments: Sequence[Span], voiced: Sequence[Span] = ()
    ) -> Iterator[tuple[Span, str]]:
        """All that is in none of the ``segments``, each span with its reason.

        ``voiced`` is where the segmentation model hears a voice, which it also does where the phrases miss one.
        """
        length = len(self.level)
        voices = np.zeros(length, np.int16)
        for speaker in self.conversation.speakers:
            voices += covered((turn for turn in self.conversation.turns if turn[2] == speaker), length)
        words = self.conversation.words or ()
        is_written = covered(((word.start, word.stop) for word in words if not word.hides_speech), length)
        is_sure = covered(self.sure.tolist(), length)
        beside_phrases = runs(covered(voiced, length) & ~self._sounding)
        reasons = {  # the first that holds
            "unclear_voice": covered((x for x in beside_phrases if x[1] - x[0] >= _LEAST_UNCLEAR), length),
            "no_speech": ~self._sounding,
            "too_short": covered(((own[0].start, own[-1].stop) for own in stretches), length),
            "no_text": is_sure & ~is_written,
            "overlap": voices > 1,
            "unsure_speaker": np.ones(length, bool),
        }
        is_open = ~covered(segments, length)
        for reason, holds in reasons.items():
            yield from ((span, reason) for span in runs(is_open & holds))
            is_open &= ~holds
