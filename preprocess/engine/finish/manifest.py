"""Sorting every clip into ``manifest.jsonl`` or ``rejected.jsonl``, and numbering the speakers."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from preprocess.corpus.item import CORRECTED, RECORDING_TEXT, TEXT_ORIGIN, Item
from preprocess.corpus.segments import has_transcript
from preprocess.engine.finish.cautions import cautions_of
from preprocess.engine.finish.exclusions import Exclusions
from preprocess.engine.finish.funnel import Funnel
from preprocess.engine.finish.keep import BestRule, Rule
from preprocess.engine.finish.leaks import Copies
from preprocess.engine.finish.outliers import OutlierRule
from preprocess.engine.finish.totals import Totals, add_one
from preprocess.engine.finish.uncut import uncut_row
from preprocess.engine.plan.clips import Clips
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe
from preprocess.errors import RunError
from preprocess.stages.api.fields import Check
from preprocess.store.format.info import MANIFEST, RECORDINGS, REJECTED, to_json_line
from preprocess.store.format.rows import (
    CROPPED_TEXT,
    FAILED,
    FILTERED,
    LEFT_OUT,
    NO_TEXT,
    manifest_row,
    rejected_row,
    seconds_of,
)
from preprocess.store.journal.journal import Entry, Facts, Journal, Reject
from preprocess.store.ownership.owner import Publisher
from preprocess.text.transcripts import CROP_SLACK, fills
from preprocess.util.wording import counted

_SILENT_DB = -85.0  # of the loud parts, which is about the dither of 16 bits


class Manifest:
    """Every clip's entry in ``journal`` must be current."""

    def __init__(
        self, clips: Clips, recipe: Recipe, rules: Sequence[Rule], journal: Journal, root: Path, *, needs_text: bool
    ) -> None:
        self._clips, self._recipe, self._rules, self._journal, self._root = clips, recipe, rules, journal, root
        self._written_fields = recipe.final.written_fields
        # A rule on one of these chooses among the variants that have it, and leaves the originals alone.
        self._variant_fields = {name for step in recipe.final.variant_steps for name in step.gives}
        self._variant_fields -= clips.corpus.fields
        self._checks = {name: x.output for name, x in recipe.final.products.items() if isinstance(x.output, Check)}
        self._checks_of_text = {name for name in self._checks if "text" in recipe.final.products[name].step.fields}
        self._kept_speakers: set[str] = set()
        self._has_a_kept_clip: dict[str, bool] = {}  # by each recording that is cut
        self._with_rates = [name for name, x in recipe.final.products.items() if x.output.rate and x.output.axes]
        is_listed = clips.corpus.has_text and len(recipe.pipelines) == 1  # segments do not get a recording's text
        # With no text anywhere the clips are kept, since their features may be wanted all the same.
        self._drops_textless = needs_text and (is_listed or "text" in self._written_fields)
        self._crops = any(step.stage.seconds_read() for step in recipe.final.audio_chain)
        for rule in rules:
            if isinstance(rule, OutlierRule):
                rule.learn(row for _, row, _ in self._finished())
            elif isinstance(rule, BestRule):
                rule.learn(row for item, row, entry in self._finished() if self._is_kept(item, row, entry))

    def _finished(self) -> Iterator[tuple[Item, dict[str, Any], Entry]]:
        for item in self._clips.of(self._recipe.final, self._clips.corpus):
            if not (entry := self._entry(self._recipe.final, item)).reject:
                yield item, self._row(item, entry), entry

    def numbered(self, known: dict[str, int]) -> dict[str, int]:
        """Known speakers keep their numbers, and new ones follow in the order of their names."""
        new: set[str] = set()
        as_listed = "speaker" not in self._written_fields
        for pipeline, item in self._clips.walk(self._clips.corpus):
            is_numbered = item.speaker in known or item.speaker in new
            if pipeline.cuts or (as_listed and is_numbered):
                continue
            if not (entry := self._entry(pipeline, item)).reject:
                row = self._row(item, entry)
                if row["speaker"] not in known and self._is_kept(item, row, entry):
                    new.add(row["speaker"])
        return known | {name: n for n, name in enumerate(sorted(new), max(known.values(), default=-1) + 1)}

    def write(
        self,
        out: Publisher,
        speakers: dict[str, int],
        *,
        on_listed: Callable[[Item, Entry], None],
        on_finished: Callable[[Item, Entry], None],
        on_kept: Callable[[dict[str, Any], bytes, Entry], None],
        on_rejected: Callable[[Item, str, bool], None],
    ) -> Totals:
        """A finished clip has all its outputs, whether or not it is kept. ``on_kept`` gets its row, also as written."""
        totals, funnel = Totals(), Funnel(self._recipe, self._rules)
        unseen = {rule: set(rule.allowed) for rule in self._rules if rule.allowed}
        exclusions, copies = Exclusions(self._clips.corpus, self._root), Copies(self._clips, self._journal)
        needs_held_out = self._clips.split.train > 0 and not self._keeps_a_training_clip()
        checked, unchecked = Counter[Rule](), Counter[Rule]()
        first = self._recipe.pipelines[0]
        lists_recordings = first.cuts and first.features
        with (
            out.open(MANIFEST) as manifest,
            out.open(REJECTED) as rejected,
            out.open(RECORDINGS) if lists_recordings else contextlib.nullcontext() as recordings,
        ):

            def leave_out(pipeline: Pipeline, item: Item, stage: str, reason: str, message: str, **more: Any) -> None:
                rejected.write(to_json_line(rejected_row(item, stage, reason, message) | more))
                totals.count_reject(pipeline.noun, reason, message, item.hides or 1)
                on_rejected(item, reason, pipeline.cuts)

            for pipeline, item, segments in self._clips.walk_with_segments(self._clips.corpus):
                entry, noun = self._entry(pipeline, item), pipeline.noun
                self._journal.note_listed(pipeline.entry_prefix + item.id)
                exclusions.note(item)
                left_out = self._clips.left_out(item, pipeline, entry, segments) if pipeline.cuts else []
                if not pipeline.cuts:
                    on_listed(item, entry)
                if recordings and pipeline is first and (whole := uncut_row(pipeline, item, entry, left_out)):
                    if corrections := self._clips.corrections_in(item, segments):
                        whole["corrections"] = corrections
                    recordings.write(to_json_line(whole))
                if reject := entry.reject:
                    leave_out(pipeline, item, reject.stage, reject.reason, reject.message)
                    funnel.count(pipeline, item, _seconds(item, entry), reject.reason)
                    if reject.reason not in LEFT_OUT and reject.reason not in FAILED:
                        add_one(totals.passed, noun)  # a stage's own choice
                    continue
                add_one(totals.passed, noun)
                if pipeline.cuts:
                    funnel.count(pipeline, item, _seconds(item, entry))
                    funnel.count_left_out(pipeline, left_out)
                    self._has_a_kept_clip.setdefault(item.recording, False)
                    if has_transcript(item) and not self._gives_text(pipeline):
                        totals.count_caution("uncut_text", item.id)
                    continue
                on_finished(item, entry)
                row = self._row(item, entry)
                row["split"] = "train" if needs_held_out and item.drawn else copies.split_of(item, entry)
                for rule, values in unseen.items():
                    values.difference_update(rule.matches(row))
                for rule in (x for x in self._rules if x.field in self._checks):
                    (unchecked if self._skips(rule, row) else checked)[rule] += 1
                if broken := self._broken_rule(item, row):
                    leave_out(pipeline, item, "keep", FILTERED, broken[1], row=row)
                    funnel.count(pipeline, item, seconds_of(row), step=broken[0])
                    continue
                if self._lacks_text(row):
                    message = f"{item.id} has no text, which this recipe needs. Add its transcript."
                    leave_out(pipeline, item, "layout", NO_TEXT, message)
                    funnel.count(pipeline, item, seconds_of(row), NO_TEXT)
                    continue
                if self._outlasts_its_audio(row, entry):
                    message = (
                        f"{item.id} is cropped to {row['duration']:g} s, and its text is as long as a transcript, "
                        "whose end would not be heard. Raise stages.audio.crop_seconds, or cut the recording with "
                        "+recipe=curate. If the text is a caption, set corpus.needs_text=false."
                    )
                    leave_out(pipeline, item, "layout", CROPPED_TEXT, message)
                    funnel.count(pipeline, item, seconds_of(row), CROPPED_TEXT)
                    continue
                if self._drops_textless and _is_silent(entry):
                    message = f"{item.source} is silent, although it has a text. Check the file and its channel."
                    leave_out(pipeline, item, "layout", "silent", message)
                    funnel.count(pipeline, item, seconds_of(row), "silent")
                    totals.passed[noun] -= 1
                    continue
                row["speaker_id"] = speakers[row["speaker"]]
                manifest.write(line := to_json_line(row))
                on_kept(row, line, entry)
                funnel.count(pipeline, item, seconds_of(row))
                self._count_kept(totals, item, entry, row)
        for rule, count in unchecked.items():
            cause = self._checks[rule.field].null_means or f"{rule.field} is null"
            totals.hints.append(f"{rule.name} could not check {counted(count, 'clip')}, since {cause}.")
            if not checked[rule]:
                funnel.forget(rule)
        totals.funnel = funnel.steps()
        totals.warnings += exclusions.warnings()
        if self._kept_speakers and any("speaker" in x.steps[-1].gives for x in self._recipe.pipelines[:-1]):
            totals.hints.append(f"The clips that are kept have {counted(len(self._kept_speakers), 'speaker')}.")
        if lost := [name for name, has_one in self._has_a_kept_clip.items() if not has_one]:
            examples = lost[0] + (", ..." if len(lost) > 1 else "")
            totals.hints.append(f"No clip is kept of {counted(len(lost), 'recording')} ({examples}).")
        for rule, values in unseen.items():
            totals.warnings += [f"No clip has {rule.field}={x}, which {rule.name} allows." for x in sorted(values)]
        return totals

    def _keeps_a_training_clip(self) -> bool:
        for pipeline, item in self._clips.walk(self._clips.corpus):
            if item.split == "train" and not pipeline.cuts and not (entry := self._entry(pipeline, item)).reject:
                row = self._row(item, entry)
                if self._is_kept(item, row, entry):
                    return True
        return False

    def _is_kept(self, item: Item, row: dict[str, Any], entry: Entry) -> bool:
        is_silent = self._drops_textless and _is_silent(entry)
        has_no_fitting_text = self._lacks_text(row) or self._outlasts_its_audio(row, entry)
        return not (self._broken_rule(item, row) or has_no_fitting_text or is_silent)

    def _count_kept(self, totals: Totals, item: Item, entry: Entry, row: dict[str, Any]) -> None:
        add_one(totals.splits, row["split"])
        self._kept_speakers.add(row["speaker"])
        if item.recording in self._has_a_kept_clip:
            self._has_a_kept_clip[item.recording] = True
        if not row["text"]:
            totals.textless += 1
        totals.hours += seconds_of(row) / 3600
        for caution in cautions_of(cast(Facts, entry.facts)):
            totals.count_caution(caution, item.id)
        for name in self._with_rates:
            if entry.outputs[name].value:
                totals.count_caution(f"off_rate {name}", item.id)

    def _entry(self, pipeline: Pipeline, item: Item) -> Entry:
        if item.problem:
            reason, message = item.problem
            return Entry(item.id, "", reject=Reject("corpus", reason, message))
        entry = self._journal.get(pipeline.entry_prefix + item.id)
        is_finished = entry and entry.facts and entry.outputs.keys() >= pipeline.products.keys()
        if not entry or not (entry.reject or is_finished):
            raise RunError(f"The journal in {self._root} lost {item.id} during the run. Run the same command again.")
        return entry

    def _row(self, item: Item, entry: Entry) -> dict[str, Any]:
        assert entry.facts is not None
        row = manifest_row(item, entry.stem, entry.facts, self._recipe.grid.frames(entry.facts.num_samples))
        for name in self._written_fields:
            row[name] = entry.outputs[name].value
        if "speaker" in self._written_fields:
            row["speaker"] = self._clips.corrections.name_of(row["speaker"])
        if item.corrected:
            row |= item.corrected.of(self._written_fields)
        return row

    def _gives_text(self, cutting: Pipeline) -> bool:
        return "text" in cutting.steps[-1].gives or RECORDING_TEXT in self._recipe.final.listed_fields

    def _lacks_text(self, row: dict[str, Any]) -> bool:
        return self._drops_textless and not str(row["text"] or "").strip()

    def _outlasts_its_audio(self, row: dict[str, Any], entry: Entry) -> bool:
        """A sound may be cropped under its caption, but not under its transcript."""
        if not (self._crops and self._drops_textless):
            return False
        whole = cast(Facts, entry.facts).listed_duration or row["duration"]
        return whole > row["duration"] + CROP_SLACK and fills(str(row["text"] or ""), whole)

    def _broken_rule(self, item: Item, row: dict[str, Any]) -> tuple[str, str] | None:
        """The funnel's line and the message of the first rule that leaves the clip out."""
        if item.corrected and item.corrected.keep:
            return None
        for rule in self._rules:
            # A person's ear counts for more than a recogniser's, which may be just what they have corrected.
            is_overruled = rule.field in self._checks_of_text and row.get(TEXT_ORIGIN) == CORRECTED
            if not is_overruled and not self._skips(rule, row) and (broken := rule.check(row)):
                return broken
        return None

    def _skips(self, rule: Rule, row: dict[str, Any]) -> bool:
        if isinstance(rule, BestRule):  # a clip that it could not rank would exceed its hours
            return False
        if rule.field in self._checks:
            return row[rule.field] is None
        return rule.field in self._variant_fields and rule.field not in row


def _is_silent(entry: Entry) -> bool:
    measures = entry.facts and entry.facts.measures
    return bool(measures and measures["level_db"] < _SILENT_DB)


def _seconds(item: Item, entry: Entry) -> float | None:
    """The length of a clip that has no manifest row, as far as it is known."""
    if entry.reject and entry.reject.seconds is not None:
        return entry.reject.seconds
    return entry.facts.seconds if entry.facts else item.duration
