"""Mandarin phones: jieba finds the words, pypinyin reads them, and each vowel has the number of its spoken tone."""
# ruff: noqa: RUF001

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import Any

from preprocess.text import espeak
from preprocess.text.rules.rule import Rule
from preprocess.text.spoken import HAN
from preprocess.text.word import Pronunciation, Word, phrases

_SYLLABLE = re.compile(r"[a-zü]{1,6}[1-5]")
_INITIALS_TABLE = """
b:p p:pʰ m:m f:f d:t t:tʰ n:n l:l g:k k:kʰ h:x j:tɕ q:tɕʰ x:ɕ zh:ʈʂ ch:ʈʂʰ sh:ʂ r:ʐ z:ts c:tsʰ s:s
"""
# By their full spellings, in which "you" is iou and "ju" has v. The star is the place of the tone.
_FINALS_TABLE = """
a:ɑ* o:o* e:ɤ* ê:ɛ* ai:ai* ei:ei* ao:ɑu* ou:ou* an:a*,n en:ə*,n ang:ɑ*,ŋ eng:ə*,ŋ ong:ʊ*,ŋ er:əɻ*
i:i* ia:j,ɑ* io:j,o* ie:j,ɛ* iao:j,ɑu* iou:j,ou* ian:j,ɛ*,n in:i*,n iang:j,ɑ*,ŋ ing:i*,ŋ iong:j,ʊ*,ŋ
u:u* ua:w,ɑ* uo:w,o* uai:w,ai* uei:w,ei* uan:w,a*,n uen:w,ə*,n uang:w,ɑ*,ŋ ueng:w,ə*,ŋ uong:w,ʊ*,ŋ
v:y* ve:ɥ,ɛ* van:ɥ,ɛ*,n vn:y*,n
"""
_INITIALS = dict(pair.split(":") for pair in _INITIALS_TABLE.split())
_FINALS = dict(pair.split(":") for pair in _FINALS_TABLE.split())
_HUMMED = {"m": "m*", "n": "n*", "ng": "ŋ*", "hm": "x,m*", "hng": "x,ŋ*"}
_APICAL_VOWELS = dict.fromkeys(("zh", "ch", "sh", "r"), "ʅ*") | dict.fromkeys(("z", "c", "s"), "ɿ*")
_GLIDES = {"i": "j", "u": "w", "v": "ɥ"}  # before such a vowel where there is no initial
_PARTICLES = {("地", "uv"), ("得", "ud")}  # with jieba's tags; both are then "de"
# The commonest characters that are words by themselves in two readings, which no list of words can tell apart.
_IN_CONTEXT = {
    "(?<=[很太多最更么较真好常样越间])长(?![得着出大高满成辈官])": "chang2",
    "(?<=[我你您他她们就还也都总])得(?![了到出知分以罪意益名过奖病])": "dei3",
    "(?<=[我你您他她们就还也都总])得(?=了)": "de2",
    "还(?=[我你他她]?们?[钱书债款]|给)": "huan2",
    "(?<![严尊沉体看])重(?=来|[做写试拍]$)": "chong2",
}
_NUMERALS = "零〇一二三四五六七八九十"
_MOST_CHARACTERS = 400  # of a phrase

PINYIN: list[Rule] = [(re.compile(rf"{_SYLLABLE.pattern}(?![a-z\d])"), lambda match: match[0])]


@cache
def converter(name: str) -> Any:
    import opencc

    return opencc.OpenCC(name)


def simplified(text: str) -> str:
    """Character for character. Taiwan's variants change only in a traditional text, since both scripts have 著."""
    if converter("t2s").convert(text) == text:
        return text
    converted = str(converter("tw2s").convert(text))
    return converted if len(converted) == len(text) else text


def without_glosses(words: list[Word]) -> list[Word]:
    """Where every character is followed by its pinyin, as in AISHELL-3, the two are one word."""
    pairs = [(a, b) for a, b in pairwise(words) if HAN.match(a.word) and _SYLLABLE.fullmatch(b.word)]
    if 2 * len(pairs) != len(words):
        return words
    return [Word(a.word, a.start, b.end, a.pronunciations or [phones_of(b.word)], b.punctuation) for a, b in pairs]


def pronounce(words: Sequence[Word]) -> None:
    """Fill in the pronunciations of those that have none. A word in Latin letters is taken for English."""
    characters = [word for word in words if HAN.match(word.word)]
    in_one_script = iter(simplified("".join(word.word[0] for word in characters)))
    for phrase in phrases(words, _MOST_CHARACTERS):
        for is_han, group in groupby(phrase, lambda word: bool(HAN.match(word.word))):
            run = list(group)
            syllables = pinyin("".join(next(in_one_script) for _ in run)) if is_han else [x.word for x in run]
            for word, syllable in zip(run, syllables, strict=True):
                word.pronunciations = word.pronunciations or [phones_of(syllable)]
                if not word.pronunciations[0]:
                    word.pronunciations = [espeak.as_english(word.cue or word.word)]
                    word.unknown = True


