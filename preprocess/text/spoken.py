"""The spoken form of a text, which phones, comparisons and exports all start from: its words, each with its place in
the text and the punctuation after it."""

import re
import unicodedata
from collections.abc import Container, Sequence
from dataclasses import dataclass

from preprocess.text.language import base_language
from preprocess.text.rules import english
from preprocess.text.rules.rule import Rule, Spoken, first_reading
from preprocess.text.symbols import NOISE, PUNCTUATION
from preprocess.text.word import Word

# Raised when other languages are read differently. A stage's ``version`` would redo English directories too.
RULES_VERSION = 4
_HAN = "\u3005\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9d"
HAN = re.compile(f"[{_HAN}]")
CHARACTER = re.compile(f"[{_HAN}{_KANA}][\u3099\u309a\uff9e\uff9f]?")  # of the scripts that do not show words
_ANNOTATION = re.compile(r"\[[^\W\d][\w-]*\]|<[^\W\d][\w-]*>")  # such as [laughter] or <unk>
_UP_TO_A_SPACE = re.compile(r"\S+")
_APOSTROPHE = re.compile(r"[\u2019\u02bc]|(?<=\w)[`\u00b4\u2018](?=\w)")
_JOINERS = "'\u00ad\u200c\u200d\u00b7\u05f3\u05f4"  # within a word
_HYPHENS = "-\u2010\u2011"
# Russian corpora put a plus before the stressed vowel, where dictionaries put an accent on it.
_PLUS_FOR_STRESS = re.compile(r"(?i)\+([\u0430\u0435\u0451\u0438\u043e\u0443\u044b\u044d\u044e\u044f])")
_SAME_MARKS = {"\u3002": ".", "\u0964": ".", "\u3001": ",", "\u060c": ",", "\u061f": "?", "\u2013": "\u2014"}
_SAME_MARKS |= dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\u300e\u300f", '"')
_SAME_MARKS |= dict.fromkeys("\u0965\u06d4\u0589\u1362\u104b\u17d4", ".")
_READ_SYMBOLS = "%&+=@$€£°"  # where no rule speaks them out, the phonemiser does
_SPOKEN_MARKS = "§‰"  # which Unicode counts as punctuation
_DECORATION = "<>|~©®™♪♫♩♬"
_DOTLESS_LANGUAGES = ("tr", "az")


def spoken_form(
    text: str, language: str, lexicon: Container[str] = (), *, keeps_digits: bool = False, first: Sequence[Rule] = ()
) -> list[Word]:
    """Its words, with numbers and abbreviations spoken out. The ``first`` rules come before the language's own.

    ``keeps_digits`` changes no word: it leaves plain numbers in the words' cues, for a phonemiser that reads them.
    """
    base = base_language(language)
    if base == "en":
        return _Splitter(english.rules(), lexicon, base).words(text)
    from preprocess.text.rules import quantities  # it loads CLDR

    return _Splitter([*first, *quantities.rules(language, keeps_digits=keeps_digits)], lexicon, base).words(text)


def rule_versions(language: str | None = None) -> dict[str, int]:
    """For the fingerprint of a stage that speaks texts out. Without a ``language``, they may be in any."""
    is_english = base_language(language or "") == "en"
    return {"english_rules": english.VERSION} | ({} if is_english else {"rules": RULES_VERSION})


def spelling(written: str, language: str = "") -> str:
    """The form in which a word is looked up."""
    if language in _DOTLESS_LANGUAGES:
        written = unicodedata.normalize("NFC", written).replace("I", "\u0131")
    written = unicodedata.normalize("NFKC", _APOSTROPHE.sub("'", written)).replace("\u0130", "i")
    return written.lower().replace("\u00ad", "")


