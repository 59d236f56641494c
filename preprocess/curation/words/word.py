"""Words with their times in a recording. All times are in steps."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import orjson

from preprocess.curation.speech import steps
from preprocess.dsp.types import Array
from preprocess.text.letters import length_in_letters

NOBODY = -1  # as a speaker
_LONGEST_WORD, _LONGEST_LETTER = 1.3, 0.08  # seconds that a word may last, and more for each letter
_LETTERS_IN_DIGIT = 5


@dataclass
class Word:
    text: str  # with the space before it and its punctuation
    start: int
    stop: int
    speaker: int = 0
    language: str = ""
    log_probability: float = 0.0  # the sum over its tokens
    tokens: int = 0
    hides_speech: bool = False  # it lasts too long for its letters, so something else is said there
    is_given: bool = False  # it is from the corpus's text
    is_cue: bool = False  # it is a whole subtitle, whose words have no times
    name: str = ""  # that subtitles give its speaker

    @property
    def middle(self) -> float:
        return (self.start + self.stop) / 2

    def followed_by(self, rest: "Word") -> "Word":
        return replace(
            self,
            text=self.text + rest.text,
            stop=max(self.stop, rest.stop),
            log_probability=self.log_probability + rest.log_probability,
            tokens=self.tokens + rest.tokens,
            hides_speech=self.hides_speech or rest.hides_speech,
        )


def text_of(words: Iterable[Word]) -> str:
    return "".join(word.text for word in words).strip()


def confidence_of(words: Sequence[Word]) -> float | None:
    """The geometric mean of the tokens' probabilities."""
    tokens = sum(word.tokens for word in words)
    return round(math.exp(sum(word.log_probability for word in words) / tokens), 3) if tokens else None


def lasts_too_long(text: str, length: int) -> bool:
    letters = length_in_letters("".join(filter(str.isalpha, text))) + _LETTERS_IN_DIGIT * sum(map(str.isdigit, text))
    return length > steps(_LONGEST_WORD + _LONGEST_LETTER * letters)


def to_array(words: Iterable[Word]) -> Array:
    """As JSON, for an output of text."""
    return np.array(orjson.dumps([vars(word) for word in words]).decode())


def from_array(array: Array) -> list[Word]:
    return [Word(**word) for word in orjson.loads(array.item())]
