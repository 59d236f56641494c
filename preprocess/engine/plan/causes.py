"""Why a plan has work, in words."""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from preprocess.engine.plan.assess import NEW, REPAIRED
from preprocess.engine.plan.plan import Plan
from preprocess.engine.recipe.description import difference
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store.journal.journal import known_features
from preprocess.util.wording import counted, shortened, some_of

log = logging.getLogger(__name__)
_MOST_LINES = 3


class Cause(NamedTuple):
    output: str
    why: str
    is_recipe_change: bool
    how_many: str  # such as "3 clips"


def causes_of(root: Path, pipeline: Pipeline, plan: Plan) -> list[Cause]:
    """In the stages' order, and for each output the commonest first."""
    known = known_features(root)
    counts: Counter[tuple[str, str, bool]] = Counter()
    for (name, cause), clips in plan.causes.items():
        why = difference(known[cause], pipeline.describe(name)) if cause in known else cause
        counts[name, why, cause in known] += clips
    order, noun = list(pipeline.products), pipeline.noun.removesuffix("s")
    ordered = sorted(counts, key=lambda x: (order.index(x[0]), -counts[x]))
    return [Cause(*cause, counted(counts[cause], noun)) for cause in ordered]


def say_what_is_redone(root: Path, pipeline: Pipeline, plan: Plan) -> None:
    """The first few changes of the recipe, since a forgotten setting looks just like a changed one."""
    if all(cause == NEW for _, cause in plan.causes):
        return
    outputs: dict[tuple[str, str], list[str]] = defaultdict(list)
    for cause in causes_of(root, pipeline, plan):
        if cause.is_recipe_change or cause.why == REPAIRED:
            outputs[cause.why, cause.how_many].append(cause.output)
    for (why, how_many), names in list(outputs.items())[:_MOST_LINES]:
        log.info("Redoing %s for %s: %s", some_of(names), how_many, shortened(f"{why}.", 200))
