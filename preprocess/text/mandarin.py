"""Mandarin phones: pypinyin reads the characters in their words, and espeak-ng gives each syllable's IPA.

espeak-ng alone writes the first and the fourth tone alike, so each vowel gets the number of its tone in pinyin.
"""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from preprocess.text import espeak
from preprocess.text.english import Rule
from preprocess.text.symbols import IPA_STRESS
from preprocess.text.tokens import HAN
from preprocess.text.word import Pronunciation, Word

_SYLLABLE = re.compile(r"[a-zü]{1,6}[1-5]")
_DIGITS = "零一二三四五六七八九"
_TONE = re.compile("[1-7\u025c]$")  # espeak-ng writes a 3 as this letter
_TO_IPA = {"ts.": "\u0288\u0282", "s.": "\u0282", "i.": "\u0285", "h": "\u02b0", "\u03c7": "x", "r": "\u027b"}


def _digits(digits: str) -> str:
    return "".join(_DIGITS[int(digit)] for digit in digits)


def _whole(number: int) -> str:
    for size, name in ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十")):
        if number >= size:
            count, rest = divmod(number, size)
            return _whole(count) + name + ("零" if 0 < rest < size // 10 else "") + (_whole(rest) if rest else "")
    return _DIGITS[number]


def _number(match: re.Match[str]) -> str:
    whole, decimals, percent = match[1].replace(",", ""), match[2], match[3]
    is_year = len(whole) == 4 and match.string[match.end() :].startswith("年")
    is_code = is_year or len(whole) > 10 or whole.startswith("0")
    spoken = _digits(whole) if is_code else re.sub("^一十", "十", _whole(int(whole)))
    return " ".join(("百分之" if percent else "") + spoken + ("点" + _digits(decimals) if decimals else ""))


RULES: list[Rule] = [
    (re.compile(rf"{_SYLLABLE.pattern}(?![a-z\d])"), lambda match: match[0]),
    (re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d+))?([%\uff05])?"), _number),
]


def without_glosses(words: list[Word]) -> list[Word]:
    """Where every character is followed by its pinyin, as in AISHELL-3, the two are one word."""
    pairs = [(a, b) for a, b in pairwise(words) if HAN.match(a.word) and _SYLLABLE.fullmatch(b.word)]
    if 2 * len(pairs) != len(words):
        return words
    return [Word(a.word, a.start, b.end, a.pronunciations or [_phones(b.word)], b.punctuation) for a, b in pairs]


def pronounce(words: Sequence[Word]) -> None:
    """Fill in the pronunciations of those that have none. A word in Latin letters is taken for English."""
    from pypinyin import Style, lazy_pinyin

    for phrase in espeak.phrases(words):
        for is_han, group in groupby(phrase, lambda word: bool(HAN.match(word.word))):
            run = list(group)
            syllables = [word.word for word in run]
            if is_han:
                syllables = lazy_pinyin(
                    "".join(word.word[0] for word in run),
                    Style.TONE3,
                    errors=list,  # type: ignore[arg-type]  # a character that it lacks stays as it is
                    neutral_tone_with_five=True,
                    tone_sandhi=True,
                )
            for word, syllable in zip(run, syllables, strict=True):
                if not word.pronunciations and _SYLLABLE.fullmatch(syllable):
                    word.pronunciations = [_phones(syllable)]
                elif not word.pronunciations:
                    word.pronunciations, word.unknown = [() if is_han else espeak.phones_alone(syllable, "en-us")], True


def _phones(syllable: str) -> Pronunciation:
    phones = []
    for phone in espeak.phones_alone(syllable[:-1].replace("ü", "v") + "1", "cmn-latn-pinyin"):
        sound = _TONE.sub("", phone.lstrip(IPA_STRESS))
        for theirs, ipa in _TO_IPA.items():
            sound = sound.replace(theirs, ipa)
        if sound == "o" and syllable[-2] == "e":
            sound = "\u0264"
        phones.append(sound + syllable[-1] if _TONE.search(phone) else sound)
    return tuple(phones)
