"""Comparing one clip's journal entry with what the recipe asks for now."""

import math
from functools import partial

from preprocess.corpus.item import Item
from preprocess.engine.job import (
    DECODE,
    WRITE,
    Job,
    before_repair,
    listed_origin,
    may_decode_now,
    product_origin,
    reject_key,
    set_reject,
)
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import ClipError
from preprocess.io.errors import io_error
from preprocess.io.location import Location, location_of
from preprocess.io.remote import stamp_of_container
from preprocess.store.files import Store
from preprocess.store.format.names import file_stem
from preprocess.store.format.rows import PASSING
from preprocess.store.journal.journal import REVISION, Entry, Facts, Reject
from preprocess.store.upgrade.entries import (
    as_segments_listed_it,
    needs_decoding,
    renew_keys,
    renew_origins,
    renew_reject,
)
from preprocess.store.upgrade.readings import may_be_read_otherwise

NEW, AUDIO_CHANGED, RETRIED, DAMAGED = "not made yet", "the audio or its span changed", "retried", "missing or damaged"
REPAIRED = "the repair of the channels, offset or level changed"
_WHATEVER_THE_SAMPLES = PASSING | {"too_short", "too_long"}  # rejects that no repair would lift


class Assessor:
    """With ``retry``, a clip that was rejected for a fault that may pass gets a job again."""

    def __init__(self, pipeline: Pipeline, store: Store, *, retry: bool) -> None:
        self._pipeline, self._store, self._retry = pipeline, store, retry
        self._computed = [name for name in pipeline.products if name not in pipeline.stored_audio]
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

        renewed |= self._upgrade(item, entry)
        old_reject = entry.reject
        job = Job(item, entry, source_bytes=size, stamp=stamp)
        if old_reject and old_reject.key == reject_key(item, entry, pipeline, pipeline.key):
            # Without the source's content, nothing shows that it is still the one that was rejected.
            may_pass = old_reject.reason in PASSING or not entry.content or may_decode_now(old_reject, pipeline)
            job.retried = self._retry and may_pass
            if not job.retried:
                job.is_recheck = self._repair_may_lift(old_reject, entry.facts)
                return (entry, job, False) if job.is_recheck else (entry, None, renewed)
        entry.reject = None

        if entry.stem == stem:
            renewed |= self._compare(item, entry, pipeline.stored_audio, job.causes)
        has_its_audio = not pipeline.stored_audio or (entry.stem == stem and not job.causes)
        facts_hold = has_its_audio and self._facts_hold(item, entry)
        is_in_doubt = not facts_hold and self._repair_decides(item, entry)
        if has_its_audio and (is_in_doubt or needs_decoding(entry)):
            job.is_recheck = True
            return entry, job, False
        if entry.revision < REVISION or not facts_hold:
            entry.facts, entry.revision = None, REVISION

        if entry.stem == stem:
            renewed |= self._compare(item, entry, self._computed, job.causes)
        else:
            job.causes = dict.fromkeys(pipeline.products, "its file name changed")
        if not (entry.facts and self._is_within_limits(entry.facts)):
            entry.facts = None
        elif not job.causes and entry.stem == stem:
            return entry, None, renewed or old_reject is not None
        self._give_up_stale(job, stem)
        return entry, job, False

    def _upgrade(self, item: Item, entry: Entry) -> bool:
        """Returns whether the entry changed."""
        pipeline = self._pipeline
        outdated = pipeline.spoken if pipeline.spoken and may_be_read_otherwise(item, entry) else ()
        former_keys = () if outdated else pipeline.former_keys
        changed = renew_keys(entry, pipeline.renewals, outdated)
        changed |= renew_reject(entry, former_keys, pipeline.key, partial(reject_key, item, entry, pipeline))
        if (
            entry.facts
            and (former := as_segments_listed_it(item))
            and entry.facts.origin == listed_origin(former, entry)
        ):
            read = {(), *(product.listed_fields for product in pipeline.products.values())}
            renew_origins(entry, {listed_origin(former, entry, x): listed_origin(item, entry, x) for x in read})
            return True
        return changed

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

    def _compare(self, item: Item, entry: Entry, names: list[str], causes: dict[str, str]) -> bool:
        """Fill in ``causes`` for those of these outputs that are stale. Returns whether a file's handle was renewed."""
        renewed = False
        for name in names:
            product = self._pipeline.products[name]
            stored, fields = entry.outputs.get(name), product.listed_fields
            if stored is None:
                causes[name] = NEW
            elif stored.key != product.key:
                causes[name] = stored.key
            elif stored.origin != (origin := product_origin(item, entry, product)):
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

    def _facts_hold(self, item: Item, entry: Entry) -> bool:
        facts, pipeline = entry.facts, self._pipeline
        if facts is None or self._repair_was_switched(facts):
            return False
        return facts.key == pipeline.facts_key and facts.origin == listed_origin(item, entry, pipeline.audio_fields)

    def _repair_was_switched(self, facts: Facts) -> bool:
        was_repaired = facts.repair is not None
        return was_repaired != self._pipeline.repairs

    def _repair_decides(self, item: Item, entry: Entry) -> bool:
        """Whether any output holds or not by how the clip is now repaired, which only decoding shows."""
        for name in self._computed:
            product = self._pipeline.products[name]
            if (stored := entry.outputs.get(name)) and stored.key == product.key:
                made_from = before_repair(stored.origin)
                may_differ = self._pipeline.repairs or made_from != stored.origin
                if may_differ and made_from == listed_origin(item, entry, product.listed_fields, product.stage_fields):
                    return True
        return False

    def _repair_may_lift(self, reject: Reject, facts: Facts | None) -> bool:
        """Whether a stage judged the clip's sound under another value of ``repair``."""
        judged_sound = reject.stage != DECODE and reject.reason not in _WHATEVER_THE_SAMPLES
        return judged_sound and facts is not None and self._repair_was_switched(facts)

    def _is_within_limits(self, facts: Facts) -> bool:
        """If the clip no longer is, a worker looks at it again, so that one place words every reject."""
        if facts.num_samples < self._pipeline.shortest[0]:
            return False
        if facts.listed_duration is None:
            return self._pipeline.limits == (None, None)
        shortest, longest = self._pipeline.limits
        return (shortest or 0) <= facts.listed_duration <= (longest or math.inf)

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
                and stored.origin != job.origin(products[name])
            }
        job.overwrites = len(kept) < len(entry.outputs)
        entry.outputs = kept
        entry.stem = stem


def is_current(item: Item, entry: Entry, pipeline: Pipeline) -> bool:
    """Whether a finished clip's outputs were made from what it lists now."""
    return all(
        entry.outputs[name].origin == product_origin(item, entry, product)
        for name, product in pipeline.products.items()
    )
