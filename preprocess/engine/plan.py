"""The work that one shard has to do."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.assess import Assessor, Job
from preprocess.engine.pipeline import Pipeline
from preprocess.engine.shard import Shard
from preprocess.errors import CorpusError
from preprocess.store.journal import Entry, Journal


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    clips: int = 0
    reused: int = 0
    rejected: int = 0
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)  # (feature, cause) -> clips


def make_plan(
    corpus: Corpus, pipeline: Pipeline, root: Path, shard: Shard, record: Callable[[Iterable[Entry]], None] | None
) -> Plan:
    """``record`` takes the entries that change without any work, as after a file is touched."""
    items: Iterable[Item] = corpus if shard.count == 1 else [item for item in corpus if shard.owns(item)]
    only = None if shard.count == 1 else {Journal.key(item.id) for item in items}
    assessor, plan = Assessor(pipeline, pipeline.layout.store(str(root), ""), retry=True), Plan()
    inside = f"{root}/"
    changed: list[Entry] = []
    with Journal(root, only) as journal:
        for item in items:
            plan.clips += 1
            if item.problem:
                plan.rejected += 1
                continue
            if item.source.startswith(inside):
                raise CorpusError(f"{item.source} is inside output_dir, where it could be overwritten. Choose another.")
            entry, job, differs = assessor.assess(item, journal.get(item.id))
            if job:
                plan.jobs.append(job)
                plan.causes.update(job.causes.items())
            elif entry.reject:
                plan.rejected += 1
            else:
                plan.reused += 1
            if differs and record:
                changed.append(entry)
                if len(changed) >= 1000:
                    record(changed)
                    changed.clear()
    if record:
        record(changed)
    return plan
