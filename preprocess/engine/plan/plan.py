"""The work that one shard has to do."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.plan.assess import Assessor, Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.plan.recheck import drop_uncheckable
from preprocess.engine.plan.shard import Shard
from preprocess.engine.plan.unchanged import Survey
from preprocess.engine.plan.targets import check_targets
from preprocess.errors import CorpusError
from preprocess.store.journal import Entry, Journal, known_features
from preprocess.store.writer import Writer


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    rechecks: list[Job] = field(default_factory=list)  # these come first, and may then turn into jobs
    reused: int = 0
    rejected: int = 0
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)  # (feature, cause) -> clips

    @property
    def clips(self) -> int:
        return len(self.jobs) + len(self.rechecks) + self.reused + self.rejected


def make_plan(
    corpus: Corpus,
    pipeline: Pipeline,
    root: Path,
    shard: Shard,
    survey: Survey | None,
    writer: Writer | None,
) -> Plan:
    """``writer`` records the entries that change without any work, as after a file is touched."""
    plan, finished = Plan(), survey.result(corpus, pipeline) if survey else None
    items: Iterable[Item] = corpus
    only = None
    if finished or shard.count > 1:
        items = []
        for item in filter(shard.owns, corpus):
            if finished and not item.problem and finished(item):
                plan.reused += 1
            else:
                items.append(item)
        only = {Journal.key(item.id) for item in items if not item.problem}
    assessor = Assessor(pipeline, pipeline.layout.store(str(root), str(writer.scratch) if writer else ""), retry=True)
    inside = f"{root}/"
    changed: list[Entry] = []
    with Journal(root, only) as journal:
        for item in items:
            if item.problem:
                plan.rejected += 1
                continue
            if item.source.startswith(inside):
                raise CorpusError(f"{item.source} is inside output_dir, where it could be overwritten. Choose another.")
            entry, job, differs = assessor.assess(item, journal.get(item.id))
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
