"""Train, valid and test: read from a corpus's names, or made from a hash."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from preprocess.corpus.item import Item
from preprocess.corpus.settings import SplitSettings
from preprocess.util.hashing import hash_number

FEWEST = {"clip": 3, "speaker": 2}  # recordings or speakers, of which one can be held out
HELD_OUT_BY_TIME = "There are too few recordings to hold one out, so the last segments of each are held out."
_SPELLINGS = {
    **dict.fromkeys(["train", "training", "development"], "train"),  # Clotho trains on "development"
    **dict.fromkeys(["valid", "val", "validation", "dev"], "valid"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation"], "test"),
}


def split_named(word: str) -> str:
    """The split that ``word`` spells, or ""."""
    return _SPELLINGS.get(word.strip().lower(), "")


def split_in(name: str) -> str:
    """The split that a file or folder name mentions, or "". In "train_clean_100_val" the last word counts."""
    words = re.split(r"[^a-z]+", name.lower())
    return next(filter(None, map(split_named, reversed(words))), "")


def drawn_by(item: Item, settings: SplitSettings) -> str:
    """The name whose hash gives the clip its split."""
    if settings.by == "speaker":
        return item.speaker
    is_segment = item.offset or (item.duration is not None and not item.rounded)
    return item.id if settings.by == "segment" and is_segment else item.recording


def position_of(name: str, settings: SplitSettings) -> float:
    """From 0 to 1."""
    return hash_number(name, settings.seed) / 2**64


def draw_split(item: Item, settings: SplitSettings) -> str:
    draw = position_of(drawn_by(item, settings), settings)
    # The two ends of the range, so that changing one share moves no clip out of the other split.
    if draw < settings.valid:
        return "valid"
    return "test" if draw > 1 - settings.test else "train"


class Blocks(NamedTuple):
    """Where valid and test begin in a recording, in seconds. They come last, with valid between train and test."""

    valid: float
    test: float

    @classmethod
    def of(cls, starts: Iterable[float], settings: SplitSettings) -> Self:
        """``starts`` are those of the recording's segments."""
        times = sorted(set(starts))
        if len(times) < FEWEST["clip"]:
            return cls(math.inf, math.inf)
        valid = max(round(settings.valid * len(times)), 1) if settings.valid else 0
        test = round(settings.test * len(times))
        first_valid = max(len(times) - test - valid, 1)
        times.append(math.inf)
        return cls(times[first_valid], times[min(first_valid + valid, len(times) - 1)])

    def split_at(self, start: float) -> str:
        if start >= self.test:
            return "test"
        return "valid" if start >= self.valid else "train"
