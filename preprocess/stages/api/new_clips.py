"""The kinds of stage that make new clips. Their ``outputs`` are the ``Field``s that they give those clips."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from preprocess.dsp.types import Array, Samples
from preprocess.stages.api.base import Stage
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.fields import field_value


@dataclass(frozen=True)
class Segment:
    """A part of a recording, in seconds from the start of the clip that is being cut."""

    start: float
    end: float
    fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)


class SegmentStage(Stage, ABC):
    """Cuts each recording into segments, which take its place. It runs in a CPU worker, after the stages that it
    reads from, and all other stages run on the segments."""

    # The stage reads only ``Clip.blocks``, so the recording need never be in memory whole.
    streams: ClassVar[bool] = False
    # Settings of the stage or the grid that have no effect on the segments.
    ignores: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def segments(self, clip: Clip) -> Iterable[Segment]:
        """They keep the recording's speaker and labels, but not its text, which is of the whole."""


class VariantStage(Stage, ABC):
    """Adds changed copies of each clip. All other stages run on those as on the original."""

    # The splits whose clips get variants. Give it as a setting to let users choose.
    splits: Sequence[str] = ("train",)

    @abstractmethod
    def variants(self, fields: Mapping[str, Any], random: np.random.Generator) -> Mapping[str, Mapping[str, Any]]:
        """The name of each variant of one clip, and the fields that say what is done to it.

        ``fields`` are the clip's that the stage declares, and ``random`` is seeded by its id. It must be quick.
        """

    @abstractmethod
    def vary(
        self, samples: Samples, sample_rate: int, fields: Mapping[str, Any], random: np.random.Generator
    ) -> Array | tuple[Array, Mapping[str, Any]]:
        """One variant's audio, of any length and at the same rate, from the clip's mono samples before any trimming.

        ``fields`` also has those that ``variants`` gave, and ``random`` is seeded by the variant's id. Fields that
        only the audio can tell may be returned beside it. They go into the manifest, and no stage reads them.
        """


def given_fields(fields: Mapping[str, Any], declared: Sequence[str]) -> dict[str, Any]:
    """A new clip's fields as the manifest will hold them."""
    if undeclared := [name for name in fields if name not in declared]:
        raise ValueError(f'it gives the field {undeclared[0]}; add Field("{undeclared[0]}") to its outputs')
    return {name: field_value(name, value) for name, value in fields.items()}
