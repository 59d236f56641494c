"""Batching items of unequal length."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch


class Example(dict[str, Any]):
    """A dataset's item, which tells ``collate`` how to batch its tensors."""

    fixed: frozenset[str] = frozenset()  # those that have no time axis, and so get no lengths
    silence: Mapping[str, float] = {}  # what each is padded with


def collate(
    items: Sequence[Mapping[str, Any]],
    *,
    pad_values: Mapping[str, float] | None = None,
    float_dtype: torch.dtype | None = None,
) -> dict[str, Any]:
    """Stack items into a batch, padding each tensor's last axis with silence, or with its entry in ``pad_values``.

    A padded tensor ``x`` comes with ``x_lengths``. Numbers become tensors, and anything else a list, with None for
    an item that lacks the key.

    Silence is a log mel's floor, and otherwise 0. Fields such as ``offset`` become ``float_dtype``, by default float64.
    """
    if not items:
        raise ValueError("collate needs at least one item")
    batch: dict[str, Any] = {}
    fixed: frozenset[str] = getattr(items[0], "fixed", frozenset())
    padding = {**getattr(items[0], "silence", {}), **(pad_values or {})}
    for key in dict.fromkeys(key for item in items for key in item):
        values: list[Any] = [item.get(key) for item in items]
        if all(isinstance(x, torch.Tensor) for x in values):
            if key in fixed or values[0].ndim == 0:
                batch[key] = torch.stack(values)
            else:
                batch[key], batch[f"{key}_lengths"] = _padded(key, values, padding.get(key, 0))
        elif all(isinstance(x, int | float) and abs(x) < 2**63 for x in values):
            has_floats = any(isinstance(x, float) for x in values)
            batch[key] = torch.tensor(values, dtype=(float_dtype or torch.float64) if has_floats else None)
        else:
            batch[key] = values
    return batch


def _padded(key: str, tensors: list[torch.Tensor], value: float) -> tuple[torch.Tensor, torch.Tensor]:
    if len({x.shape[:-1] for x in tensors}) > 1:
        raise ValueError(f"{key} has shapes {[tuple(x.shape) for x in tensors]}, and only the last axis may differ")
    lengths = [x.shape[-1] for x in tensors]
    out = tensors[0].new_full((len(tensors), *tensors[0].shape[:-1], max(lengths)), value)
    for row, x in zip(out, tensors, strict=True):
        row[..., : x.shape[-1]] = x
    return out, torch.tensor(lengths)
