"""The kinds of stage that expand a clip into clips. Their ``outputs`` are the ``Field``s that they give those."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from preprocess.audio.waveform import Waveform
from preprocess.dsp.types import Array, Samples
from preprocess.stages.api.base import AudioStage, Stage
from preprocess.stages.api.clip import Clip
from preprocess.util.hashing import hash_number


@dataclass(frozen=True)
class Segment:
    """A part of a recording, in seconds from the start of the clip that is being cut."""

    start: float
    end: float
    fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    channel: int | None = None  # of the source, if the segment is to be only that one


@dataclass(frozen=True)
class LeftOut:
    """A part of a recording that is in no segment. The funnel sums these by their ``reason``."""

    start: float
    end: float
    reason: str


class SegmentStage(Stage, ABC):
    """Cuts each recording into segments, which take its place. It runs in a CPU worker, after the stages that it
    reads from, and all other stages run on the segments."""

    @abstractmethod
    def segments(self, clip: Clip) -> Iterable[Segment | LeftOut]:
        """They keep the recording's speaker and labels, but not its text, which is of the whole."""


class VariantStage(AudioStage, ABC):
    """Adds copies of each clip, and replaces the audio of those alone. Other stages run on them as on the original."""

    stored: ClassVar[bool] = False
    # Give these two as settings to let users choose.
    splits: Sequence[str] = ("train",)  # whose clips get variants
    originals_only: bool = False  # it leaves the variants of earlier stages alone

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

    def transform(self, clip: Clip) -> Waveform:
        names = *self.fields, *(output.name for output in self.outputs)
        fields = {name: clip.field(name) for name in names}
        samples = clip.audio(clip.source_rate).copy()  # the clip's other variants start from the same samples
        varied = self.vary(samples, clip.source_rate, fields, np.random.default_rng(hash_number(clip.id)))
        if isinstance(varied, tuple):
            return Waveform(varied[0], clip.source_rate, fields=varied[1])
        return Waveform(varied, clip.source_rate)
