"""A word as it is spoken, and the form in which a clip's words are stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import orjson

Pronunciation = tuple[str, ...]
WORDS = "words"  # the feature that holds them
_STORED = "word", "start", "end", "pronunciations", "punctuation", "unknown"


@dataclass
class Word:
    word: str  # in small letters; "$5" gives the words "five" and "dollars"
    start: int  # the word comes from text[start:end]
    end: int
    pronunciations: list[Pronunciation] = field(default_factory=list)  # the likeliest first
    punctuation: list[str] = field(default_factory=list)  # the marks between it and the next word
    unknown: bool = False  # no dictionary or rule has it, so its pronunciation is a guess
    # These two are not stored. Of the words that "5 km" stands for, the first may have the cue of all.
    cue: str = field(default="", compare=False)  # what the phonemiser is given, with the text's own capitals
    is_spoken_out: bool = field(default=False, compare=False)  # a rule made it


def phrases(words: Sequence[Word], most_words: int = 40) -> Iterator[Sequence[Word]]:
    """The runs of words between marks of punctuation. Those that share a cue are never parted."""
    start = 0
    for end, word in enumerate(words, 1):
        is_last = end == len(words)
        shares_cue = not is_last and words[end].is_spoken_out and not words[end].cue
        is_full = end - start >= most_words and not shares_cue
        if word.punctuation or is_full or is_last:
            yield words[start:end]
            start = end


def words_to_json(words: Sequence[Word]) -> str:
    """An array with a word on each line."""
    rows = [
        {name: getattr(word, name) for name in _STORED} | {"pronunciations": [" ".join(x) for x in word.pronunciations]}
        for word in words
    ]
    return "[\n" + ",\n".join(orjson.dumps(row).decode() for row in rows) + "\n]"


def words_from_json(text: str) -> list[Word]:
    rows = orjson.loads(text)
    return [Word(**row | {"pronunciations": [tuple(x.split()) for x in row["pronunciations"]]}) for row in rows]