def pinyin(characters: str) -> list[str]:
    """Of simplified characters, with the tones as they are said. One that has no reading stays as it is."""
    import rjieba

    syllables: list[str] = []
    words = []
    for word, tag in rjieba.tag(characters):
        read = _reading(word)
        if (word, tag) in _PARTICLES:
            read = ["de5"]
        elif len(word) == 3 and word[1] == "得" and word[0] != "不":  # as in 跑得快
            read[1] = "de5"
        syllables += read
        words.append(word)
    for pattern, syllable in _IN_CONTEXT.items():
        for match in re.finditer(pattern, characters):
            syllables[match.start()] = syllable
    _change_yi_and_bu(words, syllables)
    _change_third_tones(words, syllables)
    return syllables


def _reading(word: str) -> list[str]:
    """pypinyin's own list has the usual reading of a word that has two. CC-CEDICT has more words, and neutral tones."""
    from pypinyin import Style, lazy_pinyin
    from pypinyin.constants import PHRASES_DICT
    from pypinyin.contrib.tone_convert import to_tone3
    from pypinyin_dict.phrase_pinyin_data.cc_cedict import phrases_dict

    usual = lazy_pinyin(word, Style.TONE3, errors=list, neutral_tone_with_five=True)  # type: ignore[arg-type]
    listed = [to_tone3(readings[0], neutral_tone_with_five=True) for readings in phrases_dict.get(word, ())]
    if len(listed) != len(usual):
        return usual
    if word not in PHRASES_DICT:
        return listed
    return [other if other == f"{own[:-1]}5" else own for own, other in zip(usual, listed, strict=True)]


def _change_yi_and_bu(words: Sequence[str], syllables: list[str]) -> None:
    text = "".join(words)
    ends_word = [len(word) > 1 and place == len(word) - 1 for word in words for place in range(len(word))]
    for place in reversed(range(len(text) - 1)):
        before = text[place - 1] if place else " "
        after = text[place + 1]
        is_before_fourth = syllables[place + 1].endswith("4") or after == "个"
        if text[place] == "不" and syllables[place] != "bu5":
            syllables[place] = "bu2" if is_before_fourth else "bu4"
        elif text[place] == "一":
            starts_amount = after in "百千万亿" and before != "十"
            is_counted_off = before in f"第月{_NUMERALS}" or after in f"月号{_NUMERALS}" or ends_word[place]
            if is_counted_off and not (starts_amount and before != "第"):
                syllables[place] = "yi1"
            else:
                syllables[place] = "yi2" if is_before_fourth else "yi4"


def _change_third_tones(words: Sequence[str], syllables: list[str]) -> None:
    """A third tone before another becomes a second, first within words and then between them."""
    import rjieba

    within: list[int] = []
    between: list[int] = []
    start = 0
    for word in words:
        places = list(range(start, start + len(word) - 1))
        inner_words = rjieba.cut_for_search(word) if len(word) == 3 else ()
        if word[1:] in inner_words and word[:2] not in inner_words:  # as in 小 and 老虎
            places.reverse()
        start += len(word)
        within += places
        between.append(start - 1)
    for place in within + between[:-1]:
        if syllables[place].endswith("3") and syllables[place + 1].endswith("3"):
            syllables[place] = syllables[place][:-1] + "2"


def phones_of(syllable: str) -> Pronunciation:
    """Of pinyin with the number of its tone. What is no syllable has none."""
    from pypinyin.contrib.tone_convert import to_finals, to_initials

    if not re.fullmatch(r"[a-zêü]+[1-5]", syllable):
        return ()
    letters, tone = syllable[:-1].replace("ü", "v"), syllable[-1]
    if letters.endswith("r") and letters not in ("er", "r"):  # as in huar1
        stem = phones_of(letters[:-1] + tone)
        return (*stem, "ɻ") if stem else ()
    initial = to_initials(letters)
    final = {"yo": "io", "wong": "uong", "ê": "ê"}.get(letters) or to_finals(letters)
    sounds = _FINALS.get(final, "")
    if letters in _HUMMED:
        initial, sounds = "", _HUMMED[letters]
    elif final == "i" and initial in _APICAL_VOWELS:
        sounds = _APICAL_VOWELS[initial]
    elif sounds and not initial and "*" in sounds.partition(",")[0] and final[0] in _GLIDES:
        sounds = f"{_GLIDES[final[0]]},{sounds}"
    if not sounds:
        return ()
    onset = [_INITIALS[initial]] if initial else []
    return (*onset, *sounds.replace("*", tone).split(","))
