"""Stages as steps: their declarations read once, and checked."""

import dataclasses
import logging
import re
from dataclasses import dataclass
from enum import Enum
from typing import cast

from preprocess.corpus.item import LISTED_FIELDS, SPLITS
from preprocess.engine.recipe.identity import code_identity, is_built_in
from preprocess.errors import SettingsError
from preprocess.stages.api import (
    AudioStage,
    ClipStage,
    DeviceStage,
    Field,
    FittedStage,
    SegmentStage,
    Stage,
    SummaryStage,
    VariantStage,
)
from preprocess.stages.api.settings import effects_of
from preprocess.store.format.fitted import SUFFIXES
from preprocess.store.format.info import INFO, SPEAKERS
from preprocess.store.format.output import SAMPLES, Output
from preprocess.store.format.rows import RESERVED_NAMES, WRITABLE_FIELDS

log = logging.getLogger(__name__)
_DECLARATIONS = {"inputs": '("mel",)', "fields": '("text",)', "outputs": '(Output("x"),)'}
_FILE_NAME = r"\w[\w.-]*"


class Kind(Enum):
    """A step's job. A clip is expanded into clips by cutting it or by varying it."""

    COMPUTE = "computes values"
    REPLACE_AUDIO = "changes the audio"
    CUT = "cuts recordings"
    VARY = "makes variants"
    SUMMARIZE = "summarizes"


# By the base classes that a stage has.
_KINDS = {
    (ClipStage,): Kind.COMPUTE,
    (DeviceStage,): Kind.COMPUTE,
    (AudioStage,): Kind.REPLACE_AUDIO,
    (AudioStage, DeviceStage): Kind.REPLACE_AUDIO,
    (SegmentStage,): Kind.CUT,
    (AudioStage, VariantStage): Kind.VARY,
    (SummaryStage,): Kind.SUMMARIZE,
}
_BASES = ClipStage, AudioStage, DeviceStage, SegmentStage, VariantStage, SummaryStage


@dataclass(frozen=True, eq=False)
class Step:
    """A stage, or one part of it. Each is equal only to itself."""

    name: str
    stage: Stage
    kind: Kind
    code: str
    inputs: tuple[str, ...]
    fields: tuple[str, ...]
    outputs: tuple[Output, ...]  # what the journal records of it
    gives: tuple[str, ...] = ()  # the fields that come with the clips or the audio that it makes
    fields_from_stages: tuple[str, ...] = ()  # those of ``fields`` that come from another step, not from the listing
    is_filter: bool = False

    @property
    def needs(self) -> tuple[str, ...]:
        """The outputs of other steps that it reads."""
        return self.inputs + self.fields_from_stages

    @property
    def changes_audio(self) -> bool:
        return self.kind in (Kind.REPLACE_AUDIO, Kind.VARY)

    @property
    def is_batched(self) -> bool:
        return isinstance(self.stage, DeviceStage)

    @property
    def reads_by_itself(self) -> bool:
        """Whether it is given a clip on the device's thread, which may be too long to be sent there."""
        return self.is_batched and self.stage.streams and not self.changes_audio

    @property
    def has_side_input(self) -> bool:
        return type(self.stage).side_input is not Stage.side_input

    @property
    def fitted_file(self) -> str | None:
        if not isinstance(self.stage, FittedStage):
            return None
        return self.stage.fitted_file or f"fitted/{self.name}.npz"


def result_name(stage: str) -> str:
    """What the journal calls the result of a stage that has no output: its audio, its segments, or that it passed."""
    return f"stages.{stage}"


def step_of(name: str, part: Stage, whole: Stage) -> Step:
    """``part`` is one of the parts of the stage ``whole``."""
    kind = _KINDS.get(tuple(base for base in _BASES if isinstance(part, base)))
    if not kind or not dataclasses.is_dataclass(type(part)):
        bases = ", ".join(base.__name__ for base in _BASES)
        raise SettingsError(f"stages.{name} must be a dataclass that extends one of {bases}.")
    _check_declarations(name, part)
    outputs = tuple(_checked_output(name, _with_ignored(output, part)) for output in part.outputs)
    # Our part that shapes the audio goes by the name that recipes know.
    code = code_identity(whole if kind is Kind.REPLACE_AUDIO and is_built_in(type(part)) else part)
    step = Step(name, part, kind, code, tuple(part.inputs), tuple(part.fields), outputs)
    if step.has_side_input and kind in (Kind.VARY, Kind.SUMMARIZE):
        raise SettingsError(
            f"stages.{name} has a side_input, which a stage that {kind.value} cannot have. Give the file's hash in "
            "its fingerprint, or as a field of each variant."
        )
    if isinstance(part, FittedStage):
        _check_fitted(step, part)
    if kind is Kind.SUMMARIZE:
        return step
    if kind is Kind.COMPUTE:
        return step if outputs else _without_outputs(step)
    return _giving_fields(step)


