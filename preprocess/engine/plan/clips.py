"""The clips of each pipeline: those that are listed, the segments that they are cut into, and their variants."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import VARIANT_MARK, Item, Variant
from preprocess.corpus.segments import segments_of, set_fields
from preprocess.corpus.settings import SplitSettings
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import Step, result_name
from preprocess.errors import ClipError, CorpusError, RunError, cause_of
from preprocess.stages.api.fields import field_value
from preprocess.stages.api.new_clips import VariantStage, given_fields
from preprocess.store.journal.journal import Journal
from preprocess.util.hashing import hash_number, hash_value

_VARIANT_NAME = re.compile(r"[a-z0-9][a-z0-9_.+-]{0,59}")


class Clips:
    """Segments come from the journal, so a pipeline's clips are known once the pipelines before it have run."""

    def __init__(self, corpus: Corpus, recipe: Recipe, root: Path, split: SplitSettings) -> None:
        self.corpus, self.split, self._recipe, self._root = corpus, split, recipe, root
        # Of all that the clips follow from, but for the journal.
        self.content = hash_value([corpus.content, recipe.variant_keys])

    def of(self, pipeline: Pipeline, listed: Iterable[Item], pending: Container[str] = ()) -> Iterable[Item]:
        """What ``pipeline`` gets of these listed clips. ``pending`` are the journal's ids of those still to be cut."""
        if len(self._recipe.pipelines) == 1 and not pipeline.variant_steps and not pipeline.side_input_steps:
            return listed
        return (item for x, item in self.walk(listed, pending, until=pipeline) if x.number == pipeline.number)

    def walk(
        self, listed: Iterable[Item], pending: Container[str] = (), until: Pipeline | None = None
    ) -> Iterator[tuple[Pipeline, Item]]:
        """Every clip with its pipeline, in the manifest's order: a recording, and then what comes of it."""
        pipelines = self._recipe.pipelines[: until.number + 1] if until else self._recipe.pipelines
        with Journal(self._root, None if len(pipelines) > 1 else (), only_uncut=True) as journal:
            yield from self._walk(listed, pipelines, journal, pending)

    def _walk(
        self, items: Iterable[Item], pipelines: list[Pipeline], journal: Journal, pending: Container[str]
    ) -> Iterator[tuple[Pipeline, Item]]:
        pipeline, *later = pipelines
        for item in items:
            if item.problem:
                yield pipeline, item
                continue
            yield pipeline, _with_side_inputs(item, pipeline)
            for variant in self._variants(item, pipeline) if pipeline.variant_steps else ():
                yield pipeline, _with_side_inputs(variant, pipeline)
            if later and pipeline.entry_prefix + item.id not in pending:
                yield from self._walk(self._segments(item, pipeline, journal), later, journal, pending)

    def _segments(self, item: Item, pipeline: Pipeline, journal: Journal) -> Iterator[Item]:
        entry = journal.get(pipeline.entry_prefix + item.id)
        if entry and not entry.reject and (found := entry.outputs.get(result_name(pipeline.steps[-1].name))):
            by_time = self.corpus.splits == "by_time" and pipeline.number == 0
            for segment in segments_of(item, found.value, self.split, by_time=by_time):
                self.corpus.filters.apply(segment)
                yield segment

    def _variants(self, item: Item, pipeline: Pipeline) -> list[Item]:
        variants: dict[str, Item] = {}
        for step in pipeline.variant_steps.values():
            try:
                for variant in self._variants_by(step, item):
                    if variants.setdefault(variant.id, variant) is not variant:
                        raise ValueError(f"another stage also makes {variant.id}")
            except Exception as error:
                raise RunError(
                    f"stages.{step.name} cannot name the variants of {item.id}: {cause_of(error)}. Mend its "
                    "variants method and run again; finished work is kept."
                ) from error
        for variant in variants.values():
            if variant.id.lower() in self.corpus.marked_ids:
                raise CorpusError(f"{variant.id} is in the corpus, and is also a variant of {item.id}. Rename one.")
            self.corpus.filters.apply(variant)
        return list(variants.values())

    def _variants_by(self, step: Step, item: Item) -> Iterator[Item]:
        stage = cast(VariantStage, step.stage)
        if item.split not in stage.splits:
            return
        read = {name: item.get(name) for name in step.fields}
        random = np.random.default_rng(hash_number(f"{item.id} {step.name}"))
        for name, fields in stage.variants(read, random).items():
            if not isinstance(name, str) or not _VARIANT_NAME.fullmatch(name):
                raise ValueError(f"the name {name!r} is not up to 60 small letters, digits and _.+-")
            fields, clip_id = given_fields(fields, step.gives), f"{item.id}{VARIANT_MARK}{name}"
            key = hash_value([self._recipe.variant_keys[step.name], clip_id, read, fields])
            variant = replace(item, id=clip_id, variant=Variant(item.id, step.name, key))
            set_fields(variant, fields)
            yield variant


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
