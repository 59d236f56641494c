"""Saying that a split is empty, and which setting stands in its way."""

from collections.abc import Mapping
from typing import Any

from preprocess.corpus.item import SPLITS
from preprocess.corpus.settings import SplitSettings
from preprocess.wording import counted


def empty_splits(
    counts: Mapping[str, int], info: Mapping[str, Any], *, for_trainer: bool, has_segments: bool
) -> list[str]:
    """A sentence if a split is empty that a trainer reads, that holds the training clips, or that was asked for."""
    split = SplitSettings(**info["recipe"]["split"])
    shares = {"train": 1 - split.valid - split.test, "valid": split.valid, "test": split.test}
    expected = set(SPLITS) if for_trainer else set()
    if not for_trainer and not (split.by == "segment" and not has_segments):  # then a later run has the segments
        was_asked = split != SplitSettings() or bool(info["uncut"])
        expected = {name for name in SPLITS if shares[name] > 0 and (was_asked or name == "train")}
    empty = [name for name in SPLITS if name in expected and name not in counts]
    if not empty or not counts:
        return []
    if info["splits"] == "corpus":
        remedy = "The corpus has splits of its own; to split it anew, set split.keep_own=false."
    elif info["splits"] == "inherited":
        remedy = "The splits were drawn by the run that made the corpus. Set split.by=segment or split.keep_own=false."
    elif unset := [name for name in empty if shares[name] <= 0]:
        remedy = f"Set split.valid and split.test so that {' and '.join(unset)} get a share."
    elif split.by == "speaker":
        remedy = "A speaker's clips all go to one split. Try another split.seed, or set split.by=clip."
    elif split.by == "clip" and has_segments:
        remedy = "A recording's segments all go to one split; to divide them, set split.by=segment."
    else:
        remedy = f"Of {counted(sum(counts.values()), 'clip')}, none was drawn for it. Try another split.seed or share."
    return [f"No clip is in {' or '.join(empty)}, which a trainer may need. {remedy}"]
