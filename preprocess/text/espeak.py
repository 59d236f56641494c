"""IPA phones from espeak-ng, whose library and data come from a wheel."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any

from preprocess.text.language import base_language, region_of
from preprocess.text.symbols import without_stress
from preprocess.text.word import Pronunciation

_OTHER_CODES = {"en": "en-us", "fr": "fr-fr", "no": "nb", "zh": "cmn", "zh-hk": "yue", "zh-yue": "yue"}
_LANGUAGE_SWITCH = re.compile(r"\([a-z-]+\)")  # around a foreign word
_LOCK = threading.Lock()  # the library keeps its state in global variables


def _library() -> Any:
    """phonemizer's wrapper, which loads a copy of the library for itself."""
    import espeakng_loader
    from phonemizer.backend.espeak.wrapper import EspeakWrapper

    class FromWheel(EspeakWrapper):  # type: ignore[misc]
        _ESPEAK_LIBRARY = espeakng_loader.get_library_path()
        _ESPEAK_DATA_PATH = espeakng_loader.get_data_path()

    return FromWheel()


@cache
def _voices() -> set[str]:
    return {voice.language for voice in _library().available_voices()}


@cache
def voice_for(language: str) -> str | None:
    """``language`` is a code such as de or pt-br. Some voices are listed without a dictionary, and say nothing."""
    base, region = base_language(language), region_of(language)
    codes = [language, f"{base}-{region.lower()}", language.partition("-")[0], base]
    if base == "es" and region not in ("", "ES"):
        codes.insert(0, "es-419")
    voices = (_OTHER_CODES.get(code, code) for code in codes)
    voice = next((voice for voice in voices if voice in _voices()), None)
    return voice if voice and (voice == "en-us" or phones_of("a 1", voice)) else None


@cache
def _speaker(voice: str) -> Any:
    library = _library()
    library.set_voice(voice)
    return library


def phones_of(text: str, voice: str) -> Pronunciation:
    with _LOCK:
        spoken = _speaker(voice).text_to_phonemes(text)
    return tuple(_LANGUAGE_SWITCH.sub(" ", spoken).replace("-", "").replace("_", " ").split())


@lru_cache(maxsize=1 << 15)
def phones_alone(word: str, voice: str) -> Pronunciation:
    return phones_of(word, voice)


def as_english(word: str) -> Pronunciation:
    """For a word in Latin letters among those of another script. Anything else has no phone."""
    letters = [x for x in word if x.isalpha()]
    is_latin = bool(letters) and all(unicodedata.name(x, "").startswith("LATIN") for x in letters)
    return phones_alone(word, "en-us") if is_latin else ()


@cache
def reads_numbers(voice: str) -> bool:
    """Some voices have no numerals, and some say each digit by itself."""
    twelve, apart = (list(map(without_stress, phones_of(x, voice))) for x in ("12", "1 2"))
    return bool(twelve) and twelve != apart


def phones_in_phrase(words: Sequence[str], voice: str) -> list[Pronunciation]:
    """Each word's phones as they are among the others."""
    alone = [phones_alone(word, voice) for word in words]
    shares = divided(phones_of(" ".join(words), voice), alone)
    return [share or own for share, own in zip(shares, alone, strict=True)]


def divided(together: Pronunciation, alone: Sequence[Pronunciation]) -> list[Pronunciation]:
    """A phrase's phones, divided where they match those of its words alone. A word's share may be empty.

    A word alone may be said otherwise, as "a" is, and in a phrase espeak-ng joins short words.
    """
    owners = [number for number, phones in enumerate(alone) for _ in phones]
    if not owners:
        return list(alone)
    expected = [without_stress(phone) for phones in alone for phone in phones]
    matcher = SequenceMatcher(None, expected, list(map(without_stress, together)), autojunk=False)
    shares: list[list[str]] = [[] for _ in alone]
    for _, start, end, first, last in matcher.get_opcodes():
        for place in range(first, last):
            # A phone that is added, as in a French liaison, goes with the word before it.
            matched = start + (place - first) * (end - start) // (last - first) if end > start else max(start - 1, 0)
            shares[owners[matched]].append(together[place])
    return list(map(tuple, shares))
