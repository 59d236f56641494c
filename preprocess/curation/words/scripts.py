"""One script for a recording, where Whisper would choose anew for each window, and words where it has no spaces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, groupby

import regex

from preprocess.curation.speech import steps
from preprocess.curation.words.word import Word
from preprocess.text.language import base_language
from preprocess.text.letters import FROM_SERBIAN_CYRILLIC
from preprocess.text.mandarin import converter, simplified

_CHINESE = "zh", "yue"
_SPOKEN_ALIKE = ("hi", "ur"), ("sr", "hr", "bs")  # so that detection wavers between their scripts
_TO_LATIN = FROM_SERBIAN_CYRILLIC | {ord(chr(code).upper()): x.title() for code, x in FROM_SERBIAN_CYRILLIC.items()}
_LEAST_TO_DETECT = 2.0  # seconds; a lone "mm" may be heard as any language
_LEAST_LATIN = 0.2  # of Serbian words; fewer are foreign names
_PAUSE_IN_A_WORD = steps(1)  # the times of characters are rough, so a pause may seem to lie within a word
# Japanese has no dictionary here, so it is divided only after marks, and after the particles that end a phrase.
_BETWEEN_JAPANESE = regex.compile(r"(?<=\p{P})|(?<=[はがをにでともへやての])(?!\p{Hiragana})")


def settled_language(language: str, earlier: Sequence[Word], seconds: float) -> str:
    """For so many seconds of speech that were detected as ``language``.

    The recording's ``earlier`` words decide where that is too little, and among languages that sound alike.
    """
    if earlier and seconds < _LEAST_TO_DETECT:
        return Counter(word.language for word in earlier).most_common(1)[0][0]
    alike = next((group for group in _SPOKEN_ALIKE if language in group), ())
    return next((word.language for word in earlier if word.language in alike), language)


def in_one_script(words: Sequence[Word], prompt: str) -> list[Word]:
    """Chinese gets the characters of the prompt, or else of most of it. Serbian in both scripts gets the Latin one."""
    chinese = "".join(word.text for word in words if word.language in _CHINESE)
    converted = _converted(chinese, prompt) if chinese else ""
    serbian = [word.text for word in words if word.language == "sr"]
    is_latin = sum(text == text.translate(_TO_LATIN) for text in serbian) >= _LEAST_LATIN * len(serbian)
    result, place = [], 0
    for word in words:
        text = word.text
        if word.language in _CHINESE:
            text = converted[place : place + len(text)]
            place += len(text)
        elif word.language == "sr" and is_latin:
            text = text.translate(_TO_LATIN)
        result.append(replace(word, text=text))
    return result


def in_whole_words(words: Sequence[Word]) -> list[Word]:
    """Chinese and Japanese are timed by the character. Here those of a word are joined, so that no cut parts them."""
    result: list[Word] = []
    for (_, language, *_), group in groupby(words, lambda x: (x.speaker, x.language, x.is_given, x.is_cue, x.name)):
        own = list(group)
        lengths = _lengths_of_words("".join(word.text for word in own), base_language(language))
        if not lengths or own[0].is_cue:
            result += own
            continue
        starts = {0, *accumulate(lengths)}
        for word, place in zip(own, accumulate((len(x.text) for x in own), initial=0), strict=False):
            if place in starts or word.start - result[-1].stop > _PAUSE_IN_A_WORD:
                result.append(word)
            else:
                result[-1] = result[-1].followed_by(word)
    return result


def _lengths_of_words(text: str, language: str) -> list[int]:
    if language in _CHINESE:
        import rjieba

        return [len(word) for word in rjieba.cut(simplified(text))]
    return [len(phrase) for phrase in _BETWEEN_JAPANESE.split(text)] if language == "ja" else []


def _converted(text: str, prompt: str) -> str:
    """Character for character, so that each word keeps its place."""
    leaning = _traditional_lead(prompt) or _traditional_lead(text)
    converted = str(converter("s2t" if leaning > 0 else "t2s").convert(text))
    return converted if len(converted) == len(text) else text


def _traditional_lead(text: str) -> int:
    """How many more characters are only traditional than are only simplified."""
    changed = {name: sum(map(str.__ne__, text, converter(name).convert(text))) for name in ("t2s", "s2t")}
    return changed["t2s"] - changed["s2t"]
