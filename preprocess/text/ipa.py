"""A text's words in IPA by espeak-ng, which gets each phrase as it is written but for what the rules speak out."""
# ruff: noqa: RUF001

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from preprocess.text import espeak, french
from preprocess.text.language import base_language, script_of
from preprocess.text.symbols import IPA_STRESS
from preprocess.text.word import Pronunciation, Word, phrases

_ACUTE = "\u0301"
_CYRILLIC_VOWELS = "аеёиоуыэюяєії"
_VOWEL_SOUND = re.compile("[aɑeɛəiɪoɔuʊʌyɨɵøɐæ]")
# Russian weakens these vowels where they have no stress.
_STRESSED = {"а": "ɑ", "е": "e", "и": "i", "о": "o", "я": "a", "э": "ɛ"}
_WEAKENED = {"o": "ʌ", "ɑ": "a", "e": "i"}
_CONSONANTS = re.compile("[b-df-hj-np-tv-xzбвгджзклмнпрстфхцчшщ]+")
_MOST_LETTERS_CUT_SHORT = 4
_MOST_LETTERS_MERGED = 2
_FOLLOWER = "pata"


def is_given_digits(language: str, voice: str) -> bool:
    """Where we know no more of a language than CLDR does, espeak-ng's own numerals are the surer to be said rightly."""
    if base_language(language) == "en":
        return False
    from preprocess.text.rules.conventions import CONVENTIONS  # it loads CLDR

    conventions = CONVENTIONS.get(base_language(language))
    return not (conventions and conventions.point) and espeak.reads_numbers(voice)


def pronounce(words: Sequence[Word], text: str, language: str, voice: str) -> None:
    """Fill in the pronunciations of those that have none."""
    for word in (word for word in words if not word.pronunciations):
        _mark_foreign(word, language, voice)
        word.unknown = word.unknown or _is_cut_short(word, text)
    for phrase in phrases(words):
        readable = [word for word in phrase if word.pronunciations != [()]]
        if base_language(language) == "en":  # its rules leave no capital or digit that matters
            said = espeak.phones_in_phrase([word.word for word in readable], voice)
        else:
            said = _in_phrase(readable, text, voice)
        for word, phones in zip(readable, said, strict=True):
            word.pronunciations = word.pronunciations or _choices(word.word, phones, voice)


def _choices(word: str, in_phrase: Pronunciation, voice: str) -> list[Pronunciation]:
    if base_language(voice) == "fr":
        return french.pronunciations(word, in_phrase, voice)
    return [_stressed_as_marked(word, in_phrase, voice)]


def _in_phrase(words: Sequence[Word], text: str, voice: str) -> list[Pronunciation]:
    ignores_case = text.isupper()  # in a text of capitals, espeak-ng would spell the short words
    cues = [word.word if ignores_case and word.cue and not word.is_spoken_out else word.cue for word in words]
    written = (word.word if word.is_spoken_out else cue or word.word for word, cue in zip(words, cues, strict=True))
    alone = [_phones_of_word(_without_stress_marks(word), voice) for word in written]
    phrase = "".join(cues[:1])
    for (before, word), cue in zip(pairwise(words), cues[1:], strict=True):
        is_elided = before.cue.endswith("'") and word.is_spoken_out and word.start == before.end + 1  # as in l'8
        between = text[before.end : word.start]
        if phrase[-1:].isdecimal() and not word.is_spoken_out and between in ("", "-"):  # an ending, as in 15-én
            phrase += between + cue
        else:
            phrase += cue if is_elided or not cue else f" {cue}"
    if words and text.startswith(".", words[-1].end):  # espeak-ng knows some abbreviations only with it
        phrase += "."
    shares = espeak.divided(espeak.phones_of(_without_stress_marks(phrase), voice), alone)
    for number, word in enumerate(words):
        is_only_gap = not shares[number] and shares[max(number - 1, 0) : number + 2].count(()) == 1
        if is_only_gap and alone[number] and len(word.word) <= _MOST_LETTERS_MERGED:
            _take_from_neighbour(shares, number)
    return [share or own for share, own in zip(shares, alone, strict=True)]


