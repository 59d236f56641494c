"""Leaving out the clips that a trainer cannot take, and saying what would save them."""

import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from preprocess.engine.settings import ExportSettings
from preprocess.export.format import ExportFormat
from preprocess.text.language import base_language
from preprocess.util.wording import counted


class _Limit(NamedTuple):
    holds: Callable[[Mapping[str, Any]], bool]  # for a clip's fields
    takes: str  # as in "piper takes ..."
    remedy: str


def leave_out_unfit(form: ExportFormat, settings: ExportSettings) -> Iterator[str]:
    """Gives a sentence for each limit that some clips break."""
    for limit in _limits(form, settings):
        if lost := form.clips.keep_only(limit.holds):
            yield (
                f"{settings.format} takes {limit.takes}, so the export leaves out {counted(len(lost), 'clip')} "
                f"({sum(lost):,.1f} s). {limit.remedy}"
            )
        if not form.clips.splits:
            return


def _limits(form: ExportFormat, settings: ExportSettings) -> Iterator[_Limit]:
    """Each is made once those before it are applied, so that the main speaker is one whose clips can be used."""
    cutter = _cutting_stage(form)
    cut = f"stages.{cutter or 'cut'}.max_seconds={form.seconds_to_cut(settings.max_seconds):g}"
    recipe = "the recipe" if cutter else "+recipe=voice"
    cut_shorter = f"To cut them shorter, run {recipe} with {cut}"
    if math.isfinite(longest := settings.max_seconds or form.max_seconds):
        remedy = f"{cut_shorter}. If the trainer is set to take more, raise export.max_seconds."
        yield _Limit(lambda clip: clip["duration"] <= longest, f"at most {longest:g} s", remedy)
    if shortest := form.min_seconds:
        remedy = f"To join short ones, run {recipe} with stages.{cutter or 'cut'}.min_seconds={math.ceil(shortest)}."
        yield _Limit(lambda clip: clip["duration"] >= shortest, f"at least {shortest:g} s", remedy)
    yield from _limits_on_language(form)
    if math.isfinite(most := form.max_characters):
        yield _Limit(lambda clip: len(form.text(clip)) <= most, f"at most {most:g} characters", f"{cut_shorter}.")
    if form.one_speaker:
        main = form.clips.commonest(lambda clip: clip["speaker"])
        remedy = (
            "For another, run the recipe with keep.one_of.speaker=NAME. If the subfolders are one person's, run it "
            "with corpus.speaker_folder=0."
        )
        yield _Limit(lambda clip: clip["speaker"] == main, f"one speaker, here {shlex.quote(main)}", remedy)


def _limits_on_language(form: ExportFormat) -> Iterator[_Limit]:
    def language(clip: Mapping[str, Any]) -> str:
        return base_language(form.speller.language_of(clip))

    if form.languages or form.one_language:
        remedy = "Run the recipe with the language that they are in, such as language=de."
        yield _Limit(lambda clip: bool(language(clip)), "only text whose language is known", remedy)
    if form.languages:
        remedy = "If they are in one of these, correct their language."
        yield _Limit(lambda clip: language(clip) in form.languages, f"only {', '.join(form.languages)}", remedy)
    if form.one_language:
        main = form.clips.commonest(language)
        remedy = "For another, run the recipe with keep.one_of.language=CODE."
        yield _Limit(lambda clip: language(clip) == main, f"one language, here {main}", remedy)


def _cutting_stage(form: ExportFormat) -> str | None:
    stages = form.clips.data.info["recipe"]["stages"]
    return next((name for name, stage in stages.items() if "max_seconds" in stage), None)
