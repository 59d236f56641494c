"""The fixed constants that standardise a speaker vector. They are never fitted on the corpus being processed."""

import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from preprocess.dsp.types import Samples
from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint
from preprocess.util.hashing import hash_bytes

log = logging.getLogger(__name__)
BUNDLED = Path(__file__).with_name("speaker_constants.json")


@dataclass(frozen=True)
class Constants:
    mean: Samples
    std: Samples

    @property
    def digest(self) -> str:
        return hash_bytes(self.mean.tobytes() + self.std.tobytes())


def find_constants(
    file: str | None, checkpoint: Checkpoint, layer: int, width: int, *, warn: bool = True
) -> Constants | None:
    """Those in ``file``, else the bundled ones if they were fitted to these very weights, else None."""
    path = Path(os.path.expanduser(file)) if file else BUNDLED
    try:
        fitted = json.loads(path.read_bytes())
        found = fitted["layers"].get(str(layer)) if fitted["weights"] == checkpoint.weights else None
        if found:
            return Constants(*(np.array(found[name], np.float32).reshape(width) for name in ("mean", "std")))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SettingsError(
            f"{path} holds no speaker constants ({error}). See scripts/fit_speaker_constants.py."
        ) from None
    if file:
        raise SettingsError(f"{path} was not fitted to layer {layer} of {checkpoint.name}. Fit the constants again.")
    if warn:
        log.warning(
            "No speaker constants are bundled for layer %d of %s, so its speaker vectors are not standardised and tell "
            "voices apart less well. Fit some and set speaker_constants, or set speaker_output=null.",
            layer,
            checkpoint.name,
        )
    return None
