"""From waveforms to one layer's steps, and to the nearest of some centres."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.content import ContentModel
from preprocess.models.one_core import each_on_one_core

_STEPS_AT_ONCE = 4096  # whose distances from all centres are held


class UnitModel:
    def __init__(self, checkpoint: Checkpoint, layer: int, device: str, precision: str, batch_seconds: float) -> None:
        self._layer, self._batch_seconds = layer, batch_seconds
        load = partial(ContentModel, device=device, precision=precision)
        # Some weights are worked out while they are loaded.
        self.content = each_on_one_core(load, [checkpoint])[0] if device == "cpu" else load(checkpoint)

    def steps(self, clips: Sequence[Samples], finish: Callable[[Tensor], Tensor] = lambda x: x) -> list[Array]:
        """What ``finish`` makes of each clip's (steps, width)."""

        def together(batch: Sequence[Samples]) -> list[Array]:
            results = self.content.run(
                batch, [self._layer], lambda states: {"steps": finish(states[self._layer])}, self._batch_seconds
            )
            return [result["steps"] for result in results]

        if self.content.device != "cpu":
            return together(clips)
        if self.content.encoder.is_thread_safe:
            return each_on_one_core(lambda clip: together([clip])[0], clips)
        return [together([clip])[0] for clip in clips]


class NearestCentre:
    """In double precision, since some layers have a few channels that dwarf the others."""

    def __init__(self, centres: Array, device: str) -> None:
        self._centres = torch.tensor(centres, dtype=torch.float64, device=device)
        self._half_squares = self._centres.square().sum(1) / 2

    def __call__(self, steps: Tensor) -> Tensor:
        parts = steps.split(_STEPS_AT_ONCE)
        return torch.cat([(self._half_squares - part.double() @ self._centres.T).argmin(1) for part in parts])
