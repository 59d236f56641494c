"""A rule of reading, and what it gives."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# A pattern that ignores case also matches a long s or a dotless i, which no rule's table has.
_ODD_CASES = set("\u017f\u0130\u0131\u212a")


class Spoken(NamedTuple):
    words: str  # with spaces between them
    cue: str  # what the phonemiser is given for them, which may be digits
    is_guess: bool = False  # the right form depends on something that the rules cannot tell


# What is written, and its words. With None, the next rule is tried.
Rule = tuple[re.Pattern[str], Callable[[re.Match[str]], Spoken | str | None]]


def plain(words: str) -> Spoken:
    return Spoken(words, words)


def first_reading(rules: Sequence[Rule], text: str, start: int) -> tuple[Spoken, int] | None:
    """Of what starts here, with the place where that ends."""
    for pattern, speak in rules:
        match = pattern.match(text, start)
        if not match or (pattern.flags & re.IGNORECASE and not _ODD_CASES.isdisjoint(match[0])):
            continue
        if spoken := speak(match):
            return plain(spoken) if isinstance(spoken, str) else spoken, match.end()
    return None


def filled(template: str, *parts: Spoken) -> Spoken:
    """``template`` has a {} for each part."""
    words = template.format(*(part.words for part in parts))
    cue = template.format(*(part.cue for part in parts))
    return Spoken(words, cue, any(part.is_guess for part in parts))


def in_turn(*parts: Spoken) -> Spoken:
    return filled(" ".join("{}" for _ in parts), *parts)


def guessed(spoken: Spoken) -> Spoken:
    return spoken._replace(is_guess=True)


def roman_value(numeral: str) -> int:
    values = [{"I": 1, "V": 5, "X": 10, "L": 50}[letter] for letter in numeral]
    return sum(
        -value if value < following else value for value, following in zip(values, [*values[1:], 0], strict=True)
    )
