"""A recipe's stages: checked, put in order, and divided into pipelines."""

import logging
from collections.abc import Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from preprocess.corpus.item import LISTED_FIELDS, TEXT_ORIGIN, UNLISTED_FIELDS
from preprocess.dsp.grid import Grid
from preprocess.engine.recipe.former import FormerPipeline
from preprocess.engine.recipe.identity import code_identity, plain_settings, source_identity, target_of
from preprocess.engine.recipe.order import in_order, with_feeders
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Step, step_of
from preprocess.engine.settings import Settings
from preprocess.errors import SettingsError
from preprocess.stages.api.base import ClipStage, Context, DeviceStage, Stage, SummaryStage, settings_of
from preprocess.stages.api.fields import Field
from preprocess.stages.api.languages import Languages
from preprocess.stages.api.new_clips import SegmentStage, VariantStage
from preprocess.store.format.fitted import FittedFile
from preprocess.store.format.rows import ROW_FIELDS, column_name
from preprocess.store.upgrade.added import since_each_release
from preprocess.store.upgrade.described import unnamed_stages
from preprocess.util.hashing import hash_value

log = logging.getLogger(__name__)


class Recipe:
    """``pipelines`` run in turn. Each but the last cuts the clips that it is given into the next one's.

    ``info`` is the directory's ``dataset.json`` so far. ``columns`` are the corpus's own, or None without a corpus.
    """

    def __init__(
        self,
        settings: Settings,
        info: dict[str, Any],
        columns: Set[str] | None = None,
        root: Path | None = None,
        languages: Languages | None = None,
    ) -> None:
        given = {name: stage for name, stage in settings.stages.items() if stage is not None}
        plain = Grid(settings.sample_rate, settings.hop_length)
        self.grid, self.layout = _shared_grid(given, plain), settings.layout
        self._limits = settings.corpus.min_duration, settings.corpus.max_duration
        self._columns, self._repairs = columns or set(), settings.repair

        self.languages = languages or Languages(settings.language)
        context = Context(self.grid, given, columns, self.languages.code, root, self.languages)
        resolved = {name: context.resolved(name) for name in given}
        steps = [step_of(name, part) for name, stage in resolved.items() for part in stage.parts()]
        self._steps = in_order(steps, may_drop=len(given) < len(settings.stages))
        self.stages = {name: stage for name, stage in resolved.items() if any(x.name == name for x in self._steps)}
        self.summaries = self._of_kind(SummaryStage)
        self._divided = self._divide()
        named = {name: x for name, x in self.stages.items() if code_identity(x) != source_identity(x)}
        self.unnamed = unnamed_stages(info, {x: (target_of(type(y)), source_identity(y)) for x, y in named.items()})
        self.fitted_files: dict[str, FittedFile] = {}
        self.pipelines = self._pipelines()
        self.variant_keys = {
            step.name: hash_value([step.code, plain_settings(step.name, step.stage.fingerprint())])
            for step in self._of_kind(VariantStage)
        }

        if not self.final.products and not self._of_kind(SegmentStage):
            raise SettingsError("The recipe makes no feature. Choose one with +recipe=NAME; --help lists them.")
        if settings.split.by == "speaker" and "speaker" in self.final.written_fields:
            raise SettingsError(
                f"split.by=speaker needs each clip's speaker before any stage runs, and stages."
                f"{self.final.products['speaker'].step.name} gives it. Run without split.by=speaker, and then give "
                "that directory as the corpus of a run with split.by=speaker split.keep_own=false."
            )
        # The stages that bear on every feature without being its input: by changing the audio or the framing.
        self.shaped_by = [
            name for name, x in self.stages.items() if x is self.final.conditioner or x.adjust_grid(plain) != plain
        ]
        if columns is not None:
            self._warn_of_absent_fields(columns)
            self._warn_of_replaced_columns(columns)
        for step in () if self.final.placements else self._of_kind(VariantStage):
            log.warning(
                "This recipe stores no audio or feature, so the variants of stages.%s are only rows of its manifest, "
                "which later recipes leave out. Add that stage to the recipe that makes the features.",
                step.name,
            )

    @property
    def final(self) -> Pipeline:
        """The pipeline of the manifest's clips."""
        return self.pipelines[-1]

    @property
    def needs_text(self) -> bool:
        """Whether the layout is for a trainer that reads each clip's text."""
        return self.layout.needs_text(self.final.placements)

    def _of_kind(self, *kinds: type) -> list[Step]:
        return [step for step in self._steps if isinstance(step.stage, kinds)]

    def _divide(self) -> list[list[Step]]:
        """The steps that feed a stage which cuts run on the recordings, and as a rule on the segments too."""
        per_clip, names = self._of_kind(ClipStage, DeviceStage), list(self.stages)
        divided = []
        for cutter in sorted(self._of_kind(SegmentStage), key=lambda step: names.index(step.name)):
            # A field that a later stage writes is for the segments, so on a recording it is read as it is listed.
            earlier = [step for step in per_clip if names.index(step.name) <= names.index(cutter.name)]
            written = {output.name for step in earlier for output in step.outputs}
            steps = [
                replace(step, fields_from_stages=tuple(x for x in step.fields_from_stages if x in written))
                for step in per_clip
            ]
            divided.append([*with_feeders([cutter], steps), cutter])
        spared = {
            step.name
            for steps in divided
            for step in steps
            if step.name == steps[-1].name or self.stages[step.name].only_for_cutting
        }
        wanted = [step for step in per_clip if step.name not in spared]
        return [*divided, with_feeders([*wanted, *self.summaries], per_clip)]

    def _warn_of_absent_fields(self, columns: Set[str]) -> None:
        present = [*LISTED_FIELDS, *sorted(columns), *(name for step in self._steps for name in step.gives)]
        for step in (step for step in self._steps if not isinstance(step.stage, SummaryStage)):
            for name in (x for x in step.fields if x not in (*present, *UNLISTED_FIELDS, *step.fields_from_stages)):
                why = "only summary stages can" if name in ROW_FIELDS else "neither the corpus nor another stage gives"
                log.warning(
                    "stages.%s reads the field %s, which %s; for it, clip.field gives None. Use clip.seconds, "
                    "clip.num_frames or one of: %s.",
                    step.name,
                    name,
                    why,
                    ", ".join(present),
                )

    def _warn_of_replaced_columns(self, columns: Set[str]) -> None:
        for step in self._steps:
            written = {*step.gives, *(output.name for output in step.outputs if isinstance(output, Field))}
            for name in sorted((written & columns) - {*step.fields, *LISTED_FIELDS, TEXT_ORIGIN}):
                log.warning(
                    "stages.%s writes the field %s over the corpus's column of that name. To keep both, rename the "
                    "column.",
                    step.name,
                    name,
                )

    def _pipelines(self) -> list[Pipeline]:
        *cutting, final = self._divided
        of_clips = {"limits": self._limits, "variant_steps": self._of_kind(VariantStage)}
        return [
            *(self._pipeline(steps, number=number) for number, steps in enumerate(cutting)),
            self._pipeline(final, number=len(cutting), **of_clips),
        ]

    def _pipeline(self, steps: list[Step], **keywords: Any) -> Pipeline:
        arguments = steps, self.grid, self.layout, self.fitted_files
        keywords["repairs"] = self._repairs
        pipeline = Pipeline(*arguments, **keywords)
        pipeline.formers = [FormerPipeline(x, self.unnamed, *arguments, **keywords) for x in since_each_release()]
        return pipeline

    def use(self, step: Step, file: FittedFile) -> None:
        """Give a step its fitted file, which changes the fingerprint of all that is made with it."""
        self.fitted_files[str(step.fitted_file)] = file
        self.pipelines = self._pipelines()

    @property
    def manifest_fields(self) -> list[str]:
        """Every field that a manifest row may have."""
        given = [name for step in self._steps for name in step.gives]
        columns = sorted(map(column_name, self._columns))
        return list(dict.fromkeys([*ROW_FIELDS, *columns, *given, *self.final.written_fields]))

    def descriptions(self) -> dict[str, Any]:
        """Of all that is made, by its key in the journal."""
        return {x.key: pipeline.describe(name) for pipeline in self.pipelines for name, x in pipeline.products.items()}

    def stage_settings(self) -> dict[str, Any]:
        """The ``stages`` that give exactly this recipe."""
        return {
            name: {"_target_": target_of(type(stage)), **plain_settings(name, settings_of(stage))}
            for name, stage in self.stages.items()
        }


def _shared_grid(stages: dict[str, Stage], grid: Grid) -> Grid:
    for stage in stages.values():
        grid = stage.adjust_grid(grid)
    if other := next((name for name, stage in stages.items() if stage.adjust_grid(grid) != grid), None):
        raise SettingsError(f"stages.{other} frames the audio unlike a later stage. Give both the same center setting.")
    return grid
