"""What the stages that run a pretrained model share."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from preprocess.models.checkpoint import Checkpoint, locate
from preprocess.stages.api.base import DeviceStage, require_positive
from preprocess.store.upgrade.model_digest import model_digest

# These say where the weights are and how they are run. The results depend on the weights alone.
_NO_EFFECT = ("model", "revision", "allow_pickle", "batch_seconds")


@dataclass(frozen=True, kw_only=True)
class ModelStage(DeviceStage):
    model: str
    revision: str | None = None
    allow_pickle: bool = False
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    batch_seconds: float | None = None
    _checkpoint: Checkpoint | None = field(default=None, repr=False)

    def located(self, *also: str) -> Self:
        require_positive(self, "batch_seconds")
        return replace(self, _checkpoint=locate(self.model, self.revision, allow_pickle=self.allow_pickle, also=also))

    @property
    def checkpoint(self) -> Checkpoint:
        assert self._checkpoint is not None, "the stage is not resolved"
        return self._checkpoint

    def fingerprint(self) -> dict[str, Any]:
        settings = {name: value for name, value in super().fingerprint().items() if name not in _NO_EFFECT}
        return settings | {"weights": self._checkpoint and model_digest(self._checkpoint)}
