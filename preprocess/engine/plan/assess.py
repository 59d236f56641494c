"""Comparing one clip's journal entry with what the recipe asks for now."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from preprocess._version import __version__
from preprocess.audio.source import io_error
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import ClipError
from preprocess.hashing import hash_bytes, hash_file, hash_value, signature
from preprocess.store.files import Store
from preprocess.store.journal import REVISION, Entry, journal_digest
from preprocess.store.names import file_stem
from preprocess.store.ownership.rule import Standing
from preprocess.store.rows import PASSING

DECODE, WRITE = "decode", "write"  # the engine's own steps, in rejects and timings
NEW, AUDIO_CHANGED, RETRIED, DAMAGED = "not made yet", "the audio or its span changed", "retried", "missing or damaged"
_AUDIO = "the audio or "  # how every cause starts that lies in a clip's origin


@dataclass(slots=True)
class Job:
    """One clip's outstanding work. ``entry`` vouches only for outputs that are not ``missing``."""

    item: Item
    entry: Entry
    missing: set[str]
    source_bytes: int = 0
    # For each stale feature, a cause, or the key that it was made with.
    causes: dict[str, str] = field(default_factory=dict)
    overwrites: bool = False  # the journal still vouches for something that this job will replace
    retried: bool = False
    stages: tuple[str, ...] = ()  # those that will run, for timings
    crashes: int = 0
    weight: float = 0.0  # its part of the run's work, for progress
    former: dict[str, list[Any]] | None = None  # made from other audio; kept if the new audio cannot be decoded
    replaces: dict[int, Standing] | None = None  # the files that are where its outputs go, by their stamps

    @property
    def is_recheck(self) -> bool:
        """It makes nothing, and only finds out whether what an earlier release made still holds."""
        return self.entry.revision < REVISION


def _span(item: Item) -> str:
    return f"{item.offset} {item.duration} {item.rounded} {item.channel}"


def origin_of(item: Item, entry: Entry, fields: tuple[str, ...] = ()) -> str:
    origin = hash_bytes(f"{entry.content} {_span(item)}".encode())
    return hash_value([origin, [item.get(name) for name in fields]]) if fields else origin


def set_reject(entry: Entry, item: Item, pipeline: Pipeline, stage: str, error: ClipError) -> None:
    message = error.message.encode("utf-8", "backslashreplace").decode()
    entry.reject = {
        "stage": stage,
        "reason": error.reason,
        "message": message,
        "key": _reject_key(item, entry, pipeline),
    }


def _reject_key(item: Item, entry: Entry, pipeline: Pipeline) -> str:
    return hash_value([REVISION, pipeline.key, item.source, origin_of(item, entry, pipeline.fields)])


class Tokens:
    """For the inventory: a clip's token covers all that ``Assessor.assess`` reads, but for the state of its files."""

    def __init__(self, corpus: Corpus, pipeline: Pipeline, root: Path) -> None:
        recipe = pipeline.key, pipeline.facts_key, pipeline.shortest, pipeline.layout.flat
        # With the corpus's places, no run waits on a disk that the corpus has left.
        self.basis = hash_value([__version__, REVISION, str(root), corpus.places, recipe, journal_digest(root)])
        self._fields = pipeline.fields

    def of(self, item: Item) -> str:
        fields = [item.get(name) for name in self._fields]
        return hash_value([self.basis, item.id, item.clashes, item.source, _span(item), fields])


