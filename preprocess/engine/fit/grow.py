"""Adding to a fitted table what the clips turn out to need, without redoing the clips that it does not change."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from preprocess.engine.job import Job
from preprocess.engine.plan.clips import Clips
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import Step
from preprocess.engine.work.clip_work import ClipWork
from preprocess.engine.work.reader import Reader
from preprocess.errors import ClipError
from preprocess.stages.api import TableStage
from preprocess.store.format.fitted import encode_fitted, read_fitted
from preprocess.store.journal.fits import Fits
from preprocess.store.journal.journal import Journal
from preprocess.store.journal.writer import Writer
from preprocess.util.wording import some_of


def grow_table(recipe: Recipe, clips: Clips, writer: Writer, before_change: Callable[[], None]) -> str | None:
    """Every clip's entry must be current. If a table has grown, this says so, and the clips that need it are stale."""
    for step in (x for x in recipe.final.steps if isinstance(x.stage, TableStage)):
        lacking, stale = _lacking(step, recipe, clips, writer.root)
        if not lacking:
            continue
        before_change()
        file, former = str(step.fitted_file), recipe.final.products
        fits = Fits(writer.root, file)
        table = cast(TableStage, step.stage).extended(lacking)
        fits.replace(encode_fitted(file, table), fits.current or {}, writer.scratch)
        recipe.use(step, read_fitted(writer.root / file, "Delete it to have the stage fitted anew."))
        # A kill before the keys are renewed only has those clips redone.
        for job in (x for x in _finished(recipe, clips, writer.root) if x.item.id not in stale):
            for name, product in recipe.final.products.items():
                if (stored := job.entry.outputs.get(name)) and stored.key == former[name].key:
                    job.entry.outputs[name] = stored._replace(key=product.key)
            writer.record([job.entry])
        return f"{file} now also has {some_of(sorted(lacking), 12)}. All other numbers are as they were."
    return None


def _lacking(step: Step, recipe: Recipe, clips: Clips, root: Path) -> tuple[set[str], set[str]]:
    """The symbols that the table lacks, and the ids of the clips that may have any."""
    lacking, stale = set[str](), set[str]()
    with_results = replace(step, inputs=(*step.inputs, *(output.name for output in step.outputs)))
    with contextlib.closing(Reader(recipe.final, recipe.layout.store(os.fspath(root), ""))) as reader:
        for job in _finished(recipe, clips, root):
            clip = ClipWork(job, reader).clip(with_results)
            try:
                own = cast(TableStage, step.stage).lacking(clip)
            except (ClipError, OSError):  # a damaged file, which the next plan finds
                stale.add(job.item.id)
                continue
            if own:
                lacking |= own
                stale.add(job.item.id)
    return lacking, stale


def _finished(recipe: Recipe, clips: Clips, root: Path) -> Iterator[Job]:
    with Journal(root) as journal:
        for item in clips.of(recipe.final, clips.corpus):
            entry = None if item.problem else journal.get(item.id)
            if entry and entry.facts and not entry.reject:
                yield Job(item, entry)
