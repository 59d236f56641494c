"""Counting clips and hours, from all that was found to what is kept."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from preprocess.corpus.item import Item
from preprocess.engine.finish.keep import Rule
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe

_ARRIVED, _VARIANTS, _REJECTED, _LEFT_OUT, _RULES, _KEPT = range(6)  # the order of one pipeline's steps


class Funnel:
    def __init__(self, recipe: Recipe, rules: Sequence[Rule]) -> None:
        self._last = len(recipe.pipelines) - 1
        self._arrivals = ["found", *(f"cut by stages.{x.steps[-1].name}" for x in recipe.pipelines[:-1])]
        # By the pipeline's number, the step's place in it, and the step's name.
        self._clips, self._unmeasured = Counter[tuple[int, int, str]](), Counter[tuple[int, int, str]]()
        self._seconds: dict[tuple[int, int, str], float] = {}
        self._rule_steps = [step for rule in rules for step in (rule.step, rule.step_without_value)]
        for rule in rules:  # one that drops nothing is shown too
            self._seconds[self._last, _RULES, rule.step] = 0.0
        self._seconds[self._last, _KEPT, "kept"] = 0.0

    def count(
        self, pipeline: Pipeline, item: Item, seconds: float | None, reason: str | None = None, step: str | None = None
    ) -> None:
        """One clip, with its reject's ``reason`` or a rule's ``step``. ``seconds`` is None if that is not known."""
        number = pipeline.number
        if item.variant:
            steps = [(number, _VARIANTS, f"added by stages.{item.variant.stage}")]
        else:
            steps = [(number, _ARRIVED, self._arrivals[number])]
        if step:
            steps.append((number, _RULES, step))
        elif reason:
            steps.append((number, _REJECTED, f"rejected as {reason}"))
        elif not pipeline.cuts:
            steps.append((number, _KEPT, "kept"))
        for passed in steps:
            self._add(passed, seconds, item.hides or 1)

    def count_left_out(self, pipeline: Pipeline, spans: Sequence[Sequence[Any]]) -> None:
        """The parts of one recording that are in no segment, each (start, end, reason)."""
        for start, end, reason in spans:
            self._add((pipeline.number, _LEFT_OUT, f"in no segment, as {reason}"), end - start, 1)

    def forget(self, rule: Rule) -> None:
        """For a rule that judged no clip, and so must not seem to have passed all."""
        del self._seconds[self._last, _RULES, rule.step]

    def _add(self, step: tuple[int, int, str], seconds: float | None, clips: int) -> None:
        self._clips[step] += clips
        self._seconds[step] = self._seconds.get(step, 0.0) + (seconds or 0.0)
        if seconds is None:
            self._unmeasured[step] += clips

    def steps(self) -> list[dict[str, Any]]:
        return [
            {"step": x[2], "clips": self._clips[x], "hours": self._seconds[x] / 3600, "unmeasured": self._unmeasured[x]}
            for x in sorted(self._seconds, key=self._order)
        ]

    def _order(self, step: tuple[int, int, str]) -> tuple[int, int, int]:
        number, place, name = step
        return number, place, self._rule_steps.index(name) if place == _RULES else 0
