"""What a recogniser gives for a clip. Reading it loads no model."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from preprocess.util.unspaced import UNSPACED

_WORD = regex.compile(
    rf"""
    [^\p{{L}}\p{{N}}]*                                         # the space and the marks that open it
    (?: (?={UNSPACED})\X | (?:(?!{UNSPACED}|--|\u2014)\S)+ )
    (?: [^\p{{L}}\p{{N}}\s\p{{Ps}}\p{{Pi}}]                    # the marks that follow it
      | \s+[^\p{{L}}\p{{N}}\s\p{{Ps}}\p{{Pi}}]+(?=\s|$)        # also after a space, as in French
    )*
    (?: [^\p{{L}}\p{{N}}]+$ )?
    """,
    regex.VERBOSE,
)


class HeardWord(NamedTuple):
    text: str  # as ``written_words`` gives it
    start: float  # seconds
    end: float
    log_probability: float  # the sum over its tokens, among which the last word counts the end of the text
    tokens: int


@dataclass
class Heard:
    language: str
    no_speech: float  # the model's probability of that
    tokens: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # the log probability of each token, and of the end
    text: str = ""
    words: list[HeardWord] = field(default_factory=list)
    is_loop: bool = False
    is_unfinished: bool = False  # the text is longer than the model can write at once

    @property
    def confidence(self) -> float:
        """The geometric mean of the tokens' probabilities."""
        return 0.0 if self.is_loop else math.exp(sum(self.scores) / max(len(self.scores), 1))


def written_words(text: str) -> list[str]:
    """Each with the space before it and its punctuation, so that together they are the text.

    In a script that has no spaces, each character stands for a word.
    """
    return list(_WORD.findall(text))