class Assessor:
    def __init__(self, pipeline: Pipeline, store: Store, *, retry: bool) -> None:
        self._pipeline, self._store, self._retry = pipeline, store, retry
        self._features = [
            (name, x.key, x.fields, x.placement.path.split("{}")) for name, x in pipeline.features.items()
        ]
        self._last_hashed = "", ""

    def assess(self, item: Item, recorded: Entry | None) -> tuple[Entry, Job | None, bool]:
        """The clip's entry, its job unless it is finished or rejected, and whether the entry should be recorded."""
        stem = file_stem(item.id, clashes=item.clashes, flat=self._pipeline.layout.flat)
        entry = recorded or Entry(item.id, stem)
        before, entry.source = entry.reject, item.source
        try:
            seen, size = signature(item.source)
            renewed = seen != entry.seen and self._renew(item, entry, seen)
        except OSError as error:
            set_reject(entry, item, self._pipeline, DECODE, io_error(item.source, error))
            return entry, None, entry.reject != before
        passing = before is not None and before["reason"] in PASSING
        stands = before is not None and before["key"] == _reject_key(item, entry, self._pipeline)
        if stands and not (passing and self._retry):
            return entry, None, renewed
        entry.reject = None
        if entry.revision < REVISION and entry.outputs:
            return entry, Job(item, entry, set(), size, retried=stands), False
        if entry.revision < REVISION:
            entry.facts, entry.revision = None, REVISION
        origin = origin_of(item, entry)
        causes: dict[str, str] = {}
        renewed |= self._compare(item, entry, origin, causes) if entry.stem == stem else False
        if entry.stem != stem:
            causes = dict.fromkeys(self._pipeline.features, "its file name changed")
        if not self._facts_hold(entry.facts, origin):
            entry.facts = None
        elif not causes:
            return entry, None, renewed or before is not None
        missing = self._pipeline.with_coupled(set(causes))
        causes |= dict.fromkeys(missing - causes.keys(), "goes with another output")
        if stands:
            causes = dict.fromkeys(missing, RETRIED)
        kept = {name: x for name, x in entry.outputs.items() if name not in missing and entry.stem == stem}
        former = {name: entry.outputs[name] for name, cause in causes.items() if cause.startswith(_AUDIO)}
        overwrites, entry.outputs, entry.stem = len(kept) < len(entry.outputs), kept, stem
        stages = DECODE, WRITE, *{self._pipeline.features[name].step.name for name in missing}
        return entry, Job(item, entry, missing, size, causes, overwrites, stands, stages, former=former or None), False

    def _renew(self, item: Item, entry: Entry, seen: str) -> bool:
        """The file was touched, moved or changed. If it may be what the outputs were made from, its content decides."""
        may_be_restored = entry.reject and entry.outputs and os.path.isfile(item.source)
        if may_be_restored or (entry.content and entry.seen.partition(":")[0] == seen.partition(":")[0]):
            if self._last_hashed[0] != seen:
                self._last_hashed = seen, hash_file(item.source)
            entry.seen, entry.content = seen, self._last_hashed[1]
            return True
        entry.seen = entry.content = ""  # a worker hashes it
        return False

    def _compare(self, item: Item, entry: Entry, origin: str, causes: dict[str, str]) -> bool:
        """Fill in ``causes`` for the stale outputs. Returns whether a receipt was renewed."""
        renewed = False
        for name, key, fields, (prefix, suffix) in self._features:
            stored = entry.outputs.get(name)
            if stored is None:
                causes[name] = NEW
            elif stored[0] != key:
                causes[name] = stored[0]
            elif stored[1] != (origin_of(item, entry, fields) if fields else origin):
                causes[name] = f"the audio or {' or '.join(fields)} changed" if fields else AUDIO_CHANGED
            elif (receipt := self._store.check(prefix + entry.stem + suffix, stored[2], stored[3], stored[4])) is None:
                causes[name] = DAMAGED
            elif receipt != stored[4]:
                stored[4], renewed = receipt, True
        return renewed

    def _facts_hold(self, facts: dict[str, Any] | None, origin: str) -> bool:
        """If the clip no longer fits the limits, a worker looks at it again, so that one place words every reject."""
        if facts is None or facts["origin"] != origin or facts["key"] != self._pipeline.facts_key:
            return False
        low, high = self._pipeline.limits
        seconds = facts["listed_duration"]
        within = low is high is None if seconds is None else (low or 0) <= seconds <= (high or seconds)
        return bool(within and facts["num_samples"] >= self._pipeline.shortest[0])
