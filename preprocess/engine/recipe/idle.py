"""The settings of a run that its corpus's reader or its stages would not use."""

import dataclasses
import logging
from collections.abc import Mapping

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.reading import FOR_SOME_FORMATS
from preprocess.engine.recipe.identity import is_built_in
from preprocess.engine.settings import Settings
from preprocess.errors import SettingsError
from preprocess.stages.api import DeviceStage, Stage
from preprocess.stages.api.settings import mark_of

log = logging.getLogger(__name__)


def require_read(settings: Settings, corpus: Corpus) -> None:
    """For a corpus that has just been read. A trial may stop before the part that a setting is for."""
    if not settings._command or corpus.limited:
        return
    for name in sorted(corpus.unused_settings):
        value = getattr(settings.corpus, name)
        is_set = any(value.values()) if name == "columns" else value not in (None, "seconds")
        keys = [f"corpus.columns.{role}" for role in value] if name == "columns" else [f"corpus.{name}"]
        if is_set and any(map(settings._command.sets, keys)):
            raise SettingsError(
                f"corpus.{name} has no effect, since it is for {FOR_SOME_FORMATS[name]}, and the corpus is "
                f"{corpus.description}. Leave it out, or correct corpus.path."
            )


def require_in_use(settings: Settings, resolved: Mapping[str, Stage]) -> None:
    """A recipe may hold a value for a part that it leaves switched off, so only what the command sets counts."""
    if not (command := settings._command):
        return
    if command.sets("keep.best.by") and not (settings.keep.best.hours or command.sets("keep.best.hours")):
        raise SettingsError("keep.best.by has no effect without keep.best.hours. Set that too, or leave it out.")
    given = {name: stage for name, stage in settings.stages.items() if stage}
    for name, stage in given.items():
        for field in dataclasses.fields(stage):  # type: ignore[arg-type]
            key = f"stages.{name}.{field.name}"
            if not command.sets(key) or getattr(stage, field.name) == field.default:
                continue
            if name not in resolved:
                raise SettingsError(f"{key} has no effect, since a stage that it reads is dropped. Leave it out.")
            needs = mark_of(stage, field.name, "needs")
            if needs and is_built_in(type(stage)) and not needs(stage):  # a subclass may have another use for it
                raise SettingsError(f"{key} has no effect without {needs.as_typed}. Set that too, or leave it out.")
    # This states a fact about the machine, which a script may well give to every recipe.
    parts = [part for stage in resolved.values() for part in stage.parts()]
    if settings.device.startswith("cuda") and not any(isinstance(x, DeviceStage) for x in parts):
        log.warning("device=%s changes nothing, since every stage of this recipe runs on the CPU.", settings.device)
