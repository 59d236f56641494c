"""A tuned part of a model is used only if it builds here and gives the stock part's answer on a probe."""

import contextlib
import logging
from collections.abc import Iterator

import torch
from torch import Tensor

from preprocess.models.loading import inference

log = logging.getLogger(__name__)
# The relative error beyond which a tuned part is taken to be wrong rather than rounded differently.
_TOLERANCE = {"float32": 1e-3, "float16": 0.05, "bfloat16": 0.25}


def probe(device: str) -> Tensor:
    """Noise that swells and fades."""
    noise = torch.randn(12_000, generator=torch.Generator().manual_seed(0)).to(device)
    return noise * torch.linspace(0, 9, len(noise), device=device).sin()


@contextlib.contextmanager
def trial() -> Iterator[None]:
    """Any error ends it quietly, since private oneDNN operators and transformers' internals may both change."""
    try:
        with inference():
            yield
    except Exception as error:
        log.debug("Using the stock model path: %s", error)


def require_close(ours: Tensor, stock: Tensor, precision: str) -> None:
    error = float((ours.float() - stock).norm() / stock.norm())
    if not error <= _TOLERANCE[precision]:
        raise ArithmeticError(f"the tuned path is off by {error:.2g}")
