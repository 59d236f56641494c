"""``action=run``: make the output directory equal to the recipe."""

import contextlib
import dataclasses
import logging
import os
import shlex
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson

from preprocess import resources
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.walk import STATE_FOLDER
from preprocess.engine.finish import cautions
from preprocess.engine.plan.assess import Job
from preprocess.engine.plan.claim import FINISHER, claim, shards_at_work
from preprocess.engine.work.device import Device
from preprocess.engine.work.execute import Execution, Tally
from preprocess.engine.finish.finish import Finish, Totals
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.plan.plan import Plan, make_plan
from preprocess.engine.work.results import write_failure
from preprocess.engine.settings import Settings
from preprocess.engine.plan.shard import Shard, find_shard, usable_cpus
from preprocess.engine.result import Summary
from preprocess.engine.plan.unchanged import Survey
from preprocess.errors import CorpusError, SettingsError
from preprocess.hashing import hash_value
from preprocess.stages.base import settings_of
from preprocess.store.info import (
    FORMAT,
    FORMAT_VERSION,
    MANIFEST,
    REJECTED,
    SPEAKERS,
    TIMINGS,
    read_info,
    read_speakers,
    require_ours,
)
from preprocess.store.ownership.owner import files_set_aside, say_set_aside
from preprocess.store.ownership.rule import identity
from preprocess.store.ownership.state import remove_state, write_state
from preprocess.store.rows import FILTERED
from preprocess.store.serialization import read_state
from preprocess.store.writer import Writer
from preprocess.wording import counted

log = logging.getLogger(__name__)


def output_root(settings: Settings) -> Path:
    assert settings.output_dir is not None
    return Path(os.path.abspath(os.path.expanduser(settings.output_dir)))


