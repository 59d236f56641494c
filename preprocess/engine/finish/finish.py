"""Deriving the manifest and summaries from the journal. It is safe to repeat, and touches only what changes."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Any, cast

from preprocess._version import __version__
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.plan.assess import Assessor, Tokens
from preprocess.engine.finish.cautions import cautions_of
from preprocess.engine.finish.departures import Departures
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.finish.summaries import Summaries
from preprocess.errors import RunError
from preprocess.hashing import hash_bytes, hash_file, hash_value, holds
from preprocess.store.absence import Absences, mount_points
from preprocess.store.files import Catalog
from preprocess.store.info import INFO, MANIFEST, PUBLISHED, REJECTED, SPEAKERS, read_speakers
from preprocess.store.inventory import INVENTORY, clip_line, header_line
from preprocess.store.journal import REVISION, Entry, Journal, journal_state
from preprocess.store.ownership.owner import Owner
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.state import write_state
from preprocess.store.publisher import Publisher
from preprocess.store.rows import FILTERED, manifest_row, rejected_row
from preprocess.store.serialization import read_state, to_json, to_json_line
from preprocess.store.writer import Writer


@dataclass
class Totals:
    splits: Counter[str] = field(default_factory=Counter)
    hours: float = 0.0
    reasons: Counter[str] = field(default_factory=Counter)
    first_failure: str | None = None
    first_reject: str | None = None
    cautions: dict[str, list[Any]] = field(default_factory=dict)  # name -> [clips, the first one's id]


class Finish:
    """``info`` is the content of dataset.json, but for what only finishing can tell."""

    def __init__(self, corpus: Corpus, pipeline: Pipeline, writer: Writer, info: dict[str, Any]) -> None:
        self._corpus, self._pipeline, self._writer, self._root = corpus, pipeline, writer, writer.root
        self._store = pipeline.layout.store(str(self._root), "")
        self._info, self._marked = info, False
        self._owner = Owner(self._root, corpus.listings)
        self._out = Publisher(self._owner, writer.scratch, Kind.SUMMARY, self.mark_unfinished)
        self._unmarked = Publisher(self._owner, writer.scratch, Kind.SUMMARY)  # its changes leave the mark as it is
        self._source_folders: set[str] = set()
        self._unlisted: set[bytes] = set()  # the journal's keys
        self.totals = Totals()
        self.left: dict[str, int] = {}

    def withdraw(self) -> None:
        """Before the first feature changes. Trainers never read dataset.json, so their own index files must go."""
        self._owner.withdraw_trainer_index(rewritten=self._pipeline.layout.has_index)
        self.mark_unfinished()

    def mark_unfinished(self) -> None:
        if not self._marked:
            self._unmarked.json(INFO, self._info | {"finished": False})
        self._marked = True

    def outstanding(self) -> bool:
        """Whether any clip, of any shard, still has work to be done."""
        assessor = Assessor(self._pipeline, self._store, retry=False)
        with Journal(self._root) as journal:
            for item in (item for item in self._corpus if not item.problem):
                entry, job, differs = assessor.assess(item, journal.get(item.id))
                if job:
                    self.mark_unfinished()
                    return True
                if differs:
                    self._writer.record([entry])
        return False

    def publish(self) -> None:
        """Every clip's entry must be current."""
        catalog = self._store.catalog()
        before, summaries = read_state(self._root / PUBLISHED), Summaries(self._pipeline, self._owner)
        files = {**before.get("checksums", {}), INFO: before.get("info"), INVENTORY: before.get("inventory")}
        self._writer.compact_if_wasteful(grown=before.get("basis") != self._basis(summaries))
        basis = self._basis(summaries)
        if before.get("basis") == basis and all(holds(self._root / name, x) for name, x in files.items()):
            totals = before["totals"]
            self.totals = Totals(**totals | {name: Counter(totals[name]) for name in ("splits", "reasons")})
            return
        departures = Departures(self._root, self._corpus)
        self._record_sources(departures.unlisted)
        with self._unmarked.open(INVENTORY) as inventory:
            self._write_rows(catalog, summaries, inventory, departures)
        if not self.totals.splits:
            self._owner.withdraw_trainer_index(rewritten=False)
        info = self._info | {"clips": self.totals.splits.total(), "files": []} | catalog.write(self._out.open)
        state = summaries.write(info, before.get("summaries", {}), self._out) if info["clips"] else {}
        info |= {"finished": True, "files": sorted(self._out.checksums)}
        made = {"basis": self._basis(summaries), "totals": vars(self.totals), "info": hash_bytes(to_json(info))}
        made |= {"summaries": state, "checksums": self._out.checksums, "inventory": self._unmarked.checksums[INVENTORY]}
        whereabouts = self._whereabouts(before)
        write_state(self._root / PUBLISHED, made | whereabouts, self._writer.scratch)
        self._unmarked.json(INFO, info)
        self.left = departures.reasons(Absences(whereabouts["mounts"]), whereabouts["listings"])

    def _record_sources(self, sources: dict[str, str]) -> None:
        """Prune must know where a clip that has left came from, which an earlier release did not record."""
        with Journal(self._root, {Journal.key(clip_id) for clip_id in sources}) as journal:
            self._writer.record(replace(entry, source=sources[entry.id]) for entry in journal if not entry.source)

    def _whereabouts(self, before: dict[str, Any]) -> dict[str, Any]:
        """Every listing and mounted disk that this corpus was read from, so that prune notices one that is away."""
        places = hash_value(self._corpus.places)
        listings = set(before.get("listings", ()) if before.get("places") == places else ())
        for listing in self._corpus.listings:  # one in the directory is named from there, and so survives a move
            real, root = listing.resolve(), self._root.resolve()
            listings.add(str(real.relative_to(root) if real.is_relative_to(root) else listing))
        mounts = {*before.get("mounts", ()), *mount_points(self._source_folders)}
        read = (*listings, *self._unlisted_sources())
        missing = {path for path in read if not os.access(self._root / path, os.R_OK)}  # and may be back before a prune
        return {"places": places, "listings": sorted(listings), "mounts": sorted(mounts), "missing": sorted(missing)}

    def _unlisted_sources(self) -> set[str]:
        """Of the clips that have features here and are not in the corpus. After a trial, prune keeps them anyway."""
        if self._corpus.limited or not self._unlisted:
            return set()
        with Journal(self._root, self._unlisted) as journal:
            return {entry.source for entry in journal if entry.outputs and entry.source}

    def _basis(self, summaries: Summaries) -> str:
        """A hash of all that the published files are made from."""
        made_from = self._info, self._corpus.content, summaries.recipes, journal_state(self._root)
        return hash_value([__version__, REVISION, str(self._root), *made_from])

    def _write_rows(self, catalog: Catalog, summaries: Summaries, inventory: IO[bytes], departures: Departures) -> None:
        totals, grid, features = self.totals, self._pipeline.grid, self._pipeline.features
        tokens = Tokens(self._corpus, self._pipeline, self._root)
        inventory.write(header_line(tokens.basis, [feature.placement.path for feature in features.values()]))
        with Journal(self._root) as journal:
            speakers, self._unlisted = self._number_speakers(journal), journal.keys()
            with self._out.open(MANIFEST) as manifest, self._out.open(REJECTED) as rejected:
                for item, entry in self._settled(journal):
                    self._unlisted.discard(Journal.key(item.id))
                    if entry.reject:
                        stage, reason, message = (entry.reject[name] for name in ("stage", "reason", "message"))
                        rejected.write(to_json_line(rejected_row(item, stage, reason, message)))
                        totals.reasons[reason] += 1
                        departures.note_reject(item.id, reason)
                        totals.first_reject = totals.first_reject or message
                        totals.first_failure = totals.first_failure or (None if reason in FILTERED else message)
                        continue
                    facts = cast(dict[str, Any], entry.facts)
                    row = manifest_row(
                        item, entry.stem, facts, grid.frames(facts["num_samples"]), speakers[item.speaker]
                    )
                    manifest.write(line := to_json_line(row))
                    totals.splits[item.split] += 1
                    totals.hours += facts["duration"] / 3600
                    for caution in cautions_of(facts):
                        totals.cautions.setdefault(caution, [0, item.id])[0] += 1
                    self._source_folders.add(os.path.dirname(item.source))
                    summaries.note(row, line, entry)
                    catalog.add(outputs := [entry.outputs[name] for name in features])
                    inventory.write(clip_line(tokens.of(item), item.source, entry, outputs))

    def _settled(self, journal: Journal, keep: Callable[[Item], bool] = bool) -> Iterator[tuple[Item, Entry]]:
        for item in filter(keep, self._corpus):
            if item.problem:
                yield (
                    item,
                    Entry(
                        item.id, "", reject={"stage": "corpus", "reason": item.problem[0], "message": item.problem[1]}
                    ),
                )
                continue
            entry = journal.get(item.id)
            if not entry or not (
                entry.reject or (entry.facts and entry.outputs.keys() >= self._pipeline.features.keys())
            ):
                raise RunError(
                    f"The journal in {self._root} lost {item.id} during the run. Run the same command again."
                )
            yield item, entry

    def _number_speakers(self, journal: Journal) -> dict[str, int]:
        """Known speakers keep their numbers, and new ones follow in the order of their names."""
        known = read_speakers(self._root / SPEAKERS)
        new: set[str] = set()
        for item, entry in self._settled(journal, lambda item: item.speaker not in known and item.speaker not in new):
            if not entry.reject:
                new.add(item.speaker)
        speakers = known | {name: n for n, name in enumerate(sorted(new), max(known.values(), default=-1) + 1)}
        if new or not (self._root / SPEAKERS).exists():
            self._owner.take_over(SPEAKERS)
            self._out.json(SPEAKERS, speakers)
        else:  # as the user may have written it
            self._out.checksums[SPEAKERS] = hash_file(self._root / SPEAKERS)
        return speakers
