"""Keeping what a model is trained on out of what it is judged on."""

from array import array
from collections import Counter
from pathlib import Path

from preprocess.corpus.item import SPLITS, Item
from preprocess.engine.plan.clips import Clips
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store.compact import HashSet
from preprocess.store.format.info import MANIFEST
from preprocess.store.journal.journal import Entry, Journal
from preprocess.store.journal.memory import rows_in
from preprocess.util.hashing import hash_number
from preprocess.util.wording import counted


class Copies:
    """Equal samples that only decoding shows, as in a container or a large corpus.

    The held-out clip joins its copy, and never the reverse, since fitted files and variants were made of that.
    """

    def __init__(self, clips: Clips, journal: Journal) -> None:
        sounds = {"train": array("Q"), "valid": array("Q")}
        walked = () if clips.corpus.splits == "inherited" else clips.walk(clips.corpus)
        for pipeline, item in walked:
            if item.split in sounds and not (pipeline.cuts or item.problem or item.variant):
                entry = journal.get(pipeline.entry_prefix + item.id)
                if entry and entry.facts and not entry.reject:
                    sounds[item.split].append(_sound_of(entry))
        self._sounds = {split: HashSet(hashes) for split, hashes in sounds.items()}
        self._moved: dict[str, str] = {}

    def split_of(self, item: Item, entry: Entry) -> str:
        """Ask for an original before its variants."""
        if item.variant:
            return self._moved.get(item.variant.of, item.split)
        for split in SPLITS[: SPLITS.index(item.split)]:
            if item.drawn and _sound_of(entry) in self._sounds[split]:
                return self._moved.setdefault(item.id, split)
        return item.split


def _sound_of(entry: Entry) -> int:
    assert entry.facts is not None
    measures = entry.facts.measures
    return hash_number(f"{measures['samples_hash']} {entry.facts.duration}" if measures else entry.facts.origin)


class Moves:
    """The clips whose split changes. Make it while the last manifest is still in place."""

    def __init__(self, root: Path) -> None:
        before = {split: array("Q") for split in SPLITS}
        for row in rows_in(root / MANIFEST):
            if row.get("split") in SPLITS:
                before[row["split"]].append(hash_number(row["id"]))
        self._before = {split: HashSet(ids) for split, ids in before.items()}
        self._counts, self._first = Counter[str](), ""

    def note(self, clip_id: str, split: str) -> None:
        number = hash_number(clip_id)
        for earlier, ids in self._before.items():
            if earlier != split and number in ids:
                self._counts[f"from {earlier} to {split}"] += 1
                self._first = self._first or clip_id

    def was_listed(self, clip_id: str) -> bool:
        return any(hash_number(clip_id) in ids for ids in self._before.values())

    def told(self, verb: str) -> str:
        """Or "" if none moves."""
        moves = ", ".join(f"{count:,} {move}" for move, count in self._counts.most_common())
        return moves and f"{counted(self._counts.total(), 'clip')} {verb} split, such as {self._first}: {moves}."

    def warnings(self) -> list[str]:
        told = self.told("changed")
        return [f"{told} Do not judge a model that was trained before this run on the new splits."] if told else []


def coming_moves(clips: Clips, pipeline: Pipeline, root: Path) -> str:
    """What a run would say of them, or "". The journal is read only if some clip is not where it was drawn."""
    drawn, keeps_train = Moves(root), False
    for item in (x for x in clips.of(pipeline, clips.corpus) if not x.problem):
        drawn.note(item.id, item.split)
        keeps_train = keeps_train or (item.split == "train" and drawn.was_listed(item.id))
    if not drawn.told("would change"):
        return ""
    moves, needs_held_out = Moves(root), clips.split.train > 0 and not keeps_train
    with Journal(root) as journal:
        copies = Copies(clips, journal)
        for item in (x for x in clips.of(pipeline, clips.corpus) if not x.problem):
            if (entry := journal.get(pipeline.entry_prefix + item.id)) and entry.facts:
                moves.note(item.id, "train" if needs_held_out and item.drawn else copies.split_of(item, entry))
    return moves.told("would change")
