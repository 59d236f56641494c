"""Dividing a text into the words that are spoken, each with its place in the text and the punctuation after it."""

import re
import unicodedata
from collections.abc import Container, Sequence

from preprocess.text.english import Rule
from preprocess.text.symbols import NOISE, PUNCTUATION
from preprocess.text.word import Word

HAN = re.compile("[\u3007\u3400-\u9fff\U00020000-\U0002ffff]")
_ANNOTATION = re.compile(r"\[[^\W\d][\w-]*\]|<[^\W\d][\w-]*>")  # such as [laughter] or <unk>
_UNSPACED = re.compile(r"\S+")
_APOSTROPHES = "'\u2019\u02bc"
_SAME_MARKS = {"\u3002": ".", "\u0964": ".", "\u3001": ",", "\u060c": ",", "\u061f": "?", "\u2013": "\u2014"}
_SAME_MARKS |= dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d", '"')
_ODD_CASES = set("\u017f\u0130\u0131\u212a")
_READ_SYMBOLS = "%&+=@$€£°"  # where no rule speaks them out, the phonemiser does


def spelling(written: str) -> str:
    """The form in which a word is looked up."""
    return re.sub(f"[{_APOSTROPHES}]", "'", unicodedata.normalize("NFKC", written)).lower().replace("\u00ad", "")


def split_words(text: str, rules: Sequence[Rule], lexicon: Container[str]) -> list[Word]:
    """What ``lexicon`` has is left as it is, even if it holds digits or marks. Each Chinese character is a word."""
    words: list[Word] = []
    position = 0
    while position < len(text):
        spoken, end = ([], position + 1) if text[position].isspace() else _next(text, position, rules, lexicon)
        if spoken and words:
            words[-1].punctuation = marks_in(text[words[-1].end : position])
        words += [Word(word, position, end) for word in spoken]
        position = end
    if words:
        words[-1].punctuation = marks_in(text[words[-1].end :])
    for word in words:
        if _ANNOTATION.fullmatch(word.word):
            word.pronunciations = [(NOISE,)]
    return words


def _next(text: str, start: int, rules: Sequence[Rule], lexicon: Container[str]) -> tuple[list[str], int]:
    """The words of what starts here, and where it ends."""
    if end := _end_in_lexicon(text, start, lexicon):
        return [spelling(text[start:end])], end
    if match := _ANNOTATION.match(text, start):
        return [spelling(match[0])], match.end()
    for pattern, spoken in rules:
        # A pattern that ignores case also matches a long s or a dotless i, which no rule's table has.
        if (match := pattern.match(text, start)) and _ODD_CASES.isdisjoint(match[0]):
            return spelling(spoken(match)).replace("-", " ").replace(",", " ").split(), match.end()
    end = _end_of_word(text, start)
    if end > start:
        return [spelling(text[start:end])], end
    return [text[start]] if text[start] in _READ_SYMBOLS else [], start + 1


def _end_in_lexicon(text: str, start: int, lexicon: Container[str]) -> int | None:
    """The end of the longest entry that starts here and does not stop within a word."""
    unspaced = _UNSPACED.match(text, start, start + 40) if lexicon else None
    for end in range(unspaced.end() if unspaced else start, start, -1):
        is_whole = end >= _end_of_word(text, end - 1) and not text[end - 1 : end + 1].rjust(2).isdecimal()
        if is_whole and end >= _end_of_word(text, start) and spelling(text[start:end]) in lexicon:
            return end
    return None


def _end_of_word(text: str, start: int) -> int:
    if HAN.match(text, start):
        return start + 1
    is_of_word = str.isdecimal if text[start].isdecimal() else _is_letter
    end = start
    while end < len(text):
        is_joined = (
            end > start and text[end] in f"{_APOSTROPHES}\u00ad\u200c\u200d" and _is_letter(text[end + 1 : end + 2])
        )
        if not is_joined and not is_of_word(text[end]):
            break
        end += 1
    return end


def _is_letter(character: str) -> bool:
    """Accents and vowel signs count, which ``str.isalpha`` leaves out."""
    return bool(character) and unicodedata.category(character)[0] in "LM" and not HAN.match(character)


def marks_in(between: str) -> list[str]:
    """A hyphen with no space beside it only joins two words."""
    between = unicodedata.normalize("NFKC", between).replace("...", "\u2026")
    between = re.sub(r"--+|\s-|-\s", "\u2014", between)
    marks = [_SAME_MARKS.get(character, character) for character in between]
    return list(dict.fromkeys(mark for mark in marks if mark in PUNCTUATION))
