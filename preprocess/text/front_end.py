"""The text front end: a transcript's spoken words, with their pronunciations in one alphabet."""

import unicodedata
from collections.abc import Sequence

from preprocess.text import arpabet, english, espeak, mandarin, numbers
from preprocess.text.lexicon import Lexicon
from preprocess.text.symbols import NOISE, PAUSE
from preprocess.text.tokens import HAN, marks_in, split_words
from preprocess.text.word import Word

_WORD_SEPARATORS = ("|", "_", "/", "-", "#")  # among a corpus's own phones


def is_english(language: str) -> bool:
    return language.partition("-")[0] == "en"


def pronounced_words(text: str, language: str, phonemizer: str, lexicon: Lexicon) -> list[Word]:
    """``phonemizer`` is cmudict, espeak or letters. A word that it cannot pronounce gets the phone for noise."""
    voice = espeak.voice_for(language) if phonemizer == "espeak" else None
    if is_english(language):
        words = split_words(text, english.rules(), lexicon)
    else:
        words = split_words(text, mandarin.RULES if voice == "cmn" else numbers.rules_for(language), lexicon)
    for word in words:
        word.pronunciations = list(lexicon.get(word.word, word.pronunciations))
    if phonemizer == "cmudict":
        arpabet.pronounce(words, text)
    elif voice == "cmn":
        words = mandarin.without_glosses(words)
        mandarin.pronounce(words)
    elif voice:
        _pronounce_in_ipa(words, voice)
    else:
        for word in (word for word in words if not word.pronunciations):
            word.pronunciations = [_letters(word.word)]
    for word in words:
        word.word = word.word if word.word in lexicon else word.word.rstrip(".")
        if not word.pronunciations[0]:
            word.pronunciations, word.unknown = [(NOISE,)], True
    return words


def _pronounce_in_ipa(words: Sequence[Word], voice: str) -> None:
    """Outside Chinese, espeak-ng would say "Chinese letter" for each character, as for Japanese kanji."""
    for phrase in espeak.phrases(words):
        readable = ["" if HAN.match(word.word) and voice not in ("yue", "hak") else word.word for word in phrase]
        for word, phones in zip(phrase, espeak.phones_in_phrase(readable, voice), strict=True):
            word.pronunciations = word.pronunciations or [phones]


def _letters(word: str) -> tuple[str, ...]:
    """An accent stays with its letter."""
    letters: list[str] = []
    for character in word:
        if unicodedata.combining(character) and letters:
            letters[-1] += character
        elif unicodedata.category(character)[0] in "LM":
            letters.append(character)
    return tuple(letters)


def phone_sequence(words: Sequence[Word], *, punctuation: bool = True, pauses: bool = False) -> list[str]:
    """Each word's likeliest phones. Its marks follow them, or else with ``pauses`` a pause where it has any."""
    phones: list[str] = []
    for word in words:
        phones += word.pronunciations[0]
        if punctuation:
            phones += word.punctuation
        elif pauses and set(word.punctuation) - {'"'} and word is not words[-1]:
            phones.append(PAUSE)
    return phones


def given_phones(phones: Sequence[str]) -> list[Word]:
    """A corpus's own phones say nothing of words, so each stands as a word that has no spelling."""
    words: list[Word] = []
    for phone in phones:
        is_mark = phone in _WORD_SEPARATORS or (len(phone) == 1 and marks_in(phone))
        if is_mark and words:
            words[-1].punctuation.append(phone)
        elif not is_mark:
            words.append(Word("", 0, 0, [(phone,)]))
    return words
