"""Saying that a split is empty, and which setting stands in its way."""

from collections.abc import Mapping

from preprocess.corpus.item import SPLITS
from preprocess.corpus.settings import SplitSettings
from preprocess.store.format.description import Info


def empty_splits(counts: Mapping[str, int], info: Info, *, for_trainer: bool) -> list[str]:
    """A sentence if a split is empty that a trainer reads, that holds the training clips, or that was asked for."""
    split = SplitSettings(**info["recipe"]["split"])
    shares = {"train": split.train, "valid": split.valid, "test": split.test}
    if for_trainer:
        expected = set(SPLITS)
    elif split != SplitSettings():
        expected = {name for name in SPLITS if shares[name] > 0}
    else:
        expected = {"train", "valid"} if info["uncut"] else {"train"}
    empty = [name for name in SPLITS if name in expected and name not in counts]
    if not empty or not counts:
        return []
    if info["splits"] == "corpus":
        remedy = "The corpus has splits of its own; to split it anew, set split.keep_own=false."
    elif info["splits"] == "inherited":
        remedy = "The splits were drawn by the run that made the corpus; to draw them anew, set split.keep_own=false."
    elif unset := [name for name in empty if shares[name] <= 0]:
        remedy = f"Set split.valid and split.test so that {' and '.join(unset)} get a share."
    elif split.by == "speaker":
        remedy = "A speaker's clips all go to one split. Try another split.seed, or set split.by=clip."
    elif split.by == "segment" and empty == ["valid"]:
        remedy = f"An export for a trainer does without. Otherwise set split.valid above {split.valid:g}."
    else:
        remedy = "Add recordings, or try a larger share or another split.seed."
    return [f"No clip is in {' or '.join(empty)}, which a trainer may need. {remedy}"]
