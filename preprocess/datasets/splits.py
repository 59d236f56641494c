"""Choosing the split that a dataset holds."""

from collections.abc import Collection, Iterable, Iterator

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import SPLITS, Item
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.errors import SettingsError
from preprocess.util.hashing import hash_number


def splits_named(split: str | None) -> tuple[str, ...]:
    if split in ("all", None):
        return SPLITS
    if split not in SPLITS:
        raise SettingsError(f"split={split!r} must be one of {', '.join(SPLITS)}, or 'all'.")
    return (split,)


def empty_split(where: object, split: str | None, present: Iterable[str]) -> str:
    """The start of an error's message. ``present`` are the clips' splits."""
    others = " and ".join(sorted(set(present), key=SPLITS.index))
    return f"{where} has no clip in the split {split}, only in {others}. Ask for another split, or for 'all'."


def drawn_anew(settings: CorpusSettings, needed: Collection[str]) -> Iterator[Item]:
    """The corpus with the usual splits. One of the ``needed`` that the draw leaves empty gets a training recording."""
    corpus = Corpus(settings, SplitSettings(keep_own=False))
    drawn = {(item.recording, item.split) for item in corpus if not item.problem}
    spare = sorted((name for name, split in drawn if split == "train"), key=hash_number)
    missing = set(needed) - {split for _, split in drawn}
    moved = {}
    for split, end in ("valid", 0), ("test", -1):
        if split in missing and len(spare) > 1:
            moved[spare.pop(end)] = split
    for item in corpus:
        item.split = moved.get(item.recording, item.split)
        yield item
