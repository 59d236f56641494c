"""IPA phones from espeak-ng, whose library and data come from a wheel."""

import re
import threading
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any

from preprocess.text.symbols import without_stress
from preprocess.text.word import Pronunciation, Word

_OTHER_CODES = {"en": "en-us", "fr": "fr-fr", "no": "nb", "zh": "cmn", "zh-hk": "yue", "es-mx": "es-419"}
_LANGUAGE_SWITCH = re.compile(r"\([a-z-]+\)")  # around a foreign word
_MOST_WORDS = 40  # of a phrase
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


def voice_for(language: str) -> str | None:
    """``language`` is a code such as de or pt-br."""
    codes = (_OTHER_CODES.get(code, code) for code in (language, language.partition("-")[0]))
    return next((code for code in codes if code in _voices()), None)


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


def phrases(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """The runs of words between marks of punctuation."""
    start = 0
    for end, word in enumerate(words, 1):
        if word.punctuation or end - start == _MOST_WORDS or end == len(words):
            yield words[start:end]
            start = end


def phones_in_phrase(words: Sequence[str], voice: str) -> list[Pronunciation]:
    """Each word's phones as they are among the others.

    A word alone may be said otherwise, as "a" is, and in a phrase espeak-ng joins short words. So the phrase's phones
    are divided where they match those of the words alone.
    """
    alone = [phones_alone(word, voice) for word in words]
    owners = [number for number, phones in enumerate(alone) for _ in phones]
    if not owners:
        return alone
    together = phones_of(" ".join(words), voice)
    expected = [without_stress(phone) for phones in alone for phone in phones]
    matcher = SequenceMatcher(None, expected, list(map(without_stress, together)), autojunk=False)
    divided: list[list[str]] = [[] for _ in words]
    for _, start, end, first, last in matcher.get_opcodes():
        for place in range(first, last):
            # A phone that is added, as in a French liaison, goes with the word before it.
            matched = start + (place - first) * (end - start) // (last - first) if end > start else max(start - 1, 0)
            divided[owners[matched]].append(together[place])
    return [tuple(phones) or own for phones, own in zip(divided, alone, strict=True)]
