"""A text as the letters of its spoken words, in which two texts that sound alike can be compared."""

import unicodedata
from collections.abc import Sequence

from preprocess.text import english, numbers
from preprocess.text.front_end import is_english
from preprocess.text.tokens import split_words
from preprocess.text.word import Word

_LETTERS_IN_SYLLABLE = 3


def spoken_words(text: str, language: str) -> list[Word]:
    """Numbers are spoken out, and tags such as [laughter] are left out. Each word is reduced to its letters."""
    words = split_words(text, english.rules() if is_english(language) else numbers.rules_for(language), ())
    for word in words:
        word.word = "".join(x for x in word.word.casefold() if unicodedata.category(x)[0] in "LMN")
    return [word for word in words if word.word and not word.pronunciations]


def joined(words: Sequence[Word]) -> str:
    return "".join(word.word for word in words)


def length_in_letters(letters: str) -> int:
    """A character of Chinese, Japanese or Korean is a syllable or more, and counts as the letters of one."""
    return sum(_LETTERS_IN_SYLLABLE if unicodedata.east_asian_width(x) == "W" else 1 for x in letters)
