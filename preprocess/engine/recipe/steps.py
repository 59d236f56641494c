"""Stages as steps: their declarations read once, and checked."""

import dataclasses
import logging
import re
from dataclasses import dataclass
from typing import cast

from preprocess.corpus.item import LISTED_FIELDS, SPLITS
from preprocess.engine.recipe.identity import code_identity, is_built_in
from preprocess.errors import SettingsError
from preprocess.stages.api.base import ClipStage, ConditioningStage, DeviceStage, Stage, SummaryStage
from preprocess.stages.api.fields import Field
from preprocess.stages.api.fitted import FittedStage
from preprocess.stages.api.new_clips import SegmentStage, VariantStage
from preprocess.store.format.fitted import SUFFIXES
from preprocess.store.format.info import INFO, SPEAKERS
from preprocess.store.format.output import Output
from preprocess.store.format.rows import RESERVED_NAMES, WRITABLE_FIELDS

log = logging.getLogger(__name__)
_KINDS = ClipStage, DeviceStage, SummaryStage, SegmentStage, VariantStage
_DECLARATIONS = {"inputs": '("mel",)', "fields": '("text",)', "outputs": '(Output("x"),)'}


@dataclass(frozen=True)
class Step:
    """A stage, or one part of it."""

    name: str
    stage: Stage
    code: str
    inputs: tuple[str, ...]
    fields: tuple[str, ...]
    outputs: tuple[Output, ...]
    gives: tuple[str, ...] = ()  # the fields that it gives to the clips that it adds
    fields_from_stages: tuple[
        str, ...
    ] = ()  # those of ``fields`` that come from another step, and not from the listing
    is_filter: bool = False

    @property
    def needs(self) -> tuple[str, ...]:
        """The outputs of other steps that it reads."""
        return self.inputs + self.fields_from_stages

    @property
    def has_side_input(self) -> bool:
        return type(self.stage).side_input is not Stage.side_input

    @property
    def fitted_file(self) -> str | None:
        if not isinstance(self.stage, FittedStage):
            return None
        return self.stage.fitted_file or f"fitted/{self.name}.npz"


def result_name(stage: str) -> str:
    """What the journal calls the result of a stage that has no output: its segments, or that a filter passed."""
    return f"stages.{stage}"


def step_of(name: str, stage: Stage) -> Step:
    if not dataclasses.is_dataclass(type(stage)) or sum(isinstance(stage, kind) for kind in _KINDS) != 1:
        kinds = ", ".join(kind.__name__ for kind in _KINDS)
        raise SettingsError(f"stages.{name} must be a dataclass that extends one of {kinds}.")
    for part, example in _DECLARATIONS.items():
        declared, kind = getattr(stage, part), Output if part == "outputs" else str
        if not isinstance(declared, tuple | list) or not all(isinstance(x, kind) for x in declared):
            raise SettingsError(f"stages.{name} must declare tuples. Write {part} = {example}, with the comma.")
    if text := next((x for x in stage.outputs if isinstance(x.axes, str) and len(x.axes) > 1), None):
        raise SettingsError(f'stages.{name} must give the axes of {text.name} as a tuple, as in ("{text.axes}",).')
    outputs = tuple(_checked_output(name, output) for output in stage.outputs)
    step = Step(name, stage, code_identity(stage), tuple(stage.inputs), tuple(stage.fields), outputs)
    if step.has_side_input and isinstance(stage, VariantStage | ConditioningStage | SummaryStage):
        raise SettingsError(
            f"stages.{name} has a side_input, which a stage that varies, conditions or summarizes cannot have. Give "
            "the file's hash in its fingerprint, or as a field of each variant."
        )
    if isinstance(stage, FittedStage):
        _check_fitted(step, stage)
    if isinstance(stage, SegmentStage | VariantStage):
        return _adding_clips(step)
    if outputs or isinstance(stage, SummaryStage):
        return step
    # Outputs that follow from the settings may be none, and then the stage is switched off.
    if type(stage).outputs is not Stage.outputs and isinstance(type(stage).outputs, property):
        if not is_built_in(type(stage)):
            log.info("stages.%s has no outputs with these settings. To run as a filter, it must declare none.", name)
        return step
    return dataclasses.replace(step, outputs=(Field(result_name(name)),), is_filter=True)


def _checked_output(stage: str, output: Output) -> Output:
    if output.name in WRITABLE_FIELDS and (not output.axes or output.dtype == "str"):
        return Field(output.name, ignores=output.ignores)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", output.name):
        raise SettingsError(f"stages.{stage} has an output called {output.name!r}. Use up to 40 letters, digits and _.")
    if output.name in RESERVED_NAMES:
        remedy = "Give it another name"
        if output.name in WRITABLE_FIELDS:
            remedy += f', or to write that field, declare Field("{output.name}")'
        raise SettingsError(f"stages.{stage} has an output called {output.name!r}, like a manifest field. {remedy}.")
    return output


def _adding_clips(step: Step) -> Step:
    if array := next((x for x in step.outputs if not isinstance(x, Field)), None):
        raise SettingsError(
            f"stages.{step.name} makes new clips, so its outputs can only be their fields. Declare "
            f'Field("{array.name}"), or make the array in a stage of its own.'
        )
    gives = tuple(output.name for output in step.outputs)
    if isinstance(step.stage, SegmentStage):
        segments = Field(result_name(step.name), ignores=step.stage.ignores)
        return dataclasses.replace(step, outputs=(segments,), gives=gives)
    splits = cast(VariantStage, step.stage).splits
    if isinstance(splits, str) or not set(splits) <= set(SPLITS):
        raise SettingsError(f"stages.{step.name}.splits={splits} must be a list of any of {', '.join(SPLITS)}.")
    if step.inputs:
        raise SettingsError(
            f"stages.{step.name} makes variants, which come before any feature, so it cannot read {step.inputs[0]}. "
            f"It can read the audio, and the fields {', '.join(LISTED_FIELDS)} and the corpus's own."
        )
    return dataclasses.replace(step, outputs=(), gives=gives)


def _check_fitted(step: Step, stage: FittedStage) -> None:
    if not isinstance(stage, ClipStage | DeviceStage):
        raise SettingsError(f"stages.{step.name} is a FittedStage, so it must also be a ClipStage or a DeviceStage.")
    if stage.sample_clips < 1 or stage.sample_hours <= 0 or stage.sample_seed < 0:
        raise SettingsError(
            f"stages.{step.name}: sample_clips and sample_hours must be above 0, and sample_seed must not be negative."
        )
    if stage.refit and stage.fitted_from:
        raise SettingsError(f"stages.{step.name}: refit and fitted_from are both set. Choose one.")
    file = str(step.fitted_file)
    if not re.fullmatch(r"(\w[\w.-]*/)*\w[\w.-]*", file) or not file.endswith(SUFFIXES) or file in (INFO, SPEAKERS):
        raise SettingsError(
            f"stages.{step.name} cannot keep what it learns in {file}. Set the class's fitted_file to a free path "
            f"within the output directory that ends in {' or '.join(SUFFIXES)}."
        )
