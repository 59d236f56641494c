"""The one record that travels with a clip: from the plan to a worker, to the device, and back to the journal."""

from dataclasses import dataclass, field
from typing import Any

from preprocess._version import __version__
from preprocess.corpus.item import Item
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import ClipError
from preprocess.store.journal.journal import REVISION, Entry, Stored
from preprocess.store.ownership.rule import Standing
from preprocess.util.hashing import hash_bytes, hash_value

DECODE, WRITE = "decode", "write"  # the engine's own steps, in rejects and timings
_UNDECODED = "truncated", "unreadable"
_AS_REPAIR_IS_SET = "opposite_phase", "too_loud"
_REPAIRED = "+"  # in an origin, before the hash of a repair


@dataclass(slots=True)
class Job:
    item: Item  # the clip as it is listed
    entry: Entry  # what the journal is to say of it, which is nothing of the outputs that are ``missing``
    missing: set[str] = field(default_factory=set)

    # From the plan.
    source_bytes: int = 0
    stamp: str | None = None  # of the source's file if that is remote, so that no worker asks its server again
    causes: dict[str, str] = field(default_factory=dict)  # for each stale output, why, or the key that it was made with
    overwrites: bool = False  # the journal still lists something that this job will replace
    retried: bool = False
    is_recheck: bool = False  # it makes nothing, and only decodes the clip to find out whether what is made still holds
    stages: tuple[str, ...] = ()  # those that will run, for timings
    former: dict[str, Stored] | None = None  # made from other audio; kept if the new audio cannot be decoded
    replaces: dict[int, Standing] | None = None  # the files that are where its outputs go, by their stamps

    # From the work. Device steps are known by their number in the pipeline.
    weight: float = 0.0  # its part of the run's work, for progress
    seconds_streamed: float = 0.0  # of the recording, by a stage that is still reading it
    crashes: int = 0
    for_device: dict[int, Any] = field(default_factory=dict)  # each step's input, and then its results or ClipError
    seconds: dict[str, float] = field(default_factory=dict)  # that a worker spent in each stage
    slow_starts: tuple[str, ...] = ()  # the stages whose first call in that worker was slow, as when they compile

    @property
    def facts(self) -> dict[str, Any]:
        assert self.entry.facts is not None, "the clip is not decoded"
        return self.entry.facts

    def origin(self, fields: tuple[str, ...] = ()) -> str:
        return origin_of(self.item, self.entry, fields)

    def reject(self, pipeline: Pipeline, stage: str, error: ClipError) -> None:
        set_reject(self.item, self.entry, pipeline, stage, error)


def span_of(item: Item) -> str:
    """All that decides a clip's samples, but for its source's content."""
    span = f"{item.offset} {item.duration} {item.rounded} {item.channel}"
    return f"{span} {item.variant.key}" if item.variant else span


def origin_of(item: Item, entry: Entry, fields: tuple[str, ...] = ()) -> str:
    """The hash of the clip's audio and of these listed fields, and then of any repair that the entry's facts give."""
    origin = hash_bytes(f"{entry.content} {span_of(item)}".encode())
    if fields:
        origin = hash_value([origin, [item.get(name) for name in fields]])
    repair = entry.facts and entry.facts.get("repair")
    return f"{origin}{_REPAIRED}{hash_value(repair)}" if repair else origin


def before_repair(origin: str) -> str:
    """The part that is known without decoding."""
    return origin.partition(_REPAIRED)[0]


def set_reject(item: Item, entry: Entry, pipeline: Pipeline, stage: str, error: ClipError) -> None:
    message = error.message.encode("utf-8", "backslashreplace").decode()
    key = reject_key(item, entry, pipeline)
    entry.reject = {"stage": stage, "reason": str(error.reason), "message": message, "key": key}
    if error.reason in _UNDECODED:
        entry.reject["release"] = __version__
    if error.reason in _AS_REPAIR_IS_SET and pipeline.repairs:
        entry.reject["repairs"] = True
    if isinstance(error, LengthError) and error.seconds is not None:
        entry.reject["seconds"] = error.seconds


def may_decode_now(reject: dict[str, Any], pipeline: Pipeline) -> bool:
    """Whether it was another release that could not decode the file, or a run with another value of ``repair``."""
    if reject["reason"] in _AS_REPAIR_IS_SET:
        return ("repairs" in reject) != pipeline.repairs
    return reject["reason"] in _UNDECODED and reject.get("release") != __version__


def reject_key(item: Item, entry: Entry, pipeline: Pipeline) -> str:
    """A reject stands for as long as everything that could have caused it does."""
    return hash_value([REVISION, pipeline.key, item.source, origin_of(item, entry, pipeline.listed_fields)])


class LengthError(ClipError):
    """A clip outside the limits. ``stage`` names who set them, and ``seconds`` is its length where that is known."""

    stage = "corpus"
    seconds: float | None = None
