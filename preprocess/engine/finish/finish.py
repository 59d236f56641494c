"""Deriving the manifest and summaries from the journal. It is safe to repeat, and touches only what changes."""

import shlex
from collections.abc import Iterable, Sequence
from typing import IO, Any

from preprocess._version import __version__
from preprocess.corpus.item import Item
from preprocess.corpus.splits import HELD_OUT_BY_TIME
from preprocess.corrections.as_listed import AS_LISTED, as_listed_lines
from preprocess.engine.finish.departures import Departures
from preprocess.engine.finish.empty_splits import empty_splits
from preprocess.engine.finish.keep import Rule
from preprocess.engine.finish.leaks import Moves
from preprocess.engine.finish.manifest import Manifest
from preprocess.engine.finish.mark import UnfinishedMark
from preprocess.engine.finish.summaries import Summaries
from preprocess.engine.finish.totals import Totals
from preprocess.engine.plan.assess import Assessor, is_current
from preprocess.engine.plan.clips import Clips
from preprocess.engine.plan.unchanged import ClipHashes
from preprocess.engine.recipe.recipe import Recipe
from preprocess.store.files import Catalog
from preprocess.store.format.description import Info
from preprocess.store.format.info import INFO, PUBLISHED, SPEAKERS, read_speakers, read_state, to_json
from preprocess.store.journal.inventory import INVENTORY, clip_line, header_line
from preprocess.store.journal.journal import REVISION, Entry, Journal, journal_state
from preprocess.store.journal.partial import PARTIAL
from preprocess.store.journal.writer import Writer
from preprocess.store.ownership.owner import Publisher
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.state import remove_state, write_state
from preprocess.store.upgrade.entries import record_sources
from preprocess.util.hashing import hash_bytes, hash_file, hash_value, holds


