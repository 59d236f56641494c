"""The clips of each pipeline: those that are listed, the segments that they are cut into, and their variants."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import VARIANT_MARK, Item, Variant
from preprocess.corpus.segments import left_out_of, segments_of, set_fields
from preprocess.corpus.settings import SplitSettings
from preprocess.corrections.corrections import Corrections
from preprocess.corrections.items import left_out_beside, new_texts_and_speakers
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import Step, result_name
from preprocess.errors import ClipError, CorpusError, RunError, cause_of
from preprocess.stages.api import VariantStage
from preprocess.stages.api.fields import field_value, given_fields
from preprocess.store.journal.journal import Entry, Journal, journal_state
from preprocess.util.hashing import hash_number, hash_value

_Walked = tuple[Pipeline, Item, Sequence[Item]]  # a clip with its pipeline, and the segments that it is cut into
_VARIANT_NAME = re.compile(r"[a-z0-9][a-z0-9_.+-]{0,59}")


class Clips:
    """Segments come from the journal, so a pipeline's clips are known once the pipelines before it have run."""

    def __init__(
        self, corpus: Corpus, corrections: Corrections, recipe: Recipe, root: Path, split: SplitSettings
    ) -> None:
        self.corpus, self.corrections, self.split, self._recipe, self._root = corpus, corrections, split, recipe, root
        self._voices_followed_at: object = None

    @property
    def content(self) -> str:
        """A hash of all that the clips follow from, but for the journal. Take it once they have all been walked."""
        return hash_value([self.corpus.content, self._recipe.variant_keys, self.corrections.content])

    def of(self, pipeline: Pipeline, listed: Iterable[Item], pending: Container[str] = ()) -> Iterable[Item]:
        """What ``pipeline`` gets of these listed clips. ``pending`` are the journal's ids of those still to be cut."""
        if len(self._recipe.pipelines) == 1 and not pipeline.variant_steps and not pipeline.side_input_steps:
            return self._corrected(listed)
        return (item for x, item in self.walk(listed, pending, until=pipeline) if x.number == pipeline.number)

    def walk(
        self, listed: Iterable[Item], pending: Container[str] = (), until: Pipeline | None = None
    ) -> Iterator[tuple[Pipeline, Item]]:
        """Every clip with its pipeline, in the manifest's order: a recording, and then what comes of it."""
        return ((pipeline, item) for pipeline, item, _ in self.walk_with_segments(listed, pending, until))

    def walk_with_segments(
        self, listed: Iterable[Item], pending: Container[str] = (), until: Pipeline | None = None
    ) -> Iterator[_Walked]:
        pipelines = self._recipe.pipelines[: until.number + 1] if until else self._recipe.pipelines
        with Journal(self._root, None if len(pipelines) > 1 else (), only_uncut=True) as journal:
            if not pipelines[-1].cuts and self.corrections.has_voices:
                self._follow_voices(journal)
            yield from self._walk(self._corrected(listed), pipelines, journal, pending)

    def _corrected(self, listed: Iterable[Item]) -> Iterable[Item]:
        if not self.corrections.rows:
            return listed
        return self.corrections.of_listed(listed, are_cut=len(self._recipe.pipelines) > 1)

    def _follow_voices(self, journal: Journal) -> None:
        *cutting, _ = self._recipe.pipelines
        names_speakers = any("speaker" in x.steps[-1].gives for x in cutting)
        if not names_speakers or self._voices_followed_at == (state := journal_state(self._root)):
            return
        last, self._voices_followed_at = cutting[-1], state
        name = result_name(last.steps[-1].name)
        cuts = []
        for item in (x for x in self.of(last, self.corpus) if not x.problem):
            entry = journal.get(last.entry_prefix + item.id)
            # Another shard's recording may still have the names of an earlier run.
            if entry and name in entry.outputs and entry.outputs[name].key == last.products[name].key:
                cuts.append((item.id, entry.content, partial(self._as_cut, item, last, journal)))
        self.corrections.follow_voices(cuts)

    def _walk(
        self, items: Iterable[Item], pipelines: list[Pipeline], journal: Journal, pending: Container[str]
    ) -> Iterator[_Walked]:
        pipeline, *later = pipelines
        for item in items:
            if item.problem:
                yield pipeline, item, ()
                continue
            segments: Sequence[Item] = ()
            if later and pipeline.entry_prefix + item.id not in pending:
                segments = self._segments(item, pipeline, journal)
            yield pipeline, _with_side_inputs(item, pipeline), segments
            for variant in self._variants(item, pipeline):
                yield pipeline, _with_side_inputs(variant, pipeline), ()
            if segments:
                yield from self._walk(segments, later, journal, pending)

    def _as_cut(self, item: Item, pipeline: Pipeline, journal: Journal) -> list[Item]:
        return self._uncorrected(item, pipeline, journal.get(pipeline.entry_prefix + item.id))

    def _uncorrected(self, item: Item, pipeline: Pipeline, entry: Entry | None) -> list[Item]:
        by_time = self.corpus.splits == "by_time" and pipeline.number == 0
        return list(segments_of(item, _spans_in(entry, pipeline), self.split, by_time=by_time))

    def _segments(self, item: Item, pipeline: Pipeline, journal: Journal) -> list[Item]:
        entry = journal.get(pipeline.entry_prefix + item.id)
        segments = self._uncorrected(item, pipeline, entry)
        is_last_cut = pipeline.number == self._recipe.final.number - 1
        if entry and segments and is_last_cut and self.corrections.rows:
            step = pipeline.steps[-1]
            shortest = getattr(step.stage, "min_seconds", 0.0)
            segments = self.corrections.of_segments(item, entry.content, segments, step.gives, shortest)
        for segment in segments:
            self.corpus.filters.apply(segment)
        return segments

    def left_out(self, item: Item, pipeline: Pipeline, entry: Entry, segments: Sequence[Item]) -> list[Sequence[Any]]:
        """The parts of a recording that are in no segment, each (start, end, reason) in seconds from its offset."""
        spans = _spans_in(entry, pipeline)
        if not self.corrections.rows:
            return left_out_of(spans)
        return left_out_beside(segments, spans, item.offset)

    def corrections_in(self, item: Item, segments: Sequence[Item]) -> dict[str, Any] | None:
        """For whoever reads a whole recording's turns and words."""
        changed = new_texts_and_speakers(segments, item.offset)
        renamed = self.corrections.speakers.renamed
        return {"speakers": renamed, "segments": changed} if renamed or changed else None

    def _variants(self, item: Item, pipeline: Pipeline) -> list[Item]:
        """Each stage varies the clip, and the variants that the stages before it have made."""
        clips = {item.id: item}
        for number, step in enumerate(pipeline.variant_steps, 1):
            parents = [item] if cast(VariantStage, step.stage).originals_only else list(clips.values())
            for parent in (x for x in parents if not x.problem):
                for name, fields in _named_variants(step, parent).items():
                    if f"{parent.id}{VARIANT_MARK}{name}" in clips:
                        name = f"{number}_{name}"
                    variant = self._variant(step, parent, name, fields)
                    if variant.id.lower() in self.corpus.marked_ids or variant.id in clips:
                        raise CorpusError(
                            f"{variant.id} is in the corpus, and is also a variant of {item.id}. Rename one."
                        )
                    self.corpus.filters.apply(variant)
                    clips[variant.id] = variant
        return list(clips.values())[1:]

    def _variant(self, step: Step, parent: Item, name: str, fields: dict[str, Any]) -> Item:
        clip_id = f"{parent.id}{VARIANT_MARK}{name}"
        decided_by = [self._recipe.variant_keys[step.name], clip_id, _read_by(step, parent), fields]
        original, given = parent.id, tuple(fields)
        if parent.variant:
            decided_by.append(parent.variant.key)
            original, given = parent.variant.of, (*parent.variant.given, *fields)
        variant = replace(
            parent, id=clip_id, variant=Variant(original, step.name, hash_value(decided_by), parent, given)
        )
        set_fields(variant, fields)
        return variant


