"""A pipeline as an earlier release hashed it, by which the keys in an older directory are known and renewed."""

from collections.abc import Container, Sequence
from typing import Any

from preprocess.engine.recipe.identity import source_identity
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import Step
from preprocess.store.upgrade.added import Added, audio_values, stage_values, without


class FormerPipeline(Pipeline):
    """That release ``lacked`` some settings, and knew the ``unnamed`` stages without their classes. It is never run."""

    def __init__(self, lacked: Sequence[Added], unnamed: Container[str], *arguments: Any, **keywords: Any) -> None:
        self._lacked, self._unnamed = lacked, unnamed
        super().__init__(*arguments, **keywords)

    def code_of(self, step: Step) -> str:
        return source_identity(step.stage) if step.name in self._unnamed else step.code

    def _conditioning(self) -> dict[str, Any]:
        shaping = super()._conditioning()
        return without(shaping, audio_values(shaping, self._lacked))

    def made_with(self, step: Step, ignores: Sequence[str]) -> dict[str, Any]:
        made = super().made_with(step, ignores)
        return made | {
            "settings": without(made["settings"], stage_values(step.code, self._lacked)),
            "audio": without(made["audio"], audio_values(made["audio"], self._lacked)),
        }
