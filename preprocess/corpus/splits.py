"""Train, valid and test: read from a corpus's names, or made from a hash."""

import re

from preprocess.corpus.item import Item
from preprocess.corpus.settings import SplitSettings
from preprocess.hashing import hash_number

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
    found = [split for word in re.split(r"[^a-z]+", name.lower()) if (split := split_named(word))]
    return found[-1] if found else ""


def draw_split(item: Item, settings: SplitSettings) -> str:
    name = item.recording
    if settings.by == "speaker":
        name = item.speaker
    elif settings.by == "segment" and (item.offset or (item.duration is not None and not item.rounded)):
        name = item.id
    draw = hash_number(name, settings.seed) / 2**64
    # The two ends of the range, so that changing one share moves no clip out of the other split.
    return "valid" if draw < settings.valid else "test" if draw > 1 - settings.test else "train"
