"""``action=run``: make the output directory equal to the recipe.

1. recipe/  The stages are put in order, and all that they make gets a fingerprint.
2. plan/    Each clip's entry in the journal is compared with those. Whatever is missing or stale becomes a job.
3. work/    Workers and the device do the jobs, and the journal records each result.
4. finish/  The manifest and the summaries are derived from the journal.

A recipe that cuts recordings goes through 2 and 3 for them, and then for their segments. One with a stage that must be
fitted goes through them for a sample before all else. Shards do 2 and 3 side by side, and the last to end does 4.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import Item
from preprocess.corrections.corrections import Corrections
from preprocess.engine.finish.finish import Finish
from preprocess.engine.finish.keep import rules_of
from preprocess.engine.finish.mark import UnfinishedMark
from preprocess.engine.finish.outliers import outlier_rules
from preprocess.engine.fit.fit import fit, grow_table
from preprocess.engine.fit.sample import samples_to_fit
from preprocess.engine.plan.causes import say_what_is_redone
from preprocess.engine.plan.clips import Clips
from preprocess.engine.plan.languages import language_column, languages_of
from preprocess.engine.plan.refusals import require_other_listing, require_usable
from preprocess.engine.plan.unchanged import UnchangedClips
from preprocess.engine.recipe.description import describe, run_key
from preprocess.engine.recipe.idle import require_in_use, require_read
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import result_name
from preprocess.engine.result import Summary
from preprocess.engine.settings import Settings, ShardSettings
from preprocess.engine.shards.claim import FINISHER, FITTER, claim, require_alone, shards_at_work
from preprocess.engine.shards.divided import DIVIDED, DividedCorpus, save_divided
from preprocess.engine.shards.shard import Division, Resolved
from preprocess.engine.work.device import load_model
from preprocess.engine.work.results import write_failure
from preprocess.engine.work.tally import Tally
from preprocess.engine.work.work import Work
from preprocess.errors import CorpusError, SettingsError
from preprocess.stages.api import DeviceStage
from preprocess.store.format.info import read_info
from preprocess.store.journal.memory import memory_of
from preprocess.store.journal.writer import Writer
from preprocess.store.ownership.owner import Owner, files_set_aside, say_set_aside
from preprocess.store.ownership.state import remove_state
from preprocess.store.provenance.upstream import Upstreams
from preprocess.util.paths import STATE_FOLDER

log = logging.getLogger(__name__)
Show = Callable[[Tally], None]


class Run:
    """Making one checks the settings and reads the corpus, and writes nothing.

    A shard takes the corpus as an earlier one has divided it, unless it is told to read it ``anew``.
    """

    def __init__(self, settings: Settings, *, anew: bool = False) -> None:
        self._started, self._has_grown = time.monotonic(), False
        self.settings, self.resolved = settings, Resolved(settings)
        self.root, self.shard = self.resolved.root, self.resolved.shard
        require_usable(self.root, settings)
        self.unchanged = UnchangedClips(settings, self.resolved)  # it looks at the files while the corpus is read
        try:
            may_be_divided = self.shard.count > 1 and settings.action == "run" and not anew
            divided = DividedCorpus.saved_in(self.root, settings, self.shard.count) if may_be_divided else None
            self._upstreams = Upstreams(settings.corpus, self.root)
            info = read_info(self.root)
            roots = info.get("roots") if info else {}
            recall = partial(memory_of, self.root)
            self.corpus = divided or Corpus(settings.corpus, settings.split, recall, roots, settings.language)
            if not divided:  # else the process that divided it has looked, and so will the one that finishes
                self._upstreams.require_unchanged(self.corpus)
                require_read(settings, self.corpus)
            self.corpus.say_what_was_read()
            require_other_listing(self.root, self.corpus)
            column = language_column(self.corpus)
            self.corrections = Corrections(self.root, settings.corpus.corrections, self.corpus, settings.split, column)
            languages = languages_of(settings, self.corpus, self.corrections)
            self.recipe = Recipe(settings, read_info(self.root), self.corpus.fields, self.root, languages)
            require_in_use(settings, self.recipe.stages)
            self._upstreams.require_audio_stages([result_name(step.name) for step in self.recipe.final.audio_chain])
            fields = list(dict.fromkeys([*self.recipe.manifest_fields, *self.corrections.fields]))
            self.rules = rules_of(settings.keep, fields, outlier_rules(self.recipe.final))
            self.clips = Clips(self.corpus, self.corrections, self.recipe, self.root, settings.split)
            self._key = run_key(settings, self.recipe, self.corpus, self.shard.count)
        except BaseException:
            self.unchanged.close()  # a notebook keeps the exception, and with it this object
            raise

    def execute(self, show: Show, *, may_finish: bool = True) -> Summary:
        """Unless it ``may_finish``, one of several shards leaves the manifest to the process that started it."""
        summary, set_aside = Summary("run", self.root), files_set_aside(self.root)
        with self._tidying_up():
            self._fit(summary, show)
            with self._writing(self.shard.index) as (writer, mark):
                if not isinstance(self.corpus, DividedCorpus):
                    save_divided(self.root, self.corpus, self.settings, self.shard.count)
                work = Work(self.corpus, self.resolved, writer, show, mark.set_and_withdraw)
                for pipeline in self.recipe.pipelines:
                    self._bring_up_to_date(pipeline, work, summary)
                if read_info(self.root).get("features") != mark.info["features"]:
                    mark.set()
                if self.shard.count == 1:
                    self._publish(Finish(self.clips, self.recipe, self.rules, writer, mark), writer, mark, summary)
            if self._has_grown:
                self._do_the_rest(summary, show)
            if self.shard.count > 1 and may_finish:
                self.finish_if_last(summary, show)
        summary.cautions += say_set_aside(self.root, set_aside)
        summary.elapsed = time.monotonic() - self._started
        return summary

    def _fit(self, summary: Summary, show: Show) -> None:
        """Give each stage that learns from the corpus its file. Of several shards the first fits, and the rest wait."""
        for sample in samples_to_fit(self.recipe, self.clips, self.resolved):
            if sample.why_fit():
                with self._writing(FITTER) as (writer, mark):
                    if why := sample.why_fit():
                        require_alone(writer, f"stages.{sample.step.name} must be fitted ({why})")
                        work = Work(self.corpus, self.resolved, writer, show, mark.set_and_withdraw)
                        self._try_the_gpu(work)
                        summary.cautions += fit(sample, why, work, writer)
                        _add_seconds(summary, work.seconds)
            self.recipe.use(sample.step, sample.read())

    def _try_the_gpu(self, work: Work) -> None:
        """A fit may hear every recording, so what a later model lacks is named before it."""
        steps = (step for pipeline in self.recipe.pipelines for step in pipeline.steps)
        doubtful = next((x for x in steps if isinstance(x.stage, DeviceStage) and x.stage._is_tried_first), None)
        if doubtful and (device := work.device()) != "cpu":
            load_model(doubtful, device)

    def _bring_up_to_date(self, pipeline: Pipeline, work: Work, summary: Summary) -> None:
        is_unchanged = self.unchanged.result(self.corpus, pipeline) if pipeline is self.recipe.final else None
        plan = work.plan(pipeline, partial(self.own_clips, pipeline), is_unchanged, few=self.shard.count > 1)
        if self.shard.count > 1:
            log.info("Shard %d of %d has %s %s.", self.shard.index, self.shard.count, f"{plan.clips:,}", pipeline.noun)
        say_what_is_redone(self.root, pipeline, plan)
        tally = work.execute(pipeline, plan)
        summary.rejected += plan.rejected + tally.rejected
        _add_seconds(summary, tally.seconds)
        if pipeline is self.recipe.final:
            summary.done, summary.reused, summary.hours_done = tally.done, plan.reused, tally.hours

    def own_clips(self, pipeline: Pipeline, pending: Iterable[str] = ()) -> Iterable[Item]:
        """This shard's. A recording's segments and variants go with it."""
        listed: Iterable[Item] = self.corpus
        if isinstance(self.corpus, DividedCorpus):
            listed = self.corpus.part(self.shard.index)
        elif self.shard.count > 1:
            division = Division(self.shard.count, self.corpus.container_sizes)
            listed = (item for item in self.corpus if division.owner_of(item) == self.shard.index)
        return self.clips.of(pipeline, listed, set(pending))

    def finish_if_last(self, summary: Summary, show: Show = lambda tally: None) -> None:
        """Write the manifest and summaries if no shard is at work and none has work left."""
        if unfitted := self.use_fitted_files():
            summary.details.append(f"No shard has finished, since {unfitted}. See their logs.")
            return
        divided = self.corpus if isinstance(self.corpus, DividedCorpus) else None
        with self._writing(FINISHER) as (writer, mark):
            finish = Finish(self.clips, self.recipe, self.rules, writer, mark)
            telling = list(divided.last_clips()) if divided else self.corpus
            if shards_at_work(writer) or finish.outstanding(telling):
                summary.details.append(
                    "Other shards still have work. The last to end writes the manifest, and so does the same command "
                    "without shards (shard.count=1, under Slurm or torchrun)."
                )
                return
            if not divided:
                self._publish(finish, writer, mark, summary)
        if divided:
            self._finish_from_the_corpus(summary, show)
        elif self._has_grown:
            self._do_the_rest(summary, show)

    def _finish_from_the_corpus(self, summary: Summary, show: Show) -> None:
        """If that has changed since it was divided, this process does what the shards could not know of."""
        whole = Run(self.settings, anew=True)
        if whole.corpus.content == self.corpus.content:
            whole.finish_if_last(summary)
            return
        log.info("The corpus has changed since it was divided among the shards, so this process does the rest.")
        del whole
        self._do_the_rest(summary, show)

    def _do_the_rest(self, summary: Summary, show: Show) -> None:
        """Alone, whatever the shards."""
        rest = Run(replace(self.settings, shard=ShardSettings(count=1))).execute(show)
        _add_seconds(rest, summary.stage_seconds)
        rest.done = max(summary.done, rest.done) if self._has_grown else summary.done + rest.done
        rest.reused = summary.reused
        rest.rejected, rest.hours_done = summary.rejected, summary.hours_done + rest.hours_done
        vars(summary).update(vars(rest), cautions=summary.cautions + rest.cautions)

    def use_fitted_files(self) -> str | None:
        """Without fitting any. If a stage still needs that, this says so and why."""
        for sample in samples_to_fit(self.recipe, self.clips, self.resolved):
            if why := sample.why_fit():
                return f"stages.{sample.step.name} must be fitted first ({why})"
            self.recipe.use(sample.step, sample.read())
        return None

    def _publish(self, finish: Finish, writer: Writer, mark: UnfinishedMark, summary: Summary) -> None:
        """Unless a fitted table has to grow first, which leaves some clips to be redone."""
        started = time.monotonic()
        self._upstreams.require_unchanged(self.corpus)  # the work may have taken hours
        if not finish.is_published() and (news := grow_table(self.recipe, self.clips, writer, mark.set_and_withdraw)):
            log.info("%s", news)
            self._has_grown = True
            return
        self.corrections.save_anchors(writer.scratch)
        finish.publish().report_in(summary, self.settings)
        self.corrections.save_outcome(writer.scratch)
        summary.details += self.corrections.hints()
        summary.cautions += self.corrections.warnings()
        mark.record_command()
        remove_state(self.root / DIVIDED)
        summary.left, summary.stage_seconds["finish"] = finish.left, time.monotonic() - started
        summary.cautions += finish.moves

    @contextlib.contextmanager
    def _writing(self, role: int | str) -> Iterator[tuple[Writer, UnfinishedMark]]:
        """Claim the directory, as a shard with this index or as the one that fits or finishes."""
        with claim(self.root, {"run": self._key, "shard": role, "features": self.recipe.descriptions()}) as writer:
            info, owner = describe(self.settings, self.recipe, self.corpus), Owner(self.root, self.corpus.listings)
            has_index = self.recipe.layout.has_index
            self.corrections.save_anchors(writer.scratch)
            yield writer, UnfinishedMark(owner, writer, info, self.settings._command, has_trainer_index=has_index)

    @contextlib.contextmanager
    def _tidying_up(self) -> Iterator[None]:
        """A run that is refused leaves no empty directory behind, and no helper process."""
        existed = self.root.exists()
        try:
            yield
        except (SettingsError, CorpusError):
            if not existed and self.shard.count == 1 and not read_info(self.root):
                remove_state(self.root / STATE_FOLDER)
                with contextlib.suppress(OSError):
                    self.root.rmdir()
            raise
        except OSError as error:
            raise write_failure(error, error.filename or f"in {self.root}") from None
        finally:
            self.unchanged.close()


def _add_seconds(summary: Summary, seconds: Mapping[str, float]) -> None:
    for stage, spent in seconds.items():
        summary.stage_seconds[stage] = summary.stage_seconds.get(stage, 0.0) + spent
