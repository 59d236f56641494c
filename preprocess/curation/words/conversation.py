"""A whole recording's speakers, turns and words, as they are stored. All times are in steps."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import orjson

from preprocess.curation.words.word import Word
from preprocess.dsp.types import Array

CONVERSATION = "conversation"


class Speaker(NamedTuple):
    name: str
    channel: int | None  # their own, if they have one


@dataclass
class Conversation:
    speakers: dict[int, Speaker]  # by number
    turns: list[list[int]]  # start, stop and speaker; also the short ones, and those that overlap
    words: list[Word] | None  # in order; None if the recipe has no text for the recording

    def name_of(self, word: Word) -> str:
        """Subtitles may say who speaks where the voices do not. It is "" if neither does."""
        if word.name or word.speaker not in self.speakers:
            return word.name
        return self.speakers[word.speaker].name

    def to_array(self) -> Array:
        return np.array(orjson.dumps(self, default=tuple, option=orjson.OPT_NON_STR_KEYS).decode())

    @classmethod
    def from_array(cls, array: Array) -> Self:
        stored = orjson.loads(array.item())
        speakers = {int(number): Speaker(*speaker) for number, speaker in stored["speakers"].items()}
        return cls(speakers, stored["turns"], stored["words"] and [Word(**word) for word in stored["words"]])
