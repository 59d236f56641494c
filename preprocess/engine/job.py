"""The one record that travels with a clip: from the plan to a worker, to the device, and back to the journal."""

from dataclasses import dataclass, field
from typing import Any

from preprocess._version import __version__
from preprocess.audio.waveform import Trace
from preprocess.corpus.item import Item
from preprocess.engine.recipe.pipeline import Pipeline, Product
from preprocess.errors import ClipError
from preprocess.store.journal.journal import REVISION, Entry, Facts, Reject, Stored
from preprocess.store.ownership.rule import Standing
from preprocess.util.hashing import hash_bytes, hash_value

DECODE, WRITE = "decode", "write"  # the engine's own steps, in rejects and timings
_UNDECODED = "truncated", "unreadable"
_AS_REPAIR_IS_SET = "opposite_phase", "too_loud"
_REPAIRED = "+"  # in an origin, before the hash of a repair


@dataclass(slots=True)
class DeviceWork:
    """One clip's part in one batched step."""

    seconds: float
    prepared: Any  # until the batch has run
    trace: Trace | None = None  # of the audio that the step replaces
    results: Any = None  # until they are stored
    error: ClipError | None = None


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

    # From the work.
    weight: float = 0.0  # its part of the run's work, for progress
    seconds_streamed: float = 0.0  # of the recording, that a stage which is still reading it has dealt with
    crashes: int = 0
    for_device: dict[int, DeviceWork] = field(default_factory=dict)  # by the step's number in the pipeline
    seconds: dict[str, float] = field(default_factory=dict)  # that a worker spent in each stage
    slow_starts: tuple[str, ...] = ()  # the stages whose first call in that worker was slow, as when they compile

    @property
    def facts(self) -> Facts:
        assert self.entry.facts is not None, "the clip is not decoded"
        return self.entry.facts

    def origin(self, product: Product) -> str:
        return product_origin(self.item, self.entry, product)

    def reject(self, pipeline: Pipeline, stage: str, error: ClipError) -> None:
        set_reject(self.item, self.entry, pipeline, stage, error)


def span_of(item: Item) -> str:
    """All that decides a clip's samples, but for its source's content."""
    span = f"{item.offset} {item.duration} {item.rounded} {item.channel}"
    return f"{span} {item.variant.key}" if item.variant else span


def listed_origin(item: Item, entry: Entry, fields: tuple[str, ...] = (), written: tuple[str, ...] = ()) -> str:
    """The hash of the clip's audio and of these listed fields, which is known without decoding.

    It also covers any corrections of these fields that stages have ``written``.
    """
    origin = hash_bytes(f"{entry.content} {span_of(item)}".encode())
    if item.corrected and (overruled := item.corrected.of(written)):
        origin = hash_value([origin, overruled])
    return hash_value([origin, [item.get(name) for name in fields]]) if fields else origin


def origin_of(item: Item, entry: Entry, fields: tuple[str, ...] = (), written: tuple[str, ...] = ()) -> str:
    """The same, and then the hash of any repair that the entry's facts give."""
    origin = listed_origin(item, entry, fields, written)
    if entry.facts and entry.facts.repair:
        return f"{origin}{_REPAIRED}{hash_value(entry.facts.repair)}"
    return origin


def product_origin(item: Item, entry: Entry, product: Product) -> str:
    """A stage's audio is made before the clip has facts."""
    if product.step.changes_audio:
        return listed_origin(item, entry, product.listed_fields)
    return origin_of(item, entry, product.listed_fields, product.stage_fields)


def before_repair(origin: str) -> str:
    return origin.partition(_REPAIRED)[0]


def set_reject(item: Item, entry: Entry, pipeline: Pipeline, stage: str, error: ClipError) -> None:
    entry.reject = Reject(
        stage,
        str(error.reason),
        error.message.encode("utf-8", "backslashreplace").decode(),
        key=reject_key(item, entry, pipeline, pipeline.key),
        release=__version__ if error.reason in _UNDECODED else "",
        repairs=error.reason in _AS_REPAIR_IS_SET and pipeline.repairs,
        seconds=error.seconds if isinstance(error, LengthError) else None,
    )


def may_decode_now(reject: Reject, pipeline: Pipeline) -> bool:
    """Whether it was another release that could not decode the file, or a run with another value of ``repair``."""
    if reject.reason in _AS_REPAIR_IS_SET:
        return reject.repairs != pipeline.repairs
    return reject.reason in _UNDECODED and reject.release != __version__


def reject_key(item: Item, entry: Entry, pipeline: Pipeline, pipeline_key: str) -> str:
    """A reject stands for as long as everything that could have caused it does."""
    origin = origin_of(item, entry, pipeline.listed_fields, pipeline.stage_fields)
    return hash_value([REVISION, pipeline_key, item.source, origin])


class LengthError(ClipError):
    """A clip outside the limits. ``stage`` names who set them, and ``seconds`` is its length where that is known."""

    def __init__(self, reason: str, message: str, seconds: float | None = None, stage: str = "corpus") -> None:
        super().__init__(reason, message)
        self.seconds = seconds
        self.stage = stage
