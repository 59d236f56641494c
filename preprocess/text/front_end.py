"""The text front end: a transcript's spoken words, with their pronunciations in one alphabet."""

import unicodedata
from collections.abc import Sequence

from preprocess.text import arpabet, espeak, ipa, japanese, korean, mandarin
from preprocess.text.language import base_language
from preprocess.text.lexicon import Lexicon
from preprocess.text.spoken import marks_in, spoken_form
from preprocess.text.symbols import NOISE, PAUSE
from preprocess.text.word import Word

_WORD_SEPARATORS = ("|", "_", "/", "-", "#")  # among a corpus's own phones
# The languages whose IPA does not come from espeak-ng, and what it comes from.
OWN_READERS = {"zh": "pypinyin", "ja": "pyopenjtalk-plus", "ko": "ko-pron"}


def is_english(language: str) -> bool:
    return language.partition("-")[0] == "en"


def pronounced_words(text: str, language: str, phonemizer: str, lexicon: Lexicon) -> list[Word]:
    """``phonemizer`` is cmudict, letters, or espeak for IPA. What it cannot pronounce gets the phone for noise."""
    voice = espeak.voice_for(language) if phonemizer == "espeak" else None
    reader = base_language(language) if voice else None
    keeps_digits = reader == "ja" or bool(voice and ipa.is_given_digits(language, voice))
    first_rules = mandarin.PINYIN if reader == "zh" else ()
    words = spoken_form(text, language, lexicon, keeps_digits=keeps_digits, first=first_rules)
    for word in (word for word in words if word.word in lexicon):
        word.pronunciations, word.unknown = list(lexicon[word.word]), False
    if phonemizer == "cmudict":
        arpabet.pronounce(words, text)
    elif reader == "zh":
        words = mandarin.without_glosses(words)
        mandarin.pronounce(words)
    elif reader == "ja":
        words = japanese.pronounced(words)
    elif reader == "ko":
        korean.pronounce(words)
    elif voice:
        ipa.pronounce(words, text, language, voice)
    else:
        for word in (word for word in words if not word.pronunciations):
            word.pronunciations = [_letters(word.word)]
    for word in words:
        word.word = word.word if word.word in lexicon else word.word.rstrip(".") or word.word
        if not word.pronunciations[0]:
            word.pronunciations, word.unknown = [(NOISE,)], True
    return words


def is_unreadable(word: Word) -> bool:
    """Unlike a tag such as [laughter], which is meant as noise, or an emoji, which nobody says."""
    is_picture = word.word != "\ufffd" and all(unicodedata.category(x) == "So" for x in word.word)
    return word.unknown and word.pronunciations == [(NOISE,)] and not is_picture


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
