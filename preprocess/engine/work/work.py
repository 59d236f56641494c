"""Bringing clips up to date: plan, and then execute the plan."""

import contextlib
import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Set

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.engine.plan.jobs import Jobs
from preprocess.engine.plan.plan import Plan, make_plan
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.shards.shard import Resolved
from preprocess.engine.work.device import Device, choose_device
from preprocess.engine.work.execute import Execution
from preprocess.engine.work.tally import Tally
from preprocess.models.memory import release_memory
from preprocess.store.format.info import TIMINGS, read_state
from preprocess.store.journal.writer import Writer
from preprocess.store.ownership.state import write_state
from preprocess.util.wording import counted

log = logging.getLogger(__name__)


class Work:
    """What one writer does. ``before_change`` is called before any file is replaced, once its models are loaded."""

    def __init__(
        self,
        corpus: Corpus,
        resolved: Resolved,
        writer: Writer,
        show: Callable[[Tally], None],
        before_change: Callable[[], None],
    ) -> None:
        self._corpus, self._resolved, self._writer, self._show = corpus, resolved, writer, show
        self.before_change = before_change
        self.seconds = defaultdict[str, float](float)  # spent in each stage

    def plan(
        self,
        pipeline: Pipeline,
        items: Callable[[], Iterable[Item]],
        is_unchanged: Callable[[Item], bool] | None = None,
        *,
        few: bool = False,
    ) -> Plan:
        """Where only decoding shows whether a clip's outputs still hold, it is decoded once more first."""
        arguments = pipeline, self._corpus, self._resolved.root, self._writer
        plan = make_plan(items(), *arguments, is_unchanged=is_unchanged, few=few)
        if plan.rechecks:
            log.info(
                "Decoding %s once more. Only those that now give other samples are redone.",
                counted(len(plan.rechecks), "clip"),
            )
            with contextlib.closing(Device(pipeline, set(), self._resolved, self._writer)) as device:
                execution = Execution(plan.rechecks, pipeline, self._writer, device, self._resolved)
                execution.tally.activity = "decoding"
                execution.run(self._show)
            plan = make_plan(items(), *arguments, few=few)
            plan.rejected += len(plan.rechecks)  # those could not be read
            plan.rechecks = Jobs()
        return plan

    def execute(self, pipeline: Pipeline, plan: Plan) -> Tally:
        """It takes the plan's jobs, so that each is let go when it is done."""
        if not plan.jobs:
            return Tally(0, 0.0, pipeline.noun)
        needed = {name for name, _ in plan.causes}
        with contextlib.closing(Device(pipeline, needed, self._resolved, self._writer)) as device:
            self.before_change()
            execution = Execution(plan.jobs, pipeline, self._writer, device, self._resolved)
            execution.tally.activity = _activity(pipeline, needed) or execution.tally.activity
            execution.run(self._show)
        if pipeline.cuts:
            gc.collect()  # of its models
            release_memory()
        for stage, seconds in execution.tally.seconds.items():
            self.seconds[stage] += seconds
        timings = self._resolved.root / TIMINGS
        write_state(timings, read_state(timings) | execution.tally.timings, self._writer.scratch)
        return execution.tally

    def device(self) -> str:
        return choose_device(self._resolved.device, self._resolved.shard)

    def complete(self, pipeline: Pipeline, items: list[Item]) -> None:
        """For a few clips, whichever shard they belong to."""
        self.execute(pipeline, self.plan(pipeline, lambda: items, few=True))


def _activity(pipeline: Pipeline, needed: Set[str]) -> str:
    activities = []
    for step in pipeline.steps:
        due = {output.name for output in step.outputs} & needed
        if due and step.stage.progress_label:
            activities.append(step.stage.progress_label)
        elif due & pipeline.features.keys() and not pipeline.cuts:
            activities.append(Tally.activity)
    return ", ".join(dict.fromkeys(activities))
