"""The work that one process has to do on one pipeline's clips."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.job import Job
from preprocess.engine.plan.assess import Assessor
from preprocess.engine.plan.recheck import drop_uncheckable
from preprocess.engine.plan.targets import check_targets
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import CorpusError
from preprocess.store.journal import Entry, Journal, known_features
from preprocess.store.writer import Writer


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    rechecks: list[Job] = field(default_factory=list)  # these come first, and may then turn into jobs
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
    plan, only = Plan(), None
    if is_unchanged or few:
        to_look_up = []
        for item in items:
            if is_unchanged and not item.problem and is_unchanged(item):
                plan.reused += 1
            else:
                to_look_up.append(item)
        items = to_look_up
        only = {Journal.key(pipeline.entry_prefix + item.id) for item in items if not item.problem}
    assessor = Assessor(pipeline, pipeline.layout.store(str(root), str(writer.scratch) if writer else ""), retry=True)
    inside = f"{root}/"
    changed: list[Entry] = []
    with Journal(root, only, only_uncut=pipeline.cuts) as journal:
        for item in items:
            if item.problem:
                plan.rejected += 1
                continue
            if item.source.startswith(inside):
                raise CorpusError(f"{item.source} is inside output_dir, where it could be overwritten. Choose another.")
            entry, job, differs = assessor.assess(item, journal.get(pipeline.entry_prefix + item.id))
            if job and job.is_recheck:
                plan.rechecks.append(job)
            elif job:
                plan.jobs.append(job)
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
    known = known_features(root) if plan.rechecks else {}
    for job in plan.rechecks:
        drop_uncheckable(job.entry, known, pipeline)
    check_targets(plan.jobs, corpus, pipeline, root)
    return plan
