"""What the stages that run a pretrained model share."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from preprocess.models.checkpoint import Checkpoint, locate
from preprocess.stages.api import DeviceStage, require_positive, setting
from preprocess.store.upgrade.model_digest import model_digest


@dataclass(frozen=True, kw_only=True)
class ModelStage(DeviceStage):
    # The results depend on the weights, and not on where those lie or how many clips go through them at once.
    model: str = setting(affects=False)
    revision: str | None = setting(None, affects=False)
    allow_pickle: bool = setting(False, affects=False)
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    batch_seconds: float | None = setting(None, affects=False)
    _weights: str | None = setting(None)
    _checkpoint: Checkpoint | None = field(default=None, repr=False)

    def located(self, *also: str) -> Self:
        require_positive(self, "batch_seconds")
        checkpoint = locate(self.model, self.revision, allow_pickle=self.allow_pickle, also=also)
        return replace(self, _checkpoint=checkpoint, _weights=model_digest(checkpoint))

    @property
    def checkpoint(self) -> Checkpoint:
        assert self._checkpoint is not None, "the stage is not resolved"
        return self._checkpoint
