"""Telling the user why finished work is done again, since a forgotten setting looks just like a changed one."""

import logging
from collections import defaultdict
from pathlib import Path

from preprocess.engine.plan.assess import NEW
from preprocess.engine.plan.plan import Plan
from preprocess.engine.recipe.difference import difference
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store.journal import known_features
from preprocess.wording import counted, shortened, some_of

log = logging.getLogger(__name__)
_MOST_LINES = 3


def say_what_is_redone(root: Path, pipeline: Pipeline, plan: Plan) -> None:
    """The first few changes of the recipe, in the stages' order. ``action=plan`` lists every cause."""
    if all(cause == NEW for _, cause in plan.causes):
        return
    known, order = known_features(root), list(pipeline.products)
    outputs: dict[tuple[str, int], list[str]] = defaultdict(list)
    for (name, cause), clips in sorted(plan.causes.items(), key=lambda x: order.index(x[0][0])):
        if cause in known:
            outputs[difference(known[cause], pipeline.describe(name)), clips].append(name)
    for (change, clips), names in list(outputs.items())[:_MOST_LINES]:
        how_many = counted(clips, pipeline.noun.removesuffix("s"))
        log.info("Redoing %s for %s: %s.", some_of(names), how_many, shortened(change, 200))
