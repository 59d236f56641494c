"""A word as it is spoken, and the form in which a clip's words are stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson

Pronunciation = tuple[str, ...]


@dataclass
class Word:
    word: str  # in small letters; "$5" gives the words "five" and "dollars"
    start: int  # the word comes from text[start:end]
    end: int
    pronunciations: list[Pronunciation] = field(default_factory=list)  # the likeliest first
    punctuation: list[str] = field(default_factory=list)  # the marks between it and the next word
    unknown: bool = False  # no dictionary has it, so its pronunciation is a guess


def words_to_json(words: Sequence[Word]) -> str:
    """An array with a word on each line."""
    rows = [vars(word) | {"pronunciations": [" ".join(x) for x in word.pronunciations]} for word in words]
    return "[\n" + ",\n".join(orjson.dumps(row).decode() for row in rows) + "\n]"


def words_from_json(text: str) -> list[Word]:
    rows = orjson.loads(text)
    return [Word(**row | {"pronunciations": [tuple(x.split()) for x in row["pronunciations"]]}) for row in rows]
