"""Comparing one clip's journal entry with what the recipe asks for now."""

from typing import Any

from preprocess.corpus.item import Item
from preprocess.engine.job import DECODE, WRITE, Job, before_repair, may_decode_now, origin_of, reject_key, set_reject
from preprocess.engine.plan.renew import renew_keys
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import ClipError
from preprocess.io.errors import io_error
from preprocess.io.location import Location, location_of
from preprocess.io.remote import stamp_of_container
from preprocess.store.files import Store
from preprocess.store.format.names import file_stem
from preprocess.store.format.rows import PASSING
from preprocess.store.journal.journal import REVISION, Entry

NEW, AUDIO_CHANGED, RETRIED, DAMAGED = "not made yet", "the audio or its span changed", "retried", "missing or damaged"
REPAIRED = "the repair of the channels, offset or level changed"
_WHATEVER_THE_SAMPLES = PASSING | {"too_short", "too_long"}  # rejects that no repair would lift


class Assessor:
    """With ``retry``, a clip that was rejected for a fault that may pass gets a job again."""

    def __init__(self, pipeline: Pipeline, store: Store, *, retry: bool) -> None:
        self._pipeline, self._store, self._retry = pipeline, store, retry
        self._last_hashed = "", ""

    def assess(self, item: Item, recorded: Entry | None) -> tuple[Entry, Job | None, bool]:
        """The clip's entry, its job unless it is finished or rejected, and whether the entry should be recorded."""
        pipeline = self._pipeline
        stem = file_stem(item.id, clashes=item.clashes, flat=pipeline.layout.flat)
        entry = recorded or Entry(pipeline.entry_prefix + item.id, stem)
        old_reject, entry.source = entry.reject, item.source
        try:
            location = location_of(item.source)
            seen, size = location.signature()
            stamp = stamp_of_container(location)
            renewed = seen != entry.seen and self._renew(location, entry, seen)
        except (OSError, ClipError) as error:
            if isinstance(error, ClipError):  # its container is damaged, so nothing is known of its content
                entry.seen = entry.content = ""
            fault = error if isinstance(error, ClipError) else io_error(item.source, error)
            set_reject(item, entry, pipeline, DECODE, fault)
            return entry, None, entry.reject != old_reject

        renewed |= renew_keys(item, entry, pipeline)
        old_reject, retried = entry.reject, False
        if old_reject and old_reject["key"] == reject_key(item, entry, pipeline):
            # Without the source's content, nothing shows that it is still the one that was rejected.
            may_pass = old_reject["reason"] in PASSING or not entry.content or may_decode_now(old_reject, pipeline)
            retried = self._retry and may_pass
            if not retried and self._repair_may_lift(old_reject, entry.facts):
                return entry, Job(item, entry, source_bytes=size, stamp=stamp, is_recheck=True), False
            if not retried:
                return entry, None, renewed
        entry.reject = None
        facts_hold = self._facts_hold(entry.facts, before_repair(origin_of(item, entry)))
        if (entry.revision < REVISION and entry.outputs) or (not facts_hold and self._repair_decides(item, entry)):
            return entry, Job(item, entry, source_bytes=size, stamp=stamp, retried=retried, is_recheck=True), False
        if entry.revision < REVISION or not facts_hold:
            entry.facts, entry.revision = None, REVISION

        causes: dict[str, str] = {}
        if entry.stem == stem:
            renewed |= self._compare(item, entry, causes)
        else:
            causes = dict.fromkeys(pipeline.products, "its file name changed")
        if not (entry.facts and self._is_within_limits(entry.facts)):
            entry.facts = None
        elif not causes and entry.stem == stem:
            return entry, None, renewed or old_reject is not None
        job = Job(item, entry, source_bytes=size, stamp=stamp, causes=causes, retried=retried)
        self._give_up_stale(job, stem)
        return entry, job, False

    def _renew(self, location: Location, entry: Entry, seen: str) -> bool:
        """The file was touched, moved or changed. If it may be what the outputs were made from, its content decides."""
        may_be_restored = entry.reject and entry.outputs
        same_size = entry.content and entry.seen.partition(":")[0] == seen.partition(":")[0]
        if may_be_restored or same_size:
            if self._last_hashed[0] != seen:
                self._last_hashed = seen, location.content_hash()
            entry.seen, entry.content = seen, self._last_hashed[1]
            return True
        entry.seen = entry.content = ""  # a worker hashes it
        return False

    def _compare(self, item: Item, entry: Entry, causes: dict[str, str]) -> bool:
        """Fill in ``causes`` for the stale outputs. Returns whether a file's handle was renewed."""
        renewed, audio = False, origin_of(item, entry)
        for name, product in self._pipeline.products.items():
            stored, fields = entry.outputs.get(name), product.listed_fields
            if stored is None:
                causes[name] = NEW
            elif stored.key != product.key:
                causes[name] = stored.key
            elif stored.origin != (origin := origin_of(item, entry, fields) if fields else audio):
                causes[name] = f"the audio or {' or '.join(fields)} changed" if fields else AUDIO_CHANGED
                if before_repair(stored.origin) == before_repair(origin):
                    causes[name] = REPAIRED
            elif placement := self._pipeline.placements.get(name):
                handle = self._store.check(placement.file(entry.stem), stored.size, stored.checksum, stored.handle)
                if handle is None:
                    causes[name] = DAMAGED
                elif handle != stored.handle:
                    entry.outputs[name], renewed = stored._replace(handle=handle), True
        return renewed

    def _facts_hold(self, facts: dict[str, Any] | None, origin: str) -> bool:
        if facts is None or ("repair" in facts) != self._pipeline.repairs:
            return False
        return bool(facts["origin"] == origin and facts["key"] == self._pipeline.facts_key)

    def _repair_decides(self, item: Item, entry: Entry) -> bool:
        """Whether any output holds or not by how the clip is now repaired, which only decoding shows."""
        for name, product in self._pipeline.products.items():
            if (stored := entry.outputs.get(name)) and stored.key == product.key:
                made_from = before_repair(stored.origin)
                may_differ = self._pipeline.repairs or made_from != stored.origin
                if may_differ and made_from == before_repair(origin_of(item, entry, product.listed_fields)):
                    return True
        return False

    def _repair_may_lift(self, reject: dict[str, Any], facts: dict[str, Any] | None) -> bool:
        """Whether a stage judged the clip's sound under another value of ``repair``."""
        judged_sound = reject["stage"] != DECODE and reject["reason"] not in _WHATEVER_THE_SAMPLES
        return judged_sound and facts is not None and ("repair" in facts) != self._pipeline.repairs

    def _is_within_limits(self, facts: dict[str, Any]) -> bool:
        """If the clip no longer is, a worker looks at it again, so that one place words every reject."""
        low, high = self._pipeline.limits
        seconds = facts["listed_duration"]
        within = low is high is None if seconds is None else (low or 0) <= seconds <= (high or seconds)
        return bool(within and facts["num_samples"] >= self._pipeline.shortest[0])

    def _give_up_stale(self, job: Job, stem: str) -> None:
        """Take all that must be redone out of the job's entry, and note it as missing."""
        entry, products = job.entry, self._pipeline.products
        stale = self._pipeline.with_coupled(set(job.causes))
        job.missing = stale & products.keys()
        job.causes |= dict.fromkeys(job.missing - job.causes.keys(), "goes with another output")
        if job.retried:
            job.causes = dict.fromkeys(job.missing, RETRIED)
        job.stages = DECODE, WRITE, *{products[name].step.name for name in job.missing}
        kept = {}
        if entry.stem == stem and entry.outputs:
            kept = {name: stored for name, stored in entry.outputs.items() if name not in stale}
            job.former = {
                name: stored
                for name, stored in entry.outputs.items()
                if name in job.missing
                and stored.key == products[name].key
                and stored.origin != job.origin(products[name].listed_fields)
            }
        job.overwrites, entry.outputs, entry.stem = len(kept) < len(entry.outputs), kept, stem


def is_current(item: Item, entry: Entry, pipeline: Pipeline) -> bool:
    """Whether a finished clip's outputs were made from what it lists now."""
    return all(
        entry.outputs[name].origin == origin_of(item, entry, product.listed_fields)
        for name, product in pipeline.products.items()
    )
