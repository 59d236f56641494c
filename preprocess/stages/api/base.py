"""What all stages share, and a base class for each job. Each stage is a frozen dataclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.audio.waveform import Waveform
from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array, Samples
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.languages import Languages
from preprocess.stages.api.settings import effects_of
from preprocess.store.directory import Directory
from preprocess.store.format.output import Output
from preprocess.store.ownership.owner import Publisher
from preprocess.util.hashing import hash_number
from preprocess.util.targets import Targeted


@dataclass(frozen=True)
class Context:
    """The rest of the recipe, as a stage sees it while it fills in its settings."""

    grid: Grid
    stages: Mapping[str, "Stage"]  # as the recipe gives them
    fields: Set[str] | None = None  # the corpus's own columns; None where there is no corpus, as in an Extractor
    language: str = "en"  # a code, or "auto" where the corpus has several and none is chosen
    output_dir: Path | None = None
    languages: Languages = field(default_factory=Languages)
    # Gives the other stage, or the part of one, that makes the feature or field of this name. It is resolved.
    maker_of: Callable[[str], "Stage | None"] = field(default=lambda name: None)


class Stage(Targeted):
    """``inputs``, ``fields`` and ``outputs`` may be given as class attributes or as properties."""

    # Raised whenever a built-in stage's results change. A user's stage is known by its source as well.
    version: ClassVar[int] = 1
    # Settings of the stage or the grid that have no effect on anything that it makes.
    ignores: ClassVar[tuple[str, ...]] = ()
    # The stage reads only ``Clip.blocks``, so the clip need never be in memory whole.
    streams: ClassVar[bool] = False
    # If a stage that cuts recordings reads from this one, this one does not also run on the segments.
    only_for_cutting: ClassVar[bool] = False
    # What the progress line says while this stage has work, such as "transcribing".
    progress_label: ClassVar[str] = ""

    @property
    def inputs(self) -> Sequence[str]:
        """The features that this stage reads."""
        return ()

    @property
    def fields(self) -> Sequence[str]:
        """The manifest fields that this stage reads, such as "text" or another stage's. A change redoes it."""
        return ()

    @property
    def outputs(self) -> Sequence[Output]:
        """Arrays and fields. A stage that computes and declares none is a filter: it only rejects clips."""
        return ()

    def resolve(self, context: Context) -> Self:
        """Check the settings, raising ``ValueError``, and return the stage with any open ones filled in."""
        return self

    def fingerprint(self) -> dict[str, Any]:
        """All that decides the results besides the audio, the grid and the inputs, as the ``setting`` fields say it.

        A private field stands under its name without the "_", and a value that has a ``digest`` is known by that.
        """
        values = {name.removeprefix("_"): getattr(self, name) for name in effects_of(self)}
        return {name: getattr(value, "digest", value) for name, value in values.items()}

    def side_input(self, clip_id: str, source: str) -> Any:
        """For a stage that reads a file of the user's for each clip: a plain value that changes when that file does,
        such as its text or hash. It is asked for on every run, and a change redoes that clip alone."""
        return None

    def min_samples(self, grid: Grid) -> int:
        """The shortest clip that this stage can take, at the grid's rate."""
        return 1

    def seconds_read(self) -> float | None:
        """How much of a clip's start this stage uses, or None for all. No more is decoded than some stage uses."""
        return None

    def adjust_grid(self, grid: Grid) -> Grid:
        """For the stage whose settings decide how every stage's frames lie."""
        return grid

    def parts(self) -> Sequence["Stage"]:
        """For a stage that is several steps, which are then cached apart."""
        return (self,)


class ClipStage(Stage, ABC):
    """Computes values for one clip at a time, in a CPU worker."""

    @abstractmethod
    def compute(self, clip: Clip) -> Mapping[str, Any]:
        """An array, or a field's value, for each output. Raise ``ClipError`` to reject the clip."""


class DeviceStage(Stage, ABC):
    """Runs on batches of clips of similar length, in the process that owns the device.

    It computes values, or beside ``AudioStage`` it replaces the audio. If it ``streams``, each batch is one ``Clip``.
    """

    # On a GPU it is also loaded before any stage is fitted, since only loading shows whether it can run there.
    _is_tried_first: ClassVar[bool] = False

    @abstractmethod
    def load(self, device: str) -> Any:
        """The model. Called once, and only if there is work for it."""

    def prepare(self, clip: Clip) -> Any:
        """What ``compute_batch`` needs of one clip. Runs in a CPU worker."""
        return clip.audio()

    @abstractmethod
    def compute_batch(
        self, model: Any, batch: Sequence[Any], wanted: Set[str], /
    ) -> Sequence[Mapping[str, Any] | Waveform]:
        """For each prepared clip, an array or value for at least the ``wanted`` outputs, or else its new audio."""

    def is_thread_safe(self, model: Any, /) -> bool:
        """Whether several batches may go through ``model`` at once, which is the faster way to use a CPU's cores."""
        return False

    def seconds_per_batch(self, device: str) -> float:
        """Seconds of audio in a batch: the stage's ``batch_seconds`` setting, if it has one."""
        usual = 30.0 if device == "cpu" else 400.0
        return getattr(self, "batch_seconds", None) or usual


class AudioStage(Stage):
    """Replaces the audio for all later stages. Its ``outputs`` are any ``Field``s that it gives the clip."""

    # Each clip's result is kept, so that it is made once. Only a quick stage that is deterministic can do without.
    stored: ClassVar[bool] = True
    # It follows the other stages that change the audio, wherever the recipe lists it.
    comes_last: ClassVar[bool] = False

    def transform(self, clip: Clip) -> Waveform:
        """The new audio, at any rate and of any length. Runs in a CPU worker; a ``DeviceStage`` needs none."""
        raise NotImplementedError


@dataclass(frozen=True)
class Segment:
    """A part of a recording, in seconds from the start of the clip that is being cut."""

    start: float
    end: float
    fields: Mapping[str, Any] = field(default_factory=dict)
    channel: int | None = None  # of the source, if the segment is to be only that one


@dataclass(frozen=True)
class LeftOut:
    """A part of a recording that is in no segment. The funnel sums these by their ``reason``."""

    start: float
    end: float
    reason: str


class SegmentStage(Stage, ABC):
    """Cuts each recording into segments, which take its place. It runs in a CPU worker, after the stages that it
    reads from, and all other stages run on the segments. Its ``outputs`` are the ``Field``s that it gives those."""

    @abstractmethod
    def segments(self, clip: Clip) -> Iterable[Segment | LeftOut]:
        """They keep the recording's speaker and labels, but not its text, which is of the whole."""


class VariantStage(AudioStage, ABC):
    """Adds copies of each clip, and replaces the audio of those alone. Other stages run on them as on the original.
    Its ``outputs`` are the ``Field``s that it gives them."""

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


class SummaryStage(Stage, ABC):
    """Runs once over all finished clips. It is redone when their ids, speakers, splits, inputs or fields change.

    The field "*" stands for the whole manifest row.
    """

    @abstractmethod
    def summarize(self, data: Directory, out: Publisher) -> None:
        """Read ``data.rows()`` and ``data.load(row number, feature)``; write by ``out.json`` or ``out.open``."""