class Finish:
    def __init__(
        self, clips: Clips, recipe: Recipe, rules: Sequence[Rule], writer: Writer, mark: UnfinishedMark
    ) -> None:
        self._clips, self._recipe, self._rules, self._writer, self._mark = clips, recipe, rules, writer, mark
        self._root, self._owner = writer.root, mark.owner
        self._store = recipe.layout.store(str(self._root), "")
        self._summaries = Summaries(recipe, self._owner)
        self._out = Publisher(self._owner, writer.scratch, Kind.SUMMARY, mark.set)
        self._out.reserved = set(recipe.fitted_files)
        self._unmarked = Publisher(self._owner, writer.scratch, Kind.SUMMARY)  # its changes leave the mark as it is
        self.left: dict[str, int] = {}  # why clips have left the manifest -> how many
        self.moves: list[str] = []  # what this run must say of the clips that have changed split

    def outstanding(self, listed: Iterable[Item]) -> bool:
        """Whether any of these clips, or of those that come of them, still has work to be done."""
        for pipeline in self._recipe.pipelines:
            assessor = Assessor(pipeline, self._store, retry=False)
            with Journal(self._root, only_uncut=pipeline.cuts) as journal:
                for item in (x for x in self._clips.of(pipeline, listed) if not x.problem):
                    entry, job, differs = assessor.assess(item, journal.get(pipeline.entry_prefix + item.id))
                    if job:
                        self._mark.set()
                        return True
                    if differs:
                        self._writer.record([entry])
        return False

    def is_published(self) -> bool:
        """Whether no clip or setting has changed since the manifest was written."""
        return read_state(self._root / PUBLISHED).get("made_from") == self._made_from()

    def publish(self) -> Totals:
        """Every clip's entry must be current."""
        catalog, before = self._store.catalog(), read_state(self._root / PUBLISHED)
        self._writer.compact_if_wasteful(grown=before.get("made_from") != self._made_from())
        files = {**before.get("checksums", {}), INFO: before.get("info"), INVENTORY: before.get("inventory")}
        files[AS_LISTED] = before.get("as_listed")
        if before.get("made_from") == self._made_from() and all(holds(self._root / x, files[x]) for x in files):
            return Totals(**before["totals"])

        remove_state(self._root / PARTIAL)
        departures = Departures(self._root, self._clips, cuts=len(self._recipe.pipelines) > 1)
        record_sources(self._writer, departures.gone)
        info, moves = self._mark.info, Moves(self._root)
        needs_text = info["recipe"]["corpus"]["needs_text"] or self._recipe.needs_text
        with Journal(self._root) as journal, self._unmarked.open(INVENTORY) as inventory:
            manifest = Manifest(self._clips, self._recipe, self._rules, journal, self._root, needs_text=needs_text)
            totals = self._write_rows(manifest, catalog, inventory, departures, moves)
            whereabouts = departures.whereabouts(before, journal)
        totals.warnings += empty_splits(totals.splits, info, for_trainer=self._recipe.layout.has_index)
        totals.needs_text, self.moves = needs_text, moves.warnings()
        totals.needs_train = info["splits"] == "inherited"
        if info["splits"] == "by_time" and len(totals.splits) > 1:
            totals.hints.append(HELD_OUT_BY_TIME)
        if not totals.splits:
            self._owner.withdraw_trainer_index(rewritten=False)
        info = info | Info(clips=sum(totals.splits.values()), files=[]) | catalog.write(self._out)
        summaries = self._summaries.write(info, before.get("summaries", {}), self._out) if info["clips"] else {}
        for done in summaries.values():
            totals.hints += done.get("hints", [])
            totals.warnings += done.get("warnings", [])

        if info["clips"] and len(self._recipe.pipelines) > 1 and not self._recipe.final.features:
            given = shlex.quote(f"corpus.path={self._root}")
            totals.hints.append(f"No audio is copied. For features of these segments, give any recipe {given}")

        checksums = self._out.checksums | {name: file.checksum for name, file in self._recipe.fitted_files.items()}
        info |= {"finished": True, "files": sorted(checksums)}
        published = {
            "made_from": self._made_from(),
            "totals": vars(totals),
            "info": hash_bytes(to_json(info)),
            "summaries": summaries,
            "checksums": checksums,
            "as_listed": self._unmarked.checksums[AS_LISTED],
            "inventory": self._unmarked.checksums[INVENTORY],
        }
        write_state(self._root / PUBLISHED, published | whereabouts, self._writer.scratch)
        self._unmarked.json(INFO, info)
        self.left = departures.reasons(whereabouts)
        return totals

    def _made_from(self) -> str:
        """A hash of all that the published files are made from."""
        parts = self._mark.info, self._clips.content, self._summaries.recipes, journal_state(self._root)
        return hash_value([__version__, REVISION, str(self._root), *parts])

    def _write_rows(
        self, manifest: Manifest, catalog: Catalog, inventory: IO[bytes], departures: Departures, moves: Moves
    ) -> Totals:
        final = self._recipe.final
        files, features = final.placements, final.features
        hashes = ClipHashes(self._clips.corpus, final, self._root)
        inventory.write(header_line(hashes.valid_for, [placement.path for placement in files.values()]))

        def on_finished(item: Item, entry: Entry) -> None:
            departures.note_finished(item)
            self._summaries.note_finished(item, entry)
            if final.side_input_steps and not is_current(item, entry, final):
                return  # a side input changed during the run
            inventory.write(clip_line(hashes.of(item), item.source, entry, [entry.outputs[x] for x in files]))

        def on_kept(row: dict[str, Any], line: bytes, entry: Entry) -> None:
            self._summaries.note(row, line, entry)
            moves.note(row["id"], row["split"])
            catalog.add(entry.outputs[name] for name in features)

        speakers = self._write_speakers(manifest)
        with self._unmarked.open(AS_LISTED) as listed:
            return manifest.write(
                self._out,
                speakers,
                on_listed=lambda item, entry: listed.writelines(as_listed_lines(item, entry)),
                on_finished=on_finished,
                on_kept=on_kept,
                on_rejected=departures.note_rejected,
            )

    def _write_speakers(self, manifest: Manifest) -> dict[str, int]:
        known = read_speakers(self._root / SPEAKERS)
        speakers = manifest.numbered(known)
        if speakers != known or not (self._root / SPEAKERS).exists():
            self._owner.take_over(SPEAKERS)
            self._out.json(SPEAKERS, speakers)
        else:  # as the user may have written it
            self._out.checksums[SPEAKERS] = hash_file(self._root / SPEAKERS)
        return speakers