def _spans_in(entry: Entry | None, pipeline: Pipeline) -> list[Sequence[Any]]:
    """A recording that is rejected, or not cut yet, has none."""
    found = entry.outputs.get(result_name(pipeline.steps[-1].name)) if entry and not entry.reject else None
    return found.value if found else []


def _named_variants(step: Step, parent: Item) -> dict[str, dict[str, Any]]:
    """Each with its fields. None repeats a change that the parent has had, since a row can state it only once."""
    stage = cast(VariantStage, step.stage)
    if parent.split not in stage.splits:
        return {}
    random = np.random.default_rng(hash_number(f"{parent.id} {step.name}"))
    variants = {}
    try:
        for name, fields in stage.variants(_read_by(step, parent), random).items():
            if not isinstance(name, str) or not _VARIANT_NAME.fullmatch(name):
                raise ValueError(f"the name {name!r} is not up to 60 small letters, digits and _.+-")
            if not parent.variant or fields.keys().isdisjoint(parent.variant.given):
                variants[name] = given_fields(fields, step.gives)
    except Exception as error:
        raise RunError(
            f"stages.{step.name} cannot name the variants of {parent.id}: {cause_of(error)}. Mend its variants method "
            "and run again; finished work is kept."
        ) from error
    return variants


def _read_by(step: Step, item: Item) -> dict[str, Any]:
    return {name: item.get(name) for name in step.fields}


def _with_side_inputs(item: Item, pipeline: Pipeline) -> Item:
    if not pipeline.side_input_steps:
        return item
    values: dict[str, list[str]] = {}
    for step in pipeline.side_input_steps:
        try:
            value = hash_value(field_value("side_input", step.stage.side_input(item.id, item.source)))
        except (OSError, UnicodeError, ClipError) as error:  # the stage will meet it too, and it then costs one clip
            value = type(error).__name__
        except Exception as error:
            raise RunError(
                f"stages.{step.name} cannot give the side input of {item.id}: {cause_of(error)}. Mend its side_input "
                "method and run again; finished work is kept."
            ) from error
        values.setdefault(result_name(step.name), []).append(value)
    return replace(item, side_inputs=values)
