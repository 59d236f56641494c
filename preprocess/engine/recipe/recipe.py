"""A recipe's stages: checked, put in order, and divided into pipelines."""

import logging
from collections.abc import Set
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from preprocess.corpus.item import LANGUAGE, LISTED_FIELDS, TEXT_ORIGIN, UNLISTED_FIELDS
from preprocess.dsp.grid import Grid
from preprocess.engine.recipe.identity import code_identity, plain_settings, target_of
from preprocess.engine.recipe.order import in_order, with_feeders
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.resolve import Resolution
from preprocess.engine.recipe.steps import Kind, Step, step_of
from preprocess.engine.settings import Settings
from preprocess.errors import SettingsError
from preprocess.stages.api import AudioStage, Context, Field, Stage, settings_of
from preprocess.stages.api.languages import Languages
from preprocess.store.format.description import Info
from preprocess.store.format.fitted import FittedFile
from preprocess.store.format.rows import ROW_FIELDS, column_name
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
        info: Info,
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
        resolution = Resolution(Context(self.grid, given, columns, self.languages.code, root, self.languages))
        steps = [
            step_of(name, part, stage) for name, stage in resolution.stages.items() for part in resolution.parts[name]
        ]
        audio_steps = (step for step in steps if step.changes_audio)
        self._audio_chain = sorted(audio_steps, key=lambda step: cast(AudioStage, step.stage).comes_last)
        self._steps = in_order(steps, may_drop=len(given) < len(settings.stages))
        self.stages = {
            name: x for name, x in resolution.stages.items() if any(step.name == name for step in self._steps)
        }
        self.summaries = self._of_kind(Kind.SUMMARIZE)
        self._divided = self._divide()
        self.unnamed = unnamed_stages(
            info, {name: (target_of(type(x)), code_identity(x)) for name, x in self.stages.items()}
        )
        self.fitted_files: dict[str, FittedFile] = {}
        self.pipelines = self._pipelines()
        self.variant_keys = {step.name: self._variant_key(step) for step in self.final.variant_steps}

        if not self.final.products and not self._of_kind(Kind.CUT):
            raise SettingsError("The recipe makes no feature. Choose one with +recipe=NAME; --help lists them.")
        if settings.split.by == "speaker" and "speaker" in self.final.written_fields:
            raise SettingsError(
                f"split.by=speaker needs each clip's speaker before any stage runs, and stages."
                f"{self.final.products['speaker'].step.name} gives it. Run without split.by=speaker, and then give "
                "that directory as the corpus of a run with split.by=speaker split.keep_own=false."
            )
        # The stages that bear on every feature without being its input: by changing the audio or the framing.
        shapers = {step.name for step in self._of_kind(Kind.REPLACE_AUDIO)}
        self.shaped_by = [name for name, x in self.stages.items() if name in shapers or x.adjust_grid(plain) != plain]
        if columns is not None:
            self._warn_of_absent_fields(columns | {LANGUAGE} if self.languages.corrected else columns)
            self._warn_of_replaced_columns(columns)
        if self.final.variant_steps and not self.final.features:
            log.warning(
                "This recipe stores no audio or feature, so the variants of stages.%s are only rows of its manifest, "
                "which later recipes leave out. Add that stage to the recipe that makes the features.",
                self.final.variant_steps[0].name,
            )

    @property
    def final(self) -> Pipeline:
        """The pipeline of the manifest's clips."""
        return self.pipelines[-1]

    @property
    def needs_text(self) -> bool:
        """Whether the layout is for a trainer that reads each clip's text."""
        return self.layout.needs_text(self.final.features)

    def _of_kind(self, kind: Kind) -> list[Step]:
        return [step for step in self._steps if step.kind is kind]

    def _variant_key(self, step: Step) -> str:
        key: list[Any] = [step.code, plain_settings(step.name, step.stage.fingerprint())]
        earlier = self._audio_chain[: [x.name for x in self._audio_chain].index(step.name)]
        if replaced_by := [x.name for x in earlier if x.kind is Kind.REPLACE_AUDIO]:
            key.append(replaced_by)  # their settings are in the key of every output
        return hash_value(key)

    def _divide(self) -> list[list[Step]]:
        """The steps that feed a stage which cuts run on the recordings, and as a rule on the segments too."""
        per_clip = self._of_kind(Kind.COMPUTE)
        names = list(self.stages)
        divided = []
        for cutter in sorted(self._of_kind(Kind.CUT), key=lambda step: names.index(step.name)):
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
        # One part of a stage may be spared the segments, though the others run on them.
        spared_parts = {id(step.stage) for steps in divided for step in steps if step.stage.only_for_cutting}
        wanted = [step for step in per_clip if step.name not in spared and id(step.stage) not in spared_parts]
        return [*divided, self._audio_chain + with_feeders([*wanted, *self.summaries], per_clip)]

    def _warn_of_absent_fields(self, columns: Set[str]) -> None:
        present = [*LISTED_FIELDS, *sorted(columns), *(name for step in self._steps for name in step.gives)]
        for step in (step for step in self._steps if step.kind is not Kind.SUMMARIZE):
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
        return [
            Pipeline(
                steps,
                self.grid,
                self.layout,
                self.fitted_files,
                number=number,
                limits=self._limits if steps is self._divided[-1] else (None, None),
                repairs=self._repairs,
                unnamed=self.unnamed,
            )
            for number, steps in enumerate(self._divided)
        ]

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
