"""Reading layers out of a stock transformer encoder, and leaving it once the highest one needed has been seen."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from torch import Tensor

from preprocess.models.loading import autocast


class _Enough(Exception):
    pass


class StockEncoder:
    def __init__(self, encoder: Any, device: str, precision: str) -> None:
        self._encoder, self._device, self._precision = encoder, device, precision

    def __call__(
        self, inputs: Tensor, kept: list[int], layers: Collection[int], mask: Tensor | None = None
    ) -> dict[int, Sequence[Tensor]]:
        """For each layer, the ``kept`` first steps of each clip. Layer n is the input of block n, if there is one."""
        blocks = self._encoder.layers
        states: dict[int, Tensor] = {}

        def note(layer: int, _: Any, arguments: tuple[Tensor, ...]) -> None:
            states[layer] = arguments[0]
            if layer == max(layers):
                raise _Enough

        with autocast(self._device, self._precision), ExitStack() as hooks, suppress(_Enough):
            for layer in set(layers) - {len(blocks)}:
                hooks.enter_context(blocks[layer].register_forward_pre_hook(partial(note, layer)))
            states[len(blocks)] = self._encoder(inputs, mask)[0]
        return {layer: [clip[:n] for clip, n in zip(states[layer], kept, strict=True)] for layer in layers}
