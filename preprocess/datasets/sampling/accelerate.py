"""Noticing that Accelerate has wrapped a sampler.

``Accelerator.prepare`` takes a sampler for that of the whole job and deals its batches out to the ranks, so one that
gives only its own rank's would lose the others. A sampler is never told that it was wrapped, and has no way to opt
out. What is left is to see who is calling. Accelerate is not imported for this.
"""

import inspect
import sys
from typing import Any

_MODULE = "accelerate.data_loader"


def dealing_ranks() -> int | None:
    """If Accelerate is asking for batches in order to deal them out, the number of ranks that it deals to."""
    shard = _caller("BatchSamplerShard")
    return None if shard is None else int(shard.num_processes)


def is_dispatching() -> bool:
    """Whether Accelerate is reading batches on one rank only, to cut them up for the others."""
    return _caller("DataLoaderDispatcher") is not None


def prepared_loader() -> Any:
    """The loader made by ``prepare`` from which the present call comes, or None."""
    return _caller("DataLoaderShard")


def is_starting_a_pass() -> bool:
    """Whether the present call comes from such a loader's own iteration, and not from its user."""
    return _caller("DataLoaderShard", "__iter__") is not None


def _caller(class_name: str, method: str | None = None) -> Any:
    wanted = getattr(sys.modules.get(_MODULE), class_name, None)
    frame = inspect.currentframe() if wanted else None
    while wanted and frame is not None:
        in_place = frame.f_globals.get("__name__") == _MODULE and method in (None, frame.f_code.co_name)
        if in_place and isinstance(caller := frame.f_locals.get("self"), wanted):
            return caller
        frame = frame.f_back
    return None
