"""A text as the letters of its spoken words, in which two texts that sound alike can be compared."""

import re
import unicodedata
from collections.abc import Sequence

from preprocess.text import extra, japanese, mandarin
from preprocess.text.language import base_language
from preprocess.text.spoken import HAN, spoken_form
from preprocess.text.word import Word

# Marks that may be left out: of stress in Cyrillic and Greek, of vowels in Arabic and Hebrew, and the nukta.
_OPTIONAL_MARKS = re.compile(
    "(?<=[\u0370-\u04ff])[\u0300\u0301\u0308\u0313\u0314\u0342]+|[\u0591-\u05c7\u064b-\u065f\u0670\u0640\u093c]"
)
_SAME_LETTERS = str.maketrans("يىكةँ〇", "ییکهं零") | {code: code - 0x60 for code in range(ord("ァ"), ord("ヶ") + 1)}
_SERBIAN_LATIN = "a b v g d đ e ž z i j k l lj m n nj o p r s t ć u f h c č dž š"
FROM_SERBIAN_CYRILLIC = dict(zip(map(ord, "абвгдђежзијклљмнњопрстћуфхцчџш"), _SERBIAN_LATIN.split(), strict=True))
# The letters that English would spend on what one character says.
_WEIGHTS = (
    (HAN, 3),
    (re.compile("[가-힣]"), 2.5),
    (re.compile("[ぁぃぅぇぉゃゅょ]"), 0),
    (re.compile("[ぁ-ヿ\u1200-\u137f]"), 2),  # kana and Ethiopic
    (re.compile("[\u05d0-\u06ff]"), 1.5),  # Hebrew and Arabic, which leave out most vowels
)


def spoken_words(text: str, language: str) -> list[Word]:
    """Numbers are spoken out, and tags such as [laughter] are left out. Each word is its letters, in one script."""
    base = base_language(language)
    words = [word for word in spoken_form(text, language) if not word.pronunciations]
    for word in words:
        word.word = _plain_letters(word.word, base)
    if base in ("zh", "yue"):
        characters = [word for word in words if HAN.fullmatch(word.word)]
        for word, character in zip(characters, mandarin.simplified(joined(characters)), strict=True):
            word.word = character
    return [word for word in words if word.word]


def _plain_letters(word: str, language: str) -> str:
    word = word.casefold()
    if not word.isascii():
        word = unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word)))
        word = word.translate(FROM_SERBIAN_CYRILLIC if language in ("sr", "bs", "hr") else _SAME_LETTERS)
    return "".join(x for x in word if unicodedata.category(x)[0] in "LMN")


def joined(words: Sequence[Word]) -> str:
    return "".join(word.word for word in words)


def sounds(text: str, language: str) -> str:
    """The letters, or where a character is a syllable or more, its sounds, so that an error weighs alike in any script.

    Japanese has its readings only with the ``japanese`` extra.
    """
    base = base_language(language)
    if base == "ja" and extra.has_japanese():
        words = [word for word in spoken_form(text, language, keeps_digits=True) if not word.pronunciations]
        return "".join("".join(word.pronunciations[0]) or word.word for word in japanese.pronounced(words))
    letters = joined(spoken_words(text, language))
    if base == "zh":
        return re.sub(f"{HAN.pattern}+", lambda run: re.sub(r"\d", "", "".join(mandarin.pinyin(run[0]))), letters)
    return unicodedata.normalize("NFD", letters) if base == "ko" else letters


def length_in_letters(letters: str) -> int:
    """A character that stands for more than one sound counts for more, so that one limit is fair to each script."""
    length = float(len(letters))
    for pattern, weight in _WEIGHTS:
        letters, count = pattern.subn("", letters)
        length += count * (weight - 1)
    return round(length)