class Run:
    """Making one checks the settings and reads the corpus, and writes nothing."""

    def __init__(self, settings: Settings) -> None:
        self._started = time.monotonic()
        self.settings, self.root, self.shard = settings, output_root(settings), find_shard(settings.shard)
        require_ours(self.root)
        read_speakers(self.root / SPEAKERS)
        if settings.corpus.path is None and not settings.corpus.sources:
            _require_no_other_corpus(self.root)
            log.info("No corpus.path was given, so this is the bundled sample corpus.")
        self._survey = self._begin_survey()
        with self._ending_survey_on_error():
            self.corpus = Corpus(settings.corpus, settings.split)
            log.info("Found %s.", self.corpus.description)
            _require_other_listing(self.root, self.corpus)
            self.pipeline = Pipeline(settings, self.corpus.fields)
            self._info = self._describe()

    def _begin_survey(self) -> Survey | None:
        """A survey covers every clip, so it is of no use to a shard, or to a process that only submits the work."""
        if self.shard.count > 1 or self.settings.launcher.name != "local":
            return None
        return Survey(self.root, self.settings.layout.store(str(self.root), ""), helpers=self.settings.workers != 0)

    @contextlib.contextmanager
    def _ending_survey_on_error(self) -> Iterator[None]:
        """A notebook keeps the exception, and with it this object."""
        try:
            yield
        except BaseException:
            if self._survey:
                self._survey.close()
            raise

    @property
    def workers(self) -> int:
        return usable_cpus() if self.settings.workers == "auto" else self.settings.workers

    def plan(self, writer: Writer | None = None) -> Plan:
        """Without a ``writer``, nothing is recorded."""
        survey, self._survey = self._survey, None  # it describes the directory as it was before this run
        with contextlib.closing(survey) if survey else contextlib.nullcontext():
            return make_plan(self.corpus, self.pipeline, self.root, self.shard, survey, writer)

    def _describe(self) -> dict[str, Any]:
        settings, pipeline = self.settings, self.pipeline
        recipe = {
            "name": settings.name,
            "corpus": dataclasses.asdict(settings.corpus),
            "split": vars(settings.split),
            "sample_rate": settings.sample_rate,
            "hop_length": settings.hop_length,
            "stages": pipeline.stage_settings(),
            "layout": {"name": settings.layout.name, **settings_of(settings.layout)},
        }
        features = {name: pipeline.describe(name) for name in pipeline.features}
        info = {"format": FORMAT, "format_version": FORMAT_VERSION, "finished": False, "grid": vars(pipeline.grid)}
        info["shaped_by"] = pipeline.shaped_by
        return dict(orjson.loads(orjson.dumps(info | {"features": features, "recipe": recipe})))

    def _claim(self, shard: Shard, role: int | str) -> Writer:
        recipe = self._info["recipe"]
        same = [self.pipeline.key, recipe["split"], recipe["layout"], self.corpus.digest, shard.count]
        features = {x.key: self._info["features"][name] for name, x in self.pipeline.features.items()}
        return claim(
            self.root, {"run": hash_value(same) if shard.count > 1 else None, "shard": role, "features": features}
        )

    def execute(self, show: Callable[[Tally], None]) -> Summary:
        summary, existed = Summary("run", self.root), self.root.exists()
        set_aside = files_set_aside(self.root)
        try:
            with self._ending_survey_on_error(), self._claim(self.shard, self.shard.index) as writer:
                finish = Finish(self.corpus, self.pipeline, writer, self._info)
                self._work(writer, finish, summary, show)
                if self.shard.count == 1:
                    self._publish(writer, finish, summary)
            if self.shard.count > 1:
                self.finish_if_last(summary)
        except (SettingsError, CorpusError):
            if not existed and self.shard.count == 1 and not read_info(self.root):
                remove_state(self.root / STATE_FOLDER)
                with contextlib.suppress(OSError):
                    self.root.rmdir()
            raise
        except OSError as error:
            raise write_failure(error, error.filename or f"in {self.root}") from None
        summary.cautions += say_set_aside(self.root, set_aside)
        summary.elapsed = time.monotonic() - self._started
        return summary

    def _work(self, writer: Writer, finish: Finish, summary: Summary, show: Callable[[Tally], None]) -> None:
        settings = self.settings
        plan = self.plan(writer)
        if plan.rechecks:
            self._recheck(plan.rechecks, writer, show)
            plan = self.plan(writer)
        summary.reused, summary.rejected = plan.reused, plan.rejected + len(plan.rechecks)  # those could not be read
        if self.shard.count > 1:
            log.info("Shard %d of %d has %s clips.", self.shard.index, self.shard.count, f"{plan.clips:,}")
        if read_info(self.root).get("features") != self._info["features"] and not plan.jobs:
            finish.mark_unfinished()
        if not plan.jobs:
            return
        needed = {name for name, _ in plan.causes}
        # A job that holds a GPU must not spend its hours on the CPU.
        wanted = "cuda" if settings.device == "auto" and settings.launcher.gpus else settings.device
        with contextlib.closing(Device(self.pipeline, needed, wanted, self.shard)) as device:
            finish.withdraw()
            execution = Execution(plan.jobs, self.pipeline, writer, device, self.workers, settings.timeout)
            del plan
            execution.run(show)
        tally = execution.tally
        summary.done, summary.hours_done, summary.stage_seconds = tally.done, tally.hours, dict(tally.seconds)
        summary.rejected += tally.rejected
        timings = {x: [tally.seconds[x] - tally.start_up[x], audio] for x, audio in tally.audio_seconds.items()}
        write_state(self.root / TIMINGS, read_state(self.root / TIMINGS) | timings, writer.scratch)

    def _recheck(self, jobs: list[Job], writer: Writer, show: Callable[[Tally], None]) -> None:
        log.info(
            "Decoding %s of an earlier release once more. Only those that now give other samples are redone.",
            counted(len(jobs), "clip"),
        )
        with contextlib.closing(Device(self.pipeline, (), "cpu", self.shard)) as device:
            Execution(jobs, self.pipeline, writer, device, self.workers, self.settings.timeout).run(show)

    def finish_if_last(self, summary: Summary) -> None:
        """Write the manifest and summaries if no shard is at work and none has work left."""
        with self._claim(self.shard, FINISHER) as writer:
            finish = Finish(self.corpus, self.pipeline, writer, self._info)
            if shards_at_work(writer) or finish.outstanding():
                summary.details.append(
                    "Other shards still have work. The last to end writes the manifest, and so does the same command "
                    "without shards (shard.count=1, under Slurm or torchrun)."
                )
            else:
                self._publish(writer, finish, summary)

    def _publish(self, writer: Writer, finish: Finish, summary: Summary) -> None:
        started = time.monotonic()
        finish.publish()
        totals = finish.totals
        summary.stage_seconds["finish"] = time.monotonic() - started
        summary.finished, summary.hours = True, totals.hours
        summary.splits, summary.reasons = dict(totals.splits), dict(totals.reasons)
        summary.left = finish.left
        summary.cautions += [cautions.sentence(name, *found) for name, found in totals.cautions.items()]
        summary.problem = _problem(totals, self.settings.max_failed, self.root)


def _require_no_other_corpus(root: Path) -> None:
    """A forgotten corpus.path would turn a real directory into the bundled sample's."""
    corpus = read_info(root).get("recipe", {}).get("corpus", {})
    if corpus.get("sources"):
        raise SettingsError(f"{root} was made from corpus.sources, and none are given. Give them again.")
    if (path := corpus.get("path")) and identity(os.path.expanduser(path)) != identity(resources.SAMPLE):
        raise SettingsError(
            f"{root} was made from {path}, and no corpus.path is given. Add {shlex.quote(f'corpus.path={path}')}, or "
            "choose another output_dir to try the bundled sample."
        )


def _require_other_listing(root: Path, corpus: Corpus) -> None:
    rewritten = {identity(root / name) for name in (MANIFEST, REJECTED)}
    if listing := next((path for path in corpus.listings if identity(path) in rewritten), None):
        raise CorpusError(f"{listing} lists the corpus, and this run would overwrite it. Choose another output_dir.")


def _problem(totals: Totals, max_failed: float, root: Path) -> str | None:
    finished = totals.splits.total()
    failed = sum(count for reason, count in totals.reasons.items() if reason not in FILTERED)
    if not finished:
        return (
            f"No clip is usable; {root / REJECTED} says why. The first: {totals.first_failure or totals.first_reject}"
        )
    if failed > max_failed * (failed + finished):
        return (
            f"{failed:,} of {failed + finished:,} clips failed, more than max_failed={max_failed:g} "
            "allows. The rest can "
            f"be used; {root / REJECTED} says why these failed. The first: {totals.first_failure}"
        )
    return None
