"""Korean phones: ko-pron respells a word by the standard sound changes, and each letter of that is one sound."""
# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Iterator, Sequence

from preprocess.text import espeak
from preprocess.text.word import Pronunciation, Word

_HANGUL = re.compile("[가-힣]+")
_INITIALS = "k,k͈,n,t,t͈,ɾ,m,p,p͈,s,s͈,,tɕ,tɕ͈,tɕʰ,kʰ,tʰ,pʰ,h"
_VOWELS = "a,ɛ,j a,j ɛ,ʌ,e,j ʌ,j e,o,w a,w ɛ,w e,j o,u,w ʌ,w e,w i,j u,ɯ,ɰ i,i"
_FINALS = {"ᆨ": "k̚", "ᆫ": "n", "ᆮ": "t̚", "ᆯ": "l", "ᆷ": "m", "ᆸ": "p̚", "ᆼ": "ŋ"}
_SOUNDS = {chr(code): sound for code, sound in enumerate(_INITIALS.split(","), ord("ᄀ"))}
_SOUNDS |= {chr(code): sound for code, sound in enumerate(_VOWELS.split(","), ord("ᅡ"))} | _FINALS
# The names of the letters A to Z, by which initials are read.
_LETTER_NAMES = (
    "에이 비 시 디 이 에프 지 에이치 아이 제이 케이 엘 엠 엔 오 피 큐 알 에스 티 유 브이 더블유 엑스 와이 제트"
)
_PIECES = re.compile(f"{_HANGUL.pattern}|[^가-힣]+")


def pronounce(words: Sequence[Word]) -> None:
    """Fill in the pronunciations of those that have none. A word in Latin letters is a guess."""
    for run in _touching(words):
        sounds = _syllables("".join(word.word for word in run))
        for word in run:
            own, sounds = sounds[: len(word.word)], sounds[len(word.word) :]
            word.pronunciations = [tuple(phone for syllable in own for phone in syllable)]
    for word in (word for word in words if not word.pronunciations):
        pieces = [_piece(piece) for piece in _PIECES.findall(word.cue or word.word)]
        word.pronunciations = [tuple(phone for piece in pieces for phone in piece) if all(pieces) else ()]
        word.unknown = True


def _touching(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Sounds also change between a number and its counter, which no space parts."""
    run: list[Word] = []
    for word in (word for word in words if not word.pronunciations and _HANGUL.fullmatch(word.word)):
        if run and word.start > run[-1].end:
            yield run
            run = []
        run.append(word)
    if run:
        yield run


def _piece(written: str) -> Pronunciation:
    if written.isascii() and written.isalpha() and written.isupper():
        written = "".join(_LETTER_NAMES.split()[ord(letter) - ord("A")] for letter in written)
    if _HANGUL.fullmatch(written):
        return tuple(phone for syllable in _syllables(written) for phone in syllable)
    return espeak.as_english(written)


def _syllables(hangul: str) -> list[list[str]]:
    from ko_pron import romanise

    hangul = re.sub("(?<=[십백])육", "륙", hangul)  # within a number, six has its old first sound
    respelled = romanise(hangul, "ph").partition("/")[0]  # the first of the readings that the standard allows
    syllables: list[list[str]] = []
    for syllable in respelled:
        sounds = " ".join(_SOUNDS.get(letter, "") for letter in unicodedata.normalize("NFD", syllable)).split()
        if syllables and syllables[-1][-1:] == ["l"] and sounds[:1] == ["ɾ"]:
            sounds[0] = "l"
        syllables.append(sounds)
    return syllables
