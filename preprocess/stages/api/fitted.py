"""The kind of stage that learns a file from the corpus before it runs on each clip."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np

from preprocess.stages.api.base import Stage
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.settings import Condition, setting

# These decide what the file is learned from. The stage's results depend on the file alone.
FIT_SETTINGS = ("sample_clips", "sample_hours", "sample_seed", "refit", "fitted_from")
_FITS_ITSELF = Condition("fitted_from=null", lambda stage: not stage.fitted_from)


@dataclass(frozen=True, kw_only=True)
class FittedStage(Stage, ABC):
    """Goes beside ``ClipStage`` or ``DeviceStage``, as in ``class Units(FittedStage, ClipStage)``."""

    # The file's path in the output directory, ending in .npz or .json. By default it is fitted/<stage>.npz.
    fitted_file: ClassVar[str | None] = None
    # Settings that bear only on how the file is used, so that changing them does not fit it again. They may be the
    # grid's, "audio" stands for all that shapes the audio, and an input's name for all that decides that input.
    fit_ignores: ClassVar[tuple[str, ...]] = ()
    # Keys of the fingerprint without which another directory's file means nothing, such as a model's weights.
    fit_needs_same: ClassVar[tuple[str, ...]] = ()
    fit_splits: ClassVar[tuple[str, ...]] = ("train",)  # that the sample is taken from

    sample_clips: int = setting(2000, needs=_FITS_ITSELF)
    sample_hours: float = setting(10.0, needs=_FITS_ITSELF)
    sample_seed: int = setting(0, needs=_FITS_ITSELF)
    refit: bool = setting(False, needs=_FITS_ITSELF)
    fitted_from: str | None = None
    _fitted: Any = field(default=None, repr=False, compare=False)
    _fit_device: str = field(default="cpu", repr=False, compare=False)

    @abstractmethod
    def fit(self, clips: Sequence[Clip]) -> Mapping[str, Any]:
        """Arrays by name, or for a .json file any values that JSON holds.

        Each clip is read when it is taken from ``clips``, so memory holds only what the stage keeps.
        """

    def is_enough(self, seconds: Sequence[float]) -> bool:
        """Whether clips of these lengths give a file worth keeping. Until then it follows the corpus."""
        return True

    def adopt(self, path: Path) -> bytes | None:
        """For a stage that checks or converts the file that ``fitted_from`` names: the fitted file's bytes.

        With None, the file is taken as it is, and must have the fitted file's ending.
        """
        return None

    @property
    def fit_device(self) -> str:
        """For a ``DeviceStage`` whose ``fit`` runs a model: the device to put it on."""
        return self._fit_device

    @property
    def fitted(self) -> Mapping[str, Any]:
        """What ``fit`` gave, as read back from the file. It is read-only."""
        if self._fitted is None:
            raise LookupError("the stage is not fitted yet, so self.fitted cannot be used here")
        for value in self._fitted.values():  # every clip must see the same
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        return MappingProxyType(self._fitted)


class TableStage(FittedStage, ABC):
    """Its file is a table that grows with the corpus. An addition changes only the clips that lacked it."""

    @abstractmethod
    def lacking(self, clip: Clip) -> Set[str]:
        """The clip's symbols that the table does not have. ``clip`` also gives the stage's own outputs."""

    @abstractmethod
    def extended(self, symbols: Set[str]) -> Mapping[str, Any]:
        """The table with these too."""


class NamingStage(FittedStage, ABC):
    """Its file holds names that users rely on, so after a change of the corpus ``fit`` has it, and adds to it."""

    def is_enough(self, seconds: Sequence[float]) -> bool:
        """Any new clip may bring something new to name."""
        return False
