"""The work that one process has to do on one pipeline's clips."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.plan.assess import NEW, Assessor
from preprocess.engine.plan.jobs import Jobs
from preprocess.engine.plan.targets import Targets
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import CorpusError
from preprocess.store.journal.journal import Entry, Journal, known_features
from preprocess.store.journal.writer import Writer
from preprocess.store.upgrade.entries import give_up_uncheckable

_MOST_LOOKED_UP = 50_000  # clips that are held, so as to read only their entries


@dataclass
class Plan:
    jobs: Jobs
    rechecks: Jobs = field(default_factory=Jobs)  # these come first, and may then turn into jobs
    stale_rechecks: int = 0  # those that need work whatever their samples prove to be
    reused: int = 0
    rejected: int = 0
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)  # (output, cause) -> clips

    @property
    def clips(self) -> int:
        return len(self.jobs) + len(self.rechecks) + self.reused + self.rejected


def make_plan(
    items: Iterable[Item],
    pipeline: Pipeline,
    corpus: Corpus,
    root: Path,
    writer: Writer | None,
    *,
    is_unchanged: Callable[[Item], bool] | None = None,
    few: bool = False,
) -> Plan:
    """``writer`` records the entries that change without any work, as after a file is touched.

    Where the items are ``few`` among the journal's, or most are known to be unchanged, only their entries are read.
    """
    plan = Plan(Jobs(Targets(corpus, pipeline, root).check))
    only = None
    items = _not_known_unchanged(items, is_unchanged, plan) if is_unchanged else iter(items)
    if is_unchanged or few:
        first = list(islice(items, _MOST_LOOKED_UP))
        items = chain(first, items)
        if len(first) < _MOST_LOOKED_UP:
            only = {Journal.key(pipeline.entry_prefix + item.id) for item in first if not item.problem}
    known = cache(lambda: known_features(root))
    assessor = Assessor(pipeline, pipeline.layout.store(str(root), str(writer.scratch) if writer else ""), retry=True)
    inside = f"{root}/"
    changed: list[Entry] = []
    with Journal(root, only, only_uncut=pipeline.cuts, about=writer.about if writer else None) as journal:
        for item in items:
            if item.problem:
                plan.rejected += 1
                continue
            if item.source.startswith(inside):
                raise CorpusError(f"{item.source} is inside output_dir, where it could be overwritten. Choose another.")
            entry, job, differs = assessor.assess(item, journal.get(pipeline.entry_prefix + item.id))
            if job and job.is_recheck:
                give_up_uncheckable(job.entry, known(), pipeline.shaping)
                plan.rechecks.add(job)
                if not writer and (stale := _stale_anyway(job.entry, pipeline)):  # a run plans again after decoding
                    plan.causes.update(stale)
                    plan.stale_rechecks += 1
            elif job:
                plan.jobs.add(job)
                plan.causes.update(job.causes.items())
            elif entry.reject:
                plan.rejected += 1
            else:
                plan.reused += 1
            if differs and writer:
                changed.append(entry)
                if len(changed) >= 1000:
                    writer.record(changed)
                    changed.clear()
    if writer:
        writer.record(changed)
    plan.rechecks.end()
    plan.jobs.end()
    return plan


def _stale_anyway(entry: Entry, pipeline: Pipeline) -> list[tuple[str, str]]:
    """The outputs that a change of the recipe has made stale, each with its cause."""
    keys = {name: entry.outputs[name].key if name in entry.outputs else NEW for name in pipeline.products}
    return [(name, key) for name, key in keys.items() if key != pipeline.products[name].key and not entry.reject]


def _not_known_unchanged(items: Iterable[Item], is_unchanged: Callable[[Item], bool], plan: Plan) -> Iterator[Item]:
    for item in items:
        if not item.problem and is_unchanged(item):
            plan.reused += 1
        else:
            yield item
