"""The order of the steps, worked out from what they read and make."""

import dataclasses
import difflib
import logging
from collections.abc import Iterable, Sequence

from preprocess.engine.recipe.steps import Kind, Step
from preprocess.errors import SettingsError
from preprocess.stages.api import Field, settings_of
from preprocess.store.format.output import Output, holds_counts

log = logging.getLogger(__name__)


def in_order(steps: list[Step], *, may_drop: bool) -> list[Step]:
    """Each step after those that feed it, and filters as early as they can be, so that they spare the most work.

    If the user dropped a stage, what only that fed goes too.
    """
    makers = _makers(steps)
    waiting = [_linked(step, steps, makers) for step in steps]
    ordered: list[Step] = []
    made: dict[str, Output] = {}
    while ready := next((step for step in waiting if made.keys() >= set(step.needs)), None):
        waiting.remove(ready)
        ordered.append(ready)
        made |= {output.name: output for output in ready.outputs}
    _require_no_circle(waiting)
    for step in waiting:
        lacking = [x for x in step.needs if x not in made]
        fed = tuple(x for x in step.inputs if x in made)
        dropped = may_drop and not any(difflib.get_close_matches(x, made, cutoff=0.85) for x in lacking)  # no typo
        if dropped and fed and step.kind is Kind.SUMMARIZE:
            log.info("stages.%s goes without %s, which nothing makes.", step.name, " and ".join(lacking))
            ordered.append(dataclasses.replace(step, inputs=fed, fields_from_stages=()))
        elif dropped and not fed:
            log.info("stages.%s is dropped too, since nothing makes %s.", step.name, " or ".join(lacking))
        else:
            raise SettingsError(
                f"stages.{step.name} needs {lacking[0]}, which no stage can make before it. The recipe makes: "
                f"{', '.join(made) or 'nothing'}. Correct the name, add the stage, or drop this one."
            )
    early = with_feeders([step for step in ordered if step.is_filter], ordered)
    return early + [step for step in ordered if step not in early]


def with_feeders(wanted: Iterable[Step], ordered: Sequence[Step]) -> list[Step]:
    """Those of ``ordered`` that are ``wanted`` or that the wanted ones read from, however indirectly."""
    wanted = list(wanted)
    needed = {name for step in wanted for name in step.needs}
    found = []
    for step in reversed(ordered):
        if step in wanted or any(output.name in needed for output in step.outputs):
            found.append(step)
            needed.update(step.needs)
    return found[::-1]


def _require_no_circle(waiting: list[Step]) -> None:
    """Of the steps that cannot start, take away those that wait for none of the others, until none is left."""
    while waiting:
        coming = {output.name for step in waiting for output in step.outputs}
        blocked = [step for step in waiting if coming.intersection(step.needs)]
        if len(blocked) == len(waiting):
            needs = ", ".join(f"stages.{x.name} needs {min(coming.intersection(x.needs))}" for x in blocked)
            raise SettingsError(f"These stages wait for each other: {needs}. Drop one, or change what it reads.")
        waiting = blocked


def _makers(steps: list[Step]) -> dict[str, tuple[Step, Output]]:
    makers: dict[str, tuple[Step, Output]] = {}
    for step in steps:
        for output in step.outputs:
            if output.name in makers:
                first = makers[output.name][0]
                renamable = [x.name for x in (first, step) if "output" in settings_of(x.stage)]
                remedy = f"Set stages.{renamable[-1]}.output to another name" if renamable else "Rename an output"
                raise SettingsError(
                    f"stages.{first.name} and stages.{step.name} both make {output.name}. {remedy}, or drop one."
                )
            makers[output.name] = step, output
    files = [step.fitted_file.lower() for step in steps if step.fitted_file]
    if twice := next((file for file in files if files.count(file) > 1), None):
        raise SettingsError(f"Two stages would keep what they learn in {twice}. Give one another fitted_file.")
    return makers


def _linked(step: Step, steps: list[Step], makers: dict[str, tuple[Step, Output]]) -> Step:
    """``step``, knowing which of its fields another step makes. One that it makes itself, it reads as listed."""
    for name in (x for x in step.inputs if x in makers):
        _require_readable(step, *makers[name])
    for output in step.outputs:
        durations = makers[output.durations][1] if output.durations in makers else None
        if output.durations and not (durations and holds_counts(durations.axes, durations.dtype)):
            raise SettingsError(
                f"stages.{step.name} says that {output.durations} holds the durations of {output.name}, and no stage "
                "makes that as integers along one axis. Declare it so, or correct the name."
            )
    if step.kind is Kind.REPLACE_AUDIO:  # all that other stages make comes of its audio
        return step
    others = [x for x in steps if x is not step]
    if step.kind in (Kind.CUT, Kind.VARY):  # the stages after it are for the clips that it makes
        others = steps[: steps.index(step)]
    made = {output.name for other in others for output in other.outputs if isinstance(output, Field)}
    fields_from_stages = tuple(name for name in step.fields if name in made)
    if fields_from_stages and step.kind is Kind.VARY:
        raise SettingsError(
            f"stages.{step.name} makes variants, which come before any stage runs, so it cannot read the field "
            f"{fields_from_stages[0]}. Make it in one run, and give that run's directory to another as its corpus."
        )
    return dataclasses.replace(step, fields_from_stages=fields_from_stages)


def _require_readable(reader: Step, maker: Step, output: Output) -> None:
    if maker.kind is Kind.SUMMARIZE:
        raise SettingsError(
            f"stages.{reader.name} reads {output.name} from stages.{maker.name}, a summary, which runs after all clips "
            "and stores nothing for each. To learn from the corpus and then use that on each clip, write a FittedStage."
        )
    if isinstance(output, Field):
        raise SettingsError(f"stages.{reader.name} lists the field {output.name} in inputs. Move it to its fields.")
    if output.encoding and reader.kind is not Kind.SUMMARIZE:
        raise SettingsError(f"stages.{reader.name} lists stored audio as an input. Call clip.audio() instead.")
