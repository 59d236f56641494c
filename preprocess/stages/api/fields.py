"""Values that stages write into the manifest."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from preprocess.errors import ClipError
from preprocess.store.format.output import Output

# The built-in stages that people most often want a field of, by their usual keys.
_WRITERS = {
    ("check", "Transcript"): ("text_error", "heard"),
    ("quality", "Quality"): ("dnsmos", "dnsmos_background", "clipping", "bandwidth"),
    ("rate", "SpeakingRate"): ("speaking_rate",),
}


def fields_of(key: str) -> tuple[str, ...]:
    return next((fields for (usual, _), fields in _WRITERS.items() if usual == key), ())


def how_to_get(field: str) -> str:
    """The setting that adds the stage which writes it, or ""."""
    for (key, name), fields in _WRITERS.items():
        if field in fields:
            return f"add stages.{key}._target_=preprocess.stages.{name}"
    return ""


@dataclass(frozen=True)
class Field(Output):
    """An output that is a value in the clip's manifest row: a number, text, a truth value, None, or a list or dict
    of those. Whatever was made from it is redone whenever it is, since a model need not say the same thing twice."""

    axes: tuple[str, ...] = dataclasses.field(default=(), init=False)
    dtype: str = dataclasses.field(default="field", init=False)
    coupled: bool = dataclasses.field(default=True, init=False)
    # These describe arrays and their files, and so are no arguments here.
    rate: float | None = dataclasses.field(default=None, init=False)
    width: int = dataclasses.field(default=1, init=False)
    encoding: str | None = dataclasses.field(default=None, init=False)
    durations: str | None = dataclasses.field(default=None, init=False)
    full_precision: bool = dataclasses.field(default=False, init=False)
    suffix: str = dataclasses.field(default=".txt", init=False)


@dataclass(frozen=True)
class Check(Field):
    """The result of a check, which is None where that could not be made. A limit in ``keep`` lets such a clip pass."""

    null_means: str = dataclasses.field(default="", kw_only=True)  # what a run says of such clips, after "since"


@dataclass(frozen=True, kw_only=True)
class Limited(Field):
    """A number by which a clip is left out, if it is more than ``margin`` above the median of the clip's speaker."""

    margin: float
    enough_seconds: float  # a stage that learns from less fits the held-out clips worse, so they get twice the margin
    setting: str  # the stage's, which gives the margin
    meaning: str  # what a reject says of the clip, after its id


def field_value(name: str, value: Any) -> Any:
    """``value`` as it will be read back from JSON, so that a stage sees the same whether or not it was just made."""
    if isinstance(value, np.floating):
        value = float(str(value))  # float32's 0.1 stays 0.1, and so meets a threshold of 0.1
    elif isinstance(value, np.ndarray):
        return field_value(name, list(value) if value.ndim else value[()])
    elif isinstance(value, np.generic):
        value = value.item()
    if name == "speaker" and not (isinstance(value, str) and value):
        raise ValueError(f"the field speaker must be a name, not {value!r}")
    if name == "text" and not isinstance(value, str | None):
        raise ValueError(f"the field text must be text or None, not {type(value).__name__}")
    if isinstance(value, list | tuple):
        return [field_value(f"{name}[]", x) for x in value]
    if isinstance(value, dict):
        return {str(key): field_value(f"{name}.{key}", x) for key, x in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        raise ClipError("non_finite", f"The field {name} came out as {value}. Give None where there is no value.")
    if isinstance(value, str):
        value.encode()  # a lone surrogate raises here, and not when the journal is written
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError(f"the field {name} is a whole number of over 64 bits; give it as text")
    elif not isinstance(value, int | float | None):
        raise ValueError(f"the field {name} is a {type(value).__name__}, which JSON cannot hold")
    return value


def given_fields(fields: Mapping[str, Any], declared: Sequence[str]) -> dict[str, Any]:
    """The fields that come with a new clip or new audio, as the manifest will hold them."""
    if undeclared := [name for name in fields if name not in declared]:
        raise ValueError(f'it gives the field {undeclared[0]}; add Field("{undeclared[0]}") to its outputs')
    return {name: field_value(name, value) for name, value in fields.items()}
