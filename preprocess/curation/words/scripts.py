"""One script for a recording, where Whisper would choose anew for each window."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from preprocess.curation.words.word import Word
from preprocess.text.letters import FROM_SERBIAN_CYRILLIC
from preprocess.text.mandarin import converter

_CHINESE = "zh", "yue"
_SPOKEN_ALIKE = ("hi", "ur"), ("sr", "hr", "bs")  # so that detection wavers between their scripts
_TO_LATIN = FROM_SERBIAN_CYRILLIC | {ord(chr(code).upper()): x.title() for code, x in FROM_SERBIAN_CYRILLIC.items()}
_LEAST_TO_DETECT = 2.0  # seconds; a lone "mm" may be heard as any language
_LEAST_LATIN = 0.2  # of Serbian words; fewer are foreign names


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


def _converted(text: str, prompt: str) -> str:
    """Character for character, so that each word keeps its place."""
    leaning = _traditional_lead(prompt) or _traditional_lead(text)
    converted = str(converter("s2t" if leaning > 0 else "t2s").convert(text))
    return converted if len(converted) == len(text) else text


def _traditional_lead(text: str) -> int:
    """How many more characters are only traditional than are only simplified."""
    changed = {name: sum(map(str.__ne__, text, converter(name).convert(text))) for name in ("t2s", "s2t")}
    return changed["t2s"] - changed["s2t"]
