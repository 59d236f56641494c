"""Common Voice's subsets, of which only the best are read, whatever kind of file holds them."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from preprocess.corpus.item import Item
from preprocess.corpus.splits import split_in

# "validated" holds the official splits again, and more clips by their speakers and of their sentences. Listeners have
# voted down the clips of "invalidated", and have not yet decided on those of "other".
BESIDE_THE_SPLITS = ("validated", "other", "invalidated")
_OFFICIAL = "official"
_BEST_FIRST = (_OFFICIAL, *BESIDE_THE_SPLITS)


def lesser_subsets(names: list[str], first_clip: Callable[[str], Item | None], *, is_known: bool) -> list[str]:
    """Those to leave out, of the files with these ``names`` within a corpus. ``is_known`` says it is Common Voice."""
    subsets = {name: subset for name in names if (subset := _subset(name))}
    lesser = [name for name, subset in subsets.items() if subset != _OFFICIAL]
    if not lesser or not (is_known or _is_common_voice(set(subsets.values()), first_clip(lesser[0]))):
        return []
    with_splits = set()
    for name, subset in subsets.items():
        if subset == _OFFICIAL and _language(name) not in with_splits and first_clip(name):
            with_splits.add(_language(name))
    best = _OFFICIAL if with_splits else min((subsets[name] for name in lesser), key=_BEST_FIRST.index)

    def is_left_out(name: str) -> bool:
        return _language(name) in with_splits if subsets[name] == "validated" else subsets[name] != best

    return list(filter(is_left_out, lesser))


def _words(name: str) -> list[str]:
    """Those of a path, less its extension and what the hub adds to the names of shards."""
    words = re.split(r"[\W_]+", os.path.splitext(name)[0].lower())
    return [word for word in words if word.isalpha() and word not in ("of", "partial")]


def _subset(name: str) -> str:
    """That of the file's name, or else of its nearest folder. LibriSpeech's "train.other.500" is a split."""
    for part in reversed(Path(name).parts):
        if split_in(part):
            return _OFFICIAL
        if subset := next((word for word in _words(part) if word in BESIDE_THE_SPLITS), None):
            return subset
    return ""


def _language(name: str) -> frozenset[str]:
    """What the files of one language share, such as "en" in en/train/0.parquet and in en_validated_3.tar."""
    return frozenset(word for word in _words(name) if not _subset(word))


def _is_common_voice(subsets: set[str], clip: Item | None) -> bool:
    """Any corpus may call a part of itself "other"."""
    if "invalidated" in subsets or {"validated", "other"} <= subsets:
        return True
    return clip is not None and ("up_votes" in clip.fields or "common_voice_" in f"{clip.id} {clip.recording}")
