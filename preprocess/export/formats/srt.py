"""SubRip subtitles: a file for each recording, whose cues begin with their speaker, as WhisperX's do."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from preprocess.curation.speech import steps
from preprocess.curation.words.conversation import Conversation
from preprocess.curation.words.sentences import SENTENCE, cut_costs
from preprocess.curation.words.word import NOBODY, Word, text_of
from preprocess.export.conversations import ConversationFormat, Recording

_LONGEST, _LONGEST_PAUSE = steps(7), steps(1)
_MOST_CHARACTERS = 84  # two lines
_PORTABLE_NAME = re.compile(r'[^.<>:"\\|?*\x00-\x1f][^<>:"\\|?*\x00-\x1f]*')  # not hidden, and allowed on Windows
_MOST_NAME_BYTES = 240
_NOT_HEARD = "[inaudible]"
_SHORTEST_NOT_HEARD = steps(0.8)  # a shorter turn is a listener's "mm", and its cue would be gone before it is read


class Srt(ConversationFormat):
    def write(self, recording: Recording, scratch: Path) -> dict[str, Path]:
        import pysubs2

        conversation, subtitles = recording.conversation, pysubs2.SSAFile()
        for words in sorted(_cues(conversation), key=lambda words: words[0].start):
            name = recording.public(conversation.name_of(words[0]))
            start, end = (round(1000 * recording.seconds(step)) for step in (words[0].start, words[-1].stop))
            text = f"[{name}]: {text_of(words)}" if name else text_of(words)
            subtitles.append(pysubs2.SSAEvent(start, max(end, start + 1), text))
        path = scratch / "srt"
        path.write_bytes(subtitles.to_string("srt", keep_ssa_tags=True).encode())
        return {f"{_stem(recording)}.srt": path}

    def how_to_read(self) -> str:
        return f"Put each file of {self.root} beside its recording, or read it with pysubs2.load"


def _stem(recording: Recording) -> str:
    """A player finds subtitles by their recording's name, so that is kept wherever a file can have it."""
    parts = (recording.id or "").split("/")
    is_portable = all(_PORTABLE_NAME.fullmatch(x) and len(x.encode()) <= _MOST_NAME_BYTES for x in parts)
    return "/".join(parts) if is_portable else recording.name


def _cues(conversation: Conversation) -> Iterator[Sequence[Word]]:
    """A turn in which no word was heard, as one under another voice, has a cue too."""
    words = conversation.words or []
    for _, own in groupby(sorted(words, key=conversation.name_of), conversation.name_of):
        for sentence in _sentences(list(own)):
            yield from _within_limits(sentence)
    starts, stops, speakers = np.array([(word.start, word.stop, word.speaker) for word in words]).T
    for start, stop, speaker in conversation.turns:
        is_theirs = (speakers == speaker) | (speakers == NOBODY)
        has_words = (is_theirs & (starts < stop) & (stops > start)).any()
        if not has_words and stop - start >= _SHORTEST_NOT_HEARD:
            yield [Word(_NOT_HEARD, start, stop, speaker)]


def _sentences(words: list[Word]) -> Iterator[list[Word]]:
    costs = cut_costs(words)
    has_marks = any(costs)
    ends = [
        number
        for number, ((before, after), cost) in enumerate(zip(pairwise(words), costs, strict=True), 1)
        if (has_marks and cost <= SENTENCE) or before.is_cue or after.start - before.stop > _LONGEST_PAUSE
    ]
    return (words[first:last] for first, last in pairwise([0, *ends, len(words)]))


def _within_limits(words: list[Word]) -> Iterator[list[Word]]:
    """What is too long to read is divided at a clause, or else near its middle."""
    if len(words) == 1 or (words[-1].stop - words[0].start <= _LONGEST and len(text_of(words)) <= _MOST_CHARACTERS):
        yield words
        return
    off_centre = np.abs(np.arange(1, len(words)) / len(words) - 0.5)
    cut = 1 + int((np.array(cut_costs(words)) + off_centre).argmin())
    yield from _within_limits(words[:cut])
    yield from _within_limits(words[cut:])


FORMAT = Srt
