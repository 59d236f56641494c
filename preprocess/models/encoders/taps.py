"""Reading layers out of a stock transformer encoder, and leaving it once the highest one needed has been seen."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from torch import Tensor


class _Enough(Exception):
    pass


def tap(blocks: Any, layers: Collection[int], forward: Callable[[], Tensor]) -> dict[int, Tensor]:
    """Layer n is the input of ``blocks[n]``, and the last layer is what ``forward`` returns."""
    states: dict[int, Tensor] = {}

    def note(layer: int, _: Any, arguments: tuple[Tensor, ...]) -> None:
        states[layer] = arguments[0]
        if layer == max(layers):
            raise _Enough

    hooks = [blocks[layer].register_forward_pre_hook(partial(note, layer)) for layer in layers if layer < len(blocks)]
    try:
        states[len(blocks)] = forward()
    except _Enough:
        pass
    finally:
        for hook in hooks:
            hook.remove()
    return states
