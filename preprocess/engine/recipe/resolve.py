"""Letting each stage fill in its settings, for which it may ask what the others make."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from preprocess.errors import SettingsError
from preprocess.stages.api import Context, Stage


class Resolution:
    """``stages`` has each resolved stage, and ``parts`` its parts.

    A stage may be listed before one that it asks for, so it is resolved again until the answers that it got hold.
    """

    def __init__(self, context: Context) -> None:
        self.stages = dict(context.stages)
        self.parts: dict[str, Sequence[Stage]] = dict.fromkeys(context.stages, ())
        self._context = context
        self._answers: dict[str, dict[str, Stage | None]] = {}
        self._errors: dict[str, SettingsError | None] = {}
        for _ in context.stages:
            for name in filter(self._is_due, context.stages):
                self._resolve(name)
        if error := next(filter(None, self._errors.values()), None):
            raise error

    def _is_due(self, name: str) -> bool:
        if name not in self._answers:
            return True
        return any(self._maker_of(output, name) is not answer for output, answer in self._answers[name].items())

    def _resolve(self, name: str) -> None:
        self._answers[name] = {}
        self._errors[name] = None
        try:
            self.stages[name] = self._context.stages[name].resolve(
                replace(self._context, maker_of=partial(self._ask, name))
            )
        except ValueError as error:
            self._errors[name] = failure = SettingsError(f"stages.{name}: {str(error).rstrip('.')}.")
            if all(self._answers[name].values()):  # so no later stage can help
                raise failure from None
        else:
            self.parts[name] = self.stages[name].parts()

    def _ask(self, asker: str, output: str) -> Stage | None:
        self._answers[asker][output] = maker = self._maker_of(output, asker)
        return maker

    def _maker_of(self, output: str, asker: str) -> Stage | None:
        others = (part for name, parts in self.parts.items() if name != asker for part in parts)
        return next((part for part in others if _makes(part, output)), None)


def _makes(stage: Stage, name: str) -> bool:
    """Outputs that are declared wrongly are refused later, with the remedy."""
    outputs = stage.outputs
    return isinstance(outputs, tuple | list) and any(getattr(output, "name", None) == name for output in outputs)
