"""What all stages share, and the kinds that compute values or summarise. Each stage is a frozen dataclass."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from typing import Any, ClassVar, Self

from preprocess.audio.waveform import Waveform
from preprocess.dsp.grid import Grid
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.context import Context
from preprocess.stages.api.settings import effects_of
from preprocess.store.directory import Directory
from preprocess.store.format.output import Output
from preprocess.store.ownership.owner import Publisher
from preprocess.util.targets import Targeted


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


class SummaryStage(Stage, ABC):
    """Runs once over all finished clips. It is redone when their ids, speakers, splits, inputs or fields change.

    The field "*" stands for the whole manifest row.
    """

    @abstractmethod
    def summarize(self, data: Directory, out: Publisher) -> None:
        """Read ``data.rows()`` and ``data.load(row number, feature)``; write by ``out.json`` or ``out.open``."""