def _take_from_neighbour(shares: list[Pronunciation], number: int) -> None:
    """A short word may merge with the one beside it, as Romanian "de a" does, and each word needs a phone."""
    if number + 1 < len(shares) and len(shares[number + 1]) > 1:
        shares[number], shares[number + 1] = shares[number + 1][:1], shares[number + 1][1:]
    elif number and len(shares[number - 1]) > 1:
        shares[number - 1], shares[number] = shares[number - 1][:-1], shares[number - 1][-1:]


def _phones_of_word(word: str, voice: str) -> Pronunciation:
    """A word of one letter, such as Portuguese é, would get the letter's name unless another word follows it."""
    if len(word) == 1 and word.isalpha():
        followed = espeak.phones_alone(f"{word} {_FOLLOWER}", voice)
        if own := followed[: -len(espeak.phones_alone(_FOLLOWER, voice))]:
            return own
    return espeak.phones_alone(word, voice)


@cache
def _letters_outside(*scripts: str) -> Any:
    import regex  # the standard library does not know scripts

    known = "".join(rf"\p{{Script_Extensions={script}}}" for script in (*scripts, "Zyyy", "Zinh"))
    return regex.compile(rf"(?=\p{{L}})[^{known}]")


def _mark_foreign(word: Word, language: str, voice: str) -> None:
    """Of a word in another script, espeak-ng would name each letter. It reads Latin letters as English."""
    script = "Hani" if script_of(language) in ("Hans", "Hant") else script_of(language)
    if not _letters_outside(script).search(word.word) or word.is_spoken_out:
        return
    is_greek_letter = len(word.word) == 1 and not _letters_outside("Grek").search(word.word)
    if _letters_outside(script, "Latn").search(word.word) and not is_greek_letter:
        word.pronunciations = [()]
    elif voice != "sr":  # it is written in both
        word.unknown = True


def _is_cut_short(word: Word, text: str) -> bool:
    """An abbreviation that no rule has spoken out: it has a full stop within a sentence, or one and no vowel."""
    following = text[word.end : word.end + 3]
    if word.is_spoken_out or len(word.word) > _MOST_LETTERS_CUT_SHORT or not following.startswith("."):
        return False
    first = following[1:].lstrip()[:1]
    if first and _CONSONANTS.fullmatch(word.word):
        return True
    return first.isdecimal() or first == "," or (first.islower() and not text.islower())


def _without_stress_marks(text: str) -> str:
    """espeak-ng does not follow them, and misses the word in its dictionary."""
    return re.sub(f"(?i)(?<=[{_CYRILLIC_VOWELS}]){_ACUTE}", "", text)


def _stressed_as_marked(word: str, phones: Pronunciation, voice: str) -> Pronunciation:
    """A Cyrillic word may have an accent on its stressed vowel."""
    if _ACUTE not in word:
        return phones
    vowels = re.findall(f"[{_CYRILLIC_VOWELS}]{_ACUTE}?", word)
    places = [place for place, phone in enumerate(phones) if _VOWEL_SOUND.search(phone)]
    if len(vowels) != len(places) or _ACUTE not in "".join(vowels):
        return phones
    result = list(phones)
    for vowel, place in zip(vowels, places, strict=True):
        is_marked = vowel.endswith(_ACUTE)
        if is_marked == phones[place].startswith(IPA_STRESS[0]):
            continue
        sound = phones[place].lstrip(IPA_STRESS)
        if voice == "ru" and is_marked:
            sound = _VOWEL_SOUND.sub(_STRESSED.get(vowel[0], r"\g<0>"), sound)
        elif voice == "ru":
            sound = _WEAKENED.get(sound, sound)
        result[place] = IPA_STRESS[0] + sound if is_marked else sound
    return tuple(result)
