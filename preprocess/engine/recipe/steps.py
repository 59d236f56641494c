"""Stages as steps: their declarations checked, and their order worked out from what they read and make."""

import dataclasses
import difflib
import logging
import re
from dataclasses import dataclass
from typing import Any

from preprocess.engine.recipe.identity import code_identity
from preprocess.errors import SettingsError
from preprocess.stages.base import ClipStage, DeviceStage, Stage, SummaryStage
from preprocess.store.output import Output
from preprocess.store.rows import RESERVED_NAMES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """A stage, or one part of it, with its declarations read once."""

    name: str
    stage: Stage
    code: str
    inputs: tuple[str, ...]
    fields: tuple[str, ...]
    outputs: tuple[Output, ...]


def step_of(name: str, stage: Stage) -> Step:
    if not (dataclasses.is_dataclass(type(stage)) and isinstance(stage, ClipStage | DeviceStage | SummaryStage)):
        raise SettingsError(f"stages.{name} must be a dataclass that extends ClipStage, DeviceStage or SummaryStage.")
    declared: list[Any] = [stage.inputs, stage.fields, stage.outputs]
    if any(not isinstance(x, tuple | list) for x in declared) or not all(isinstance(x, Output) for x in stage.outputs):
        raise SettingsError(f'stages.{name} must declare tuples, as in inputs = ("mel",) and outputs = (Output("x"),).')
    for output in stage.outputs:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", output.name) or output.name in RESERVED_NAMES:
            raise SettingsError(
                f"stages.{name} makes a feature called {output.name!r}. Use up to 40 letters, digits and _, and no "
                "name of a manifest field."
            )
    return Step(name, stage, code_identity(stage), tuple(stage.inputs), tuple(stage.fields), tuple(stage.outputs))


def in_order(steps: list[Step], *, may_drop: bool) -> list[Step]:
    """Each step after those that feed it. If the user dropped a stage, what only that fed goes too."""
    makers: dict[str, str] = {}
    for step, output in [(x, output) for x in steps for output in x.outputs]:
        if output.name in makers:
            raise SettingsError(
                f"stages.{makers[output.name]} and stages.{step.name} both make {output.name}. Give "
                "one of them another "
                "output name."
            )
        makers[output.name] = step.name
    ordered: list[Step] = []
    made: dict[str, Output] = {}
    waiting = list(steps)
    while ready := next((step for step in waiting if made.keys() >= set(step.inputs)), None):
        waiting.remove(ready)
        ordered.append(ready)
        made |= {output.name: output for output in ready.outputs}
        if not isinstance(ready.stage, SummaryStage) and any(made[name].encoding for name in ready.inputs):
            raise SettingsError(f"stages.{ready.name} lists stored audio as an input. Call clip.audio() instead.")
    for step in waiting:
        lacking, fed = [x for x in step.inputs if x not in made], tuple(x for x in step.inputs if x in made)
        dropped = may_drop and not any(difflib.get_close_matches(x, made, cutoff=0.85) for x in lacking)  # no typo
        if dropped and fed and isinstance(step.stage, SummaryStage):
            log.info("stages.%s goes without %s, which nothing makes.", step.name, " and ".join(lacking))
            ordered.append(dataclasses.replace(step, inputs=fed))
        elif dropped and not fed:
            log.info("stages.%s is dropped too, since nothing makes %s.", step.name, " or ".join(lacking))
        else:
            raise SettingsError(
                f"stages.{step.name} needs {lacking[0]}, which no stage can make before it. The recipe makes: "
                f"{', '.join(made) or 'nothing'}. Correct the name, add the stage, or drop this one."
            )
    return ordered