@dataclass(frozen=True)
class _Splitter:
    """What ``lexicon`` has is left as it is, even if it holds digits or marks. Each Chinese character is a word."""

    rules: Sequence[Rule]
    lexicon: Container[str]
    language: str  # without its region

    def words(self, written: str) -> list[Word]:
        text, places = _in_plain_characters(written)
        words: list[Word] = []
        position = 0
        while position < len(text):
            found = [] if text[position].isspace() else self._next(text, position)
            if found and words:
                words[-1].punctuation = marks_in(text[words[-1].end : position])
            words += found
            position = found[-1].end if found else position + 1
        if words:
            words[-1].punctuation = marks_in(text[words[-1].end :])
        for word in words:
            word.start, word.end = places[word.start], places[word.end - 1] + 1
        return words

    def _next(self, text: str, start: int) -> list[Word]:
        """The words of what starts here."""
        if end := self._end_in_lexicon(text, start):
            return [self._as_written(text, start, end)]
        if match := _ANNOTATION.match(text, start):
            return [Word(spelling(match[0]), start, match.end(), [(NOISE,)])]
        if reading := first_reading(self.rules, text, start):
            spoken, end = reading
            return self._spoken_out(spoken, start, end)
        end = self._end_with_hyphens(text, start)
        if end > start:
            return [self._as_written(text, start, end)]
        return _symbol(text[start], start)

    def _as_written(self, text: str, start: int, end: int) -> Word:
        """The phonemiser also gets an apostrophe at either end, as in Italian po' and Dutch 's."""
        first = start - 1 if text[start - 1 : start] == "'" else start
        last = end + 1 if text[end : end + 1] == "'" else end
        written = text[first:last].replace("\u00ad", "")
        cue = min(written, unicodedata.normalize("NFC", written), key=len)  # NFC takes some Indian letters apart
        return Word(spelling(text[start:end], self.language), start, end, cue=cue)

    def _spoken_out(self, spoken: Spoken, start: int, end: int) -> list[Word]:
        said = spelling(spoken.words, self.language).replace(",", " ")
        if self.language == "en":
            return [Word(x, start, end, cue=x, is_spoken_out=True) for x in said.replace("-", " ").split()]
        apart = CHARACTER.sub(r" \g<0> ", said).split()
        words = [Word(word, start, end, unknown=spoken.is_guess, is_spoken_out=True) for word in apart]
        words[0].cue = " ".join(spoken.cue.replace("\u00ad", "").split())
        return words

    def _end_with_hyphens(self, text: str, start: int) -> int:
        """The English dictionary has the parts of a compound, and so may a lexicon."""
        ends = [_end_of_word(text, start)]
        while ends[-1] > start and _is_hyphen_in_word(text, ends[-1]):
            ends.append(_end_of_word(text, ends[-1] + 1))
        parts = re.split(f"[{_HYPHENS}]", spelling(text[start : ends[-1]], self.language))
        if self.language == "en" or any(part in self.lexicon for part in parts):
            return ends[0]
        return ends[-1]

    def _end_in_lexicon(self, text: str, start: int) -> int | None:
        """The end of the longest entry that starts here and does not stop within a word."""
        token = _UP_TO_A_SPACE.match(text, start, start + 40) if self.lexicon else None
        for end in range(token.end() if token else start, start, -1):
            is_whole = end >= _end_of_word(text, end - 1) and not text[end - 1 : end + 1].rjust(2).isdecimal()
            is_listed = spelling(text[start:end], self.language) in self.lexicon
            if is_whole and is_listed and end >= _end_of_word(text, start):
                return end
        return None


def _in_plain_characters(written: str) -> tuple[str, Sequence[int]]:
    """With ASCII for the variants of digits, letters and apostrophes, and each character's place in ``written``."""
    written = _PLUS_FOR_STRESS.sub("\\1\u0301", _APOSTROPHE.sub("'", written))
    if written.isascii():
        return written, range(len(written))
    pieces = list(map(_plain_character, written))
    return "".join(pieces), [place for place, piece in enumerate(pieces) for _ in piece]


def _plain_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    is_wide = unicodedata.east_asian_width(character) == "F"
    is_roman = "\u2160" <= character <= "\u217f"
    if is_roman:
        return unicodedata.normalize("NFKC", character).upper()
    # A wide comma is a mark even between digits.
    return unicodedata.normalize("NFKC", character) if is_wide and character != "\uff0c" else character


def _symbol(character: str, place: int) -> list[Word]:
    """A sign that may be spoken is a word. A picture has no reading that could be guessed."""
    category = unicodedata.category(character)
    if character in _READ_SYMBOLS:
        return [Word(character, place, place + 1, cue=character)]
    if character in _DECORATION:
        return []
    if category in ("Sc", "Sm", "No", "Nl") or character in _SPOKEN_MARKS:
        return [Word(character, place, place + 1, unknown=True, cue=character)]
    if category in ("So", "Co"):
        return [Word(character, place, place + 1, [(NOISE,)], unknown=True)]
    return []


def _end_of_word(text: str, start: int) -> int:
    if character := CHARACTER.match(text, start):
        return character.end()
    if unicodedata.category(text[start])[0] == "M":  # such as the selector after an emoji
        return start
    is_of_word = str.isdecimal if text[start].isdecimal() else _is_letter
    end = start
    while end < len(text):
        is_joined = end > start and text[end] in _JOINERS and _is_letter(text[end + 1 : end + 2])
        if not is_joined and not is_of_word(text[end]):
            break
        end += 1
    return end


def _is_hyphen_in_word(text: str, place: int) -> bool:
    following = text[place + 1 : place + 2]
    return following.isalpha() and text[place] in _HYPHENS and _is_letter(text[place - 1]) and _is_letter(following)


def _is_letter(character: str) -> bool:
    """Accents and vowel signs count, which ``str.isalpha`` leaves out."""
    return bool(character) and unicodedata.category(character)[0] in "LM" and not CHARACTER.match(character)


def marks_in(between: str) -> list[str]:
    """A hyphen with no space beside it only joins two words."""
    between = unicodedata.normalize("NFKC", between).replace("...", "\u2026")
    between = re.sub(r"--+|\s-|-\s", "\u2014", between)
    marks = [_SAME_MARKS.get(character, character) for character in between]
    return list(dict.fromkeys(mark for mark in marks if mark in PUNCTUATION))
