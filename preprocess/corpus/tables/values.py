"""What a column's values look like."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from enum import StrEnum

from preprocess.corpus.files.walk import is_audio_name
from preprocess.corpus.splits import split_named


class Kind(StrEnum):
    EMPTY = "empty"
    INTEGER = "whole numbers"
    DECIMAL = "numbers"  # or clock times
    NUMBERS = "lists of numbers"
    PATH = "paths"
    SPLIT = "split"
    LANGUAGE = "language"
    GENDER = "gender"
    EMOTION = "emotion"
    LABEL = "labels"  # a word or a name
    SYMBOLS = "symbols"  # phones, letters or notes, with spaces between
    SENTENCE = "sentences"


_LANGUAGES = (
    "af am ar az bg bn ca cs cy da de el en es et eu fa fi fr ga gl gu hi hr hu hy id it ja jp ka kk km kn ko kr lt lv "
    "mk ml mn mr ms mt nb nl pa pl pt ro ru sk sl sq sr sv sw ta te th tl tr uk ur uz vi zh zu cn ara cmn deu eng fra "
    "hin ita jpn kor nld pol por rus spa tur vie yue zho arabic cantonese chinese dutch english french german hindi "
    "italian japanese korean mandarin polish portuguese russian spanish turkish"
)
_EMOTIONS = (
    "neutral neutrality neu happy happiness hap sad sadness angry anger ang surprise surprised fear fearful afraid "
    "disgust disgusted calm excited excitement exc frustrated frustration fru amused sleepy bored boredom contempt "
    "anxious joy joyful other 中立 快乐 生气 伤心 惊喜"
)
_VOCABULARIES = {
    Kind.GENDER: {"m", "f", "male", "female", "man", "woman", "男", "女", "other", "unknown"},
    Kind.LANGUAGE: set(_LANGUAGES.split()),
    Kind.EMOTION: set(_EMOTIONS.split()),
}
_DECIMAL = re.compile(r"-?\d*[.,]?\d+(e-?\d+)?|\d+(:\d\d){1,2}([.,]\d+)?", re.IGNORECASE)
_PATH = re.compile(r"\w+://\S+|\S+\.(npy|npz|pt|pth|pkl|ark(:\d+)?|lab|txt|json|mid|png|jpg|textgrid)", re.IGNORECASE)
_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")  # Thai, Lao and CJK
_PUNCTUATED = re.compile('[,;:?!"\u2026\u3001\u3002\uff01\uff0c\uff1f\u0964\u061f]|(?<!\\b[A-Z])(?<![JS]r)\\.$')
_MOST_COMPARED = 40  # rows


def kind_of(cells: Sequence[str]) -> Kind:
    values = [cell for cell in cells if cell]

    def most(holds: Callable[[str], object]) -> bool:
        return sum(bool(holds(value)) for value in values) >= 0.9 * len(values)

    if not values:
        return Kind.EMPTY
    if most(str.isdecimal):
        return Kind.INTEGER
    if most(_DECIMAL.fullmatch):
        return Kind.DECIMAL
    if most(lambda value: all(map(_DECIMAL.fullmatch, re.split(r",? +", value.strip("[]"))))):
        return Kind.NUMBERS
    if most(lambda value: is_audio_name(value) or _PATH.fullmatch(value)):
        return Kind.PATH
    if all(map(split_named, values)) and {"train", "test"} & set(map(split_named, values)):
        return Kind.SPLIT
    spellings = {re.sub(r"^(\w\w)[-_]\w{2,4}$", r"\1", value.lower().strip("[]<|>")) for value in values}  # as en-US
    for kind, known in _VOCABULARIES.items():
        if spellings <= known:
            return kind
    is_repeated = repeats(values)
    labels = [value for value in values if _is_label(value, is_repeated)]
    has_one_stray = len(labels) > 2 and len(labels) == len(values) - 1 and repeats(labels)  # as from one bad row
    if has_one_stray or len(labels) >= 0.9 * len(values):
        return Kind.PATH if not is_repeated and most(lambda value: "/" in value) else Kind.LABEL
    return Kind.SYMBOLS if _are_symbols(values) else Kind.SENTENCE


def repeats(values: Sequence[str]) -> bool:
    """Whether a third of the values or more have come before."""
    return 3 * len({unicodedata.normalize("NFC", value) for value in values}) <= 2 * len(values)


def _is_label(value: str, is_repeated: bool) -> bool:
    words = value.split()
    most_characters = 12 if is_repeated else 4  # of a script without spaces
    if _PUNCTUATED.search(value) or len(_WITHOUT_SPACES.findall(value)) > most_characters:
        return False
    if len(words) == 1:
        return len(value) <= 24 or value.isascii()  # which may be a hash
    is_short = len(words) <= 3 and len(value) <= 32
    return is_short and (is_repeated or all(word[0].isupper() or word.isdecimal() for word in words))


def _are_symbols(values: Sequence[str]) -> bool:
    tokens = [token for value in values for token in value.split()]
    if len(tokens) < 3 * len(values) or 4 * sum(bool(_WITHOUT_SPACES.search(x)) for x in tokens) > len(tokens):
        return False
    with_digits = sum(any(character.isdigit() for character in token) for token in tokens)
    return sum(map(len, tokens)) <= 2.4 * len(tokens) or with_digits >= 0.6 * len(tokens)


def is_identifier(value: str) -> bool:
    """Whether it is a name such as p225 or spk_a, which nobody says aloud."""
    return bool(re.fullmatch(r"(?=.*[A-Za-z])(?=.*(\d|_))[\w.#-]+", value, re.ASCII))


def are_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two columns hold the same sentences, perhaps spelt out otherwise."""
    pairs = [(a[:200].lower(), b[:200].lower()) for a, b in zip(first, second, strict=True) if a and b]
    ratios = [SequenceMatcher(None, a, b).ratio() for a, b in pairs[:_MOST_COMPARED]]
    return bool(ratios) and 2 * sum(ratio > 0.5 for ratio in ratios) >= len(ratios)


def is_plain(values: Sequence[str]) -> bool:
    """Whether sentences have lost their letter case, as for training a recogniser."""
    return all(value.islower() for value in values if value) or all(value.isupper() for value in values if value)