def _check_declarations(name: str, stage: Stage) -> None:
    for member, example in _DECLARATIONS.items():
        declared = getattr(stage, member)
        expected = Output if member == "outputs" else str
        if not isinstance(declared, tuple | list) or not all(isinstance(x, expected) for x in declared):
            raise SettingsError(f"stages.{name} must declare tuples. Write {member} = {example}, with the comma.")
    for output in stage.outputs:
        if isinstance(output.axes, str) and len(output.axes) > 1:
            raise SettingsError(
                f'stages.{name} must give the axes of {output.name} as a tuple, as in ("{output.axes}",).'
            )


def _with_ignored(output: Output, stage: Stage) -> Output:
    """Also ignoring what the whole stage does, and the settings that affect only other outputs."""
    ignores = [*output.ignores, *stage.ignores]
    for name, affected in effects_of(stage).items():
        if not isinstance(affected, bool) and output.name not in affected:
            ignores.append(name.removeprefix("_"))
    return dataclasses.replace(output, ignores=tuple(ignores))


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


def _without_outputs(step: Step) -> Step:
    """A filter. But outputs that follow from the settings may be none, and then the stage is switched off."""
    declared = type(step.stage).outputs
    if declared is Stage.outputs or not isinstance(declared, property):
        return dataclasses.replace(step, outputs=(Field(result_name(step.name)),), is_filter=True)
    if not is_built_in(type(step.stage)):
        log.info("stages.%s has no outputs with these settings. To run as a filter, it must declare none.", step.name)
    return step


def _giving_fields(step: Step) -> Step:
    """For a step that makes new clips or new audio."""
    stage = step.stage
    for output in step.outputs:
        if not isinstance(output, Field):
            raise SettingsError(
                f"stages.{step.name} {step.kind.value}, so its outputs can only be fields. Declare "
                f'Field("{output.name}"), or make the array in a stage of its own.'
            )
    step = dataclasses.replace(step, outputs=(), gives=tuple(output.name for output in step.outputs))
    if step.kind is Kind.CUT:
        return dataclasses.replace(step, outputs=(Field(result_name(step.name), ignores=stage.ignores),))
    if step.inputs:
        raise SettingsError(
            f"stages.{step.name} {step.kind.value}, which comes before any feature, so it cannot read "
            f"{step.inputs[0]}. It can read the audio, and the fields {', '.join(LISTED_FIELDS)} and the corpus's own."
        )
    if isinstance(stage, VariantStage):
        if isinstance(stage.splits, str) or not set(stage.splits) <= set(SPLITS):
            raise SettingsError(
                f"stages.{step.name}.splits={stage.splits} must be a list of any of {', '.join(SPLITS)}."
            )
        return step
    return _with_stored_audio(step)


def _with_stored_audio(step: Step) -> Step:
    if not step.is_batched and type(step.stage).transform is AudioStage.transform:  # type: ignore[attr-defined]
        raise SettingsError(f"stages.{step.name} lacks the method transform. Add it.")
    if not step.is_batched and not cast(AudioStage, step.stage).stored:
        return step
    if not re.fullmatch(_FILE_NAME, step.name):
        raise SettingsError(f"stages.{step.name} names a folder for its audio. Use only letters, digits and _ in it.")
    return dataclasses.replace(step, outputs=(Output(result_name(step.name), (SAMPLES,), encoding="float32"),))


def _check_fitted(step: Step, stage: FittedStage) -> None:
    if step.kind is not Kind.COMPUTE:
        raise SettingsError(
            f"stages.{step.name} is a FittedStage, so it must also be a ClipStage or a DeviceStage, and no other kind."
        )
    if stage.sample_clips < 1 or stage.sample_hours <= 0 or stage.sample_seed < 0:
        raise SettingsError(
            f"stages.{step.name}: sample_clips and sample_hours must be above 0, and sample_seed must not be negative."
        )
    if stage.refit and stage.fitted_from:
        raise SettingsError(f"stages.{step.name}: refit and fitted_from are both set. Choose one.")
    file = str(step.fitted_file)
    is_plain_path = re.fullmatch(f"({_FILE_NAME}/)*{_FILE_NAME}", file)
    if not is_plain_path or not file.endswith(SUFFIXES) or file in (INFO, SPEAKERS):
        raise SettingsError(
            f"stages.{step.name} cannot keep what it learns in {file}. Set the class's fitted_file to a free path "
            f"within the output directory that ends in {' or '.join(SUFFIXES)}."
        )
